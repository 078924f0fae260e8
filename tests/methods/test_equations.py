"""Each layer against its equation, written with dense matrices or loops."""

import pytest
import torch
from torch import nn
from torch.nn.functional import leaky_relu, scaled_dot_product_attention
from torch.testing import assert_close

from tests.graphs import cycle, path, undirected, weighted_graph
from vicinal import Graph, InputError
from vicinal import nn as layers
from vicinal.builders import sequence
from vicinal.ops import aggregate
from vicinal.spectral import FourierBasis


@pytest.fixture(autouse=True)
def _in_double():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("form", ["symmetric", "mean", "sum"])
def test_gcn(form):
    (graph, w, a), x = weighted_graph(), torch.randn(12, 4)
    a = a + torch.eye(12)
    d = a.sum(1, keepdim=True)
    matrix = {"symmetric": a / (d * d.T).sqrt(), "mean": a / d, "sum": a}[form]
    conv = layers.GCNConv(4, 3, form=form)
    assert_close(conv(x, graph, w), matrix @ x @ conv.lin.weight.T)
    assert_close(conv(x, undirected([], 12)), x @ conv.lin.weight.T)


def test_sage_pooling_and_taught_forms():
    (graph, _, a), x = weighted_graph(share=0.7), torch.randn(12, 4)
    pool = layers.SAGEConv(4, 3, "max", project=True)
    pooled = torch.stack([pool.lin(x).relu()[row > 0].amax(0) for row in a])
    assert_close(pool(x, graph), pool.lin_l(pooled) + pool.lin_r(x))
    taught = layers.SAGEConv(4, 3, "max", root_weight=False, include_self=True)
    largest = torch.stack([x[row > 0].amax(0) for row in a + torch.eye(12)])
    assert_close(taught(x, graph), taught.lin_l(largest))


def test_gat_and_gatv2():
    (graph, _, a), x = weighted_graph(), torch.randn(12, 4)

    def attend(scores, values):
        return scores.masked_fill(a + torch.eye(12) == 0, -torch.inf).softmax(1) @ values

    gat, gatv2 = layers.GATConv(4, 3), layers.GATv2Conv(4, 3)
    h = gat.lin(x)
    scores = leaky_relu((h @ gat.att_dst.flatten())[:, None] + h @ gat.att_src.flatten(), 0.2)
    assert_close(gat(x, graph), attend(scores, h))
    scores = leaky_relu(gatv2.lin_r(x)[:, None] + gatv2.lin_l(x), 0.2) @ gatv2.att.flatten()
    assert_close(gatv2(x, graph), attend(scores, gatv2.lin_l(x)))


@pytest.mark.parametrize("scope", ["neighbours", "graph"])
def test_transformer_attention_on_a_complete_graph(scope):
    conv, x = layers.TransformerConv(4, 3, 2, root_weight=False, scope=scope), torch.randn(7, 4)
    maps = conv.lin_query, conv.lin_key, conv.lin_value
    expected = scaled_dot_product_attention(*(f(x).view(7, 2, 3).transpose(0, 1) for f in maps))
    graph = torch.ones(7, 7).nonzero().T if scope == "neighbours" else path(7)
    assert_close(conv(x, graph), expected.transpose(0, 1).flatten(1))


def test_gin_and_gine():
    (graph, w, a), x = weighted_graph(), torch.randn(12, 4)
    f, e = nn.Linear(4, 3), torch.randn(graph.num_edges, 2)
    assert_close(layers.GINConv(f, 0.5)(x, graph, edge_weight=w), f(1.5 * x + a @ x))
    gine, (j, i) = layers.GINEConv(f, 0.5, edge_dim=2), graph.edge_index
    messages = w[:, None] * (x[j] + gine.lin(e)).relu()
    assert_close(gine(x, graph, e, edge_weight=w), f((1.5 * x).index_add(0, i, messages)))


@pytest.mark.parametrize(
    ("first", "second", "separated_by"),
    [("aa", "aaa", {"sum"}), ("ab", "aabb", {"sum"}), ("ab", "abb", {"sum", "mean"})],
)
def test_which_aggregators_separate_multisets(first, second, separated_by):
    def heard(letters, reduce):
        x = torch.eye(2)[["ab".index(letter) for letter in letters]]
        return aggregate(x, torch.tensor([range(len(x)), [0] * len(x)]), reduce)[0]

    reductions = ["sum", "mean", "max"]
    assert {r for r in reductions if not heard(first, r).allclose(heard(second, r))} == separated_by


