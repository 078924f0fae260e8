"""Training a model from tables."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.api.predictor import Predictor
from vicinal.errors import InputError, check_choice
from vicinal.files import PathLike, check_folder, replacing
from vicinal.modelfile import write_model
from vicinal.notes import Notes
from vicinal.options import refuse_unknown
from vicinal.report import render_page, render_summary
from vicinal.tables.reading import Source
from vicinal.tables.writing import write_csv
from vicinal.tasks.edge import fit_edge
from vicinal.tasks.graph import fit_graph
from vicinal.tasks.job import Job, Outcome, Sources
from vicinal.tasks.link import fit_link
from vicinal.tasks.node import fit_node

_TASKS = {"node": fit_node, "edge": fit_edge, "link": fit_link, "graph": fit_graph}


class Result:
    """What `fit` returns. Printing it gives the summary. The constructor is internal."""

    def __init__(self, outcome: Outcome, notes: Notes) -> None:
        self._outcome = outcome
        self.metrics: dict[str, Any] = outcome.metrics
        self.predictions: pl.DataFrame = outcome.predictions
        self.predictor: Predictor = Predictor(outcome.model)
        self.notes: list[str] = notes.lines

    def save(self, folder: PathLike) -> None:
        """Write model.vicinal, predictions.csv, metrics.json and report.html."""
        page = render_page(self.metrics, self._outcome.history, self.notes)
        with ExitStack() as drafts:  # none replaces an earlier run's file until all are written

            def draft(name: str) -> Any:
                return drafts.enter_context(replacing(Path(folder) / name))

            write_model(self._outcome.model, draft("model.vicinal"))
            write_csv(self.predictions, draft("predictions.csv"))
            draft("metrics.json").write(f"{json.dumps(self.metrics, indent=2)}\n".encode())
            draft("report.html").write(page.encode())

    def __repr__(self) -> str:
        return render_summary(self.metrics)


def fit(
    task: str,
    *,
    edges: Source | None = None,
    nodes: Source | None = None,
    graphs: Source | None = None,
    labels: Source | None = None,
    label: str | Sequence[str] = (),
    out: PathLike | None = None,
    **options: Any,
) -> Result:
    """Train a model, score it beside its baselines, and predict every row.

    task: "node", "edge", "link" or "graph".
    edges, nodes: paths, or Polars or pandas frames. With types, maps such as `{"user": users}` and
        `{("user", "rated", "movie"): ratings}`.
    graphs: a table with SMILES, or the path of an SDF, TU or graph6 file.
    labels: more columns for `graphs`, with a row for each in order.
    label: the column or columns to predict. A blank cell is a row to predict.
    out: a folder for `Result.save`.
    options: those of `vicinal fit TASK --help` with underscores, such as `model="gcn"`,
        `split_column="split"` or `ignore=["name"]`.
    """
    check_choice("task", task, _TASKS)
    refuse_unknown(options, task)
    if task != "graph" and (graphs is not None or labels is not None):
        raise InputError(f"The {task} task takes edges and nodes, not graphs or labels.")
    names = [str(name) for name in ([label] if isinstance(label, str | int) else label or [])]
    if out is not None:
        check_folder(out)
    job = Job(task, Sources(nodes, edges, graphs, labels), names, options, Notes())
    result = Result(_TASKS[task](job), job.notes)
    if out is not None:
        result.save(out)
    return result


def embed(*, edges: Source, nodes: Source | None = None, **options: Any) -> pl.DataFrame:
    """A vector for each node, from a GAE trained on every edge. Options are those of `fit link`."""
    settings = {"model": "gae", "val_fraction": 0, "test_fraction": 0, "baselines": False} | options
    refuse_unknown(settings, "link")
    job = Job("link", Sources(nodes, edges), [], settings, Notes(quiet=True))
    predictor, columns = Predictor(fit_link(job).model), asdict(job.layout)
    return predictor.embed(edges=edges, nodes=nodes, device=job.training.device, **columns)
