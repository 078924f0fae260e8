"""The linear map inside layers."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph.tracing import refuse_tracing
from vicinal.nn.hooks import is_hooked, is_plain
from vicinal.nn.residual import activated_sum
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.features import Features, to_dense
from vicinal.ops.products import Term
from vicinal.ops.sparse import SparseMatrix


class Linear(nn.Module):
    """X Wᵀ + b for dense or sparse X. With `in_channels=-1`, the first input sets the width.

    Layers fuse a plain map with its neighbouring steps. One with hooks is called as PyTorch's would
    be: on a dense X alone, for an output that nothing overwrites.
    """

    def __init__(
        self, in_channels: int, out_channels: int, *, bias: bool = True, glorot: bool = False
    ) -> None:
        super().__init__()
        if in_channels < -1 or out_channels < 0:
            raise InputError(f"A layer cannot map {in_channels} channels to {out_channels}.")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.glorot = glorot
        self.weight: Any = (
            nn.UninitializedParameter()
            if in_channels == -1
            else nn.Parameter(torch.empty(out_channels, in_channels))
        )
        self.bias = optional_bias(out_channels, bias)
        self.reset_parameters()

    @property
    def is_lazy(self) -> bool:
        # Reading `self.weight` would run any parametrisation.
        return isinstance(self._parameters.get("weight"), nn.UninitializedParameter)

    @property
    def is_plain(self) -> bool:
        """Whether a layer may use the weight and the bias itself, in place of a call."""
        return is_plain(self, Linear)

    def reset_parameters(self) -> None:
        if self.is_lazy:
            return
        bound = 1 / math.sqrt(max(self.weight.shape[1], 1))
        if self.glorot:
            glorot_(self.weight)
        else:
            nn.init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            nn.init.uniform_(self.bias, -bound, bound)

    def weight_for(self, in_channels: int) -> Tensor:
        """W, sized for this many channels if it has no size yet."""
        if self.is_lazy:
            refuse_tracing("A layer with in_channels=-1", "Call it once first, to set its width.")
            self._materialise(in_channels)
        return self.weight

    def term(self, x: Features, matrix: SparseMatrix | None = None) -> Term:
        """A X Wᵀ, for a layer that places the product itself. If not plain, the output and I."""
        if self.is_plain:
            return Term(x, self.weight_for(x.shape[1]), matrix)
        dtype = next(self.parameters()).dtype
        h = self(to_dense(x).to(dtype))
        return Term(h, torch.eye(h.shape[1], dtype=dtype, device=h.device), matrix)

    def __call__(
        self, x: Features, activation: Activation = IDENTITY, *, plus: Tensor | None = None
    ) -> Tensor:
        """activation(X Wᵀ + b + plus). `plus` is overwritten, and the result may be."""
        if not is_hooked(self):
            return self.forward(x, activation, plus)
        h = super().__call__(to_dense(x))
        return activation(h.clone() if plus is None else h + plus, inplace=True)

    def forward(
        self, x: Features, activation: Activation = IDENTITY, plus: Tensor | None = None
    ) -> Tensor:
        return activated_sum([Term(x, self.weight_for(x.shape[1]))], self.bias, activation, plus)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, bias={self.bias is not None}"

    def _materialise(self, in_channels: int) -> None:
        self.in_channels = in_channels
        with torch.inference_mode(False):
            self.weight.materialize((self.out_channels, in_channels))
            self.reset_parameters()

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        # An unsized weight cannot be detached.
        super()._save_to_state_dict(destination, prefix, keep_vars or self.is_lazy)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        weight = state.get(f"{prefix}weight")
        if isinstance(weight, nn.UninitializedParameter):
            return
        if self.is_lazy and weight is not None:
            self._materialise(weight.shape[-1])
        super()._load_from_state_dict(state, prefix, *rest)


def optional_bias(channels: int, wanted: bool) -> nn.Parameter | None:
    return nn.Parameter(torch.zeros(channels)) if wanted else None


def glorot_(parameter: Tensor) -> None:
    """Glorot's uniform rule over the last two dimensions."""
    bound = math.sqrt(6 / max(sum(parameter.shape[-2:]), 1))
    nn.init.uniform_(parameter, -bound, bound)


def reset_all(module: nn.Module) -> None:
    """Reset the outermost submodules that know how."""
    for child in module.children():
        reset = getattr(child, "reset_parameters", None)
        reset() if reset else reset_all(child)
