"""The arguments and flags that several commands share, and helpers to declare others."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vicinal.options import DataOptions, Forecast, Training, help_of


def valued(placeholder: str, text: str) -> Any:
    """Declare a flag that takes a value, which the help shows as `placeholder`."""
    return typer.Option(metavar=placeholder, help=text)


def positional(placeholder: str) -> Any:
    """Declare an argument, which the command's docstring must describe.

    It is left out of Typer's list of arguments, which would show its Python type.
    """
    return typer.Argument(metavar=placeholder, hidden=True)


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    """Keep only the options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}


Edges = Annotated[
    list[str] | None,
    valued(
        "FILE",
        "A table of edges, or a folder that `vicinal prepare` wrote. In a graph with types, "
        "repeat it for each relation, as in user:rated:movie=FILE.",
    ),
]
Nodes = Annotated[
    list[str] | None,
    valued(
        "FILE",
        "A table of nodes. In a graph with types, repeat it for each type, as in user=FILE.",
    ),
]
Graphs = Annotated[
    Path | None,
    valued(
        "FILE",
        "A collection of graphs: a table with a column of SMILES, an SDF file, a folder or zip "
        "file in TU format, or a graph6 file.",
    ),
]
Database = Annotated[
    str | None,
    valued(
        "PATH_OR_URL",
        "A database: a folder of tables, an SQLite or DuckDB file, or a URL such as "
        "postgresql://user@host/name. It is only read.",
    ),
]
At = Annotated[str | None, valued("TIME", help_of(Forecast, "at"))]
Label = Annotated[
    list[str] | None, valued("COLUMN", "The column to predict. Repeat it for several.")
]
Ignore = Annotated[list[str] | None, valued("COLUMN", help_of(DataOptions, "ignore"))]
Directed = Annotated[bool | None, typer.Option(help=help_of(DataOptions, "directed"))]
Bipartite = Annotated[
    bool | None, typer.Option("--bipartite", help=help_of(DataOptions, "bipartite"))
]
TextModel = Annotated[
    str | None,
    valued(
        "NAME_OR_FOLDER",
        "Where to find the text model that MODEL was trained with. By default, it is where it was.",
    ),
]
Device = Annotated[str, valued("NAME", help_of(Training, "device"))]

SavedModel = Annotated[Path, positional("MODEL")]
OutputFolder = Annotated[Path, valued("DIR", "The folder to write the results in.")]
OutputFile = Annotated[
    Path, valued("FILE", "The file to write: .csv, .tsv, .json, .jsonl, .parquet, .arrow or .xlsx.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
