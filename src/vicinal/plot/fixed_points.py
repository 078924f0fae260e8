"""Draws how an iteration approaches its fixed point."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from vicinal.errors import InputError, check_choice
from vicinal.ops.contraction import largest_row, sum_of_rows
from vicinal.plot.colours import BLUE, GREY, ORANGE
from vicinal.plot.figures import panels_for, style_chart

_NORMS = {"max": largest_row, "sum": sum_of_rows}


def convergence(
    states: Sequence[Tensor],
    *,
    limit: Tensor | None = None,
    modulus: float | None = None,
    norm: str = "max",
    ax: Axes | None = None,
) -> Figure:
    """Draw how far each step of an iteration moves the state, on a logarithmic scale.

    A straight line means linear convergence. To get the states of a `FixedPointConv`, build it
    with `steps=1`, and give each state back to its `solve` as `start`.

    Args:
        states: The states h_0, h_1 and so on, each `[nodes]` or `[nodes, channels]`.
        limit: The fixed point h*, in the same shape. It adds a line for the error ‖h_t − h*‖.
        modulus: The contraction's γ. It adds a line for the bound on the error, which is
            γ / (1 − γ) · ‖h_t − h_(t−1)‖.
        norm: Whether to take the "max" or the "sum" of the Euclidean lengths of the rows.
        ax: The axes to draw in.

    Returns:
        The figure.
    """
    check_choice("norm", norm, _NORMS)
    shapes = {tuple(each.shape) for each in [*states, limit] if each is not None}
    if len(states) < 2 or len(shapes) != 1:
        raise InputError("Give at least two states. They and the limit must have one shape.")
    if modulus is not None and not 0 <= modulus < 1:
        raise InputError(f"A contraction has a modulus of at least 0 and below 1, not {modulus}.")

    def distance(a: Tensor, b: Tensor) -> float:
        size = _NORMS[norm]((a - b).detach().reshape(len(a), -1))
        return size or np.nan  # A logarithmic scale has no place for 0.

    steps = np.arange(1, len(states))
    moves = np.array([distance(before, after) for before, after in pairwise(states)])
    if np.isnan(moves).all():
        raise InputError("The states never change, so there is no convergence to draw.")
    figure, (panel,) = panels_for(ax, 1, (5.5, 3.2))
    if modulus is not None:
        panel.plot(steps, modulus / (1 - modulus) * moves, "--", color=ORANGE, label="error bound")
    if limit is not None:
        errors = [distance(state, limit) for state in states[1:]]
        panel.plot(steps, errors, color=BLUE, label="error")
    panel.plot(steps, moves, color=GREY, label="move in this step")
    panel.set_yscale("log")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    style_chart(panel, "step", "distance")
    return figure
