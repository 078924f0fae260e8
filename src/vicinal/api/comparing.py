"""The Weisfeiler-Lehman test on two of the user's graphs."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from vicinal import wl
from vicinal.files import PathLike
from vicinal.io.graphs.single import read_single_graph
from vicinal.io.reading import Source
from vicinal.notes import Notes, count

_MAX_ROUNDS = 30
_MAX_LISTED = 12


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. Printing it shows each round. The constructor is internal.

    verdict: "different", which proves that the graphs are not isomorphic, or "not distinguished".
    classes: for round 0 and up to 30 more, the sizes of each graph's colour classes, largest first.
        It ends with the round that tells them apart, or with the first that changes nothing.
    """

    verdict: str
    classes: list[tuple[list[int], list[int]]]
    _agree: list[bool]

    def __repr__(self) -> str:
        rows = [("Round", "Colour classes of A", "Colour classes of B", "Same colours")]
        for number, ((a, b), agree) in enumerate(zip(self.classes, self._agree, strict=True)):
            rows.append((str(number), _listed(a), _listed(b), "yes" if agree else "no"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if self.verdict == "different":
            when = (
                f"after round {_MAX_ROUNDS}" if all(self._agree) else f"in round {len(lines) - 2}"
            )
            meaning = f"their colours part {when}, so they are not isomorphic."
        else:
            meaning = "no message-passing network can tell them apart. They may still differ."
        return "\n".join([*lines, "", f"{self.verdict}: {meaning}"])


def _listed(sizes: list[int]) -> str:
    first = ", ".join(map(str, sizes[:_MAX_LISTED]))
    return first if len(sizes) <= _MAX_LISTED else f"{first}, … ({count(len(sizes), 'class')})"


def compare(
    a: Source,
    b: Source,
    *,
    unlabelled: bool = False,
    directed: bool | None = None,
    picture: PathLike | None = None,
    encoding: str = "utf-8",
) -> Comparison:
    """The WL test. Each graph is a SMILES string, a file that holds one graph, or a frame of edges.

    Elements, charges, bond types and edge weights are labels, unless `unlabelled`. `picture` is a
    .png, .svg or .pdf file to draw the rounds in.
    """
    notes = Notes()
    pair = [read_single_graph(each, directed, encoding, notes) for each in (a, b)]
    kinds = {(each.node_labels is None, each.edge_labels is None) for each in pair}
    if len(kinds) > 1 and not unlabelled:
        notes.say("The graphs do not have labels of the same kind, so only their shapes count.")
    if len(kinds) > 1 or unlabelled:
        pair = [wl.LabelledGraph(each.graph) for each in pair]

    rounds = []
    agree = []
    for colours in islice(wl.refinements(pair), _MAX_ROUNDS + 1):
        rounds.append(np.split(colours.numpy(), [pair[0].graph.num_nodes]))
        agree.append(np.array_equal(np.sort(rounds[-1][0]), np.sort(rounds[-1][1])))
        if not agree[-1]:
            break
    if picture is not None:
        from vicinal.report.colours import draw_rounds

        draw_rounds([each.graph for each in pair], rounds, picture)
    if agree[-1] and len(rounds) <= _MAX_ROUNDS:
        rounds = [*rounds, rounds[-1]]
        agree = [*agree, True]
    return Comparison(wl.compare(*pair), [(_sizes(x), _sizes(y)) for x, y in rounds], agree)


def _sizes(colours: np.ndarray) -> list[int]:
    return sorted(np.unique_counts(colours).counts.tolist(), reverse=True)
