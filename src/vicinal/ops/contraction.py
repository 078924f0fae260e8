"""The fixed point of a contraction, with a bound on its error and a choice of gradient."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vicinal.errors import ConvergenceError, InputError, check_choice
from vicinal.graph.tracing import refuse_tracing
from vicinal.ops.autograd import refuse_second_derivatives, uncompiled

Map = Callable[[Tensor], Tensor]
_SPARE_STEPS = 20
_MODULUS_SLACK = 1.001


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
    """Iterate h ← function(h) until it converges, and differentiate through the result.

    Args:
        function: A contraction, which maps a `[rows, channels]` tensor to another.
        start: The first state, `[rows, channels]`.
        modulus: A number γ < 1 with ‖function(a) − function(b)‖ ≤ γ ‖a − b‖. Steps that shrink more
            slowly give a warning, or are named in the error.
        norm: The norm is the "max" or the "sum" of the Euclidean lengths of the rows.
        tolerance: Stop once the error bound is at most `tolerance` · ‖h‖.
        steps: Take exactly this many steps instead. Without it, failing to converge raises
            `ConvergenceError`.
        gradient: "implicit" solves u = g + Jᵀu in the same way, in memory that does not grow with
            the steps. "unrolled" differentiates through every step.

    Returns:
        A named tuple of the `state`, `[rows, channels]`, the number of `steps` taken, and an
            `error_bound`, which the distance to the true fixed point cannot exceed.
    """
    refuse_tracing("A fixed point")
    check_solver(modulus, tolerance, steps, gradient)
    check_choice("norm", norm, _NORMS)
    size, dual_size = _NORMS[norm]
    if gradient == "unrolled" or not torch.is_grad_enabled():
        return _solve(function, start, modulus, size, tolerance, steps)
    with torch.no_grad():
        solution = _solve(function, start, modulus, size, tolerance, steps)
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

        return _iterate(step, g, _Pace(modulus), dual_size, tolerance, steps).state

    return solution._replace(state=_Implicit.apply(tracked, solution.state, adjoint))


def check_solver(modulus: float, tolerance: float, steps: int | None, gradient: str) -> None:
    check_choice("gradient", gradient, ["implicit", "unrolled"])
    if not 0 <= modulus < 1:
        raise InputError(f"A contraction needs a modulus of at least 0 and below 1, not {modulus}.")
    if not tolerance > 0 or (steps is not None and steps < 1):
        raise InputError(f"tolerance and steps must be above 0, not {tolerance} and {steps}.")


class _Pace:
    """Watches an iteration, each of whose moves should be at most `modulus` times the last."""

    def __init__(self, modulus: float) -> None:
        self.modulus = modulus
        self.broken_by = 0.0  # the largest ratio of moves that rounding cannot explain
        self._step = 0
        self._move = 0.0

    def record(self, step: int, move: float, rounding: float) -> None:
        steps = step - self._step
        allowed = _MODULUS_SLACK * self.modulus**steps * self._move + rounding
        if self._move > 0 and move > allowed:
            self.broken_by = max(self.broken_by, (move / self._move) ** (1 / steps))
        self._step = step
        self._move = move

    def complaint(self) -> str:
        return (
            f"The function is not a contraction of modulus {self.modulus:g} in this norm: "
            f"a step moved the state {self.broken_by:.4g} times as far as the one before."
        )

    def failure(self, outcome: str, otherwise: str) -> ConvergenceError:
        return ConvergenceError(f"{outcome} {self.complaint() if self.broken_by else otherwise}")


def _solve(
    function: Map,
    h: Tensor,
    modulus: float,
    size: Callable[[Tensor], float],
    tolerance: float,
    steps: int | None,
) -> Solution:
    pace = _Pace(modulus)
    solution = _iterate(function, h, pace, size, tolerance, steps)
    if pace.broken_by:
        warnings.warn(f"{pace.complaint()} So error_bound may be too small.", stacklevel=1)
    return solution


def _iterate(
    function: Map,
    h: Tensor,
    pace: _Pace,
    size: Callable[[Tensor], float],
    tolerance: float,
    steps: int | None,
) -> Solution:
    modulus = pace.modulus
    step = 0
    bound = math.inf
    limit = math.inf
    next_check = 1
    while step < limit:
        previous = h
        h = function(h)
        step = step + 1
        if step < next_check:
            continue
        move = size(h.detach() - previous.detach())
        bound = modulus / (1 - modulus) * move
        length = size(h.detach())
        if not math.isfinite(bound + length):
            raise pace.failure(
                "The iteration overflowed.",
                "Its input may hold a NaN, or the function may not be a contraction.",
            )
        pace.record(step, move, rounding=math.sqrt(torch.finfo(h.dtype).eps) * length)
        wanted = tolerance * length
        if step == steps or (steps is None and bound <= wanted):
            return Solution(h, step, bound)
        if steps is not None:
            next_check = 2 if step == 1 else steps  # two moves are enough to see the pace
            continue
        if step == 1:  # twice what a true contraction needs, unless its fixed point is near 0
            shrink = min(wanted / bound, tolerance * (1 - modulus)) or tolerance
            limit = 2 * math.log(shrink) / math.log(modulus) + _SPARE_STEPS
        next_check = step + 1 + min(step // 8, 7)  # a check costs nearly as much as a step
    raise pace.failure(
        f"No convergence in {step} steps: the error may still be {bound:.3g}.",
        f"{h.dtype} may be too coarse for a tolerance of {tolerance:g} "
        f"at a modulus of {modulus:g}.",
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
