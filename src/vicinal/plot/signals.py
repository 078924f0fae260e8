"""Draws signals on a graph, its eigenvectors, and the responses of filters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from torch import Tensor

from vicinal.errors import InputError
from vicinal.plot.colours import PALETTE, scale_for
from vicinal.plot.drawing import PlacedGraph, arcs_and_names
from vicinal.plot.figures import Panels, as_array, panels_for, set_title, style_chart
from vicinal.spectral import FourierBasis
from vicinal.spectral.forms import AnyGraph
from vicinal.spectral.fourier import Response, gains

_CURVE_POINTS = 400


def signal(
    graph: AnyGraph,
    x: Any = None,
    *,
    labels: bool | Sequence[Any] = False,
    title: str | Sequence[str] | None = None,
    positions: Any = None,
    ax: Panels = None,
) -> Figure:
    """Draw a graph, with each node coloured by its value.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        x: The values, `[nodes]`, or `[nodes, channels]` for a panel for each channel.
            Floating-point values share one colour scale, on which 0 is white and NaN is grey.
            Integers, booleans and strings are classes, of which there may be 20.
        labels: A short text for each node, or True for the nodes' numbers or NetworkX names.
        title: A title, or one for each channel.
        positions: Where to draw the nodes, `[nodes, 2]`.
        ax: The axes to draw in, one for each channel.

    Returns:
        The figure.
    """
    values = None if x is None else _by_channel(x)
    placed = PlacedGraph.of(graph, positions, None if values is None else values.shape[1])
    count = 1 if values is None else len(values)
    titles = [title] if isinstance(title, str) else title
    if titles is not None and len(titles) != count:
        raise InputError(f"There are {count} channels, but {len(titles)} titles.")
    texts = (placed.names if labels else None) if isinstance(labels, bool) else _texts(labels)
    if texts is not None and len(texts) != len(placed.names):
        raise InputError(f"The graph has {len(placed.names)} nodes, but {len(texts)} labels.")

    figure, axes = panels_for(ax, count, placed.panel_size(5.5 if count == 1 else 2.4))
    colours = ["white"] if values is None else _colours_with_key(values, axes)
    for number, panel in enumerate(axes):
        placed.draw(panel, colours[number], texts)
        if titles is not None:
            set_title(panel, titles[number])
    return figure


def _texts(labels: Any) -> list[Any]:
    return labels.tolist() if isinstance(labels, Tensor) else list(labels)


def _by_channel(x: Any) -> np.ndarray:
    values = as_array(x)
    if values.ndim not in (1, 2):
        raise InputError(f"A signal is a vector or a matrix, not of shape {list(values.shape)}.")
    return np.atleast_2d(values.T)


def _colours_with_key(values: np.ndarray, axes: list[Axes]) -> Any:
    """Return each value's colour, and put a colour bar or a legend beside the panels."""
    if values.dtype.kind == "f":
        scale = scale_for(values)
        axes[0].figure.colorbar(scale, ax=axes, shrink=0.7, pad=0.02)
        return [scale.to_rgba(channel) for channel in values]
    classes, codes = np.unique(
        values.astype(str) if values.dtype == object else values, return_inverse=True
    )
    if len(classes) > len(PALETTE):
        raise InputError(
            f"The signal has {len(classes):,} classes, and there are {len(PALETTE)} colours. "
            "If its values are amounts, give them as floating-point numbers."
        )
    dots = [Line2D([], [], color=each, marker="o", ls="") for each in PALETTE[: len(classes)]]
    names = [str(each).replace("$", r"\$") for each in classes]
    axes[-1].legend(dots, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return PALETTE[codes.reshape(values.shape)]


def eigenvectors(
    graph: AnyGraph,
    which: Sequence[int] = (0, 1, 2, 3),
    *,
    edge_weight: Tensor | None = None,
    normalization: str | None = None,
    positions: Any = None,
    ax: Panels = None,
) -> Figure:
    """Draw some eigenvectors of the Laplacian, each under its eigenvalue.

    Each is scaled so that its largest entry is 1. Otherwise one that lies on a few nodes would
    leave the others pale.

    Args:
        graph: One undirected graph, in any of the forms that `vicinal.spectral` lists.
        which: The numbers of the eigenvectors. The smoothest is 0, and the roughest is -1.
        edge_weight: A weight for each arc, `[edges]`.
        normalization: Which Laplacian to use: None or "sym", as in `spectral.laplacian`.
        positions: Where to draw the nodes, `[nodes, 2]`.
        ax: The axes to draw in, one for each eigenvector.

    Returns:
        The figure.
    """
    _, names = arcs_and_names(graph)
    num_nodes = len(names)
    if not len(which) or not all(-num_nodes <= number < num_nodes for number in which):
        raise InputError(
            f"The graph has eigenvectors 0 to {num_nodes - 1}, but `which` is {list(which)}."
        )
    numbers = [number % num_nodes for number in which]
    basis = FourierBasis(graph, edge_weight, k=max(numbers) + 1, normalization=normalization)
    if basis.eigenvectors.is_sparse:
        raise InputError("Eigenvectors are drawn for one graph, not for a batch.")
    titles = [f"λ{number} = {abs(float(basis.eigenvalues[number])):.3f}" for number in numbers]
    vectors = basis.eigenvectors[:, numbers]
    scaled = vectors / vectors.abs().amax(0)
    return signal(graph, scaled, title=titles, positions=positions, ax=ax)


def response(
    filters: Response | Mapping[str, Response],
    graph: "AnyGraph | None" = None,
    *,
    edge_weight: Tensor | None = None,
    normalization: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the gain that a filter gives to each frequency.

    Args:
        filters: A function that maps a tensor of eigenvalues to their gains, or a dictionary of
            such functions by name.
        graph: An undirected graph, whose eigenvalues are marked on the curves. Without one, the
            curves run from 0 to 2, which holds the spectrum of any normalised Laplacian.
        edge_weight: A weight for each arc of the graph, `[edges]`.
        normalization: Which Laplacian of the graph to use: None or "sym".
        ax: The axes to draw in.

    Returns:
        The figure.
    """
    if graph is not None:
        eigenvalues = FourierBasis(graph, edge_weight, normalization=normalization).eigenvalues
        eigenvalues = eigenvalues.cpu()
        highest = float(eigenvalues.max()) or 2.0
    elif edge_weight is None and normalization is None:
        highest = 2.0
    else:
        raise InputError("edge_weight and normalization describe a graph, so give one.")
    frequencies = torch.linspace(0, highest, _CURVE_POINTS)
    named = filters if isinstance(filters, Mapping) else {"response": filters}

    figure, (panel,) = panels_for(ax, 1, (5.5, 3.2))
    panel.axhline(0, color="black", linewidth=0.5)
    for name, function in named.items():
        (curve,) = panel.plot(frequencies, as_array(gains(function, frequencies)), label=name)
        if graph is not None:
            at_eigenvalues = as_array(gains(function, eigenvalues.to(frequencies)))
            panel.scatter(as_array(eigenvalues), at_eigenvalues, s=10, color=curve.get_color())
    style_chart(panel, "eigenvalue λ", "gain")
    return figure
