"""Places a chart's data at SVG coordinates. Importing Matplotlib would slow every job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from vicinal.arrays import Array

WIDTH = 300
HEIGHT = 200
COLOURS = 10  # The template defines this many.
_TICKS = 5


class Series(NamedTuple):
    style: str  # This is "line", "dashed", "dots" or "guide".
    colour: int
    x: Any
    y: Any


class Tick(NamedTuple):
    position: float
    name: str


@dataclass
class Chart:
    """The series are given in the data's units, and are then kept in the picture's."""

    title: str
    caption: str
    x_label: str
    y_label: str
    series: list[Series]
    legend: Sequence[str] = ()  # It has a name for each colour.
    x_names: Sequence[str] = ()  # These replace the numbers 0, 1, 2 and so on along the x axis.
    has_ticks: bool = True
    x_ticks: list[Tick] = field(init=False, default_factory=list)
    y_ticks: list[Tick] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        x_axis = _Axis(np.concatenate([each.x for each in self.series]), WIDTH)
        y_axis = _Axis(np.concatenate([each.y for each in self.series]), HEIGHT)
        placed = []
        for each in self.series:
            from_top = (HEIGHT - y_axis.position(each.y)).round(1)
            placed.append(each._replace(x=x_axis.position(each.x), y=from_top))
        self.series = placed
        if self.has_ticks:
            named = [Tick(x_axis.position(x), name) for x, name in enumerate(self.x_names)]
            self.x_ticks = named or x_axis.ticks()
            self.y_ticks = y_axis.ticks()


class _Axis:
    """Maps the range of some values, with a margin at each end, onto a length in the picture."""

    def __init__(self, values: Array, length: int) -> None:
        extent = np.ptp(values) or abs(values[0]) or 1
        margin = 0.05 * extent
        self._low = values.min() - margin
        self._high = values.max() + margin
        self._length = length

    def position(self, values: Any) -> Any:
        share = (np.asarray(values, float) - self._low) / (self._high - self._low)
        return (share * self._length).round(1)

    def ticks(self) -> list[Tick]:
        """Return a few ticks, whose step is 1, 2 or 5 times a power of ten."""
        rough_step = (self._high - self._low) / _TICKS
        round_steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough_step))
        step = next(each for each in round_steps if each >= rough_step * 0.99)
        multiples = np.arange(np.ceil(self._low / step), self._high / step)
        values = multiples * step + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        return [Tick(self.position(value), f"{value:.4g}") for value in values]
