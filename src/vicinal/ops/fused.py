"""activation(A X Wᵀ + X Vᵀ + b) as one autograd node, on the CPU.

The activation runs while a product's rows are in the cache. The backward pass sums both parts of
X's gradient in one buffer, and where it can, it does without A X.
"""

from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vicinal.kernels import backend_for
from vicinal.kernels.precision import wide_dtype
from vicinal.ops.activation import Activation, activation_backward, drawn
from vicinal.ops.autograd import backward_backend, is_worth_fusing
from vicinal.ops.features import Features
from vicinal.ops.sparse import SparseMatrix


class Maps(NamedTuple):
    """matrix @ x @ weight.T + x[:rows] @ own.T. Either part may be missing."""

    x: Features
    rows: int
    own: Tensor | None
    matrix: SparseMatrix | None = None
    weight: Tensor | None = None
    maps_first: bool = False  # Whether `weight` is applied before `matrix`.


def suits(maps: Maps, bias: Tensor | None, plus: Tensor | None) -> bool:
    """Whether the kernels can take all these as they are. If not, the separate steps check them."""
    x, rows, own, matrix, weight, _ = maps
    like = weight if own is None else own
    assert like is not None
    dtype, width = like.dtype, like.shape[0]
    nodes = x.shape[0]
    if not (is_worth_fusing(nodes, like) and 0 < rows <= nodes):
        return False
    if isinstance(x, SparseMatrix):
        if not _is_constant(x, dtype) or (own is not None and rows < nodes):
            return False
    elif not _is_like(x, dtype, x.shape):
        return False
    if matrix is not None and not (_is_constant(matrix, dtype) and matrix.shape == (rows, nodes)):
        return False
    return (
        _is_like(weight, dtype, like.shape)
        and _is_like(bias, wide_dtype(dtype), (width,))
        and _is_like(plus, dtype, (rows, width))
    )


def _is_like(tensor: Tensor | None, dtype: torch.dtype, shape: tuple[int, ...]) -> bool:
    return tensor is None or (tensor.is_cpu and tensor.dtype == dtype and tensor.shape == shape)


def _is_constant(matrix: SparseMatrix, dtype: torch.dtype) -> bool:
    arcs = matrix.adjacency
    is_fit = _is_like(matrix.values, wide_dtype(dtype), (arcs.num_arcs, 1))
    return is_fit and arcs.sources.is_cpu and not matrix.requires_grad


def affine(maps: Maps, bias: Tensor | None, activation: Activation, plus: Tensor | None) -> Tensor:
    if type(activation) is not Activation:  # A subclass does more than the kernels know of.
        return activation(affine(maps, None, Activation(), plus), bias, inplace=True)
    return _Affine.apply(maps, drawn(activation), maps.x, maps.weight, maps.own, bias, plus)


def _times(kernels: ModuleType, x: Features, weight: Tensor, plus: Tensor | None) -> Tensor:
    """x @ weight.T + plus."""
    if isinstance(x, SparseMatrix):
        return kernels.weighted_sum(*x.rows, kernels.transposed(weight), plus)
    return kernels.product(x, weight.T, plus)


def _weight_gradient(kernels: ModuleType, grad: Tensor, x: Features) -> Tensor:
    """grad.T @ x."""
    if isinstance(x, SparseMatrix):
        return kernels.transposed(kernels.weighted_sum(*x.columns, grad, None))
    return kernels.transposed_product(grad, x)


def _first_rows(x: Any, rows: int) -> Any:
    return x if x.shape[0] == rows else x[:rows]


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        maps: Maps,
        options: tuple[bool, float, int],
        x: Any,
        weight: Any,
        own: Any,
        bias: Tensor | None,
        plus: Tensor | None,
    ) -> Tensor:
        kernels = backend_for(weight if own is None else own)
        matrix = maps.matrix
        relu, rate, _ = options
        h = plus
        products = []
        aggregated = None
        if matrix is not None and maps.maps_first:
            h = kernels.weighted_sum(*matrix.rows, _times(kernels, x, weight, None), h)
        elif matrix is not None:
            aggregated = kernels.weighted_sum(*matrix.rows, x, None)
            products.append((aggregated, weight))
        if own is not None:
            products.append((_first_rows(x, maps.rows), own))

        ends_with_product = bool(products) and isinstance(x, Tensor)
        for left, right in products[:-1] if ends_with_product else products:
            h = _times(kernels, left, right, h)
        if ends_with_product:
            left, right = products[-1]
            h = kernels.activated_product(left, right.T, h, bias, *options)
        elif bias is not None or relu or rate:
            h = kernels.activate(h, bias, *options, h)
        assert h is not None
        if h is plus:
            ctx.mark_dirty(plus)

        if ctx.needs_input_grad[2] and h.shape == x.shape:  # Aᵀ grad then serves, at no more cost.
            aggregated = None
        is_dense = isinstance(x, Tensor)
        ctx.maps = Maps(None if is_dense else x, maps.rows, None, matrix)  # type: ignore[arg-type]
        ctx.options = options
        ctx.save_for_backward(x if is_dense else None, weight, own, aggregated, h if relu else None)
        return h

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, own, aggregated, out = ctx.saved_tensors
        x = ctx.maps.x if x is None else x
        matrix, rows = ctx.maps.matrix, ctx.maps.rows
        _, _, needs_x, needs_weight, needs_own, needs_bias, needs_plus = ctx.needs_input_grad
        kernels = backward_backend(grad)
        grad, grad_bias = activation_backward(out, ctx.options, grad, needs_bias)
        ctx.maybe_clear_saved_tensors()  # Unless the graph is retained, this frees `out` now.
        del out

        grad_x = grad_weight = grad_own = None
        if aggregated is not None:
            if torch.is_grad_enabled():  # The second derivative must reach x through it.
                aggregated = kernels.weighted_sum(*matrix.rows, x, None)
            if needs_weight:
                grad_weight = kernels.transposed_product(grad, aggregated)
            if needs_x:
                mapped = kernels.product(grad, weight, None)
                grad_x = kernels.weighted_sum(*matrix.columns, mapped, None)
        elif matrix is not None and (needs_weight or needs_x):
            at_sources = kernels.weighted_sum(*matrix.columns, grad, None)
            if needs_weight:
                grad_weight = _weight_gradient(kernels, at_sources, x)
            if needs_x:
                grad_x = kernels.product(at_sources, weight, None)

        if needs_own:
            grad_own = _weight_gradient(kernels, grad, _first_rows(x, rows))
        if own is not None and needs_x:
            if grad_x is None and rows == x.shape[0]:
                grad_x = kernels.product(grad, own, None)
            else:
                grad_x = torch.zeros_like(x) if grad_x is None else grad_x
                kernels.product(grad, own, _first_rows(grad_x, rows))
        return None, None, grad_x, grad_weight, grad_own, grad_bias, grad if needs_plus else None
