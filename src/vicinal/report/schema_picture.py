"""Draws a database's tables, with an arrow for each key from a child up to its parent."""

from collections import defaultdict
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

_MAX_NAME = 28
_WITH_OWN_TIME = "#cfe3f5"
_WITH_INHERITED_TIME = "#ecf4fb"


def draw_schema(facts: dict[str, Any], path: PathLike) -> None:
    columns_by_arrow = defaultdict(list)
    for key in facts["links"]:
        columns_by_arrow[key["table"], key["parent"]].append(key["columns"])
    levels = _levels([table["name"] for table in facts["tables"]], list(columns_by_arrow))
    positions = {
        name: np.array([(place + 0.5) / len(level), 1 - (depth + 0.5) / len(levels)])
        for depth, level in enumerate(levels)
        for place, name in enumerate(level)
    }
    # Matplotlib would otherwise take a $ in a name for the start of a formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure((2.1 * max(map(len, levels)) + 1, 1.9 * len(levels)))
        panel: Any = figure.add_axes((0, 0, 1, 1))
        panel.set_axis_off()
        boxes = {}
        for table in facts["tables"]:
            name = table["name"]
            own_keys = [f"{each} → itself" for each in columns_by_arrow.pop((name, name), [])]
            boxes[name] = _draw_table(panel, positions[name], table, own_keys)
        for (child, parent), columns in columns_by_arrow.items():
            arrow = {"arrowstyle": "-|>", "color": "0.5", "connectionstyle": "arc3,rad=0.06"}
            arrow |= {"patchA": boxes[child], "patchB": boxes[parent]}
            panel.annotate("", positions[parent], positions[child], arrowprops=arrow, zorder=4)
            middle = 0.4 * positions[child] + 0.6 * positions[parent]
            panel.text(*middle, _text(columns), ha="center", va="center", size=6, color="0.3")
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
