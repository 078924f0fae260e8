"""The fixed point of a contraction, with a bound on its error and a choice of gradient."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vicinal.errors import ConvergenceError, InputError, check_choice
from vicinal.ops.autograd import refuse_second_derivatives, uncompiled

Map = Callable[[Tensor], Tensor]
_SPARE_STEPS = 20


class Solution(NamedTuple):
    """`error_bound` is γ / (1 − γ) · ‖h_t − h_(t−1)‖, which ‖state − h*‖ cannot exceed."""

    state: Tensor
    steps: int
    error_bound: float


def largest_row(h: Tensor) -> float:
    return float(torch.linalg.vector_norm(h, dim=1).max()) if len(h) else 0.0


def sum_of_rows(h: Tensor) -> float:
    return float(torch.linalg.vector_norm(h, dim=1).sum() if h.shape[1] > 1 else h.abs().sum())


# The transpose of a contraction in one of these norms is a contraction in the other.
_NORMS = {"max": (largest_row, sum_of_rows), "sum": (sum_of_rows, largest_row)}


@uncompiled
def fixed_point(
    function: Map,
    start: Tensor,
    *,
    modulus: float,
    norm: str = "max",
    tolerance: float = 1e-4,
    steps: int | None = None,
    gradient: str = "implicit",
) -> Solution:
    """Iterate h ← function(h) until the error bound is at most `tolerance` · ‖h‖.

    modulus: γ < 1, with ‖function(a) − function(b)‖ ≤ γ ‖a − b‖.
    norm: the "max" or "sum" of the Euclidean lengths of the rows of h.
    steps: take exactly this many instead. Otherwise, not converging raises `ConvergenceError`.
    gradient: "implicit" solves u = g + Jᵀu in the same way, in memory that does not grow with the
        steps. "unrolled" differentiates through every step.
    """
    check_solver(modulus, tolerance, steps, gradient)
    check_choice("norm", norm, _NORMS)
    size, dual_size = _NORMS[norm]
    if gradient == "unrolled" or not torch.is_grad_enabled():
        return _iterate(function, start, modulus, size, tolerance, steps)
    with torch.no_grad():
        solution = _iterate(function, start, modulus, size, tolerance, steps)
    # One tracked step leads to the parameters, and a second one gives products with Jᵀ.
    tracked = function(solution.state)
    if not tracked.requires_grad:
        return solution
    h = solution.state.detach().requires_grad_()
    image = function(h)

    def adjoint(g: Tensor) -> Tensor:
        def step(u: Tensor) -> Tensor:
            return (
                g + torch.autograd.grad(image, h, u, retain_graph=True, materialize_grads=True)[0]
            )

        return _iterate(step, g, modulus, dual_size, tolerance, steps).state

    return solution._replace(state=_Implicit.apply(tracked, solution.state, adjoint))


def check_solver(modulus: float, tolerance: float, steps: int | None, gradient: str) -> None:
    check_choice("gradient", gradient, ["implicit", "unrolled"])
    if not 0 <= modulus < 1:
        raise InputError(f"A contraction needs a modulus of at least 0 and below 1, not {modulus}.")
    if not tolerance > 0 or (steps is not None and steps < 1):
        raise InputError(f"tolerance and steps must be above 0, not {tolerance} and {steps}.")


def _iterate(
    function: Map,
    h: Tensor,
    modulus: float,
    size: Callable[[Tensor], float],
    tolerance: float,
    steps: int | None,
) -> Solution:
    step = 0
    bound = math.inf
    limit = math.inf
    next_check = steps or 1
    while step < limit:
        previous = h
        h = function(h)
        step = step + 1
        if step < next_check:
            continue
        bound = modulus / (1 - modulus) * size(h.detach() - previous.detach())
        if not math.isfinite(bound):
            raise ConvergenceError("The iteration overflowed, or its input holds a NaN.")
        if steps or bound <= (wanted := tolerance * size(h.detach())):
            return Solution(h, step, bound)
        if step == 1:  # twice what a true contraction needs, unless its fixed point is near 0
            shrink = min(wanted / bound, tolerance * (1 - modulus)) or tolerance
            limit = 2 * math.log(shrink) / math.log(modulus) + _SPARE_STEPS
        next_check = step + 1 + min(step // 8, 7)  # a check costs nearly as much as a step
    raise ConvergenceError(
        f"No convergence in {step} steps: the error may still be {bound:.3g}. "
        f"{h.dtype} may be too coarse for a tolerance of {tolerance:g} at a modulus of {modulus:g}."
    )


class _Implicit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, _tracked: Tensor, state: Tensor, adjoint: Map) -> Tensor:
        ctx.adjoint = adjoint
        return state.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        refuse_second_derivatives("An implicit gradient", 'Give gradient="unrolled".')
        return ctx.adjoint(grad), None, None
