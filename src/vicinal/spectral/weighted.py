"""A graph argument as the non-negative square matrix that spectral methods need."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency, GraphLike, resolve
from vicinal.graph.arguments import sizes_of
from vicinal.ops.operators import check_non_negative, require_square
from vicinal.ops.sparse import SparseMatrix


class Weighted(NamedTuple):
    adjacency: Adjacency
    weight: Tensor | None
    sizes: Tensor  # the nodes in each graph of the batch

    @classmethod
    def of(cls, graph: GraphLike, weight: Tensor | None, nodes: int | None = None) -> "Weighted":
        adjacency, weight = resolve(graph, nodes, None, weight)
        require_square(adjacency, "A spectral method")
        if weight is not None:
            check_non_negative(adjacency, weight)
        return cls(adjacency, weight, sizes_of(graph, adjacency))

    def dtype(self, wanted: torch.dtype | None = None) -> torch.dtype:
        has_own = self.weight is not None and self.weight.is_floating_point()
        return wanted or (self.weight.dtype if has_own else torch.get_default_dtype())  # type: ignore[union-attr]

    def graph_of_node(self) -> Tensor:
        return torch.repeat_interleave(self.sizes.to(self.adjacency.device))

    def require_undirected(self, purpose: str) -> None:
        def one_way_arc() -> tuple[int, int] | None:
            a = to_scipy(SparseMatrix(self.adjacency, self.weight))
            rows, columns = (a - a.T > 1e-6 * a).nonzero()
            return (int(columns[0]), int(rows[0])) if len(rows) else None

        if arc := self.adjacency.derive("one-way arc", one_way_arc, using=self.weight):
            raise InputError(
                f"{purpose} needs an undirected graph, but the arc {arc[0]} → {arc[1]} has no "
                "reverse of equal weight. List each edge both ways."
            )


def to_scipy(matrix: SparseMatrix) -> Any:
    """A float64 CSR array, with repeated arcs summed."""
    from scipy import sparse  # a fifth of a second, which most layers need not pay

    arcs = matrix.adjacency
    values = matrix.values
    data = np.ones(arcs.num_arcs) if values is None else values[:, 0].double().numpy(force=True)
    cells = arcs.destinations.numpy(force=True), arcs.sources.numpy(force=True)
    return sparse.csr_array((data, cells), shape=arcs.shape)
