"""Eigenpairs of symmetric SciPy Laplacians."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph, linalg

from vicinal.errors import ConvergenceError

Floats = NDArray[np.float64]
_MAX_DENSE_NODES = 400  # Up to this size, a dense solver is faster than a sparse one.
_PRECISION = 1e-10


class _Eigenpair(NamedTuple):
    value: float
    nodes: NDArray[np.intp]  # The vector is zero outside these nodes, which form one component.
    vector: Floats


def lowest_eigenpairs(laplacian: Any, k: int) -> tuple[Floats, Floats]:
    """Return the `k` lowest eigenvalues in ascending order, and their eigenvectors as columns.

    Each eigenvector lies in one component. Among equal eigenvalues, larger components come first.
    """
    # The sum also drops stored zeros, which would otherwise count as edges.
    laplacian = (laplacian + laplacian.T) / 2
    num_components, component_of_node = csgraph.connected_components(laplacian, directed=False)
    by_component = np.argsort(component_of_node, kind="stable")
    component_ends = np.bincount(component_of_node).cumsum()
    components = np.split(by_component, component_ends[:-1])
    # Each other component has an eigenvalue of 0, which takes one of the k places.
    most_per_component = max(k - num_components + 1, 1)
    pairs = []
    for nodes in sorted(components, key=len, reverse=True)[:k]:
        wanted = min(most_per_component, len(nodes))
        values, vectors = _lowest_in_component(laplacian[nodes][:, nodes], wanted)
        values[0] = 0
        for value, vector in zip(values, vectors.T, strict=True):
            pairs.append(_Eigenpair(value, nodes, vector))
    lowest = sorted(pairs, key=lambda pair: pair.value)[:k]
    basis = np.zeros((len(component_of_node), k))
    for column, pair in enumerate(lowest):
        basis[pair.nodes, column] = _with_fixed_sign(pair.vector)
    return np.array([pair.value for pair in lowest]), basis


def _with_fixed_sign(vector: Floats) -> Floats:
    """Make the first entry of largest magnitude positive, allowing for rounding error."""
    magnitudes = np.abs(vector)
    first_largest = np.argmax(magnitudes > (1 - 1e-6) * magnitudes.max())
    return vector * np.sign(vector[first_largest])


def largest_eigenvalue(laplacian: Any) -> float:
    if not laplacian.count_nonzero():
        return 0.0
    if laplacian.shape[0] <= _MAX_DENSE_NODES:
        return float(np.linalg.eigvalsh(laplacian.toarray()).max(initial=0))
    (value,), _ = _largest_eigenpairs(laplacian, 1, 1e-6, np.random.default_rng(0))
    return float(value)


def _lowest_in_component(laplacian: Any, k: int) -> tuple[Floats, Floats]:
    if laplacian.shape[0] <= max(_MAX_DENSE_NODES, 8 * k):
        values, vectors = np.linalg.eigh(laplacian.toarray())
        return values[:k], vectors[:, :k]

    operator = _with_reversed_spectrum(laplacian)
    random = np.random.default_rng(0)
    values, vectors = _largest_eigenpairs(operator, k, _PRECISION, random)
    # Lanczos can miss copies of a repeated eigenvalue, so deflate those it found and search again.
    while k > 1:
        found = linalg.aslinearoperator(vectors * values) @ linalg.aslinearoperator(vectors.T)
        (next_value,), next_vector = _largest_eigenpairs(operator - found, 1, _PRECISION, random)
        if next_value <= values.min() * (1 + 100 * _PRECISION):
            break
        smallest = values.argmin()
        vectors[:, smallest] = next_vector[:, 0]
        values[smallest] = next_value
    vectors, _ = np.linalg.qr(vectors[:, np.argsort(-values)])
    rayleigh_quotients = (vectors * (laplacian @ vectors)).sum(0)
    return rayleigh_quotients, vectors


def _with_reversed_spectrum(laplacian: Any) -> Any:
    """Return a positive operator whose top eigenvectors are the Laplacian's lowest ones."""
    size = laplacian.shape[0]
    upper_bound = 2 * laplacian.diagonal().max()
    position = np.argsort(csgraph.reverse_cuthill_mckee(laplacian, symmetric_mode=True))
    cells = laplacian.tocoo()
    bandwidth = np.abs(position[cells.row] - position[cells.col]).max()
    # Roads and meshes have tiny gaps between low eigenvalues, which makes Lanczos slow. But their
    # small bandwidth makes them cheap to factorise, so they use shift-and-invert.
    if bandwidth <= max(4 * np.sqrt(size), 2000):
        shifted = (laplacian + 1e-5 * upper_bound * sparse.eye_array(size)).tocsc()
        factors = linalg.splu(shifted, permc_spec="MMD_AT_PLUS_A")
        return linalg.LinearOperator((size, size), factors.solve)
    return linalg.aslinearoperator(upper_bound * sparse.eye_array(size) - laplacian)


def _largest_eigenpairs(
    matrix: Any, k: int, precision: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    size = matrix.shape[0]
    start = random.standard_normal(size)
    lanczos_vectors = min(max(2 * k + 1, 40), size)
    try:
        return linalg.eigsh(matrix, k, which="LA", v0=start, ncv=lanczos_vectors, tol=precision)
    except linalg.ArpackError as error:
        raise ConvergenceError(f"The sparse eigensolver did not converge: {error}") from error
