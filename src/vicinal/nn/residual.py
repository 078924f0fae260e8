"""What follows a layer in a residual network, in a form that the layer can fuse."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from vicinal.graph.tracing import is_traced
from vicinal.nn.hooks import is_hooked
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.features import Features, to_dense
from vicinal.ops.norms import fused_norm
from vicinal.ops.products import Term, affine


@dataclass(frozen=True, kw_only=True)
class Residual(Activation):
    """dropout(relu(norm(h + skip + skip_bias))), which a layer takes as its `activation`.

    A skip that is no `Term` is added only if it is as wide as h.
    """

    skip: Term | Features | None = None
    skip_bias: Tensor | None = None
    norm: nn.Module | None = None

    def __call__(self, x: Tensor, bias: Tensor | None = None, *, inplace: bool = False) -> Tensor:
        is_usable = is_traced() or (inplace and not x._is_view())  # A trace overwrites nothing.
        return self.of_sum([], bias, x if is_usable else x.clone())

    def of_sum(self, terms: Sequence[Term], bias: Tensor | None, plus: Tensor | None) -> Tensor:
        """Apply this to Σ terms + bias + plus. A linear skip joins the terms."""
        activation = Activation(relu=self.relu, dropout=self.dropout)
        if self.skip_bias is not None:
            bias = self.skip_bias if bias is None else bias + self.skip_bias
        if isinstance(self.skip, Term):
            terms = [*terms, self.skip]
            if self.norm is None:
                return affine(terms, bias, activation, plus)
        h = affine(terms, plus=plus) if terms else plus
        assert h is not None
        if not isinstance(self.skip, Term | None) and self.skip.shape[1] == h.shape[1]:
            skip = to_dense(self.skip)
            h = h.add_(skip) if h.dtype == skip.dtype and not is_traced() else h + skip
        if self.norm is None:
            return activation(h, bias, inplace=True)
        out = None if is_hooked(self.norm) else fused_norm(self.norm, h, bias, activation)
        return activation(self.norm(IDENTITY(h, bias, inplace=True))) if out is None else out


def activated_sum(
    terms: Sequence[Term], bias: Tensor | None, activation: Activation, plus: Tensor | None = None
) -> Tensor:
    """activation(Σ terms + bias + plus). `plus` is overwritten."""
    if isinstance(activation, Residual):
        return activation.of_sum(terms, bias, plus)
    return affine(terms, bias, activation, plus)
