"""The primitives: gradients, and right answers on awkward input."""

import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

from tests.graphs import messy_edges, output_and_gradients
from vicinal import Graph, InputError, ops
from vicinal.ops.products import linear


def double(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


@pytest.fixture
def graph():
    return Graph.from_edge_index(messy_edges(9, 9, 15), 9)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_aggregate_gradients(graph, reduce):
    def weighted(x, weight):
        return ops.aggregate(x, graph, reduce, edge_weight=weight)

    assert gradcheck(lambda x: ops.aggregate(x, graph, reduce), [double(9, 3)])
    assert gradcheck(weighted, [double(9, 3), double(20)])
    assert gradcheck(weighted, [double(9, 3).detach(), double(20)])
    assert gradcheck(weighted, [double(9, 2, 4), double(20, 2)])


def test_edge_gradients(graph):
    assert gradcheck(lambda a, b: ops.edge_dot(a, b, graph), [double(9, 2, 4), double(9, 2, 4)])
    assert gradcheck(lambda scores: ops.edge_softmax(scores, graph), [double(20, 2)])


@pytest.mark.parametrize("relu", [False, True])
def test_activation_gradients(relu):
    def activate(x, bias):
        torch.manual_seed(1)
        return ops.Activation(relu=relu, dropout=0.3)(x, bias)

    assert gradcheck(activate, [double(9, 7), double(7)])


def test_large_products_match_pytorch():
    inputs = x, weight, plus = double(9000, 128), double(16, 128), double(9000, 16)
    assert_close(
        output_and_gradients(lambda: linear(x, weight, plus.clone()), inputs),
        output_and_gradients(lambda: x @ weight.T + plus, inputs),
    )


def test_dropout_is_unbiased_and_independent():
    first, second = (ops.Activation(dropout=0.3)(torch.ones(2000, 64)) for _ in range(2))
    assert first.mean() == pytest.approx(1, abs=0.01)
    for a, b in (first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1]):
        assert torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1].abs() < 0.01


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_no_neighbours_give_zero(reduce):
    no_edges = torch.empty(2, 0, dtype=torch.long)
    assert ops.aggregate(torch.tensor([[5.0]]), no_edges, reduce).tolist() == [[0]]


def test_empty_graphs_keep_their_rows_when_pooled():
    batch = Graph.batch(Graph.from_edge_index(torch.empty(2, 0), n) for n in (0, 2, 0))
    assert ops.segment_reduce(torch.ones(2, 1), batch).tolist() == [[0], [2], [0]]


def test_segments_in_any_order():
    x, segments = torch.tensor([[1.0], [2.0], [5.0]]), torch.tensor([1, 0, 1])
    assert ops.segment_reduce(x, segments, "mean", num_segments=3).tolist() == [[2], [3], [0]]


def test_softmax_subtracts_each_nodes_own_maximum():
    edges = torch.tensor([[0, 1, 0, 1], [0, 0, 1, 1]])
    alpha = ops.edge_softmax(torch.tensor([1000.0, 1001, -1000, -999]), edges)
    assert alpha.tolist() == pytest.approx([0.2689, 0.7311] * 2, abs=1e-4)


def test_tied_maxima_share_one_gradient():
    x = torch.zeros(4, 1, requires_grad=True)
    ops.aggregate(x, torch.tensor([[1, 2, 3], [0, 0, 0]]), "max").sum().backward()
    assert x.grad.sum() == pytest.approx(1)


def test_other_precisions_use_the_reference(graph):
    x = torch.randn(9, 3)
    assert_close(
        ops.aggregate(x.bfloat16(), graph).float(), ops.aggregate(x, graph), atol=0.1, rtol=0
    )


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([[0], [2]], {"num_nodes": 2}, "Edge 0 has destination 2"),
        ([[0, -1], [1, 1]], {}, "Edge 1 has source -1"),
        ([[0.5], [1.0]], {}, "must be integers"),
        ([[0, 1, 2]], {}, r"shape \[2, edges\]"),
        ([[1], [2]], {"batch": torch.tensor([0, 0, 1])}, "joins two different graphs"),
    ],
)
def test_bad_graphs_are_refused(edges, options, message):
    with pytest.raises(InputError, match=message):
        Graph.from_edge_index(torch.tensor(edges), **options)


def test_mismatched_arrays_are_refused(graph):
    with pytest.raises(InputError, match="8 rows, but the graph has 9"):
        ops.aggregate(torch.ones(8, 1), graph)
    with pytest.raises(InputError, match="20 edges"):
        ops.aggregate(torch.ones(9, 1), graph, edge_weight=torch.ones(3))
