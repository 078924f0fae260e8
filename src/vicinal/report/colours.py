"""Draws colour refinement, with a row for each graph and a column for each round."""

from typing import Any

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.graph import Graph
from vicinal.report.pictures import save_figure

_MAX_NODES = 500
_MAX_COLUMNS = 6
# The palette alternates dark and light shades of each hue. The dark ones are used first.
_PALETTE = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])


def draw_rounds(graphs: list[Graph], rounds: list[list[np.ndarray]], path: PathLike) -> None:
    """Draw the first few rounds and the last. Each round holds both graphs' node colours."""
    if max(graph.num_nodes for graph in graphs) > _MAX_NODES:
        raise InputError(f"A picture is limited to graphs of {_MAX_NODES} nodes.")
    last_round = len(rounds) - 1
    shown_rounds = [*range(min(last_round, _MAX_COLUMNS - 1)), last_round]
    figure = Figure((3 * len(shown_rounds), 5.5), layout="constrained")
    panels = figure.subplots(2, len(shown_rounds), squeeze=False)
    for row, name in enumerate(["A", "B"]):
        arcs = graphs[row].edge_index.T.numpy()
        positions = _layout(graphs[row].num_nodes, arcs)
        for number, panel in zip(shown_rounds, panels[row], strict=True):
            _draw_graph(panel, positions, arcs, rounds[number][row])
            panel.set_title(f"{name}, round {number}")
    save_figure(figure, path)


def _draw_graph(panel: Any, positions: np.ndarray, arcs: np.ndarray, colours: np.ndarray) -> None:
    node_area = min(260, 5000 / max(len(positions), 1))
    panel.add_collection(LineCollection(list(positions[arcs]), colors="0.6", zorder=0))
    panel.scatter(*positions.T, s=node_area, c=_PALETTE[colours % len(_PALETTE)])
    # The palette repeats, so each node also shows the number of its colour.
    for position, colour in zip(positions, colours, strict=True):
        panel.text(*position, colour, ha="center", va="center", size=node_area**0.5 / 2)
    panel.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
    panel.set_aspect("equal")
    panel.set_axis_off()


def _layout(num_nodes: int, arcs: np.ndarray) -> np.ndarray:
    """Return each node's position, as [nodes, 2]."""
    graph = nx.empty_graph(num_nodes)
    graph.add_edges_from(arcs.tolist())
    if num_nodes > 2 and nx.is_connected(graph):
        positions = nx.kamada_kawai_layout(graph)
    else:
        positions = nx.spring_layout(graph, seed=0)
    return np.array(list(positions.values())).reshape(-1, 2)
