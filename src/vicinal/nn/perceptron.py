"""Runs a user's `Sequential` on our fused operations, where that cannot change its result."""

from typing import Any

from torch import Tensor, nn

from vicinal.ops.activation import IDENTITY, RELU, Activation
from vicinal.ops.features import Features, to_dense
from vicinal.ops.products import linear, propagate
from vicinal.ops.sparse import SparseMatrix


def apply_to_product(
    network: nn.Module, matrix: SparseMatrix | None, x: Features, activation: Activation
) -> Tensor:
    """activation(network(matrix @ x)), where no matrix is the identity."""
    steps: list[Any] = list(network) if _is_plain(network, nn.Sequential) else [network]  # type: ignore[call-overload]
    h = to_dense(x) if matrix is None else None
    if matrix is not None and not (steps and _is_plain(steps[0], nn.Linear)):
        h = matrix @ to_dense(x)
    while steps:
        step = steps.pop(0)
        if not _is_plain(step, nn.Linear) or (h is not None and h.ndim != 2):
            h = step(h)
            continue
        h = propagate(matrix, x, step.weight) if h is None else linear(h, step.weight)  # type: ignore[arg-type]
        if not steps:
            return activation(h, step.bias, inplace=True)
        relu = _is_plain(steps[0], nn.ReLU)
        h = (RELU if relu else IDENTITY)(h, step.bias, inplace=True)
        steps = steps[relu:]
    assert h is not None
    return activation(h)


def _is_plain(module: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether calling `module` would do no more than `kind` does."""
    return type(module) is kind and not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    )
