"""Matrices and NetworkX graphs in spectral, wl and compare, and PageRank without damping."""

import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close

import vicinal
from tests.graphs import BICYCLOPENTYL, DECALIN, cycle, path
from vicinal import ConvergenceError, Graph, InputError, spectral, wl

FORMS = {
    "networkx": lambda graph: graph,
    "numpy": nx.to_numpy_array,
    "scipy": nx.to_scipy_sparse_array,
    "tensor": lambda graph: torch.tensor(nx.to_numpy_array(graph)),
    "integers": lambda graph: torch.tensor(nx.to_numpy_array(graph)).long(),
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@each_form
def test_direction_weights_and_node_order_are_those_of_networkx(form):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(3, 1, 2), (3, 0, 5), (1, 0, 1), (0, 3, 1), (0, 2, 4)])
    graph.add_node("isolated")
    expected = nx.pagerank(graph, tol=1e-12, max_iter=1000)
    assert spectral.pagerank(form(graph)).tolist() == pytest.approx(
        [expected[node] for node in graph], abs=1e-7
    )
    by_destination = torch.tensor(nx.to_numpy_array(graph)).T
    assert_close(
        spectral.laplacian(form(graph), dtype=torch.float64).to_dense(),
        by_destination.sum(1).diag() - by_destination,
    )


@each_form
def test_every_spectral_function_takes_every_form(form):
    graph = nx.karate_club_graph()
    a = torch.tensor(nx.to_numpy_array(graph))
    basis = spectral.FourierBasis(form(graph), dtype=torch.float64)
    assert_close(basis.eigenvalues, torch.tensor(nx.laplacian_spectrum(graph)))
    x = torch.randn(34, dtype=torch.float64)
    assert_close(spectral.chebyshev_filter(x, form(graph), lambda f: f), a.sum(1) * x - a @ x)
    assert_close(spectral.closed_walks(form(graph), 3), a.matrix_power(3).diag())
    assert_close(spectral.normalized_adjacency(form(graph), alpha=0).to_dense().double(), a)


def test_two_by_two_integers_are_two_arcs_and_anything_else_is_a_matrix():
    cells = [[0, 1], [0, 0]]
    assert spectral.closed_walks(torch.tensor(cells), 1).tolist() == [1, 0]  # 0 → 0 and 1 → 0
    for matrix in torch.tensor(cells).float(), torch.tensor(cells).bool(), np.array(cells):
        assert spectral.laplacian(matrix).to_dense().tolist() == [[0, 0], [-1, 1]]


def test_gradients_reach_a_dense_matrix():
    a = torch.tensor([[0.0, 2.0], [2.0, 0.0]], requires_grad=True)
    spectral.laplacian(a).to_dense().trace().backward()
    assert a.grad.tolist() == [[0, 1], [1, 0]]


