"""Draws colour refinement, with a row for each graph and a column for each round."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from vicinal import wl
from vicinal.errors import InputError
from vicinal.plot.colours import PALETTE
from vicinal.plot.drawing import PlacedGraph
from vicinal.plot.figures import Panels, panels_for, set_title
from vicinal.wl.labelled import Graphs, as_list

_MAX_NODES = 500
_MAX_COLUMNS = 6


def wl_rounds(
    graphs: Graphs,
    *,
    rounds: int | None = None,
    names: Sequence[str] | None = None,
    positions: Any = None,
    ax: Panels = None,
) -> Figure:
    """Draw the Weisfeiler-Lehman colours of each round, with a row for each graph.

    The graphs are refined together, so a colour means the same throughout a column. Each node
    also shows the number of its colour. Of more than six rounds, the first five and the last are
    drawn.

    Args:
        graphs: A graph or a list of graphs, in the forms that `vicinal.wl` lists. Each may have
            up to 500 nodes.
        rounds: The last round to draw. By default it is the last that splits a class.
        names: A name for each graph. By default they are A, B and so on.
        positions: Where to draw the nodes, `[nodes, 2]`. For a list of graphs, give a list.
        ax: The axes to draw in, one for each graph and round, row by row.

    Returns:
        The figure.
    """
    listed = as_list(graphs)
    if names is None:
        names = [chr(ord("A") + row) for row in range(len(listed))]
    is_one_graph = len(listed) == 1 and listed[0] is graphs
    if positions is None or is_one_graph:
        positions = [positions] * len(listed)
    if not len(listed) == len(names) == len(positions):
        raise InputError(f"There are {len(listed)} graphs, so give as many names and positions.")
    shapes = [each.graph if isinstance(each, wl.LabelledGraph) else each for each in listed]
    sizes = [len(wl.refine(each, rounds=0)) for each in listed]
    if not 0 < max(sizes, default=0) <= _MAX_NODES:
        raise InputError(f"A picture of the rounds needs graphs of 1 to {_MAX_NODES} nodes.")
    placed = list(map(PlacedGraph.of, shapes, positions))

    last = sum(1 for _ in wl.refinements(listed)) - 1 if rounds is None else rounds
    shown = [*range(min(last, _MAX_COLUMNS - 1)), last]
    size = max(each.panel_size(2.6) for each in placed)
    figure, axes = panels_for(ax, len(listed) * len(shown), size, columns=len(shown))
    for column, number in enumerate(shown):
        by_graph = np.split(wl.refine(listed, rounds=number).numpy(), np.cumsum(sizes)[:-1])
        for row, colours in enumerate(by_graph):
            panel = axes[row * len(shown) + column]
            placed[row].draw(panel, PALETTE[colours % len(PALETTE)], colours.tolist())
            set_title(panel, f"{names[row]}, round {number}")
    return figure
