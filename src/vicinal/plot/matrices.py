"""Draws an adjacency matrix beside a model's reconstruction of it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from vicinal.errors import InputError
from vicinal.plot.colours import AMOUNTS
from vicinal.plot.drawing import arcs_and_names
from vicinal.plot.figures import Panels, as_array, panels_for, set_title
from vicinal.spectral.forms import AnyGraph


def reconstruction(
    graph: AnyGraph, probabilities: Any, *, groups: Any = None, ax: Panels = None
) -> Figure:
    """Draw a graph's adjacency matrix beside the probabilities that a model gives its arcs.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        probabilities: The probability of each arc i → j, `[nodes, nodes]`. For an autoencoder's
            vectors `z`, this is `(z @ z.T).sigmoid()`.
        groups: A class or a number for each node, `[nodes]`. Rows and columns are sorted by it,
            so that communities show as blocks.
        ax: The two sets of axes to draw in.

    Returns:
        The figure.
    """
    predicted = as_array(probabilities)
    if predicted.ndim != 2 or predicted.shape[0] != predicted.shape[1]:
        raise InputError(f"probabilities must be [nodes, nodes], not {list(predicted.shape)}.")
    if not ((predicted >= 0) & (predicted <= 1)).all():
        raise InputError("probabilities must be from 0 to 1. For logits, take their sigmoid.")
    num_nodes = len(predicted)
    arcs, _ = arcs_and_names(graph, num_nodes)
    adjacency = np.zeros((num_nodes, num_nodes), np.float32)
    adjacency[arcs[:, 0], arcs[:, 1]] = 1
    keys = np.zeros(num_nodes) if groups is None else as_array(groups)
    if keys.shape != (num_nodes,):
        raise InputError(f"groups must have shape [{num_nodes}], not {list(keys.shape)}.")
    order = np.argsort(keys, kind="stable")

    figure, axes = panels_for(ax, 2, (3.5, 3.3))
    matrices = {"adjacency A": adjacency, "reconstruction Â": predicted}
    for panel, (title, matrix) in zip(axes, matrices.items(), strict=True):
        image = panel.imshow(matrix[np.ix_(order, order)], cmap=AMOUNTS, vmin=0, vmax=1)
        panel.set(xticks=[], yticks=[])
        set_title(panel, title)
    axes[0].figure.colorbar(image, ax=axes, shrink=0.7, pad=0.02, label="probability")
    return figure
