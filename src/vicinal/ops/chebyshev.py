"""Chebyshev polynomials of a sparse matrix S: T_0 = I, T_1 = S, T_k = 2 S T_(k−1) − T_(k−2)."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from vicinal.ops.sparse import SparseMatrix


def chebyshev_terms(s: SparseMatrix, x: Tensor, count: int) -> Iterator[Tensor]:
    """T_k x for each k below `count`."""
    before = x
    for k in range(count):
        if k:
            before, x = x, s.times(x) if k == 1 else s.doubled.times(x, plus=-before)
        yield x


def chebyshev_sum(s: SparseMatrix, xs: Sequence[Tensor]) -> Tensor:
    """Σ T_k x_k by Clenshaw's recurrence, in one product for each k above 0."""
    b = xs[-1]
    later = None
    for k in reversed(range(len(xs) - 1)):
        b, later = (s.doubled if k else s).times(b, xs[k] if later is None else xs[k] - later), b
    return b
