"""Draws the nodes and edges of a graph, for all the pictures that show one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import FancyArrowPatch
from scipy.spatial import KDTree

from vicinal.errors import InputError
from vicinal.graph import GraphLike, resolve
from vicinal.ops.operators import require_square
from vicinal.plot.colours import GREY, text_colour
from vicinal.plot.figures import Size, as_array
from vicinal.plot.layout import layout
from vicinal.spectral.forms import from_matrix_or_networkx, is_matrix_or_networkx, is_networkx

_MAX_ARROWS = 500  # More would be slow to draw and too small to see, so they become lines.
# These are sizes in points.
_SMALLEST_NODES = 3, 6  # The first is for large graphs, and the second for small ones.
_LARGEST_NODE = 22
_LARGEST_TEXT = 10
_BEHIND_TEXT = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}


@dataclass(frozen=True)
class PlacedGraph:
    """A graph whose nodes have positions."""

    arcs: np.ndarray  # These are distinct rows of (source, destination), without self-loops.
    positions: np.ndarray
    names: list[Any]  # These are NetworkX's nodes, or else the nodes' numbers.

    @classmethod
    def of(cls, graph: Any, positions: Any, num_nodes: int | None = None) -> "PlacedGraph":
        """`num_nodes` counts the nodes of a bare edge list, whose last ones may be isolated."""
        arcs, names = arcs_and_names(graph, num_nodes)
        arcs = np.unique(arcs[arcs[:, 0] != arcs[:, 1]], axis=0)
        if positions is None:
            return cls(arcs, layout(len(names), arcs), names)
        return cls(arcs, _checked_positions(positions, names), names)

    def number_of(self, node: Any) -> int:
        if node not in self.names:
            raise InputError(f"The graph has no node {node!r}.")
        return self.names.index(node)

    def panel_size(self, width: float) -> Size:
        """Return a size in inches that suits the graph's shape, with room for a title."""
        across, up = self._extent
        return width, 0.4 + 0.85 * width * float(np.clip(up / across, 0.25, 0.85))

    def draw(
        self, ax: Axes, colours: Any, texts: Sequence[Any] | None = None, edge_colour: str = GREY
    ) -> None:
        """Draw the graph, with one colour for all nodes or one for each."""
        centre = (self.positions.min(0) + self.positions.max(0)) / 2
        low = centre - self._extent / 2
        high = centre + self._extent / 2
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        ax.set_aspect("equal")
        ax.set_axis_off()

        diameter = self.node_diameter(ax)
        line_width = min(1.2, diameter / 10)
        self._draw_edges(ax, edge_colour, line_width)
        colours = np.broadcast_to(to_rgba_array(colours), (len(self.names), 4))
        x, y = self.positions.T
        ax.scatter(
            x, y, diameter**2, colours, edgecolors="0.3", linewidths=line_width / 2, clip_on=False
        )
        if texts is None:
            return
        longest = max(len(str(text)) for text in texts)
        size = min(_LARGEST_TEXT, diameter * min(0.7, 1.4 / max(longest, 1)))
        is_inside = longest <= 4
        for position, text, colour in zip(self.positions, texts, colours, strict=True):
            if text == "":
                continue
            ax.annotate(
                str(text),
                position,
                (0, 0 if is_inside else diameter / 2 + 5),
                textcoords="offset points",
                ha="center",
                va="center_baseline",
                size=size if is_inside else "x-small",
                color=text_colour(colour) if is_inside else "black",
                bbox=None if is_inside else _BEHIND_TEXT,
                parse_math=False,
                in_layout=not is_inside,
            )

    def draw_arrow(
        self, ax: Axes, source: int, destination: int, colour: Any, width: float, bend: float = 0
    ) -> None:
        diameter = self.node_diameter(ax)
        arrow = FancyArrowPatch(
            tuple(self.positions[source]),
            tuple(self.positions[destination]),
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={bend}",
            mutation_scale=min(12, diameter * 0.7),
            shrinkA=diameter / 2,
            shrinkB=diameter / 2,
            color=colour,
            linewidth=width,
            joinstyle="miter",
            zorder=0.5,
            in_layout=False,
        )
        ax.add_artist(arrow)

    def node_diameter(self, ax: Axes) -> float:
        """Return the diameter in points at which few nodes touch in these axes."""
        pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
        points_per_unit = (72 * pixels / ax.figure.dpi / self._extent).min()
        # Where nodes crowd together, a colour that can be seen matters more than an overlap.
        smallest = np.clip(100 / len(self.names) ** 0.5, *_SMALLEST_NODES)
        return float(np.clip(0.7 * self._spacing * points_per_unit, smallest, _LARGEST_NODE))

    def _draw_edges(self, ax: Axes, colour: str, width: float) -> None:
        sources, destinations = self.arcs.T
        count = len(self.names)
        is_one_way = ~np.isin(destinations * count + sources, sources * count + destinations)
        if is_one_way.any() and len(self.arcs) <= _MAX_ARROWS:
            for source, destination in self.arcs:
                self.draw_arrow(ax, source, destination, colour, width)
            return
        segments = list(self.positions[self.arcs[is_one_way | (sources < destinations)]])
        lines = LineCollection(segments, colors=colour, linewidths=width, zorder=0)
        ax.add_collection(lines, autolim=False)

    @cached_property
    def _spacing(self) -> float:
        """The usual distance from a node to the nearest other."""
        distinct = np.unique(self.positions, axis=0)
        if len(distinct) == 1:
            return 1.0
        distances, _ = KDTree(distinct).query(distinct, k=2)
        return float(np.median(distances[:, 1]))

    @cached_property
    def _extent(self) -> np.ndarray:
        """The width and height of the picture, with a margin."""
        return np.ptp(self.positions, axis=0) + self._spacing


def arcs_and_names(graph: Any, num_nodes: int | None = None) -> tuple[np.ndarray, list[Any]]:
    """Return the arcs as `[arcs, 2]`, and what the user calls each node."""
    plain: GraphLike = from_matrix_or_networkx(graph)[0] if is_matrix_or_networkx(graph) else graph
    adjacency, _ = resolve(plain, num_nodes)
    require_square(adjacency, "A picture")
    if not adjacency.num_sources:
        raise InputError("A picture needs a graph with at least one node.")
    names = list(graph if is_networkx(graph) else range(adjacency.num_sources))
    return as_array(adjacency.edge_index()).T, names


def _checked_positions(positions: Any, names: list[Any]) -> np.ndarray:
    if isinstance(positions, Mapping):
        for name in names:
            if name not in positions:
                raise InputError(f"positions has none for the node {name!r}.")
        positions = [positions[name] for name in names]
    positions = as_array(positions).astype(float)
    if positions.shape != (len(names), 2):
        raise InputError(
            f"positions must have shape [{len(names)}, 2], not {list(positions.shape)}."
        )
    if not np.isfinite(positions).all():
        raise InputError("positions must all be finite.")
    return positions
