"""report.html: one file that needs no network."""

from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from vicinal.report.summary import compare
from vicinal.training import History

_WIDTH, _HEIGHT = 560, 200


class Chart(NamedTuple):
    lines: dict[str, str]  # SVG points
    low: float
    high: float
    best_x: float


def render_page(metrics: dict[str, Any], history: History, notes: list[str]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html.jinja").render(
        metrics=metrics,
        comparison=compare(metrics),
        chart=_learning_curves(history) if history.training else None,
        history=history,
        notes=notes,
        width=_WIDTH,
        height=_HEIGHT,
    )


def _learning_curves(history: History) -> Chart:
    curves = {"training": history.training, "validation": history.validation}
    low, high = (extreme(history.training + history.validation) for extreme in (min, max))
    step, scale = _WIDTH / max(len(history.training) - 1, 1), _HEIGHT / (high - low or 1)
    lines = {
        name: " ".join(
            f"{k * step:.1f},{(high - loss) * scale:.1f}" for k, loss in enumerate(losses)
        )
        for name, losses in curves.items()
        if losses
    }
    return Chart(lines, low, high, (history.best_epoch - 1) * step)
