"""An explanation as a picture: its columns as bars, beside its graph or molecule."""

from pathlib import Path
from typing import Any

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from vicinal.errors import check_choice
from vicinal.explaining import Reasons
from vicinal.files import PathLike, replacing
from vicinal.report.reasons import headline, printable

_BARS = 12
_EDGES = 20
_FOR, _AGAINST = "#2a7ab9", "#d9730d"


def save_figure(figure: Figure, path: PathLike) -> None:
    kind = Path(path).suffix.lower()
    check_choice("kind of picture", kind, [".png", ".svg", ".pdf"])
    with replacing(path) as file:
        figure.savefig(file, format=kind[1:])


def draw_reasons(reasons: Reasons, path: PathLike) -> None:
    with matplotlib.rc_context({"text.parse_math": False}):  # or a name's $ would start a formula
        figure = Figure((11, 5.5), layout="constrained")
        figure.suptitle(headline(reasons), wrap=True)
        figure.supxlabel("Blue raises the prediction, and orange lowers it.", size="small")
        columns = [column for column in reasons.columns[:_BARS][::-1] if column["effect"]]
        panel, *rest = figure.subplots(1, 1 + bool(columns), squeeze=False)[0]
        for bars in rest:
            sizes = [c["effect"] for c in columns]
            names = [printable(c["name"])[:32] for c in columns]
            bars.barh(range(len(sizes)), sizes, color=_colours(sizes), tick_label=names)
            bars.spines[["top", "right"]].set_visible(False)
        (_molecule if reasons.atoms else _graph)(panel, reasons)
        panel.set_axis_off()
        panel.margins(0.1)
        save_figure(figure, path)


def _colours(sizes: Any) -> list[str]:
    return [_FOR if size > 0 else _AGAINST for size in sizes]


def _relative(sizes: list[float]) -> np.ndarray:
    return np.abs(sizes) / (np.abs(sizes).max(initial=0) or 1)


def _graph(panel: Any, reasons: Reasons) -> None:
    edges = [edge for edge in reasons.edges if edge["effect"]][:_EDGES]
    sizes = [edge["effect"] for edge in edges]
    subjects = {each["of"] for each in reasons.neighbours}
    graph = nx.Graph([(edge["source"], edge["target"]) for edge in edges])
    graph.add_nodes_from(sorted(subjects))
    # Unseen ties between the pieces, or each would shrink to a point.
    anchors = [next(n for n in graph if n in piece) for piece in nx.connected_components(graph)]
    centre = min(subjects, default=anchors[0] if anchors else None)
    graph.add_edges_from(
        ((centre, n) for n in anchors if not nx.has_path(graph, centre, n)), weight=1.5
    )
    places = nx.kamada_kawai_layout(graph)
    panel.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
    lines = [(places[e["source"]], places[e["target"]]) for e in edges]
    panel.add_collection(
        LineCollection(lines, colors=_colours(sizes), linewidths=0.4 + 6 * _relative(sizes))
    )
    for name, place in places.items():
        box = {"boxstyle": "round", "fc": "#ffe9a8" if name in subjects else "white", "ec": "0.7"}
        panel.text(*place, printable(name)[:20], ha="center", va="center", size=7, bbox=box)


def _molecule(panel: Any, reasons: Reasons) -> None:
    from rdkit.Chem import Kekulize, rdDepictor

    from vicinal.io.collections.molecules import from_smiles

    molecule: Any = from_smiles(reasons.subject)
    Kekulize(molecule)
    rdDepictor.Compute2DCoords(molecule)
    places = molecule.GetConformer().GetPositions()[:, :2]
    sizes = [a["effect"] for a in reasons.atoms]
    for bond in molecule.GetBonds():
        ends = places[[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()]]
        order = int(bond.GetBondTypeAsDouble())
        across = (ends[1] - ends[0])[::-1] * [0.12, -0.12]
        for shift in np.arange(max(order, 1)) - (order - 1) / 2:
            panel.plot(*(ends + shift * across).T, color="0.4", linewidth=1, zorder=0)
    shown = places[[atom["index"] for atom in reasons.atoms]]
    panel.scatter(*shown.T, s=260, c="white")
    panel.scatter(*shown.T, s=420, c=_colours(sizes), alpha=0.8 * _relative(sizes), linewidths=0)
    for atom, place in zip(reasons.atoms, shown, strict=True):
        panel.text(*place, atom["name"], ha="center", va="center", size=7)
    panel.set_aspect("equal")
