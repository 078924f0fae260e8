"""A picture of colour refinement: a row for each graph, and a column for each round."""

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
_PALETTE = colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def draw_rounds(graphs: list[Graph], rounds: list[list[np.ndarray]], path: PathLike) -> None:
    if max(graph.num_nodes for graph in graphs) > _MAX_NODES:
        raise InputError(f"A picture is limited to graphs of {_MAX_NODES} nodes.")
    shown = sorted({*range(min(len(rounds), _MAX_COLUMNS - 1)), len(rounds) - 1})
    figure = Figure((3 * len(shown), 5.5), layout="constrained")
    for row, panels in enumerate(figure.subplots(2, len(shown), squeeze=False)):
        arcs = graphs[row].edge_index.T.numpy()
        places = _layout(graphs[row].num_nodes, arcs)
        size = min(260, 5000 / max(len(places), 1))
        for number, panel in zip(shown, panels, strict=True):
            colours = rounds[number][row]
            panel.add_collection(LineCollection(list(places[arcs]), colors="0.6", zorder=0))
            panel.scatter(*places.T, s=size, c=_PALETTE[colours % len(_PALETTE)])
            for place, colour in zip(places, colours, strict=True):  # the palette repeats
                panel.text(*place, colour, ha="center", va="center", size=size**0.5 / 2)
            panel.set(title=f"{'AB'[row]}, round {number}", xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
            panel.set_aspect("equal")
            panel.set_axis_off()
    save_figure(figure, path)


def _layout(nodes: int, arcs: np.ndarray) -> np.ndarray:
    graph = nx.empty_graph(nodes)
    graph.add_edges_from(arcs.tolist())
    is_whole = nodes > 2 and nx.is_connected(graph)
    places = nx.kamada_kawai_layout(graph) if is_whole else nx.spring_layout(graph, seed=0)
    return np.array(list(places.values())).reshape(-1, 2)