def test_parallel_edges_add_and_stored_zeros_are_no_arcs():
    assert spectral.laplacian(nx.MultiGraph([(0, 1), (0, 1)])).to_dense()[0].tolist() == [2, -2]
    stored_zero = sparse.csr_array(([0.0], ([0], [1])), shape=(2, 2))
    assert wl.compare(stored_zero, nx.empty_graph(2)) == "not distinguished"
    assert stored_zero.nnz == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.array([[0, 1, 2], [1, 2, 0]])], r"square, not of shape \[2, 3\].*PyTorch tensor"),
        ([torch.ones(3, 4)], "must be square"),
        ([np.eye(3) * 1j], "real numbers"),
        ([-np.eye(3)], "0 → 0 has weight -1"),
        ([nx.path_graph(2), torch.ones(2)], "omit edge_weight"),
        ([nx.Graph([("a", "b", {"weight": "heavy"})])], "'a' → 'b' has the weight 'heavy'"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        spectral.laplacian(*arguments)


@each_form
def test_wl_sees_the_same_graph_in_every_form(form):
    given = form(nx.path_graph(5))
    assert wl.refine(given).tolist() == wl.refine(path(5)).tolist()
    assert wl.compare(given, path(5)) == "not distinguished"
    assert wl.compare(wl.LabelledGraph(given, "abcde"), path(5)) == "different"
    weighted = form(nx.Graph([(0, 1, {"weight": 2}), (1, 2), (2, 3), (3, 4)]))
    assert wl.compare(given, weighted) == "different"
    assert wl.graph_hashes([given, weighted])[0] == wl.graph_hashes(path(5))[0]
    # Round 0 gives 5 · 5. In round 1, one end and two middle nodes match the plain path's 2 and 3.
    kernel = wl.SubtreeKernel(1, normalize=False).fit([given]).transform([weighted])
    assert kernel.tolist() == [[25 + 1 * 2 + 2 * 3]]


def test_an_array_of_graphs_is_still_a_list():
    assert len(set(wl.graph_hashes(np.array([path(3), cycle(3)], object)))) == 2


def test_compare_takes_graphs_in_memory():
    twins = vicinal.compare(DECALIN, BICYCLOPENTYL)
    assert twins.verdict == "not distinguished"
    assert twins.classes[2] == ([4, 4, 2], [4, 4, 2])
    assert vicinal.compare(DECALIN, "C1CCC2CCCCC2C1", unlabelled=True).verdict == twins.verdict
    assert vicinal.compare(path(4), nx.to_numpy_array(nx.star_graph(3))).verdict == "different"
    labelled = [wl.LabelledGraph(path(3), labels) for labels in ("aab", "aba")]
    assert vicinal.compare(*labelled).verdict == "different"
    assert vicinal.compare(*labelled, unlabelled=True).verdict == "not distinguished"
    with pytest.raises(InputError, match="two single graphs"):
        vicinal.compare(Graph.batch([path(2), path(2)]), path(4))
    with pytest.raises(InputError, match="each edge both ways"):
        vicinal.compare(torch.tensor([[0], [1]]), path(2), directed=False)


def test_undamped_pagerank_of_an_undirected_graph_is_its_degrees():
    graph = nx.karate_club_graph()
    degrees = torch.tensor(nx.to_numpy_array(graph)).sum(1)
    assert_close(spectral.pagerank(graph, damping=1), degrees / degrees.sum(), atol=1e-8, rtol=0)


def test_undamped_pagerank_with_dead_ends_and_traps():
    arcs = torch.tensor([[0, 0, 1, 2, 2], [1, 2, 2, 0, 3]])
    batch = Graph.batch([Graph.from_edge_index(arcs), cycle(4)])
    expected = [4 / 17, 3 / 17, 6 / 17, 4 / 17] + [0.25] * 4
    assert spectral.pagerank(batch, damping=1).tolist() == pytest.approx(expected, abs=1e-8)
    into_trap = nx.DiGraph([*nx.path_graph(40).edges, (39, 39)])
    assert spectral.pagerank(into_trap, damping=1).tolist() == pytest.approx([0] * 39 + [1])
    assert vicinal.rank(edges=into_trap, damping=1)["pagerank"][0] == pytest.approx(1)


def test_undamped_pagerank_says_why_it_does_not_converge(monkeypatch):
    with pytest.raises(ConvergenceError, match=r"repeat every 2 steps.*damping below 1"):
        spectral.pagerank(path(5), damping=1)
    with pytest.raises(ConvergenceError, match="repeat every 7 steps"):
        spectral.pagerank(nx.cycle_graph(7, nx.DiGraph), damping=1, personalization=torch.eye(7)[0])
    monkeypatch.setattr("vicinal.spectral.walks._MAX_UNDAMPED_STEPS", 100)
    with pytest.raises(ConvergenceError, match="not converged in 100 steps"):
        spectral.pagerank(nx.lollipop_graph(3, 30), damping=1)
    with pytest.raises(InputError, match="from 0 to 1"):
        spectral.pagerank(path(5), damping=1.01)


def test_matrices_need_no_other_library():
    program = (
        "import sys, numpy; from vicinal import spectral, wl;"
        "spectral.laplacian(numpy.eye(3)); wl.refine(numpy.eye(3));"
        "assert not {'networkx', 'matplotlib', 'polars', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
