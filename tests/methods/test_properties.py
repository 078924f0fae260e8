"""What must hold for every layer."""

import pytest
import torch
from hypothesis import given
from torch import nn
from torch.autograd import gradcheck
from torch.func import functional_call
from torch.testing import assert_close

from tests.graphs import BICYCLOPENTYL, DECALIN, cycle, messy_edges, renumbered
from tests.strategies import small_graphs
from vicinal import Graph, wl
from vicinal import nn as layers
from vicinal.ops import segment_reduce
from vicinal.spectral import FourierBasis, closed_walks


def perceptron(width_in=4):
    return nn.Sequential(nn.Linear(width_in, 16), nn.Tanh(), nn.Linear(16, 4))


# How to build each, and the keyword for its values on edges.
LAYERS = {
    "gcn": (lambda: layers.GCNConv(4, 4), "edge_weight"),
    "gcn mean": (lambda: layers.GCNConv(4, 4, form="mean"), "edge_weight"),
    "sage": (lambda: layers.SAGEConv(4, 4), "edge_weight"),
    "sage max": (lambda: layers.SAGEConv(4, 4, "max", include_self=True), "edge_weight"),
    "gat": (lambda: layers.GATConv(4, 2, 2, edge_dim=1), "edge_attr"),
    "gatv2": (lambda: layers.GATv2Conv(4, 2, 2, edge_dim=1), "edge_attr"),
    "transformer": (lambda: layers.TransformerConv(4, 2, 2, beta=True, edge_dim=1), "edge_attr"),
    "full attention": (lambda: layers.TransformerConv(4, 2, 2, scope="graph"), None),
    "gin": (lambda: layers.GINConv(perceptron(), train_eps=True), "edge_weight"),
    "gine": (lambda: layers.GINEConv(perceptron(), train_eps=True, edge_dim=1), "edge_attr"),
    "message": (lambda: layers.MessageConv(perceptron(9), perceptron(8)), "edge_attr"),
    "cheb": (lambda: layers.ChebConv(4, 4, 3), "edge_weight"),
    "cheb unnormalised": (lambda: layers.ChebConv(4, 4, 3, None), "edge_weight"),
    "fixed point": (
        lambda: layers.FixedPointConv(4, 4, edge_dim=1, modulus=0.4, tolerance=1e-12),
        "edge_attr",
    ),
}
every_layer = pytest.mark.parametrize("name", LAYERS)


def build(name):
    make, keyword = LAYERS[name]
    layer = make().double()
    return lambda x, graph, e: layer(x, graph, **({keyword: e} if keyword else {}))


def inputs(graph):
    """Repeated arcs get equal values, since a layer may keep only one of a node's loops."""
    values = torch.rand(graph.num_nodes, graph.num_nodes).double() + 0.1
    return torch.randn(graph.num_nodes, 4).double(), graph, values[tuple(graph.edge_index)]


@every_layer
@given(graph=small_graphs())
def test_renumbering_nodes_and_edges_only_moves_the_outputs(name, graph):
    layer, (x, _, e) = build(name), inputs(graph)
    nodes, arcs = torch.randperm(len(x)), torch.randperm(len(e))
    shuffled = renumbered(graph, nodes).edge_index[:, arcs]
    assert_close(layer(x[nodes], shuffled, e[arcs]), layer(x, graph, e)[nodes])


@every_layer
@given(graph=small_graphs(), companion=small_graphs())
def test_batch_companions_change_nothing(name, graph, companion):
    layer, (x, _, e), (other_x, _, other_e) = build(name), inputs(graph), inputs(companion)
    both = torch.cat([9 * other_x, x]), Graph.batch([companion, graph]), torch.cat([9 * other_e, e])
    assert_close(layer(*both)[len(other_x) :], layer(x, graph, e))


@pytest.mark.parametrize("edges_learn", [False, True])
@pytest.mark.parametrize("name", [*LAYERS, "spectral"])
def test_gradients(name, edges_learn):
    x, graph, e = inputs(Graph.from_edge_index(messy_edges(9, 9, 20).unique(dim=1), 9))
    if name == "spectral":
        graph, keyword = cycle(9), None
        layer = layers.SpectralConv(4, 2, FourierBasis(graph), knots=3 if edges_learn else None)
    else:
        layer, keyword = LAYERS[name][0](), LAYERS[name][1]
    parameters = {key: torch.randn_like(p) / 2 for key, p in layer.double().named_parameters()}

    def output(x, e, *values):
        state = dict(zip(parameters, values, strict=True))
        return functional_call(layer, state, (x, graph), {keyword: e} if keyword else {})

    leaves = [each.requires_grad_() for each in (x, *parameters.values())]
    assert gradcheck(output, (x, e.requires_grad_(edges_learn), *leaves[1:]), fast_mode=True)


def two_layers(name, graph):
    x, e = torch.ones(graph.num_nodes, 4).double(), torch.ones(graph.num_edges).double()
    return build(name)(build(name)(x, graph, e).sin(), graph, e)


@every_layer
@given(graph=small_graphs())
def test_no_layer_separates_what_wl_does_not(name, graph):
    # Layers treat a self-loop apart, and colour refinement does not.
    edges, n = graph.edge_index, graph.num_nodes
    edges = edges[:, edges[0] != edges[1]]
    # Two copies with some arcs crossed over are seldom isomorphic to them, but always equivalent.
    twist = torch.stack([torch.zeros(edges.shape[1]), torch.rand(edges.shape[1]).round()]).long()
    cover = torch.cat([edges + n * twist, edges + n * (1 - twist)], dim=1)
    both = Graph.batch([Graph.from_edge_index(edges, n), Graph.from_edge_index(cover, 2 * n)])
    h, colours = two_layers(name, both), wl.refine(both)
    assert colours[n:].equal(colours[:n].repeat(2))
    assert_close(h, segment_reduce(h, colours, "mean")[colours])


@every_layer
def test_decalin_and_bicyclopentyl_look_alike(name):
    both = Graph.batch([DECALIN, BICYCLOPENTYL])
    assert_close(*segment_reduce(two_layers(name, both), both))


@given(small_graphs())
def test_gin_separates_all_that_wl_does(graph):
    graph = Graph.from_edge_index(torch.cat([e := graph.edge_index, e.flip(0)], 1), graph.num_nodes)
    h = torch.ones(graph.num_nodes, 4).double()
    for rounds in 1, 2, 3:
        h = layers.GINConv(nn.Linear(4, 4), eps=2**-0.5).double()(h, graph).sin()
        colours = wl.refine(graph, rounds=rounds)
        assert ((h[:, None] - h).abs().amax(2) < 1e-11).equal(colours[:, None] == colours)


def test_closed_walks_break_the_bound():
    both = Graph.batch([DECALIN, BICYCLOPENTYL])
    h = layers.GINConv(perceptron(1))(closed_walks(both, 5).float()[:, None], both)
    assert not torch.allclose(*segment_reduce(h, both), atol=0.01)
