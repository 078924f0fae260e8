"""Worked examples, and caches that must not go stale."""

import copy

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from tests.graphs import messy_edges
from vicinal import Graph, InputError
from vicinal.kernels import memory
from vicinal.models import GNN
from vicinal.nn import GATConv, GCNConv

CONVS = ["gcn", "sage", "gat", "gin"]


def with_unit_weight(kind, **options):
    layer = kind(1, 1, bias=False, **options)
    torch.nn.init.ones_(layer.lin.weight)
    return layer


def gcn(x, graph, **options):
    return with_unit_weight(GCNConv, **options)(torch.tensor(x)[:, None], graph)[:, 0].tolist()


@pytest.mark.parametrize("kind", [GCNConv, GATConv])
def test_a_lone_node_sees_itself(kind):
    x = torch.tensor([[5.0]], requires_grad=True)
    out = with_unit_weight(kind)(x, torch.empty(2, 0, dtype=torch.long))
    out.backward()
    assert (out.item(), x.grad.item()) == (5, 1)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    "form",
    [
        lambda dense: dense.T.nonzero().T,
        lambda dense: Graph.from_edge_index(dense.T.nonzero().T),
        torch.Tensor.to_sparse_coo,
        torch.Tensor.to_sparse_csr,
    ],
)
@pytest.mark.parametrize(
    ("adjacency", "x", "expected"),
    [
        ([[0.0, 0], [1, 0]], [1.0, 10], [1, 5.7071]),
        ([[0.0, 1], [0, 0]], [1.0, 10], [7.5711, 10]),
        ([[1.0, 1], [1, 0]], [1.0, 3], [2, 2]),  # the self-loop is not doubled
    ],
)
def test_gcn_in_every_input_form(form, adjacency, x, expected):
    assert gcn(x, form(torch.tensor(adjacency))) == pytest.approx(expected, abs=1e-4)


def test_improved_gcn_needs_no_weights():
    both_ways = torch.tensor([[0, 1], [1, 0]])
    assert gcn([3.0, 0], both_ways, improved=True) == pytest.approx([2, 1])


def test_a_negative_degree_names_the_edge():
    with pytest.raises(InputError, match="1 → 0 has weight -2"):
        GCNConv(1, 1)(torch.ones(2, 1), torch.tensor([[0, 1], [1, 0]]), torch.tensor([-2.0, -2]))


@pytest.mark.parametrize("through_numpy", [False, True])
@pytest.mark.parametrize("changed", ["x", "wide x", "edges", "weight"])
@pytest.mark.parametrize("conv", ["gcn", "sage", "gin"])
def test_caches_notice_a_changed_tensor(conv, changed, through_numpy):
    x = (torch.rand(500, 300) < 0.02).float() if changed == "wide x" else torch.randn(500, 4)
    inputs = {"x": x, "edges": messy_edges(500, 500), "weight": torch.rand(125)}
    model = GNN(conv, x.shape[1], 8, 2)
    before = model(*inputs.values())
    tensor = inputs[changed.split()[-1]]
    (tensor.numpy() if through_numpy else tensor)[..., 1:40] = 3
    after = model(*inputs.values())
    assert not torch.equal(after, before)
    assert_close(after, copy.deepcopy(model)(*(each.clone() for each in inputs.values())))


def test_a_graph_is_unaffected_by_its_source_tensor():
    edges = torch.tensor([[0], [1]])
    graph = Graph.from_edge_index(edges, 2)
    edges += 100
    graph.edge_index.add_(100)
    assert graph.edge_index.tolist() == [[0], [1]]


@pytest.mark.parametrize("conv", CONVS)
def test_training_after_inference_mode(conv):
    model, x, graph = GNN(conv, 4, 8, 2), torch.randn(23, 4), Graph.from_edge_index(messy_edges())
    with torch.inference_mode():
        expected = model(x, graph)
    out = model(x, graph)
    out.sum().backward()
    assert_close(out, expected)


def test_attention_holds_no_edges_by_width_tensor(monkeypatch):
    class Largest(TorchDispatchMode):
        cells = 0

        def __torch_dispatch__(self, function, _types, arguments=(), options=None):
            out = function(*arguments, **(options or {}))
            if torch.is_tensor(out) and out.is_floating_point():
                self.cells = max(self.cells, out.numel())
            return out

    monkeypatch.setattr(memory, "_LEAST_POOLED", float("inf"))  # let PyTorch allocate
    complete = torch.ones(200, 200).nonzero().T
    with Largest() as largest:
        GATConv(8, 32, heads=4, dropout=0.5)(torch.randn(200, 8), complete).sum().backward()
    assert largest.cells == 200 * 200 * 4
