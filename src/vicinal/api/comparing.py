"""`compare` runs the Weisfeiler-Lehman (WL) test on two of the user's graphs."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor

from vicinal import wl
from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.graph import Graph
from vicinal.io.graphs.single import read_single_graph
from vicinal.io.reading import Source
from vicinal.notes import Notes, count
from vicinal.wl.labelled import OneGraph, as_labelled, pack
from vicinal.wl.refinement import is_undirected

_MAX_ROUNDS = 30
_MAX_LISTED = 12


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Printing it shows each round. The constructor is internal.

    Attributes:
        verdict: Either "different", which proves that the graphs are not isomorphic, or "not
            distinguished", which does not prove that they are.
        classes: The sizes of both graphs' colour classes, largest first, for round 0 and up to 30
            more. The list ends with the round that tells the graphs apart, or with the first round
            that changes nothing.
    """

    verdict: str
    classes: list[tuple[list[int], list[int]]]
    _agree: list[bool]

    def __repr__(self) -> str:
        rows = [("Round", "Colour classes of A", "Colour classes of B", "Same colours")]
        for number, (sizes_a, sizes_b) in enumerate(self.classes):
            same_colours = "yes" if self._agree[number] else "no"
            rows.append((str(number), _listed(sizes_a), _listed(sizes_b), same_colours))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, "", f"{self.verdict}: {self._explanation()}"])

    def _explanation(self) -> str:
        if self.verdict != "different":
            return "no message-passing network can tell them apart. They may still differ."
        last_round = len(self.classes) - 1
        when = f"after round {_MAX_ROUNDS}" if all(self._agree) else f"in round {last_round}"
        return f"their colours first differ {when}, so they are not isomorphic."


def _listed(sizes: list[int]) -> str:
    first = ", ".join(map(str, sizes[:_MAX_LISTED]))
    return first if len(sizes) <= _MAX_LISTED else f"{first}, … ({count(len(sizes), 'class')})"


def compare(
    a: "Source | OneGraph",
    b: "Source | OneGraph",
    *,
    unlabelled: bool = False,
    directed: bool | None = None,
    picture: PathLike | None = None,
    encoding: str = "utf-8",
) -> Comparison:
    """Run the Weisfeiler-Lehman test, which shows whether message passing can tell graphs apart.

    Elements, charges, bond types and edge weights count as labels. If only one of the graphs has
    labels of some kind, a note says so, and only the shapes are compared.

    Args:
        a: One graph. It is a SMILES string, a file that holds one graph, a frame of edges, a
            `vicinal.Graph`, or any other form that `vicinal.wl` takes.
        b: The other graph, which may be in another form.
        unlabelled: Whether to compare only the shapes, without any labels.
        directed: Whether the edges of a file or a frame run only from source to target. By default
            they run both ways, unless the file says otherwise. The arcs of a `Graph`, a tensor or
            an array are always taken as they are.
        picture: A .png, .svg or .pdf file to draw the rounds in.
        encoding: The text encoding of the files.

    Returns:
        The verdict, and the colour classes of each round.
    """
    notes = Notes()
    graph_a = _read(a, directed, encoding, notes)
    graph_b = _read(b, directed, encoding, notes)
    same_kind_of_labels = _label_kinds(graph_a) == _label_kinds(graph_b)
    if not same_kind_of_labels and not unlabelled:
        notes.say("The graphs do not have labels of the same kind, so only their shapes count.")
    if not same_kind_of_labels or unlabelled:
        graph_a = wl.LabelledGraph(graph_a.graph)
        graph_b = wl.LabelledGraph(graph_b.graph)

    rounds = []
    agree = []
    for colours in islice(wl.refinements([graph_a, graph_b]), _MAX_ROUNDS + 1):
        colours_a, colours_b = np.split(colours.numpy(), [graph_a.graph.num_nodes])
        rounds.append([colours_a, colours_b])
        agree.append(np.array_equal(np.sort(colours_a), np.sort(colours_b)))
        if not agree[-1]:
            break
    if picture is not None:
        from vicinal.plot import wl_rounds
        from vicinal.report.pictures import save_figure

        save_figure(wl_rounds([graph_a, graph_b], rounds=len(rounds) - 1), picture)
    classes = [(_class_sizes(first), _class_sizes(second)) for first, second in rounds]
    if agree[-1] and len(rounds) <= _MAX_ROUNDS:
        # The colours are stable, so show one more round in which nothing changes.
        classes.append((_class_sizes(colours_a), _class_sizes(colours_b)))
        agree.append(True)
    return Comparison(wl.compare(graph_a, graph_b), classes, agree)


def _read(source: Any, directed: bool | None, encoding: str, notes: Notes) -> wl.LabelledGraph:
    if not isinstance(source, Graph | wl.LabelledGraph | Tensor | np.ndarray):
        return read_single_graph(source, directed, encoding, notes)
    labelled = as_labelled(source)
    if labelled.graph.num_graphs != 1:
        raise InputError("compare takes two single graphs. For a batch, use wl.graph_hashes.")
    if directed is False and not is_undirected(pack(labelled)):
        raise InputError(
            "With directed=False, a Graph, a tensor or an array must list each edge both ways."
        )
    return labelled


def _label_kinds(graph: wl.LabelledGraph) -> tuple[bool, bool]:
    """Return whether the graph has node labels, and whether it has edge labels."""
    return graph.node_labels is not None, graph.edge_labels is not None


def _class_sizes(colours: np.ndarray) -> list[int]:
    return sorted(np.unique_counts(colours).counts.tolist(), reverse=True)
