"""Colour refinement, against a plain version of it."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from tests.graphs import BICYCLOPENTYL, DECALIN, cycle, path, renumbered, undirected
from tests.strategies import small_graphs
from vicinal import Graph, InputError, wl
from vicinal.io.formats.graph6 import read_graph6
from vicinal.wl import LabelledGraph


def ranks(values):
    distinct = sorted(set(values))
    return [distinct.index(value) for value in values]


def plain_refinement(graph, nodes, edges, rounds):
    colours, arcs = ranks(nodes), list(zip(*graph.edge_index.tolist(), edges, strict=True))
    for _ in range(rounds):
        incoming = [
            sorted((colours[a], e) for a, b, e in arcs if b == v) for v in range(len(nodes))
        ]
        outgoing = [
            sorted((colours[b], e) for a, b, e in arcs if a == v) for v in range(len(nodes))
        ]
        colours = ranks(list(zip(colours, map(tuple, incoming), map(tuple, outgoing), strict=True)))
    return colours


@st.composite
def labelled_graphs(draw, most=8):
    graph, top = draw(small_graphs(most)), draw(st.integers(0, 1))
    if top == 0 and draw(st.booleans()):
        graph = undirected(graph.edge_index.T.contiguous(), graph.num_nodes)
    sizes = graph.num_nodes, graph.num_edges
    return LabelledGraph(
        graph, *(draw(st.lists(st.integers(0, top), min_size=n, max_size=n)) for n in sizes)
    )


@settings(max_examples=150)
@given(labelled_graphs(most=20), st.sampled_from([0, 1, 2, 3, None]))
def test_colours_are_the_lexicographic_ranks(g, rounds):
    expected = plain_refinement(
        g.graph, g.node_labels, g.edge_labels, 20 if rounds is None else rounds
    )
    assert wl.refine(g, rounds=rounds).tolist() == expected


def test_many_rounds_and_long_neighbour_lists():
    assert wl.refine(path(20_000)).bincount().eq(2).all()
    graph = Graph.from_edge_index(torch.randint(30, (2, 1500)), 30)
    labels = torch.randint(3, (30,)).tolist(), [0] * 1500
    assert wl.refine(LabelledGraph(graph, *labels)).tolist() == plain_refinement(graph, *labels, 9)


def test_decalin_and_bicyclopentyl():
    for graph in DECALIN, BICYCLOPENTYL:
        sizes = [sorted(wl.refine(graph, rounds=k).bincount().tolist()) for k in (1, 2, 3)]
        assert sizes == [[2, 8], [2, 4, 4], [2, 4, 4]]
    assert wl.compare(DECALIN, BICYCLOPENTYL) == "not distinguished"
    assert wl.compare(DECALIN, cycle(10)) == "different"


@pytest.mark.parametrize("rounds", [0, 1, 2, None])
@given(graphs=st.lists(labelled_graphs(most=3), min_size=2, max_size=5))
def test_hashes_agree_with_the_test_in_any_batch_and_order(rounds, graphs):
    hashes = wl.graph_hashes(graphs, rounds=rounds)
    for g, expected in zip(graphs, hashes, strict=True):
        order = torch.randperm(g.graph.num_nodes)
        moved = LabelledGraph(
            renumbered(g.graph, order), np.take(g.node_labels, order), g.edge_labels
        )
        assert wl.graph_hashes(moved, rounds=rounds) == [expected]
        assert (wl.compare(g, graphs[0], rounds=rounds) == "different") == (expected != hashes[0])


def test_hashes_are_the_same_in_another_process_and_release():
    code = (
        "from vicinal import builders, wl;"
        "print(*wl.graph_hashes(wl.LabelledGraph(builders.sequence(3), 'CCO')))"
    )
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert (
        done.stdout.split()
        == wl.graph_hashes(LabelledGraph(path(3), "OCC"))
        == ["21e22b90e7b92459c898cdc2ee883994"]
    )


def test_direction_counts_and_no_labels_are_constant_labels():
    a, b = (Graph.from_edge_index(torch.tensor([[0, 1], ends]), 4) for ends in ([2, 2], [2, 3]))
    hashes = wl.graph_hashes([a, b, LabelledGraph(a, [0] * 4)], rounds=1)
    assert hashes[1] != hashes[0] == hashes[2]


@pytest.mark.parametrize("form", [list, np.array, torch.tensor])
def test_negative_zero_is_zero(form):
    graphs = [LabelledGraph(cycle(3), None, form([first, 1, 1] * 2)) for first in (0.0, -0.0, 2.0)]
    zero, negative_zero, two = (wl.graph_hashes(graph) for graph in graphs)
    assert zero == negative_zero != two


def undistinguished(graphs, rounds):
    return sum(n * (n - 1) // 2 for n in Counter(wl.graph_hashes(graphs, rounds=rounds)).values())


def test_the_published_counts(data):
    small, regular = (
        Graph.batch(
            undirected(edges, nodes) for nodes, edges in read_graph6(data / "graph6" / name)
        )
        for name in ("graph8c.g6", "sr251256.g6")
    )
    assert [undistinguished(small, k) for k in range(1, 6)] == [293_364, 3752, 478, 320, 312]
    assert len(set(wl.graph_hashes(small))) == 10_897
    assert len(np.unique(wl.refine(small).view(-1, 8).sort().values, axis=0)) == 10_897
    assert undistinguished(regular, None) == 105


def test_the_kernel_counts_colours_that_it_was_not_fitted_on():
    ab, abc = LabelledGraph(path(2), "AB"), LabelledGraph(path(3), "ABC")
    assert wl.SubtreeKernel(1, normalize=False).fit_transform([ab, abc]).tolist() == [
        [4, 3],
        [3, 6],
    ]
    one_way = wl.SubtreeKernel(1).fit([ab]).transform([abc])[0, 0]
    assert one_way == pytest.approx(wl.SubtreeKernel(1).fit_transform([ab, abc])[0, 1])
    assert one_way == pytest.approx(0.6124, abs=1e-4)


def test_the_kernel_in_a_pipeline():
    graphs = [make(n) for n in range(3, 13) for make in (cycle, path)]
    pipeline = make_pipeline(wl.SubtreeKernel(2), SVC(kernel="precomputed", C=100))
    assert cross_val_score(pipeline, graphs, [0, 1] * 10, cv=2).mean() > 0.7


def test_labels_must_fit():
    with pytest.raises(InputError, match="3 nodes, but 2 node labels"):
        wl.refine(LabelledGraph(path(3), "AB"))
