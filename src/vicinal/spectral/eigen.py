"""Eigenpairs of symmetric SciPy Laplacians."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph, linalg

from vicinal.errors import ConvergenceError

Floats = NDArray[np.float64]
_SMALL = 400  # nodes, below which a dense solver is the faster
_PRECISION = 1e-10


def lowest_eigenpairs(laplacian: Any, k: int) -> tuple[Floats, Floats]:
    """Ascending, with signs fixed. Each vector lies in one component; larger ones win ties."""
    laplacian = (laplacian + laplacian.T) / 2  # the sum also drops zeros, which join nothing
    count, component = csgraph.connected_components(laplacian, directed=False)
    members = np.split(np.argsort(component, kind="stable"), np.bincount(component).cumsum()[:-1])
    found = []
    for nodes in sorted(members, key=len, reverse=True)[:k]:
        wanted = min(max(k - count + 1, 1), len(nodes))  # every other component brings a zero
        values, vectors = _lowest_in_component(laplacian[nodes][:, nodes], wanted)
        values[0] = 0
        found += [(value, nodes, vector) for value, vector in zip(values, vectors.T, strict=True)]
    found = sorted(found, key=lambda pair: pair[0])[:k]
    basis = np.zeros((len(component), k))
    for column, (_, nodes, vector) in enumerate(found):
        size = np.abs(vector)
        basis[nodes, column] = vector * np.sign(vector[np.argmax(size > (1 - 1e-6) * size.max())])
    return np.array([value for value, _, _ in found]), basis


def largest_eigenvalue(laplacian: Any) -> float:
    if laplacian.shape[0] <= _SMALL or not laplacian.count_nonzero():
        return float(np.linalg.eigvalsh(laplacian[:_SMALL, :_SMALL].toarray()).max(initial=0))
    return float(_largest(laplacian, 1, 1e-6, np.random.default_rng(0))[0][0])


def _lowest_in_component(laplacian: Any, k: int) -> tuple[Floats, Floats]:
    n = laplacian.shape[0]
    if n <= max(_SMALL, 8 * k):
        values, vectors = np.linalg.eigh(laplacian.toarray())
        return values[:k], vectors[:, :k]

    flipped = _flipped(laplacian)
    random = np.random.default_rng(0)
    heights, vectors = _largest(flipped, k, _PRECISION, random)
    # Lanczos can miss copies of a repeated eigenvalue, so look again beside those it found.
    while k > 1:
        beside = linalg.aslinearoperator(vectors * heights) @ linalg.aslinearoperator(vectors.T)
        (height,), missed = _largest(flipped - beside, 1, _PRECISION, random)
        if height <= heights.min() * (1 + 100 * _PRECISION):
            break
        vectors[:, heights.argmin()] = missed[:, 0]
        heights[heights.argmin()] = height
    vectors = np.linalg.qr(vectors[:, np.argsort(-heights)])[0]
    return (vectors * (laplacian @ vectors)).sum(0), vectors


def _flipped(laplacian: Any) -> Any:
    """A positive operator whose largest eigenvalues belong to the Laplacian's lowest."""
    n = laplacian.shape[0]
    ceiling = 2 * laplacian.diagonal().max()
    place = np.argsort(csgraph.reverse_cuthill_mckee(laplacian, True))
    cells = laplacian.tocoo()
    # Roads and meshes have tiny gaps between low eigenvalues, but they factorise cheaply.
    if np.abs(place[cells.row] - place[cells.col]).max() <= max(4 * np.sqrt(n), 2000):
        shifted = (laplacian + 1e-5 * ceiling * sparse.eye_array(n)).tocsc()
        return linalg.LinearOperator((n, n), linalg.splu(shifted, "MMD_AT_PLUS_A").solve)
    return linalg.aslinearoperator(ceiling * sparse.eye_array(n) - laplacian)


def _largest(matrix: Any, k: int, precision: float, random: Any) -> tuple[Floats, Floats]:
    n = matrix.shape[0]
    try:
        start = random.standard_normal(n)
        room = min(max(2 * k + 1, 40), n)
        return linalg.eigsh(matrix, k, which="LA", v0=start, ncv=room, tol=precision)
    except linalg.ArpackError as error:
        raise ConvergenceError(f"The sparse eigensolver did not converge: {error}") from error
