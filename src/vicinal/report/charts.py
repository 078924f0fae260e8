"""The report's charts, as coordinates for SVG. Importing Matplotlib would slow every job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from vicinal.arrays import Array
from vicinal.registry import Wording
from vicinal.selection import Findings

WIDTH = 300
HEIGHT = 200
COLOURS = 10
_MAX_POINTS = 1000
_MAX_CLASSES = 12


class Series(NamedTuple):
    style: str  # "line", "dashed", "dots" or "guide"
    colour: int
    x: Any
    y: Any


@dataclass
class Chart:
    title: str
    caption: str
    x_label: str
    y_label: str
    series: list[Series]
    legend: Sequence[str] = ()  # by colour
    x_names: Sequence[str] = ()  # of the places 0, 1, 2…
    has_ticks: bool = True
    ticks: list[list[tuple[float, str]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        """From the data's units to the picture's."""
        x, y = (
            _Scale(np.concatenate([s[k] for s in self.series]), n)
            for k, n in [(2, WIDTH), (3, HEIGHT)]
        )
        self.series = [s._replace(x=x(s.x), y=(HEIGHT - y(s.y)).round(1)) for s in self.series]
        named = [(x(np.array(k)), name) for k, name in enumerate(self.x_names)]
        self.ticks = [named or x.ticks(), y.ticks()] if self.has_ticks else [[], []]


class _Scale:
    def __init__(self, values: Array, length: int) -> None:
        margin = 0.05 * (np.ptp(values) or abs(values[0]) or 1)
        self._low = values.min() - margin
        self._high = values.max() + margin
        self._length = length

    def __call__(self, values: Any) -> Any:
        return (
            (np.asarray(values, float) - self._low) / (self._high - self._low) * self._length
        ).round(1)

    def ticks(self) -> list[tuple[float, str]]:
        rough = (self._high - self._low) / 5
        step = next(
            s
            for s in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough))
            if s >= rough * 0.99
        )
        values = np.arange(np.ceil(self._low / step), self._high / step) * step + 0.0
        return [(self(value), f"{value:.4g}") for value in values]


def charts_of(findings: Findings, wording: Wording) -> list[Chart]:
    fit = _residuals if findings.target.classes is None else _calibration
    made = _learning(findings), fit(findings), _by_size(findings, wording), _map(findings)
    return [chart for chart in made if chart]


def _learning(findings: Findings) -> Chart | None:
    series = [
        Series(style, colour, np.arange(len(losses)) + 1, np.array(losses))
        for colour, history in enumerate(findings.histories.values())
        for style, losses in [("line", history.validation), ("dashed", history.training)]
        if losses
    ]
    if not series:
        return None
    ceiling = np.quantile(np.concatenate([each.y for each in series]), 0.98)  # past the first spike
    series = [each._replace(y=each.y.clip(max=ceiling)) for each in series]
    measure = f", as {findings.stopping_measure}" if findings.stopping_measure else ""
    caption = (
        f"Dashed lines are training, and solid ones validation{measure}. The best epoch is kept."
    )
    return Chart("Learning curves", caption, "epoch", "loss", series, list(findings.histories))


def _residuals(findings: Findings) -> Chart:
    predicted = findings.estimate[:_MAX_POINTS]
    truth = findings.truth[:_MAX_POINTS]
    ends = np.array([predicted.min(), predicted.max()])
    radius = findings.target.radius
    guides = [
        Series("guide", 0, ends, np.full(2, y)) for y in ([0, radius, -radius] if radius else [0])
    ]
    caption = (
        "A slope or a funnel shows what the model missed."
        + " The outer lines bound the interval." * bool(radius)
    )
    series = [*guides, Series("dots", 0, predicted, truth - predicted)]
    return Chart("Residuals", caption, "prediction", "truth − prediction", series)


def _calibration(findings: Findings) -> Chart:
    p = findings.estimate
    y = findings.truth
    said, was = (p[:, 1], y == 1) if p.shape[1] == 2 else (p.max(1), p.argmax(1) == y)
    bins = np.array_split(np.argsort(said, kind="stable"), int(np.clip(len(y) // 20, 1, 10)))
    x, share = (np.array([each[rows].mean() for rows in bins]) for each in (said, was))
    series = [
        Series("guide", 0, [0, 1], [0, 1]),
        Series("line", 0, x, share),
        Series("dots", 0, x, share),
    ]
    caption = "On the diagonal, a probability of 0.8 comes true 80% of the time."
    return Chart("Calibration", caption, "predicted probability", "share that came true", series)


def _by_size(findings: Findings, wording: Wording) -> Chart:
    target = findings.target
    degrees = findings.sizes
    errors = target.decide(findings.estimate) - findings.truth
    errors = np.abs(errors) if target.classes is None else errors != 0
    cuts = np.unique(np.quantile(degrees, np.arange(1, 6) / 6, method="lower"))
    bands = np.searchsorted(cuts, degrees)
    groups = [np.flatnonzero(bands == k) for k in np.unique(bands)]
    names = [
        "–".join(map(str, dict.fromkeys([degrees[g].min(), degrees[g].max()]))) for g in groups
    ]
    x = np.arange(len(groups))
    y = np.array([errors[group].mean() for group in groups])
    series = [
        Series("guide", 0, [-0.3, len(x) - 0.7], [0, 0]),
        Series("line", 0, x, y),
        Series("dots", 0, x, y),
    ]
    measure = "mean absolute error" if target.classes is None else "share wrong"
    caption = "Each band has about as many rows."
    return Chart(wording.size_title, caption, wording.size_axis, measure, series, x_names=names)


def _map(findings: Findings) -> Chart | None:
    if (h := findings.embedding) is None or min(h.shape) < 2:
        return None
    h = h[:, np.argsort(-h.var(0), kind="stable")[:256]].astype(float)
    h /= np.linalg.norm(h, axis=1, keepdims=True).clip(1e-12)  # or a few long ones fill the map
    h -= h.mean(0)
    x, y = (h @ np.linalg.eigh(h.T @ h)[1][:, [-1, -2]]).T
    truth = findings.truth[: len(x)]
    classes = findings.target.classes
    if classes is None:
        cuts = np.unique(np.quantile(truth, [1 / 3, 2 / 3]))
        colours = np.searchsorted(cuts, truth)
        legend = [*(f"up to {c:.3g}" for c in cuts), "higher"]
    else:
        numbers, legend = _commonest(truth, classes, COLOURS)
        colours = numbers[truth.astype(int)]
    series = [Series("dots", k, x[colours == k], y[colours == k]) for k in range(len(legend))]
    caption = (
        "The directions of the network's vectors on two principal axes, coloured by the truth."
    )
    return Chart("Embedding map", caption, "", "", series, legend, has_ticks=False)


def _commonest(truth: Array, classes: list[Any], most: int) -> tuple[Array, list[str]]:
    """Each class's new number, with all but the commonest as one, and the numbers' names."""
    sizes = np.bincount(truth.astype(int), minlength=len(classes))
    has_others = len(classes) > most
    kept = np.sort(np.argsort(-sizes, kind="stable")[: most - has_others])
    numbers = np.full(len(classes), len(kept))
    numbers[kept] = np.arange(len(kept))
    return numbers, [str(classes[k]) for k in kept] + ["others"] * has_others


def confusion(findings: Findings) -> tuple[list[str], Array] | None:
    """The classes, and the count for each truth and prediction."""
    if (classes := findings.target.classes) is None:
        return None
    numbers, names = _commonest(findings.truth, classes, _MAX_CLASSES)
    truth = findings.truth.astype(int)
    predicted = findings.target.decide(findings.estimate)
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (numbers[truth], numbers[predicted]), 1)
    return names, counts
