"""Runs a user's `Sequential` on our fused operations, where that cannot change its result."""

from typing import Any

from torch import Tensor, nn

from vicinal.nn.hooks import is_plain
from vicinal.nn.residual import activated_sum
from vicinal.ops.activation import IDENTITY, RELU, Activation
from vicinal.ops.features import Features, to_dense
from vicinal.ops.products import Term, affine
from vicinal.ops.sparse import SparseMatrix


def apply_to_product(
    network: nn.Module, matrix: SparseMatrix | None, x: Features, activation: Activation
) -> Tensor:
    """activation(network(matrix @ x)), where no matrix is the identity."""
    steps: list[Any] = list(network) if is_plain(network, nn.Sequential) else [network]  # type: ignore[call-overload]
    h = to_dense(x) if matrix is None else None
    if matrix is not None and not (steps and is_plain(steps[0], nn.Linear)):
        h = matrix @ to_dense(x)
    while steps:
        step = steps.pop(0)
        if not is_plain(step, nn.Linear) or (h is not None and h.ndim != 2):
            h = step(h)
            continue
        term = Term(x, step.weight, matrix) if h is None else Term(h, step.weight)
        if not steps:
            return activated_sum([term], step.bias, activation)
        relu = is_plain(steps[0], nn.ReLU)
        h = affine([term], step.bias, RELU if relu else IDENTITY)
        steps = steps[relu:]
    assert h is not None
    return activation(h)