@pytest.mark.parametrize("aggr", ["sum", "mean", "max"])
def test_any_module_as_the_message(aggr):
    class Difference(nn.Module):
        def forward(self, source, destination, edge):
            return edge * (source - destination).tanh()

    graph, x, e = cycle(5), torch.randn(5, 3), torch.randn(10, 1)
    (j, i), reduce = graph.edge_index, getattr(torch, aggr.replace("max", "amax"))
    expected = torch.stack([reduce((e * (x[j] - x[i]).tanh())[i == v], 0) for v in range(5)])
    assert_close(layers.MessageConv(Difference(), aggr=aggr, concat=False)(x, graph, e), expected)


@pytest.mark.parametrize("widths", [(4, 2), (2, 4)])
def test_chebnet(widths):
    (graph, w, a), x = weighted_graph(share=0.7), torch.randn(12, widths[0])
    conv, d = layers.ChebConv(*widths, 4), a.sum(1, keepdim=True)
    values, u = torch.linalg.eigh(torch.eye(12) - a / (d * d.T).sqrt())
    angles = (2 * values / values[-1] - 1).clamp(-1, 1).acos()
    expected = sum(lin(u @ (k * angles).cos().diag() @ u.T @ x) for k, lin in enumerate(conv.lins))
    assert_close(conv(x, graph, w, lambda_max="exact"), expected)


def test_chebnet_of_order_k_reaches_k_hops():
    x = torch.eye(8)[:, :1]
    assert layers.ChebConv(1, 5, 4)(x, path(8)).any(1).tolist() == [True] * 4 + [False] * 4


@pytest.mark.parametrize(
    ("lambda_max", "expected"),
    [("exact", [1 / 3, -2 / 3, -2 / 3, 0, -1]), (2.0, [0, -0.5, -0.5, 0, -1])],
)
def test_each_graph_has_its_own_spectral_scale(lambda_max, expected):
    conv, x = layers.ChebConv(1, 1, 2), torch.tensor([[1.0], [0], [0], [1], [0]])
    conv.lins[0].weight.data.zero_()
    conv.lins[1].weight.data.fill_(1)
    batched = conv(x, Graph.batch([cycle(3), path(2)]), lambda_max=lambda_max)
    alone = [conv(*each, lambda_max=lambda_max) for each in [(x[:3], cycle(3)), (x[3:], path(2))]]
    assert_close(batched[:, 0], torch.tensor(expected))
    assert_close(torch.cat(alone), batched)


def test_the_spectral_layer_keeps_its_basis_and_refuses_another_graph():
    (graph, w, _), x = weighted_graph(), torch.randn(12, 4)
    conv = layers.SpectralConv(4, 3, FourierBasis(graph, w))
    u, gains = conv.basis.eigenvectors, nn.init.normal_(conv.weight)
    expected = torch.stack([u @ (gains[..., r] * (u.T @ x)) @ torch.ones(4) for r in range(3)], 1)
    loaded = layers.SpectralConv(4, 3, FourierBasis(cycle(12)))
    loaded.load_state_dict(conv.state_dict())
    assert_close(loaded(x, graph.edge_index.flip(1), w.flip(0)), expected)
    for other in (cycle(12), None), (graph, w + 1):
        with pytest.raises(InputError, match="tied to the eigenbasis"):
            loaded(x, *other)


def test_knots_interpolate_the_gains():
    basis, x = FourierBasis(path(5)), torch.randn(5, 1)
    conv = layers.SpectralConv(1, 1, basis, knots=3)
    conv.weight.data = torch.tensor([4.0, 2, 6]).view(3, 1, 1)
    assert_close(conv(x, path(5)), basis.filter(x, lambda _: torch.tensor([4.0, 3, 2, 4, 6])))


def test_node_and_edge_heads():
    h, pairs, e = torch.randn(5, 3), torch.tensor([[0, 4], [2, 1]]), torch.randn(2, 2)
    node = layers.NodeHead(3, 2, hidden_channels=4)
    assert_close(node(h), node.output(node.hidden(h).relu()))
    (u, v), edge = h[pairs], layers.EdgeHead(3, 2, edge_dim=2)
    assert_close(edge(h, pairs, e), edge.f(torch.cat([u, v, u * v, e], 1)))
    symmetric = layers.EdgeHead(3, 2, symmetric=True)
    assert_close(symmetric(h, pairs), symmetric(h, pairs.flip(0)))


@pytest.mark.parametrize("pool", ["sum", "mean", "max", "attention"])
def test_graph_heads(pool):
    head, h = layers.GraphHead(3, 2, pool=pool), torch.randn(5, 3)
    reduce = {
        "sum": lambda rows: rows.sum(0),
        "mean": lambda rows: rows.mean(0),
        "max": lambda rows: rows.amax(0),
        "attention": lambda rows: head.gate(rows)[:, 0].softmax(0) @ rows,
    }[pool]
    batch = Graph.batch([path(2), sequence(3), undirected([], 0)])
    assert_close(head(h, batch), head.f(torch.stack([reduce(h[:2]), reduce(h[2:]), 0 * h[0]])))
