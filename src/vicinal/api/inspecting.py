"""Shows what the files are understood to hold."""

from collections.abc import Sequence
from typing import Any

from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.io.reading import Source
from vicinal.notes import Notes, warnings_and_rest
from vicinal.options import flag
from vicinal.report.facts import render_facts
from vicinal.report.schema import render_schema
from vicinal.settings import Request, Sources
from vicinal.tasks.future.facts import database_facts
from vicinal.tasks.inspection import collection_facts, dataset_facts


class Facts(dict[str, Any]):
    """A plain dictionary that prints as a summary."""

    def __str__(self) -> str:
        return render_facts(self)


class DatabaseFacts(Facts):
    def __str__(self) -> str:
        return render_schema(self)


def inspect(
    *,
    edges: Source | None = None,
    nodes: Source | None = None,
    graphs: Source | None = None,
    database: Source | None = None,
    picture: PathLike | None = None,
    label: str | Sequence[str] = (),
    **options: Any,
) -> dict[str, Any]:
    """Show how tables or a database are understood, before any training.

    Args:
        edges: The table of edges, in any form that `fit` takes.
        nodes: The table of nodes, in any form that `fit` takes.
        graphs: A collection of graphs, in any form that `fit` takes.
        database: A database, in any form that `fit` takes.
        picture: A .png, .svg or .pdf file to draw the tables and keys of the `database` in.
        label: The column or columns that are to be predicted.
        **options: The options of `fit` that say how to read the tables, such as `source="from"`
            or `ignore=["name"]`.

    Returns:
        A dictionary that prints as a summary. For graphs, it has the sizes, the degrees, the
            components, the role of each of the `columns`, and the `warnings`. A `label` adds its
            balance, its homophily and the WL ceiling. For a database, it has the `tables` with
            their times, the `keys` and the `warnings`.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if database is not None:
        request = Request.of(
            "future", Sources(nodes, edges, graphs, None, database), label, options
        )
        return _inspect_database(request, picture)
    if picture is not None:
        raise InputError("--picture draws a --database, and none is given.")
    has_graphs = graphs is not None or "graph_id" in options
    sources = Sources(nodes, edges, graphs)
    request = Request.of("graph" if has_graphs else "node", sources, label, options)
    notes = Notes()
    facts = (collection_facts if has_graphs else dataset_facts)(request, notes)
    return Facts(facts, warnings=warnings_and_rest(notes.lines)[0])


def _inspect_database(request: Request, picture: PathLike | None) -> Facts:
    takes = {"key", "time", "ignore", "encoding", "entity", "at"}
    if unused := [*(["label"] if request.label else []), *sorted(request.given.keys() - takes)]:
        raise InputError(f"`inspect --database` has no use for {flag(unused[0])}.")
    notes = Notes()
    facts = DatabaseFacts(
        database_facts(request, notes), warnings=warnings_and_rest(notes.lines)[0]
    )
    if picture is not None:
        from vicinal.report.schema_picture import draw_schema

        draw_schema(facts, picture)
    return facts
