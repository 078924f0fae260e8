"""Draws an explanation: its graph, molecule or rows, beside a bar for each column's effect."""

import textwrap
from pathlib import Path
from typing import Any

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from vicinal.errors import check_choice
from vicinal.explaining import Reasons
from vicinal.files import PathLike
from vicinal.plot.colours import BLUE, HIGHLIGHT, ORANGE
from vicinal.replacing import replacing
from vicinal.report.reasons import headline, printable

_TITLE_WIDTH = 100
_MAX_BARS = 12
_MAX_TABLES = 4
_MAX_EDGES = 20
_MAX_COLUMN_NAME = 32
_MAX_NODE_NAME = 20
_BOND_SPACING = 0.12


def save_figure(figure: Figure, path: PathLike) -> None:
    suffix = Path(path).suffix.lower()
    check_choice("kind of picture", suffix, [".png", ".svg", ".pdf"])
    with replacing(path) as file:
        figure.savefig(file, format=suffix.removeprefix("."))


def draw_reasons(reasons: Reasons, path: PathLike) -> None:
    # Matplotlib would otherwise take a $ in a name for the start of a formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure((11, 5.5), layout="constrained")
        # Its own wrapping looks for formulas whatever that setting says.
        figure.suptitle(textwrap.fill(headline(reasons), _TITLE_WIDTH))
        figure.supxlabel("Blue raises the prediction, and orange lowers it.", size="small")
        columns = [column for column in reasons.columns[:_MAX_BARS] if column["effect"]]
        if columns:
            panel, bar_panel = figure.subplots(1, 2)
            _draw_bars(bar_panel, columns)
        else:
            panel = figure.subplots()
        if reasons.tables:
            _draw_bars(panel, [*reasons.tables[:_MAX_TABLES], *reasons.rows][:_MAX_BARS])
        else:
            (_draw_molecule if reasons.atoms else _draw_graph)(panel, reasons)
            panel.set_axis_off()
            panel.margins(0.1)
        save_figure(figure, path)


def _colours(effects: list[float]) -> list[str]:
    return [BLUE if effect > 0 else ORANGE for effect in effects]


def _relative_sizes(effects: list[float]) -> np.ndarray:
    """Return the size of each effect as a share of the largest."""
    sizes = np.abs(effects)
    return sizes / (sizes.max(initial=0) or 1)


def _draw_bars(panel: Any, columns: list[Any]) -> None:
    bottom_up = list(reversed(columns))
    effects = [column["effect"] for column in bottom_up]
    names = [printable(column["name"])[:_MAX_COLUMN_NAME] for column in bottom_up]
    panel.barh(range(len(effects)), effects, color=_colours(effects), tick_label=names)
    panel.spines[["top", "right"]].set_visible(False)


def _draw_graph(panel: Any, reasons: Reasons) -> None:
    edges = [edge for edge in reasons.edges if edge["effect"]][:_MAX_EDGES]
    ends = [(edge["source"], edge["target"]) for edge in edges]
    effects = [edge["effect"] for edge in edges]
    subjects = {neighbour["of"] for neighbour in reasons.neighbours}
    positions = _layout(ends, subjects)
    panel.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
    lines = [(positions[source], positions[target]) for source, target in ends]
    widths = 0.4 + 6 * _relative_sizes(effects)
    panel.add_collection(LineCollection(lines, colors=_colours(effects), linewidths=widths))
    for name, position in positions.items():
        background = HIGHLIGHT if name in subjects else "white"
        box = {"boxstyle": "round", "facecolor": background, "edgecolor": "0.7"}
        text = printable(name)[:_MAX_NODE_NAME]
        panel.text(*position, text, ha="center", va="center", size=7, bbox=box)


def _layout(edges: list[tuple[str, str]], subjects: set[str]) -> dict[str, np.ndarray]:
    """Return a position for each end of an edge, and for each node that is being explained."""
    graph = nx.Graph(edges)
    graph.add_nodes_from(sorted(subjects))
    # The layout would shrink each component to a point, so edges that are not drawn join them.
    first_nodes = [
        next(node for node in graph if node in component)
        for component in nx.connected_components(graph)
    ]
    for node in first_nodes:
        centre = min(subjects, default=first_nodes[0])
        if not nx.has_path(graph, centre, node):
            graph.add_edge(centre, node, weight=1.5)
    return nx.kamada_kawai_layout(graph)


def _draw_molecule(panel: Any, reasons: Reasons) -> None:
    from rdkit.Chem import Kekulize, rdDepictor

    from vicinal.io.collections.molecules import from_smiles

    molecule: Any = from_smiles(reasons.subject)
    Kekulize(molecule)
    rdDepictor.Compute2DCoords(molecule)
    positions = molecule.GetConformer().GetPositions()[:, :2]
    for bond in molecule.GetBonds():
        ends = positions[[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()]]
        _draw_bond(panel, ends, int(bond.GetBondTypeAsDouble()))

    effects = [atom["effect"] for atom in reasons.atoms]
    centres = positions[[atom["index"] for atom in reasons.atoms]]
    opacity = 0.8 * _relative_sizes(effects)
    panel.scatter(*centres.T, s=260, c="white")  # This hides the ends of the bonds.
    panel.scatter(*centres.T, s=420, c=_colours(effects), alpha=opacity, linewidths=0)
    for atom, centre in zip(reasons.atoms, centres, strict=True):
        panel.text(*centre, atom["name"], ha="center", va="center", size=7)
    panel.set_aspect("equal")


def _draw_bond(panel: Any, ends: np.ndarray, order: int) -> None:
    """Draw a single, double or triple bond as that many parallel lines."""
    along_x, along_y = ends[1] - ends[0]
    across = _BOND_SPACING * np.array([along_y, -along_x])
    for shift in np.arange(max(order, 1)) - (order - 1) / 2:
        line = ends + shift * across
        panel.plot(*line.T, color="0.4", linewidth=1, zorder=0)
