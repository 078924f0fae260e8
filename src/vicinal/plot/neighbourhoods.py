"""Draws what a node reads: its receptive field, its attention, and PATCHY-SAN's fields."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from torch import Tensor

from vicinal import wl
from vicinal.errors import InputError
from vicinal.plot.colours import AMOUNTS, HIGHLIGHT, ORANGE, PALE_GREY, scale_for
from vicinal.plot.drawing import PlacedGraph
from vicinal.plot.figures import Panels, as_array, panels_for, set_title
from vicinal.spectral.forms import AnyGraph
from vicinal.wl.labelled import OneGraph

_MAX_ATTENDED_ARCS = 2_000


def receptive_field(
    graph: AnyGraph, node: Any, hops: int = 2, *, positions: Any = None, ax: Axes | None = None
) -> Figure:
    """Draw the nodes whose features can reach one node through some layers of message passing.

    Each of them shows how many hops its message needs.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        node: The node's number, or its name in a NetworkX graph.
        hops: The number of layers.
        positions: Where to draw the nodes, `[nodes, 2]`.
        ax: The axes to draw in.

    Returns:
        The figure.
    """
    if hops < 0:
        raise InputError(f"hops must be at least 0, not {hops}.")
    placed = PlacedGraph.of(graph, positions)
    sources, destinations = placed.arcs.T
    distances = np.full(len(placed.names), -1)
    distances[placed.number_of(node)] = 0
    for hop in range(min(hops, len(distances))):
        senders = sources[distances[destinations] == hop]
        distances[senders[distances[senders] < 0]] = hop + 1

    figure, (panel,) = panels_for(ax, 1, placed.panel_size(5.5))
    _draw_field(panel, placed, distances)
    reached = f"{(distances >= 0).sum()} of {len(distances)} nodes"
    set_title(panel, f"{hops} {'hop' if hops == 1 else 'hops'}: {reached}")
    return figure


def patchy_san_fields(
    graph: OneGraph,
    *,
    width: int,
    size: int,
    stride: int = 1,
    labelling: str = "wl",
    positions: Any = None,
    ax: Panels = None,
) -> Figure:
    """Draw PATCHY-SAN's receptive fields, one in each panel.

    Each node of a field shows its place in that field's order. The root is at place 0.

    Args:
        graph: One graph, in any of the forms that `vicinal.wl` lists.
        width: The number of fields.
        size: The number of nodes in each field.
        stride: The step between the ranks of one root and the next.
        labelling: What nodes are ranked by: their "wl" colour, "degree" or "betweenness".
        positions: Where to draw the nodes, `[nodes, 2]`.
        ax: The axes to draw in, one for each field.

    Returns:
        The figure.
    """
    fields = wl.receptive_fields(graph, width=width, size=size, stride=stride, labelling=labelling)
    if len(fields.nodes) != 1:
        raise InputError("Fields are drawn for one graph, not for a batch or a list.")
    placed = PlacedGraph.of(
        graph.graph if isinstance(graph, wl.LabelledGraph) else graph, positions
    )
    figure, axes = panels_for(ax, width, placed.panel_size(2.8))
    for number, (panel, field) in enumerate(zip(axes, fields.nodes[0].numpy(), strict=True)):
        members = field[field >= 0]
        places = np.full(len(placed.names), -1)
        places[members] = np.arange(len(members))
        _draw_field(panel, placed, places)
        padding = f", padded by {size - len(members)}" if len(members) < size else ""
        set_title(panel, f"field {number}{padding}")
    return figure


def _draw_field(ax: Axes, placed: PlacedGraph, steps: np.ndarray) -> None:
    """`steps` is 0 at the root, counts up away from it, and is -1 outside the field."""
    colours = AMOUNTS(0.65 - 0.45 * steps / max(steps.max(), 1))
    colours[steps == 0] = to_rgba_array(ORANGE)
    colours[steps < 0] = to_rgba_array("white")
    placed.draw(ax, colours, [step if step >= 0 else "" for step in steps])


def attention(
    graph: AnyGraph,
    weights: tuple[Tensor, Tensor],
    *,
    node: Any = None,
    head: int | None = None,
    positions: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw attention as arrows that are thicker and darker where the weight is larger.

    An arrow points to the node that attends. A node's own colour is its attention to itself.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        weights: The pair `(edge_index, alpha)`, of shapes `[2, arcs]` and `[arcs, heads]`. A
            layer gives it with `return_attention_weights=True`, and `GNN.attention` gives one
            for each layer.
        node: Draw only the attention of this node, given by its number or NetworkX name. It is
            marked with a halo. Above 2,000 arcs, a node must be given.
        head: The head to draw. By default it is the mean of all heads.
        positions: Where to draw the nodes, `[nodes, 2]`.
        ax: The axes to draw in.

    Returns:
        The figure.
    """
    placed = PlacedGraph.of(graph, positions)
    arcs, alpha = _arcs_and_weights(weights, head, len(placed.names))
    if node is not None:
        is_drawn = arcs[:, 1] == placed.number_of(node)
        arcs = arcs[is_drawn]
        alpha = alpha[is_drawn]
    if len(arcs) > _MAX_ATTENDED_ARCS:
        raise InputError(
            f"Attention is drawn for up to {_MAX_ATTENDED_ARCS:,} arcs, and there are "
            f"{len(arcs):,}. Choose one `node`, or a smaller graph."
        )
    scale = scale_for(alpha)
    is_loop = arcs[:, 0] == arcs[:, 1]
    to_itself = np.bincount(arcs[is_loop, 0], alpha[is_loop], len(placed.names))

    figure, (panel,) = panels_for(ax, 1, placed.panel_size(5.5))
    panel.figure.colorbar(scale, ax=panel, shrink=0.7, pad=0.02, label="attention")
    placed.draw(panel, scale.to_rgba(to_itself), edge_colour=PALE_GREY)
    if node is not None:
        x, y = placed.positions[placed.number_of(node)]
        halo = (1.9 * placed.node_diameter(panel)) ** 2
        panel.scatter(x, y, halo, HIGHLIGHT, zorder=0.2, clip_on=False)
    bend = 0.15 if node is None else 0  # The two arcs of an edge must not hide each other.
    for arc in np.argsort(alpha):
        if not is_loop[arc]:
            width = 0.3 + 2.5 * alpha[arc] / (alpha.max() or 1)
            source, destination = arcs[arc]
            placed.draw_arrow(panel, source, destination, scale.to_rgba(alpha[arc]), width, bend)
    return figure


def _arcs_and_weights(
    weights: tuple[Tensor, Tensor], head: int | None, num_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct arcs as `[arcs, 2]`, and the total weight of each."""
    if not isinstance(weights, tuple) or len(weights) != 2:
        raise InputError("weights must be one layer's pair (edge_index, alpha).")
    edge_index, alpha = map(as_array, weights)
    if alpha.ndim not in (1, 2) or edge_index.shape != (2, len(alpha)):
        raise InputError(
            "edge_index and alpha must have shapes [2, arcs] and [arcs, heads], not "
            f"{list(edge_index.shape)} and {list(alpha.shape)}."
        )
    if edge_index.max(initial=0) >= num_nodes:
        raise InputError(f"The weights name node {edge_index.max()}, which the graph lacks.")
    by_head = np.atleast_2d(alpha.T)
    if head is not None and not 0 <= head < len(by_head):
        raise InputError(f"There are heads 0 to {len(by_head) - 1}, but no head {head}.")
    arcs, arc_of_row = np.unique(edge_index.T, axis=0, return_inverse=True)
    chosen = by_head.mean(0) if head is None else by_head[head]
    return arcs, np.bincount(arc_of_row.ravel(), chosen, len(arcs))
