"""Makes figures without pyplot, and turns the arguments of a picture into arrays."""

import io
import math
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from torch import Tensor

from vicinal.errors import InputError

Panels: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None
Size: TypeAlias = tuple[float, float]

_MAX_COLUMNS = 4
_MAX_PANELS = 64
_MARGIN = 0.08  # This is in inches.


class _NotebookFigure(Figure):
    """A notebook shows a plain `Figure` only once pyplot has set it up to."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def panels(
    count: int, *, columns: int | None = None, size: Size = (3.0, 2.6)
) -> tuple[Figure, list[Axes]]:
    """Make a figure in which to put several pictures side by side.

    Args:
        count: The number of panels.
        columns: The number of panels in a row. By default there are at most four.
        size: The width and height of each panel, in inches.

    Returns:
        The figure, and a list of its axes row by row, to be given to other functions as `ax`.
    """
    if not 1 <= count <= _MAX_PANELS:
        raise InputError(f"A figure has from 1 to {_MAX_PANELS} panels, not {count}.")
    if columns is None:
        columns = math.ceil(count / math.ceil(count / _MAX_COLUMNS))
    if columns < 1:
        raise InputError(f"columns must be at least 1, not {columns}.")
    rows = math.ceil(count / columns)
    width, height = size
    margins = ConstrainedLayoutEngine(h_pad=_MARGIN, w_pad=_MARGIN)
    figure = _NotebookFigure((columns * width, rows * height), layout=margins)
    grid = figure.add_gridspec(rows, columns)
    return figure, [figure.add_subplot(grid[number]) for number in range(count)]


def panels_for(
    ax: Panels, count: int, size: Size, columns: int | None = None
) -> tuple[Figure, list[Axes]]:
    """Return the user's axes with their figure, or else new ones."""
    if ax is None:
        return panels(count, columns=columns, size=size)
    axes = list(np.asarray(ax, object).ravel())
    if not all(isinstance(each, Axes) for each in axes):
        raise InputError("ax must be Matplotlib axes, or a list of them.")
    if len(axes) != count:
        raise InputError(f"ax must have axes for each panel. It has {len(axes)}, for {count}.")
    return cast(Figure, axes[0].figure.figure), axes  # A subfigure leads to the whole figure.


def set_title(ax: Axes, title: str) -> None:
    ax.set_title(title, size="medium", parse_math=False)


def style_chart(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small")


def as_array(values: Any) -> np.ndarray:
    if not isinstance(values, Tensor):
        return np.asarray(values)
    values = values.detach().cpu().to_dense()
    return (values.double() if values.is_floating_point() else values).numpy()
