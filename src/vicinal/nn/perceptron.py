"""Runs a user's `Sequential` on our fused operations, where that cannot change its result."""

from typing import Any

from torch import Tensor, nn

from vicinal.nn.hooks import is_plain
from vicinal.nn.residual import Residual, activated_sum
from vicinal.ops.activation import IDENTITY, RELU, Activation
from vicinal.ops.features import Features, to_dense
from vicinal.ops.gin_block import gin_block
from vicinal.ops.products import Term, affine
from vicinal.ops.sparse import SparseMatrix


def apply_to_product(
    network: nn.Module, matrix: SparseMatrix | None, x: Features, activation: Activation
) -> Tensor:
    """activation(network(matrix @ x)), where no matrix is the identity."""
    steps: list[Any] = list(network) if is_plain(network, nn.Sequential) else [network]  # type: ignore[call-overload]
    h = to_dense(x) if matrix is None else None
    if h is not None and (out := whole_block(network, h, activation)) is not None:
        return out
    if matrix is not None and not (steps and is_plain(steps[0], nn.Linear)):
        h = matrix.times(to_dense(x))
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


def whole_block(
    network: Any, inputs: Tensor | SparseMatrix, activation: Activation
) -> Tensor | None:
    """Run two maps, a plain skip and a batch norm as `gin_block` does, if that is all there is."""
    if not isinstance(activation, Residual) or not is_plain(network, nn.Sequential):
        return None
    skip, norm = activation.skip, activation.norm
    if not isinstance(skip, Tensor) or norm is None or len(network) != 3:
        return None
    first, rectifier, second = network
    kinds = nn.Linear, nn.ReLU, nn.Linear, nn.BatchNorm1d
    if not all(map(is_plain, (first, rectifier, second, norm), kinds)):
        return None
    return gin_block(inputs, skip, first, second, norm, activation)  # type: ignore[arg-type]
