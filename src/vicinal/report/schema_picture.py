"""Draws a database's tables, with an arrow for each key from a child up to its parent."""

from typing import Any

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from vicinal.files import PathLike
from vicinal.notes import count
from vicinal.report.pictures import save_figure
from vicinal.report.reasons import printable
from vicinal.report.schema import time_phrase

_MAX_NAME = 32
_WITH_OWN_TIME = "#cfe3f5"
_WITH_INHERITED_TIME = "#ecf4fb"


def draw_schema(facts: dict[str, Any], path: PathLike) -> None:
    arrows = list(dict.fromkeys((key["table"], key["parent"]) for key in facts["links"]))
    levels = _levels([table["name"] for table in facts["tables"]], arrows)
    positions = {
        name: np.array([(place + 0.5) / len(level), 1 - (depth + 0.5) / len(levels)])
        for depth, level in enumerate(levels)
        for place, name in enumerate(level)
    }
    # Matplotlib would otherwise take a $ in a name for the start of a formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure((2.3 * max(map(len, levels)) + 1, 2.2 * len(levels)))
        panel: Any = figure.add_axes((0, 0, 1, 1))
        panel.set_axis_off()
        boxes = {}
        for table in facts["tables"]:
            name = table["name"]
            keys = [key for key in facts["links"] if key["table"] == name]
            lines = [f"{key['columns']} → {key['parent']}" for key in keys]
            boxes[name] = _draw_table(panel, positions[name], table, lines)
        for child, parent in arrows:
            arrow = {"arrowstyle": "-|>", "color": "0.6", "connectionstyle": "arc3,rad=0.1"}
            arrow |= {"patchA": boxes[child], "patchB": boxes[parent]}
            if child != parent:
                panel.annotate("", positions[parent], positions[child], arrowprops=arrow, zorder=4)
        save_figure(figure, path)


def _levels(names: list[str], arrows: list[tuple[str, str]]) -> list[list[str]]:
    """Put parents above their children. Tables that refer to each other share a level."""
    graph = nx.DiGraph([(parent, child) for child, parent in arrows])
    graph.add_nodes_from(names)
    groups = nx.condensation(graph)
    return [
        sorted(name for group in level for name in groups.nodes[group]["members"])
        for level in nx.topological_generations(groups)
    ]


def _draw_table(panel: Any, position: np.ndarray, table: dict[str, Any], more: list[str]) -> Any:
    lines = [table["name"], count(table["rows"], "row"), time_phrase(table), *more]
    colour = _WITH_INHERITED_TIME if table["time_from"] else "white"
    box = {"boxstyle": "round", "facecolor": _WITH_OWN_TIME if table["time"] else colour}
    text = panel.text(*position, _text(lines), ha="center", va="center", size=8, bbox=box)
    return text.get_bbox_patch()


def _text(lines: list[str]) -> str:
    return "\n".join(printable(line)[:_MAX_NAME] for line in lines)
