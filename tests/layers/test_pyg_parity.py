"""Our layers load PyG's weights, and then give its outputs and gradients."""

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.testing import assert_close

import vicinal
from tests.graphs import messy_edges, output_and_gradients

NODES, EDGES = 23, 125

# PyG generates a class's code for its first instance, and with several aggregators it takes no CSR.
pyg.SAGEConv(1, 1)


def pair_of(name, *arguments, **options):
    def build(library):
        built = [each() if callable(each) else each for each in arguments]
        return getattr(library, name)(*built, **options).double()

    theirs, ours = build(pyg), build(vicinal.nn)
    for parameter in theirs.parameters():
        nn.init.normal_(parameter)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same(ours, theirs, *arguments):
    flat = [each for group in arguments for each in (group if type(group) is tuple else [group])]
    leaves = [each for each in flat if torch.is_tensor(each) and each.requires_grad]

    def run(layer):
        parameters = [parameter for _, parameter in sorted(layer.named_parameters())]
        return output_and_gradients(lambda: layer(*arguments), leaves + parameters)

    expected = run(theirs)
    for _ in range(2):  # the second call reads the caches
        assert_close(run(ours), expected)


def features(rows, width, grad=True):
    return torch.randn(rows, width, dtype=torch.float64, requires_grad=grad)


def perceptron(*middle):
    return lambda: nn.Sequential(nn.Linear(6, 8), *[m() for m in middle], nn.Linear(8, 3))


LAYERS = [
    ("GCNConv", (6, 3), {}),
    ("GCNConv", (6, 8), {"bias": False}),
    ("GCNConv", (6, 8), {"add_self_loops": False}),
    ("GCNConv", (6, 3), {"normalize": False}),
    ("SAGEConv", (6, 3), {}),
    ("SAGEConv", (6, 8), {"aggr": "sum", "normalize": True}),
    ("SAGEConv", (6, 8), {"aggr": "max", "root_weight": False}),
    ("SAGEConv", (6, 3), {"aggr": ["mean", "min"], "bias": False}),
    ("SAGEConv", (6, 8), {"project": True}),
    ("GATConv", (6, 3), {}),
    ("GATConv", (6, 4), {"heads": 2, "residual": True}),
    ("GATConv", (6, 4), {"heads": 2, "concat": False, "negative_slope": 0.5, "residual": True}),
    ("GATConv", (6, 4), {"heads": 2, "add_self_loops": False, "bias": False}),
    ("GINConv", (perceptron(nn.ReLU),), {}),
    ("GINConv", (perceptron(nn.Tanh),), {"eps": 0.25}),
    ("GINConv", (perceptron(lambda: nn.BatchNorm1d(8), nn.ReLU),), {"train_eps": True}),
    ("GINConv", (lambda: pyg.MLP([6, 8, 3]),), {}),
    ("GINConv", (lambda: nn.Linear(6, 3),), {}),
    ("ChebConv", (6, 3, 1), {}),
    ("ChebConv", (6, 3, 4), {}),
    ("ChebConv", (6, 8, 4), {"normalization": "rw", "bias": False}),
    ("ChebConv", (6, 8, 2), {"normalization": None}),
    ("GATv2Conv", (6, 3), {}),
    ("GATv2Conv", (6, 4), {"heads": 2, "share_weights": True, "residual": True}),
    ("GATv2Conv", (6, 4), {"heads": 2, "concat": False, "add_self_loops": False, "bias": False}),
    ("TransformerConv", (6, 3), {}),
    ("TransformerConv", (6, 4), {"heads": 2, "beta": True, "bias": False}),
    ("TransformerConv", (6, 4), {"heads": 2, "concat": False, "root_weight": False}),
]


@pytest.mark.parametrize("x_needs_grad", [True, False])
@pytest.mark.parametrize(("name", "arguments", "options"), LAYERS)
def test_layer(name, arguments, options, x_needs_grad):
    layers = pair_of(name, *arguments, **options)
    assert_same(*layers, features(NODES, 6, x_needs_grad), messy_edges())


