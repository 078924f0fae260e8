"""The commands that run a graph algorithm, and learn nothing."""

import sys
from pathlib import Path
from typing import Annotated, Any

import vicinal
from vicinal.cli.flags import flag_of, with_flags
from vicinal.cli.parameters import (
    Directed,
    Ignore,
    positional,
    switch,
    valued,
    without_none,
)
from vicinal.options import ColumnRoles
from vicinal.registry import TASKS


@with_flags(ColumnRoles, task=TASKS["node"])
def rank(
    edges: Annotated[
        list[str] | None,
        valued("FILE", "A table of edges, or a folder that `vicinal prepare` wrote."),
    ],
    nodes: Annotated[
        list[str] | None, valued("FILE", "A table of nodes, which adds those that have no edge.")
    ] = None,
    directed: Directed = None,
    ignore: Ignore = None,
    damping: Annotated[
        float,
        valued(
            "NUMBER", "The probability that the random walk follows an edge and does not restart."
        ),
    ] = 0.85,
    personalize: Annotated[
        list[str] | None,
        valued("ID", "Restart the random walk at this node. Repeat it for several."),
    ] = None,
    top: Annotated[int | None, valued("K", "List only the K highest-ranked nodes.", min=1)] = None,
    out: Annotated[
        Path | None, valued("FILE", "Write to this file instead of standard output.")
    ] = None,
    **options: Any,
) -> None:
    """List the nodes by their PageRank, highest first."""
    from vicinal.io.writing import write_csv, write_table

    ranks = vicinal.rank(
        edges=edges,
        nodes=nodes,
        directed=directed,
        ignore=ignore or (),
        damping=damping,
        personalize=personalize,
        **without_none(options),
    )
    if top is not None:
        ranks = ranks.head(top)
    if out is None:
        write_csv(ranks, sys.stdout.buffer)
    else:
        write_table(ranks, out)


def compare(
    a: Annotated[str, positional("A")],
    b: Annotated[str, positional("B")],
    unlabelled: Annotated[
        bool, switch("--unlabelled", "Ignore elements, bond types and edge weights.")
    ] = False,
    directed: Directed = None,
    picture: Annotated[
        Path | None, valued("FILE", "Draw each round's colours in this .png, .svg or .pdf file.")
    ] = None,
    encoding: Annotated[str, flag_of(ColumnRoles, "encoding")] = "utf-8",
) -> None:
    """Run the Weisfeiler-Lehman test on two graphs.

    The test shows whether message passing can tell the graphs apart. Each of A and B is a file
    that holds one graph, or a SMILES string.
    """
    comparison = vicinal.compare(
        a, b, unlabelled=unlabelled, directed=directed, picture=picture, encoding=encoding
    )
    print(comparison)
