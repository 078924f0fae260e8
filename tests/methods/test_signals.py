"""Laplacians, the Fourier transform and filters, against dense formulas."""

import networkx as nx
import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

from tests.graphs import BICYCLOPENTYL, DECALIN, cycle, dense, path, undirected, weighted_graph
from vicinal import Graph, InputError
from vicinal.builders import grid
from vicinal.ops import segment_reduce
from vicinal.spectral import (
    FourierBasis,
    chebyshev_filter,
    closed_walks,
    laplacian,
    normalized_adjacency,
    pagerank,
)

DOUBLE = {"dtype": torch.float64}


def heat(eigenvalues):
    return (-eigenvalues).exp()


def test_every_matrix_matches_its_formula():
    graph, w, a = weighted_graph(share=0.7)
    d, identity = a.sum(1), torch.eye(len(a))
    looped = (d + 1).rsqrt()
    for ours, formula in [
        (laplacian(graph, w), d.diag() - a),
        (laplacian(graph, w, normalization="sym"), identity - a / (d[:, None] * d).sqrt()),
        (laplacian(graph, w, normalization="rw"), identity - a / d[:, None]),
        (normalized_adjacency(graph, w, alpha=0.3), a / (d[:, None] * d) ** 0.3),
        (
            normalized_adjacency(graph, w, add_self_loops=True),
            looped[:, None] * (a + identity) * looped,
        ),
    ]:
        assert_close(ours.to_dense(), formula)


def test_the_triangle():
    ones, identity = torch.ones(3, 3), torch.eye(3)
    assert_close(laplacian(cycle(3)).to_dense(), 3 * identity - ones)
    assert_close(laplacian(cycle(3), normalization="sym").to_dense(), 1.5 * identity - ones / 2)
    assert_close(normalized_adjacency(cycle(3), add_self_loops=True).to_dense(), ones / 3)


def test_the_laplacian_measures_roughness():
    graph, w, a = weighted_graph()
    matrix, x = laplacian(graph, w), torch.randn(len(a), **DOUBLE)
    assert_close(matrix @ torch.ones_like(x), torch.zeros_like(x))
    assert_close(x @ (matrix @ x), (a * (x[:, None] - x) ** 2).sum() / 2)


@pytest.mark.parametrize("normalization", [None, "sym"])
def test_one_zero_eigenvalue_for_each_component(normalization):
    graph = undirected([(0, 1), (1, 2), (3, 4)], 6)
    matrix = laplacian(graph, normalization=normalization, **DOUBLE).to_dense()
    assert (torch.linalg.eigvalsh(matrix).abs() < 1e-9).sum() == 3
    assert (FourierBasis(graph, normalization=normalization).eigenvalues == 0).sum() == 3


def test_the_normalised_adjacency_spans_minus_one_to_one():
    values = torch.linalg.eigvalsh(normalized_adjacency(path(6)).to_dense())
    assert_close(values[[0, -1]], torch.tensor([-1.0, 1.0]))


def test_the_basis_diagonalises_inverts_and_convolves():
    graph, w, a = weighted_graph()
    basis, x, g = FourierBasis(graph, w), torch.randn(12, 3, **DOUBLE), torch.randn(12, **DOUBLE)
    u = basis.eigenvectors
    assert_close(u @ basis.eigenvalues.diag() @ u.T, a.sum(1).diag() - a)
    assert (u.gather(0, u.abs().argmax(0, keepdim=True)) > 0).all()
    assert_close(basis.inverse(basis.transform(x)), x)
    assert_close(basis.convolve(x, g), u @ (u.T @ g).diag() @ u.T @ x)
    assert_close(basis.convolve(x[:, 0], g), basis.convolve(g, x)[:, 0])


@pytest.mark.parametrize("mesh", [True, False])
def test_the_sparse_solver_finds_the_lowest_with_their_repeats(mesh):
    graph = grid(24, 24) if mesh else undirected(torch.randint(2500, (9000, 2)), 2500)
    matrix = laplacian(graph, **DOUBLE).to_dense()
    basis = FourierBasis(graph, k=12, **DOUBLE)
    assert_close(basis.eigenvalues, torch.linalg.eigvalsh(matrix)[:12])
    assert_close(matrix @ basis.eigenvectors, basis.eigenvectors * basis.eigenvalues)


