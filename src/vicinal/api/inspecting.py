"""What the files are understood to hold."""

from collections.abc import Sequence
from typing import Any

from vicinal.api.fitting import label_names
from vicinal.io.reading import Source
from vicinal.notes import Notes, warnings_and_rest
from vicinal.options import refuse_unknown
from vicinal.report.facts import render_facts
from vicinal.tasks.facts import collection_facts, network_facts
from vicinal.tasks.job import Job, Sources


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
    """Sizes, degrees, components, column roles, label balance, homophily and warnings.

    The arguments are those of `fit` that say how to read the tables.
    """
    options = {name: value for name, value in options.items() if value is not None}
    task = "graph" if graphs is not None or "graph_id" in options else "node"
    refuse_unknown(options, task)
    job = Job(task, Sources(nodes, edges, graphs), label_names(label), options, Notes())
    facts = collection_facts(job) if task == "graph" else network_facts(job)
    return Facts(facts, warnings=warnings_and_rest(job.notes.lines)[0])
