"""Training a model from tables."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.api.predictor import Predictor
from vicinal.errors import InputError, check_choice
from vicinal.files import PathLike, check_folder, replacing
from vicinal.modelfile import write_model
from vicinal.notes import Notes
from vicinal.options import Architecture, Layout, Meaning, Training, refuse_unknown
from vicinal.report import render_page, render_summary
from vicinal.tables.reading import Source
from vicinal.tables.writing import write_csv
from vicinal.tasks.node import fit_node
from vicinal.tasks.outcome import Outcome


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
    edges: Source,
    nodes: Source | None = None,
    label: str | Sequence[str] = (),
    out: PathLike | None = None,
    **options: Any,
) -> Result:
    """Train a model, score it beside its baselines, and predict every row.

    task: "node".
    edges, nodes: CSV or Parquet paths, or Polars or pandas frames.
    label: the column or columns to predict. A blank cell is a row to predict.
    out: a folder for `Result.save`.
    options: those of `vicinal fit node --help` with underscores, such as `model="gcn"`,
        `split_column="split"` or `ignore=["name"]`.
    """
    check_choice("task", task, ["node"])
    refuse_unknown(options, Layout, Meaning, Architecture, Training)
    labels = [str(name) for name in ([label] if isinstance(label, str | int) else label or [])]
    if not labels:
        raise InputError("Name the column to predict with --label.")
    if out is not None:
        check_folder(out)
    notes = Notes()
    result = Result(fit_node(nodes, edges, labels, options, notes), notes)
    if out is not None:
        result.save(out)
    return result
