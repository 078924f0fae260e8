"""Turns a graph argument into the non-negative square matrix that spectral methods need."""

from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency, GraphLike, resolve
from vicinal.graph.adjacency import run_numbers
from vicinal.graph.arguments import sizes_of
from vicinal.graph.edge_list import EdgeList
from vicinal.graph.graph import batch_sizes
from vicinal.kernels.precision import float64_device
from vicinal.ops.operators import check_non_negative, require_square
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.forms import AnyGraph, from_matrix_or_networkx, is_matrix_or_networkx


class Weighted(NamedTuple):
    adjacency: Adjacency
    weight: Tensor | None
    sizes: Tensor  # This is the number of nodes in each graph of the batch.

    @classmethod
    def of(cls, graph: GraphLike, weight: Tensor | None, nodes: int | None = None) -> "Weighted":
        adjacency, weight = resolve(graph, nodes, None, weight)
        require_square(adjacency, "A spectral method")
        if weight is not None:
            check_non_negative(adjacency, weight)
        return cls(adjacency, weight, sizes_of(graph, adjacency))

    @classmethod
    def of_any(cls, graph: AnyGraph, weight: Tensor | None, nodes: int | None = None) -> "Weighted":
        """Take an adjacency matrix or a NetworkX graph, as well as the forms that layers take."""
        if is_matrix_or_networkx(graph):
            if weight is not None:
                raise InputError(
                    "An adjacency matrix or a NetworkX graph holds its own weights, "
                    "so omit edge_weight."
                )
            graph, weight = from_matrix_or_networkx(graph)
        return cls.of(cast(GraphLike, graph), weight, nodes)

    def batched(self, batch: Tensor) -> "Weighted":
        """Return this graph as a batch, given each node's graph."""
        nodes = self.adjacency.num_sources
        if not isinstance(self.adjacency, EdgeList):
            return self._replace(sizes=batch_sizes(batch, nodes, self.adjacency))
        # A tracer cannot count the graphs, so empty ones make up one for each node.
        return self._replace(sizes=EdgeList.of_segments(batch, nodes).in_degree)

    def dtype(self, wanted: torch.dtype | None = None) -> torch.dtype:
        """Return the wanted dtype, or else that of floating-point weights, or else the default."""
        if wanted is not None:
            return wanted
        if self.weight is not None and self.weight.is_floating_point():
            return self.weight.dtype
        return torch.get_default_dtype()

    def for_float64(self) -> "Weighted":
        """Return this graph, moved to the CPU if its own device has no float64."""
        arcs = self.adjacency
        device = float64_device(arcs.device)
        if device == arcs.device:
            return self
        weight = None if self.weight is None else self.weight.to(device)
        return Weighted(arcs.derive("for float64", lambda: arcs.to(device)), weight, self.sizes)

    def node_ranges(self) -> list[slice]:
        """Return the nodes of each graph of the batch."""
        bounds = [0, *self.sizes.cumsum(0).tolist()]
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    def graph_of_node(self) -> Tensor:
        sizes = self.sizes.to(self.adjacency.device)
        if not isinstance(self.adjacency, EdgeList):
            return torch.repeat_interleave(sizes)
        return run_numbers(sizes, self.adjacency.num_sources)

    def require_undirected(self, purpose: str) -> None:
        def one_way_arc() -> tuple[int, int] | None:
            matrix = to_scipy(SparseMatrix(self.adjacency, self.weight))
            rows, columns = (matrix - matrix.T > 1e-6 * matrix).nonzero()
            return (int(columns[0]), int(rows[0])) if len(rows) else None

        if arc := self.adjacency.derive("one-way arc", one_way_arc, using=self.weight):
            source, destination = arc
            raise InputError(
                f"{purpose} needs an undirected graph, but the arc {source} → {destination} has "
                "no reverse of equal weight. List each edge both ways."
            )


def to_scipy(matrix: SparseMatrix) -> Any:
    """Return a float64 CSR array, with repeated arcs summed."""
    from scipy import sparse  # The import takes a fifth of a second, and most layers never need it.

    arcs = matrix.adjacency
    values = matrix.values
    data = (
        np.ones(arcs.num_arcs) if values is None else values[:, 0].detach().cpu().double().numpy()
    )
    cells = arcs.destinations.numpy(force=True), arcs.sources.numpy(force=True)
    return sparse.csr_array((data, cells), shape=arcs.shape)
