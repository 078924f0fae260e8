"""The arguments and flags that several commands share, and helpers to declare others."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vicinal.cli.flags import flag_of
from vicinal.options import DataOptions, Forecast, Heading, Training, help_of


def valued(
    placeholder: str, text: str, heading: Heading = Heading.USUAL, *names: str, **more: Any
) -> Any:
    """Declare a flag that takes a value, which the help shows as `placeholder`."""
    return typer.Option(
        *names, metavar=placeholder, help=text, rich_help_panel=heading.value, **more
    )


def switch(names: str, text: str, heading: Heading = Heading.USUAL, **more: Any) -> Any:
    """Declare a flag that takes no value."""
    return typer.Option(names, help=text, rich_help_panel=heading.value, **more)


def positional(placeholder: str) -> Any:
    """Declare an argument, which the command's docstring must describe."""
    return typer.Argument(metavar=placeholder)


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
At = Annotated[str | None, flag_of(Forecast, "at")]
Label = Annotated[
    list[str] | None, valued("COLUMN", "The column to predict. Repeat it for several.")
]
Ignore = Annotated[list[str] | None, flag_of(DataOptions, "ignore")]
Directed = Annotated[bool | None, flag_of(DataOptions, "directed")]
Bipartite = Annotated[
    bool | None, switch("--bipartite", help_of(DataOptions, "bipartite"), Heading.READING)
]
TextModel = Annotated[
    str | None,
    valued(
        "NAME_OR_FOLDER",
        "Where to find the text model that MODEL was trained with. By default, it is where it was.",
        Heading.RUNNING,
    ),
]
Device = Annotated[str, flag_of(Training, "device")]

SavedModel = Annotated[Path, positional("MODEL")]
OutputFolder = Annotated[Path, valued("DIR", "The folder to write the results in.")]
OutputFile = Annotated[
    Path, valued("FILE", "The file to write: .csv, .tsv, .json, .jsonl, .parquet, .arrow or .xlsx.")
]
AsJson = Annotated[bool, switch("--json", "Print JSON instead of text.")]
