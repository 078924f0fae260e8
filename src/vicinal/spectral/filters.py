"""Filters graph signals by Chebyshev polynomials, with no eigendecomposition."""

import math

import torch
from torch import Tensor

from vicinal.errors import InputError, check_choice
from vicinal.graph import Adjacency
from vicinal.ops.aggregation import segment_reduce
from vicinal.ops.chebyshev import chebyshev_terms
from vicinal.ops.operators import gather, operator, weighted_in_degree
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.forms import AnyGraph
from vicinal.spectral.fourier import Response, gains
from vicinal.spectral.laplacians import NORMALIZATIONS, laplacian_entries
from vicinal.spectral.weighted import Weighted


def chebyshev_filter(
    x: Tensor,
    graph: AnyGraph,
    response: Response,
    edge_weight: Tensor | None = None,
    *,
    order: int = 30,
    normalization: str | None = None,
) -> Tensor:
    """Filter a signal on an undirected graph, in O(order · edges) time.

    It computes f(L) x ≈ Σ c_k T_k(2L / λ − I) x, where T_k is a Chebyshev polynomial and the c_k
    interpolate f between 0 and λ. λ bounds each graph's spectrum. It is 2 for the normalised
    Laplacians, and otherwise the largest d_u + d_v of an edge.

    Args:
        x: The signal, `[nodes]` or `[nodes, channels]`.
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        response: The function f, which maps a tensor of eigenvalues to their gains.
        edge_weight: A weight of 0 or more for each arc, `[edges]`. Omit it for a matrix or a
            NetworkX graph, which holds its own.
        order: The highest k. A sharper response, or a larger λ, needs a higher order.
        normalization: Which Laplacian L is: None, "sym" or "rw", as in `laplacian`.

    Returns:
        The filtered signal, in the shape of `x`.
    """
    check_choice("normalization", normalization, NORMALIZATIONS)
    if x.ndim not in (1, 2) or not x.is_floating_point():
        raise InputError(
            f"A signal is a vector or matrix of floats, not {x.dtype} {list(x.shape)}."
        )
    if order < 0:
        raise InputError(f"order must be at least 0, not {order}.")
    weighted = Weighted.of_any(graph, edge_weight, len(x))
    weighted.require_undirected("A spectral filter")
    bound = _spectrum_bound(weighted.for_float64(), normalization)
    coefficients = _coefficients(response, bound, order).to(x)

    def recipe(arcs: Adjacency, values: Tensor) -> tuple[Adjacency, Tensor]:
        looped, values = laplacian_entries(arcs, values, normalization)
        is_diagonal = arcs.with_added_loops().origin[:, None] >= arcs.num_arcs
        scale = (2 / bound).to(values)[weighted.graph_of_node(), None]
        return looped, gather(scale, looped, "source") * values - is_diagonal.to(values)

    key = "filter", normalization, len(bound)
    scaled_laplacian = operator(key, recipe, weighted.adjacency, weighted.weight, x.dtype)
    # Each node takes its own graph's coefficient. That of a single graph is broadcast.
    graph_of_node = weighted.graph_of_node() if len(bound) > 1 else slice(None)
    signal = x if x.ndim == 2 else x[:, None]
    terms = chebyshev_terms(scaled_laplacian, signal, order + 1)
    filtered = torch.zeros_like(signal)
    for coefficient, term in zip(coefficients, terms, strict=True):
        filtered.addcmul_(coefficient[graph_of_node, None], term)
    return filtered.view_as(x)


def _spectrum_bound(graph: Weighted, normalization: str | None) -> Tensor:
    """Return Anderson and Morley's bound on the largest eigenvalue of each graph."""
    arcs = graph.adjacency
    count = len(graph.sizes)
    if normalization is not None:
        return torch.full((count,), 2.0, dtype=torch.float64, device=arcs.device)

    def build() -> Tensor:
        ones = torch.ones(arcs.num_arcs, dtype=torch.float64, device=arcs.device)
        weight = ones if graph.weight is None else ones * graph.weight
        degree = weighted_in_degree(arcs, weight[:, None])
        at_node = degree + SparseMatrix(arcs, None).max(degree)
        bound = segment_reduce(at_node[:, 0], graph.graph_of_node(), "max", num_segments=count)
        return torch.where(bound > 0, bound, 2)

    return arcs.derive(("spectrum bound", count), build, using=graph.weight)


def _coefficients(response: Response, bound: Tensor, order: int) -> Tensor:
    """Return the coefficients that interpolate the response, as [order + 1, graphs]."""
    k = torch.arange(order + 1).to(bound)
    angles = math.pi * (k + 0.5) / (order + 1)
    points = (angles.cos()[:, None] + 1) * bound / 2
    samples = gains(response, points.flatten()).view_as(points)
    polynomials = (k[:, None] * angles).cos()  # Row k holds T_k at each point.
    scale = torch.where(k == 0, 1, 2).to(k) / (order + 1)
    return scale[:, None] * (polynomials @ samples)
