"""PATCHY-SAN, and images and text as graphs."""

import networkx as nx
import pytest
import torch
from hypothesis import given
from sklearn.neighbors import kneighbors_graph
from torch.autograd import gradcheck
from torch.nn.functional import conv2d
from torch.testing import assert_close

from tests.graphs import cycle, dense, path, renumbered, undirected
from tests.strategies import small_graphs
from vicinal import Graph, wl
from vicinal.builders import grid, nearest_neighbours, sequence
from vicinal.models import PatchySan
from vicinal.ops import aggregate


@pytest.mark.parametrize("labelling", ["wl", "degree", "betweenness"])
@given(graph=small_graphs(most=12))
def test_fields_match_a_plain_search(labelling, graph):
    arcs, colours = list(zip(*graph.edge_index.tolist(), strict=True)), wl.refine(graph).tolist()
    plain = nx.empty_graph(graph.num_nodes, nx.DiGraph)
    plain.add_edges_from(arcs)
    score = {
        "wl": colours,
        "degree": dense(graph).sum(1).tolist(),
        "betweenness": nx.betweenness_centrality(plain),
    }[labelling]
    ranked = sorted(plain, key=lambda v: (-round(score[v], 9), -colours[v], v))
    expected = torch.full((3, 4), -1)
    for row, root in enumerate(ranked[::2][:3]):
        hops = nx.single_source_shortest_path_length(plain.reverse(), root)
        field = sorted(hops, key=lambda v: (hops[v], ranked.index(v)))[:4]
        expected[row, : len(field)] = torch.tensor(field)

    (nodes,), (inner,) = wl.receptive_fields(graph, width=3, size=4, stride=2, labelling=labelling)
    assert nodes.equal(expected)
    assert inner.tolist() == [
        [[arcs.index((j, i)) if (j, i) in arcs else -1 for j in field] for i in field]
        for field in nodes.tolist()
    ]


def test_patchy_san_ignores_numbering_and_companions():
    graph = undirected([(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (2, 6)])  # it has no symmetry
    model = PatchySan(3, 2, width=5, size=4, edge_dim=1).double().eval()
    x, e, order = torch.randn(7, 3).double(), torch.randn(12, 1).double(), torch.randperm(7)
    alone = model(x, graph, e)
    assert_close(model(x[order], renumbered(graph, order), e), alone)
    batch = torch.cat([x[:3], x]), Graph.batch([path(3), graph]), torch.cat([e[:4], e])
    assert_close(model(*batch)[1:], alone)
    assert gradcheck(lambda x, e: model(x, graph, e), (x.requires_grad_(), e.requires_grad_()))


def test_patchy_san_learns_shapes():
    batch = Graph.batch([make(n) for n in range(4, 12) for make in (cycle, path)])
    x, y = dense(batch).sum(1, keepdim=True).float(), torch.arange(16) % 2
    model = PatchySan(1, 2, width=11, size=3, dropout=0)
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(x, batch), y).backward()
        optimiser.step()
    assert model(x, batch).argmax(1).equal(y)


@pytest.mark.parametrize(("neighbours", "corner"), [(4, 0.0), (8, 1.0)])
def test_summing_over_a_grid_is_an_image_convolution(neighbours, corner):
    image = torch.randn(4, 6)
    kernel = torch.tensor([[corner, 1, corner], [1, 0, 1], [corner, 1, corner]])
    summed = aggregate(image.flatten(), grid(4, 6, neighbours=neighbours))
    assert_close(summed, conv2d(image[None], kernel[None, None], padding=1).flatten())


@pytest.mark.parametrize("window", [1, 2, 9, None])
def test_sequences(window):
    behind = torch.arange(6)[:, None] - torch.arange(6)
    heard = ((behind > 0) & (behind <= (window or 6))).double()
    assert dense(sequence(6, window=window, directed=True)).equal(heard)
    assert dense(sequence(6, window=window)).equal(heard + heard.T)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_nearest_neighbours(metric):
    x = torch.randn(30, 4)
    expected = torch.from_numpy(kneighbors_graph(x.numpy(), 3, metric=metric).toarray())
    assert dense(nearest_neighbours(x, 3, metric=metric, directed=True)).equal(expected)
    batch = torch.arange(32) // 30
    both = dense(nearest_neighbours(torch.cat([x, x[:2]]), 3, metric=metric, batch=batch))
    assert both.equal(torch.block_diag(expected.maximum(expected.T), 1 - torch.eye(2)))
