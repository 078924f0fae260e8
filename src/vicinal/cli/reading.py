"""The commands that read tables before any training."""

import json
from pathlib import Path
from typing import Annotated, Any

import vicinal
from vicinal.cli.flags import flag_of, with_flags
from vicinal.cli.parameters import (
    AsJson,
    At,
    Bipartite,
    Database,
    Directed,
    Edges,
    Graphs,
    Ignore,
    Label,
    Nodes,
    valued,
    without_none,
)
from vicinal.notes import count
from vicinal.options import ColumnRoles, DataOptions, Heading, SchemaOptions
from vicinal.registry import TASKS


@with_flags(ColumnRoles, SchemaOptions)
def inspect(
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    database: Database = None,
    at: At = None,
    label: Label = None,
    directed: Directed = None,
    bipartite: Bipartite = None,
    ignore: Ignore = None,
    categorical: Annotated[list[str] | None, flag_of(DataOptions, "categorical")] = None,
    label_type: Annotated[str | None, flag_of(DataOptions, "label_type")] = None,
    layers: Annotated[
        int | None,
        valued(
            "N",
            "The number of message-passing layers for the WL ceiling, which is the best score "
            "that so many layers could reach. The default is 2, or 4 for whole graphs.",
            Heading.NETWORK,
        ),
    ] = None,
    as_json: AsJson = False,
    picture: Annotated[
        Path | None, valued("FILE", "Draw a database's tables in this .png, .svg or .pdf file.")
    ] = None,
    **options: Any,
) -> None:
    """Show how tables or a database are understood, before any training."""
    options |= {"database": database, "at": at, "picture": picture}
    options |= {"directed": directed, "bipartite": bipartite, "ignore": ignore}
    options |= {"categorical": categorical, "label_type": label_type, "layers": layers}
    facts = vicinal.inspect(edges=edges, nodes=nodes, graphs=graphs, label=label or (), **options)
    print(json.dumps(facts, indent=2) if as_json else facts)


@with_flags(ColumnRoles, task=TASKS["node"])
def prepare(
    edges: Annotated[
        list[str],
        valued(
            "FILE",
            "A table of edges: a file, a folder of files, or a pattern such as 'edges/*.csv'. "
            "Repeat it for several. Name a relation as in user:rated:movie=FILE.",
        ),
    ],
    out: Annotated[Path, valued("DIR", "The folder to write.")],
    nodes: Annotated[
        list[str] | None,
        valued(
            "FILE", "A table of nodes, in any form that --edges takes. Name a type as in user=FILE."
        ),
    ] = None,
    directed: Directed = None,
    bipartite: Bipartite = None,
    label: Annotated[
        list[str] | None,
        valued("COLUMN", "A column to predict later, which must not be taken for edge weights."),
    ] = None,
    ignore: Ignore = None,
    **options: Any,
) -> None:
    """Convert tables of any size into a graph stored on disk.

    The tables need not fit in memory. Give the folder to the other commands as --edges.
    """
    options |= {"directed": directed, "bipartite": bipartite, "label": label, "ignore": ignore}
    counts = vicinal.prepare(edges=edges, nodes=nodes, out=out, **without_none(options))
    sizes = f"{count(counts['nodes'], 'node')} and {count(counts['edges'], 'edge')}"
    megabytes = counts["bytes"] / 1e6
    print(f"Wrote {sizes} to {out} ({megabytes:,.1f} MB). Give it as --edges.")
