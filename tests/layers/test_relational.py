import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

from tests.graphs import messy_edges
from vicinal import Graph, InputError
from vicinal.models import GNN
from vicinal.nn import GCNConv, RelationalConv, SAGEConv

COUNTS = {"user": 9, "film": 7, "tag": 8}
RATED, KNOWS, MARKS = ("user", "rated", "film"), ("user", "knows", "user"), ("tag", "marks", "film")


@pytest.fixture
def edges():
    return {r: messy_edges(COUNTS[r[0]], COUNTS[r[2]], 20) for r in (RATED, KNOWS, MARKS)}


@pytest.mark.filterwarnings("ignore:There exist node types")
def test_matches_pygs_hetero_conv(edges):
    x = {name: torch.randn(count, count) for name, count in COUNTS.items()}
    theirs = {r: pyg.SAGEConv((COUNTS[r[0]], COUNTS[r[2]]), 3) for r in edges}
    ours = {r: SAGEConv((COUNTS[r[0]], COUNTS[r[2]]), 3) for r in edges}
    for relation, conv in ours.items():
        conv.load_state_dict(theirs[relation].state_dict())
    out = RelationalConv(ours)(x, Graph.from_relations(edges, COUNTS))
    assert_close(out, pyg.HeteroConv(theirs)(x, edges) | {"tag": torch.zeros(8, 3)})


def test_a_square_layer_sees_both_types_as_one_graph(edges):
    conv, x, w = GCNConv(4, 3), torch.randn(24, 4), torch.rand(25)
    out = RelationalConv({RATED: conv})(
        x, Graph.from_relations(edges, COUNTS), edge_weight={RATED: w}
    )
    arcs = edges[RATED] + torch.tensor([[0], [9]])
    assert_close(out[9:16], conv(x[:16], torch.cat([arcs, arcs.flip(0)], 1), w.repeat(2))[9:])


@pytest.mark.parametrize("conv", ["gat", "gine", "transformer", "mpnn"])
def test_a_typed_stack_with_edge_features_on_one_relation(edges, conv):
    model = GNN(conv, 4, 8, 2, relations=list(edges), edge_dim={RATED: 3}, residual="linear")
    e = torch.randn(25, 3, requires_grad=True)
    out = model(torch.randn(24, 4), Graph.from_relations(edges, COUNTS), edge_attr={RATED: e})
    out.square().sum().backward()
    assert out.shape == (24, 2)
    assert e.grad.any()


def test_mistakes_are_named(edges):
    with pytest.raises(InputError, match="but there are 3 nodes"):
        Graph.from_relations(edges, COUNTS | {"tag": 3})
    with pytest.raises(InputError, match="wrap a layer in RelationalConv"):
        GCNConv(4, 3)(torch.ones(24, 4), Graph.from_relations(edges, COUNTS))
