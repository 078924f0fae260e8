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
    """Return sizes, degrees, components, column roles, label balance, homophily and warnings.

    The arguments are those of `fit` that say how to read the tables. Of a `database`, it returns
    the `tables` with their times, the `keys` and warnings, and draws them in any `picture` file.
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
