"""Sparse matrices, and their differentiable product with dense ones."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency
from vicinal.graph.arguments import check_device
from vicinal.graph.caching import TensorCache, build_constant
from vicinal.graph.devices import placed
from vicinal.graph.edge_list import EdgeList
from vicinal.kernels import Csr, backend_for
from vicinal.kernels.precision import wide, wide_dtype
from vicinal.ops import traceable
from vicinal.ops.autograd import backward_backend


class SparseMatrix:
    """A value on each arc of an adjacency: [arcs], [arcs, heads], or None for ones.

    A `reused` matrix owns its values, which never change, and pays once to lay them out in the
    order that each kernel reads.
    """

    _doubled: "SparseMatrix | None" = None

    def __init__(
        self, adjacency: Adjacency, values: Tensor | None, *, reused: bool = False
    ) -> None:
        self.adjacency = adjacency
        self.shape = adjacency.shape
        self.reused = reused
        self.dtype = None if values is None else values.dtype
        self.values = wide(values[:, None] if values is not None and values.ndim == 1 else values)
        self.requires_grad = values is not None and values.requires_grad

    def __getstate__(self) -> dict[str, Any]:
        """A copy builds its own caches."""
        cached = "products", "_doubled", "rows", "columns"
        return {name: value for name, value in vars(self).items() if name not in cached}

    def __matmul__(self, x: Tensor) -> Tensor:
        """Layers call `times` instead, since the compiler cannot trace this operator."""
        return self.times(x)

    def times(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """self @ x + plus, in one pass."""
        x = self.operand(x)
        if plus is not None and (plus.dtype, plus.device, plus.shape) != (
            x.dtype,
            x.device,
            (self.shape[0], x.shape[1]),
        ):
            plus = plus.to(x).expand(self.shape[0], x.shape[1])
        if isinstance(self.adjacency, EdgeList):
            return traceable.weighted_sum(self.adjacency, self.values, x, plus)
        return _Product.apply(self, self.values, x, plus)

    def max(self, x: Tensor) -> Tensor:
        """As the product, with each row's largest term in place of the sum."""
        x = self.operand(x)
        if isinstance(self.adjacency, EdgeList):
            return traceable.weighted_max(self.adjacency, self.values, x)
        return _Maximum.apply(self.adjacency, self.values, wide(x)).to(x.dtype)

    def operand(self, x: Tensor) -> Tensor:
        """`x`, once it is known to be safe for the kernels."""
        heads = 1 if self.values is None else self.values.shape[1]
        if x.ndim != 2 or x.shape[0] != self.shape[1] or heads == 0 or x.shape[1] % heads:
            raise InputError(
                f"Cannot multiply a sparse {list(self.shape)} matrix of {heads} head(s) "
                f"by features of shape {list(x.shape)}."
            )
        if not x.is_floating_point():
            raise InputError(f"Features must be floating-point numbers, not {x.dtype}.")
        check_device("x", x, self.adjacency)
        is_fit = self.values is None or self.values.dtype == wide_dtype(x.dtype)
        return x if is_fit else x.to(self.values)

    @cached_property
    def products(self) -> TensorCache:
        """Products with dense matrices that stay the same from step to step."""
        return TensorCache()

    @property
    def doubled(self) -> "SparseMatrix":
        if self._doubled is None:  # The compiler cannot trace `cached_property`.
            values = self.values
            assert values is not None
            twice = build_constant(lambda: 2 * values) if self.reused else 2 * values
            self._doubled = SparseMatrix(self.adjacency, twice, reused=self.reused)
        return self._doubled

    @cached_property
    def rows(self) -> tuple[Csr, Tensor | None]:
        return self._layout(self.adjacency.by_destination)

    @cached_property
    def columns(self) -> tuple[Csr, Tensor | None]:
        return self._layout(self.adjacency.by_source)

    def _layout(self, csr: Csr) -> tuple[Csr, Tensor | None]:
        values = self.values
        if values is None or not self.reused:
            return csr, values
        return build_constant(lambda: csr.lay_out(values))


def from_scipy(matrix: Any, device: torch.device | str = "cpu") -> SparseMatrix:
    cells = matrix.tocoo()
    pattern = Adjacency.checked(torch.tensor(cells.col), torch.tensor(cells.row), matrix.shape)
    return SparseMatrix(pattern.to(device), placed(torch.tensor(cells.data), device), reused=True)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, matrix: SparseMatrix, values: Tensor | None, x: Tensor, plus: Tensor | None
    ) -> Tensor:
        # Keeping the matrix would keep its values past the backward pass.
        ctx.adjacency = matrix.adjacency
        ctx.reused = matrix if matrix.reused else None
        ctx.save_for_backward(values, x if ctx.needs_input_grad[1] else None)
        return backend_for(x).weighted_sum(*matrix.rows, x, plus)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, x = ctx.saved_tensors
        _, needs_values, needs_x, needs_plus = ctx.needs_input_grad
        kernels = backward_backend(grad)
        grad_values = None
        grad_x = None
        if needs_values and needs_x:
            transpose = ctx.adjacency.by_source
            grad_x, grad_values = kernels.weighted_sum_backward(transpose, values, x, grad)
        elif needs_values:
            grad_values = kernels.edge_dot(ctx.adjacency.by_destination, grad, x, values.shape[1])
        elif needs_x:
            columns = ctx.reused.columns if ctx.reused else (ctx.adjacency.by_source, values)
            grad_x = kernels.weighted_sum(*columns, grad, None)
        return None, grad_values, grad_x, grad if needs_plus else None


class _Maximum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, values: Tensor | None, x: Tensor) -> Tensor:
        out, ties = backend_for(x).weighted_max(adjacency.by_destination, values, x)
        ctx.adjacency = adjacency
        ctx.save_for_backward(values, x, out, ties)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, x, out, ties = ctx.saved_tensors
        grad_x, grad_values = backward_backend(grad).weighted_max_backward(
            ctx.adjacency.by_source, values, x, out, grad / ties
        )
        return None, grad_values, grad_x