@pytest.mark.parametrize("normalization", [None, "sym"])
def test_exact_and_chebyshev_filters_agree(normalization):
    graph, w, _ = weighted_graph()
    x, options = torch.randn(12, 2, **DOUBLE), {"normalization": normalization}
    expected = torch.matrix_exp(-laplacian(graph, w, **options).to_dense()) @ x
    assert_close(FourierBasis(graph, w, **options).filter(x, heat), expected)
    assert_close(chebyshev_filter(x, graph, heat, w, **options), expected)
    assert gradcheck(lambda x: chebyshev_filter(x, graph, heat, w, order=5), x.requires_grad_())


def test_a_graph_in_a_batch_is_filtered_as_it_is_alone():
    star = undirected([(0, k) for k in range(1, 9)])
    batch, x = Graph.batch([star, path(5)]), torch.randn(14, **DOUBLE)
    for apply in (
        lambda x, graph: chebyshev_filter(x, graph, heat, order=3),
        lambda x, graph: FourierBasis(graph, k=3, **DOUBLE).filter(x, heat),
    ):
        assert_close(apply(x, batch)[9:], apply(x[9:], path(5)))


def test_refusals():
    one_way = Graph.from_edge_index(torch.tensor([[0], [1]]))
    with pytest.raises(InputError, match="arc 0 → 1 has no reverse"):
        FourierBasis(one_way)
    with pytest.raises(InputError, match="undirected"):
        chebyshev_filter(torch.ones(2), one_way, heat)
    with pytest.raises(InputError, match="limited to 10,000 nodes"):
        FourierBasis(path(10_001))
    with pytest.raises(InputError, match="has weight -2"):
        laplacian(path(2), torch.tensor([-2.0, -2.0]))
    with pytest.raises(InputError, match="not finite at the eigenvalue 0"):
        FourierBasis(path(3)).filter(torch.ones(3), torch.reciprocal)


def test_pagerank_worked_example():
    graph = Graph.from_edge_index(torch.tensor([[0, 0, 1, 2, 2], [1, 2, 2, 0, 3]]))
    expected = [0.233994, 0.186671, 0.345341, 0.233994]
    assert pagerank(graph).tolist() == pytest.approx(expected, abs=1e-6)
    assert pagerank(Graph.batch([cycle(5), graph]))[5:].tolist() == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("damping", [0.0, 0.6, 0.99])
def test_pagerank_solves_its_linear_system(damping):
    graph = Graph.from_edge_index(torch.randint(15, (2, 40)), 18)
    w, p = torch.rand(40, **DOUBLE), torch.rand(18, **DOUBLE)
    a, restart = dense(graph, w), p / p.sum()
    walk = torch.where(a.sum(0) > 0, a / a.sum(0), restart[:, None])
    expected = torch.linalg.solve(torch.eye(18) - damping * walk, (1 - damping) * restart)
    assert_close(pagerank(graph, w, damping=damping, personalization=p), expected)


def test_closed_walks():
    assert (closed_walks(DECALIN, 5).sum(), closed_walks(BICYCLOPENTYL, 5).sum()) == (0, 20)
    graph, w = Graph.from_edge_index(torch.randint(6, (2, 20)), 6), torch.rand(20, **DOUBLE)
    for length in range(1, 6):
        assert_close(closed_walks(graph, length, w), dense(graph, w).matrix_power(length).diag())


@pytest.mark.parametrize(
    "use",
    [
        Graph.from_edge_index,
        lambda graph: Graph.batch([graph]),
        lambda graph: segment_reduce(torch.ones(3, 1), graph),
    ],
)
def test_a_networkx_graph_is_refused_with_the_remedy(use):
    with pytest.raises(InputError, match=r"not a NetworkX Graph.*read\(edges=g\)\.to_graph\(\)"):
        use(nx.path_graph(3))
