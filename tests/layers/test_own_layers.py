"""Users' layers in our networks, and the examples of `MessageConv` as the manual prints them."""

import ast
import re
from pathlib import Path

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.testing import assert_close

from vicinal import Graph, InputError
from vicinal.models import GNN, VGAE
from vicinal.nn import GCNConv, MessageConv, RelationalConv, SAGEConv
from vicinal.nn.probing import behaviour_of
from vicinal.ops import aggregate
from vicinal.sampling import NeighbourSampler

PAGE = Path(__file__).parents[2] / "docs" / "own-layers.md"
RANDOM = torch.Generator().manual_seed(0)
X = torch.randn(20, 4, generator=RANDOM)
EDGES = torch.randint(19, (2, 90), generator=RANDOM)  # The last node has no edge.
GRAPH = Graph.from_edge_index(EDGES, 20)
SEEDS = torch.tensor([3, 7, 19])


@pytest.fixture(scope="module")
def manual():
    """The classes and functions that the page defines."""
    code = ast.parse("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)))
    definitions = ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef
    code.body = [each for each in code.body if isinstance(each, definitions)]
    names = {}
    exec(compile(code, str(PAGE), "exec"), names)
    return names


def test_edge_conv_is_pygs(manual):
    ours = manual["EdgeConv"](4, 6)
    theirs = pyg.EdgeConv(ours.mlp)
    assert_close(ours(X, EDGES), theirs(X, EDGES))


def test_pna_is_pygs(manual):
    scalers = ["identity", "amplification", "attenuation"]
    histogram = EDGES[1].bincount(minlength=20).bincount()
    theirs = pyg.PNAConv(4, 6, ["mean", "min", "max", "std"], scalers, histogram)
    theirs.lin = nn.Identity()
    ours = manual["PNAConv"](4, 6, delta=float(theirs.aggr_module.avg_deg_log))
    ours.update = theirs.post_nns[0]
    message = theirs.pre_nns[0][0]  # It takes the destination first.
    ours.conv.message.load_state_dict({"weight": message.weight.roll(4, 1), "bias": message.bias})
    x = X.clone().requires_grad_()
    outputs = [layer(x, EDGES) for layer in (ours, theirs)]
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(h.square().sum(), x) for h in outputs), atol=1e-3, rtol=1e-3)


def test_the_equivariant_layer_is_its_dense_formula_and_follows_a_rigid_motion(manual):
    layer = manual["EquivariantConv"](4)
    pos = torch.randn(20, 3)
    a = torch.zeros(20, 20, 1).index_put((EDGES[1], EDGES[0]), torch.ones(1), accumulate=True)
    offsets = pos[:, None] - pos
    ends = torch.broadcast_tensors(X[:, None], X[None])
    m = layer.phi_m(torch.cat([*ends, offsets.square().sum(2, keepdim=True)], dim=2))
    h = layer.phi_h(torch.cat([X, (a * m).sum(1)], dim=1))
    moved = pos + (a * offsets * layer.phi_p(m)).sum(1) / a.sum(1).clamp(min=1)
    assert_close(layer(X, pos, EDGES), (h, moved))

    rotation = torch.linalg.qr(torch.randn(3, 3)).Q
    turned = layer(X, pos @ rotation + 2, EDGES)
    assert_close(turned, (h, moved @ rotation + 2), atol=1e-4, rtol=1e-4)


def sample_of(fanout, graph=GRAPH, seeds=SEEDS):
    return NeighbourSampler(graph, fanout).sample(seeds, seed=0)


def test_named_inputs_are_side_by_side_and_work_on_a_block():
    conv = MessageConv(nn.Linear(8, 2), nn.Linear(8, 3), aggr=["sum", "std"])
    sample = sample_of([-1])
    x = X[sample.nodes]
    assert_close(conv({"a": x[:, :3], "b": x[:, 3]}, *sample.blocks), conv(X, EDGES)[SEEDS])
    with pytest.raises(InputError, match="'b' has 5 rows, but 'a' has 20"):
        conv({"a": X, "b": X[:5]}, EDGES)
    with pytest.raises(InputError, match="must return a dictionary of 'm'"):
        MessageConv(nn.Linear(8, 2), aggr={"m": "sum"})(X, EDGES)


def test_a_weighted_deviation_is_that_of_the_weighted_messages():
    weight = torch.rand(90)
    messages = (weight[:, None] * X[EDGES[0]])[EDGES[1] == 3]
    deviations = aggregate(X, EDGES, "std", edge_weight=weight)
    assert_close(deviations[3], messages.std(0, correction=0))
    assert not deviations[19].any()


