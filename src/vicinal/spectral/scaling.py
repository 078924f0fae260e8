"""ChebNet's scaled Laplacian."""

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency
from vicinal.graph.tracing import is_traced, refuse_tracing
from vicinal.kernels.precision import wide_dtype
from vicinal.ops.aggregation import segment_reduce
from vicinal.ops.operators import gather, inverse_power, operator, with_loops
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.weighted import Weighted, to_scipy

LambdaMax = float | Tensor | str | None


def scaled_laplacian(
    graph: Weighted, normalization: str | None, lambda_max: LambdaMax, dtype: torch.dtype
) -> SparseMatrix:
    """Return 2L / λ − I, as `ChebConv` describes it."""
    count = graph.sizes.shape[0]
    if isinstance(lambda_max, str):
        refuse_tracing('lambda_max="exact"', "Give a number, or leave the default.")
    given = None if lambda_max is None or lambda_max == "exact" else _checked(lambda_max, count)

    def recipe(arcs: Adjacency, weights: Tensor) -> tuple[Adjacency, Tensor]:
        looped, values, diagonal = _laplacian(arcs, weights, normalization)
        graph_of_node = graph.graph_of_node()
        if given is not None:
            largest = given
        elif lambda_max is not None:
            largest = _largest_eigenvalues(graph, weights, normalization)
        else:
            largest = 2 * segment_reduce(diagonal[:, 0], graph_of_node, "max", num_segments=count)
        scale = 2 * inverse_power(largest.to(values), 1)[graph_of_node, None]
        is_loop = (looped.sources == looped.destinations)[:, None]
        return looped, gather(scale, looped, "source") * values - is_loop.to(values)

    if isinstance(lambda_max, Tensor) or is_traced():  # A tensor may be learnt or changed.
        dtype = wide_dtype(dtype)
        ones = torch.ones(graph.adjacency.num_arcs, dtype=dtype, device=graph.adjacency.device)
        weights = ones if graph.weight is None else graph.weight.to(dtype)
        return SparseMatrix(*recipe(graph.adjacency, weights[:, None]))
    key = "scaled laplacian", normalization, lambda_max, graph.sizes.numpy().tobytes()
    return operator(key, recipe, graph.adjacency, graph.weight, dtype)


def _checked(lambda_max: float | Tensor | str, count: int) -> Tensor:
    if isinstance(lambda_max, Tensor) and is_traced():  # A tracer cannot branch on values.
        return lambda_max.flatten().expand(count) if lambda_max.numel() == 1 else lambda_max
    if isinstance(lambda_max, int | float) and 0 < lambda_max < torch.inf:
        return torch.full((count,), lambda_max, dtype=torch.float64)
    if not isinstance(lambda_max, str | int | float):
        on_cpu = lambda_max.cpu() if isinstance(lambda_max, Tensor) else lambda_max
        values = torch.as_tensor(on_cpu, dtype=torch.float64).flatten()
        is_valid = (values > 0) & values.isfinite()
        if len(values) in (1, count) and bool(is_valid.all()):
            return values.expand(count)
    raise InputError(
        f"lambda_max must be 'exact', a positive number, or one for each of the {count} graphs."
    )


def _laplacian(
    arcs: Adjacency, weights: Tensor, normalization: str | None
) -> tuple[Adjacency, Tensor, Tensor]:
    """Return the Laplacian's arcs, their values, and its diagonal. Self-loops are ignored."""
    joins_two_nodes = (arcs.sources != arcs.destinations)[:, None]
    weights = weights * joins_two_nodes
    degree = weights.new_zeros(arcs.num_sources, 1).scatter_add(
        0, arcs.sources.long()[:, None], weights
    )
    if normalization == "rw":
        weights = weights * gather(inverse_power(degree, 1), arcs, "source")
    elif normalization == "sym":
        scale = inverse_power(degree, 0.5)
        weights = gather(scale, arcs, "destination") * weights * gather(scale, arcs, "source")
    diagonal = degree if normalization is None else torch.ones_like(degree)
    looped, origin = arcs.with_single_loops()
    is_loop = (looped.sources == looped.destinations)[:, None]
    off_diagonal = with_loops(-weights, origin, torch.zeros_like(degree))
    values = torch.where(is_loop, gather(diagonal, looped, "source"), off_diagonal)
    return looped, values, diagonal


def _largest_eigenvalues(graph: Weighted, weights: Tensor, normalization: str | None) -> Tensor:
    from vicinal.spectral.eigen import largest_eigenvalue

    graph.require_undirected("lambda_max='exact'")
    if weights.requires_grad:
        raise InputError("lambda_max='exact' has no gradient, so the weights cannot be learnt.")
    # The random-walk Laplacian has the symmetric one's eigenvalues.
    symmetric_form = None if normalization is None else "sym"
    arcs = graph.for_float64().adjacency
    looped, values, _ = _laplacian(arcs, weights.to(arcs.device).double(), symmetric_form)
    matrix = to_scipy(SparseMatrix(looped, values))
    largest = [largest_eigenvalue(matrix[nodes, nodes]) for nodes in graph.node_ranges()]
    return torch.tensor(largest, dtype=torch.float64)
