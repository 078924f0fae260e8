"""Shows what the files are understood to hold."""

from collections.abc import Sequence
from typing import Any

from vicinal.io.reading import Source
from vicinal.notes import Notes, warnings_and_rest
from vicinal.report.facts import render_facts
from vicinal.settings import Request, Sources
from vicinal.tasks.inspection import collection_facts, dataset_facts


class Facts(dict[str, Any]):
    """A plain dictionary that prints as a summary."""

    def __str__(self) -> str:
        return render_facts(self)


def inspect(
    *,
    edges: Source | None = None,
    nodes: Source | None = None,
    graphs: Source | None = None,
    label: str | Sequence[str] = (),
    **options: Any,
) -> dict[str, Any]:
    """Return sizes, degrees, components, column roles, label balance, homophily and warnings.

    The arguments are those of `fit` that say how to read the tables.
    """
    options = {name: value for name, value in options.items() if value is not None}
    has_graphs = graphs is not None or "graph_id" in options
    sources = Sources(nodes, edges, graphs)
    request = Request.of("graph" if has_graphs else "node", sources, label, options)
    notes = Notes()
    facts = (collection_facts if has_graphs else dataset_facts)(request, notes)
    return Facts(facts, warnings=warnings_and_rest(notes.lines)[0])