class Plain(nn.Module):
    """It sums and counts its neighbours, in plain PyTorch."""

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = nn.Linear(2 * in_channels + 1, out_channels)

    def forward(self, x, edge_index):
        sources, destinations = edge_index[0], edge_index[1]
        messages = torch.cat([x, torch.ones_like(x[:, :1])], dim=1)
        sums = torch.zeros_like(messages).index_add(0, destinations, messages[sources])
        return self.linear(torch.cat([x, sums], dim=1))


class AroundGCN(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels)

    def forward(self, x, graph):
        return self.conv(x, graph).tanh()


def test_a_stack_of_pygs_layers_is_the_stack_of_ours():
    ours = GNN("sage", 4, 8, 3, residual="linear", norm="layer")
    theirs = GNN(pyg.SAGEConv, 4, 8, 3, residual="linear", norm="layer")
    theirs.load_state_dict(ours.state_dict())
    assert_close(theirs(X.to_sparse(), GRAPH), ours(X, GRAPH))


def test_an_autoencoder_of_pygs_layers_is_that_of_ours():
    ours = VGAE(4)
    theirs = VGAE(4, conv=lambda *widths: pyg.GCNConv(*widths, bias=False))
    theirs.load_state_dict(ours.state_dict())
    weight = torch.rand(90)
    assert_close(*(model.posterior(X, GRAPH, weight).stddev for model in (ours, theirs)))


@pytest.mark.parametrize("factory", [Plain, pyg.GATConv, AroundGCN, GCNConv])
def test_blocks_of_every_neighbour_give_the_whole_graphs_outputs(factory):
    model = GNN(factory, 4, 8, 3).eval()
    sample = sample_of([-1, -1])
    expected = model(X, GRAPH)
    assert_close(model(X[sample.nodes], sample.blocks), expected[SEEDS])
    assert_close(model.infer(X, GRAPH), expected)


@pytest.mark.parametrize("factory", [Plain, pyg.GraphConv])
def test_a_sum_over_a_sample_has_the_true_degree(factory):
    model = GNN(factory, 4, 8, 3, num_layers=1)
    sample = sample_of([2], seeds=torch.arange(20))
    assert sample.blocks[0].edge_index.shape[1] < 40
    x = torch.ones(20, 4)
    assert_close(model(x, sample.blocks), model(x, GRAPH))


def test_a_typed_layer_of_pygs_is_ours():
    rated = ("user", "rated", "film")
    graph = Graph.from_relations({rated: EDGES}, {"user": 20, "film": 20})
    ours = RelationalConv({rated: SAGEConv(4, 3)})
    theirs = RelationalConv({rated: pyg.SAGEConv(4, 3)})
    theirs.load_state_dict(ours.state_dict())
    x = {"user": X, "film": X.flip(0)}
    assert_close(theirs(x, graph), ours(x, graph))


@pytest.mark.parametrize("factory", [pyg.GCNConv, pyg.TAGConv])
def test_a_layer_that_a_block_would_mislead_is_refused(factory):
    sample = sample_of([-1, -1])
    with pytest.raises(InputError, match=f"{factory.__name__} uses more than .* whole graph"):
        GNN(factory, 4, 8, 3)(X[sample.nodes], sample.blocks)


def test_a_gate_that_starts_closed_does_not_hide_a_second_hop():
    class Gated(nn.Module):
        def __init__(self):
            super().__init__()
            self.gate = nn.Parameter(torch.zeros(1))

        def forward(self, x, graph):
            return x + self.gate * aggregate(aggregate(x, graph), graph)

    assert not behaviour_of(Gated(), 4, {}, hops=1).can_be_sampled
    assert behaviour_of(Gated(), 4, {}, hops=2).can_be_sampled


def test_a_stack_of_a_users_layers_can_be_exported():
    model = GNN(Plain, 4, 8, 3).eval()
    shapes = {0: torch.export.Dim("nodes")}, {1: torch.export.Dim("edges")}
    program = torch.export.export(model, (X, EDGES), dynamic_shapes=shapes, strict=True)
    larger = torch.randn(50, 4), torch.randint(50, (2, 70))
    assert_close(program.module()(*larger), model(*larger))


def test_mistakes_are_named():
    with pytest.raises(InputError, match="not an object of type Plain"):
        GNN(Plain(4, 4), 4, 8, 3)
    with pytest.raises(InputError, match="Plain was built for 8 output channels, but gave 5"):
        GNN(lambda width, _: Plain(width, 5), 4, 8, 3)(X, EDGES)
    with pytest.raises(InputError, match=r"Plain\.forward takes no edge_weight"):
        GNN(Plain, 4, 8, 3)(X, EDGES, torch.rand(90))