@pytest.mark.parametrize("learnt", [True, False])
@pytest.mark.parametrize("options", [{}, {"improved": True}, {"normalize": False}])
def test_gcn_with_edge_weights(options, learnt):
    edges = messy_edges().unique(dim=1)  # PyG gives overwritten loops a gradient
    weight = torch.rand(edges.shape[1], dtype=torch.float64, requires_grad=learnt)
    assert_same(*pair_of("GCNConv", 6, 3, **options), features(NODES, 6), edges, weight)


@pytest.mark.parametrize(
    "options", [{}, {"fill_value": "sum"}, {"fill_value": 0.5}, {"add_self_loops": False}]
)
def test_gat_with_edge_features(options):
    layers = pair_of("GATConv", 6, 4, heads=2, edge_dim=3, **options)
    assert_same(*layers, features(NODES, 6), messy_edges(), features(EDGES, 3))


@pytest.mark.parametrize("learnt", [True, False])
@pytest.mark.parametrize(
    ("name", "arguments", "edge_dim"),
    [
        ("GATv2Conv", (6, 4, 2), 3),
        ("TransformerConv", (6, 4, 2), 3),
        ("GINEConv", (perceptron(nn.ReLU), 0.5, True), 3),
        ("GINEConv", (perceptron(nn.ReLU),), 40),
        ("GINEConv", (perceptron(nn.Tanh),), None),
    ],
)
def test_edge_features(name, arguments, edge_dim, learnt):
    layers, e = pair_of(name, *arguments, edge_dim=edge_dim), features(EDGES, edge_dim or 6, learnt)
    assert_same(*layers, features(NODES, 6), messy_edges(), e)


def test_cheb_with_weights_and_a_scale_for_each_graph():
    edges, batch = torch.cat([messy_edges(), NODES + messy_edges()], 1), torch.arange(46) // NODES
    weight, largest = torch.rand(2 * EDGES).double(), torch.tensor([1.5, 1.9]).double()
    assert_same(*pair_of("ChebConv", 6, 3, 3), features(46, 6), edges, weight, batch, largest)


@pytest.mark.parametrize("destinations", [11, 30])
@pytest.mark.parametrize(
    ("name", "arguments", "width"),
    [
        ("SAGEConv", ((6, 5), 3), 5),
        ("GATConv", ((6, 5), 4, 2), 5),
        ("GATConv", (6, 4, 2), 6),
        ("GATv2Conv", ((6, 5), 4, 2), 5),
        ("TransformerConv", ((6, 5), 4, 2), 5),
        ("GINConv", (perceptron(nn.ReLU),), 6),
    ],
)
def test_bipartite(name, arguments, width, destinations):
    x = features(NODES, 6), features(destinations, width)
    assert_same(*pair_of(name, *arguments), x, messy_edges(NODES, destinations))


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv"])
def test_attention_weights_come_in_the_same_order(name):
    x, edges = features(NODES, 6), messy_edges()
    ours, theirs = pair_of(name, 6, 4, heads=2)
    assert_close(*(layer(x, edges, return_attention_weights=True) for layer in (ours, theirs)))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(("name", "arguments", "options"), [LAYERS[3], LAYERS[4], LAYERS[13]])
def test_sparse_adjacency(name, arguments, options):
    dense = torch.rand(NODES, NODES, dtype=torch.float64) * (torch.rand(NODES, NODES) < 0.2)
    assert_same(*pair_of(name, *arguments, **options), features(NODES, 6), dense.to_sparse_csr())


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv", "GATv2Conv", "TransformerConv"])
def test_mostly_zero_features(name):
    x = features(500, 300, grad=False) * (torch.rand(500, 300) < 0.03)
    ours, theirs = pair_of(name, 300, 8)
    edges = messy_edges(500, 500, 2000)
    assert_same(ours, theirs, x, edges)
    assert_close(ours(x.to_sparse(), edges), theirs(x, edges))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv", "GATv2Conv", "TransformerConv"])
def test_deferred_width(name):
    x, edges = features(NODES, 6), messy_edges()
    _, theirs = pair_of(name, 6, 3)
    loaded, run = (getattr(vicinal.nn, name)(-1, 3).double() for _ in range(2))
    run.load_state_dict(run.state_dict())
    loaded.load_state_dict(theirs.state_dict())
    assert_close(loaded(x, edges), theirs(x, edges))
    out = run(x, edges)
    theirs.load_state_dict(run.state_dict())
    assert_close(out, theirs(x, edges))
