"""Trains a model from tables."""

import hashlib
import html
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.api.predictor import Predictor
from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.io import launch
from vicinal.io.digests import digest_of, digest_of_database
from vicinal.io.reading import Source
from vicinal.io.writing import write_csv
from vicinal.notes import Notes, log
from vicinal.ops import empty_cache
from vicinal.replacing import check_folder, replacing_all
from vicinal.report import render_page, render_summary
from vicinal.selection import Outcome, solve
from vicinal.settings import Request, Sources
from vicinal.store.archive import write_model
from vicinal.training import Checkpoint, Run, choose_device

_FILES = "model.vicinal", "predictions.csv", "metrics.json", "report.html"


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
        page = render_page(self.metrics, self._outcome.findings, self.notes)
        paths = [Path(folder) / name for name in _FILES]
        with replacing_all(paths) as (model, rows, scores, report):
            write_model(self._outcome.model, model)
            write_csv(self.predictions, rows)
            scores.write(f"{json.dumps(self.metrics, indent=2)}\n".encode())
            report.write(page.encode())

    def __repr__(self) -> str:
        return render_summary(self.metrics)

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>'


def fit(
    task: str,
    *,
    edges: Source | None = None,
    nodes: Source | None = None,
    graphs: Source | None = None,
    database: Source | None = None,
    labels: Source | None = None,
    label: str | Sequence[str] = (),
    out: PathLike | None = None,
    **options: Any,
) -> Result:
    """Train a model, score it beside its baselines, and predict every row.

    task: "node", "edge", "link", "graph" or "future".
    edges, nodes: paths, Polars or pandas frames, or NetworkX, SciPy or PyG graphs. `nodes` may be a
        list to join. With types, maps: `{"user": users}`, `{("user", "likes", "film"): likes}`.
        `edges` may be a folder from `prepare`.
    graphs: a table with SMILES, or the path of an SDF, TU or graph6 file.
    database: a folder of tables, an SQLite or DuckDB file, a URL, or a map from names to frames.
    labels: more columns for `graphs`, with a row for each in order. For a database, a table of
        `id`, `time` and labels.
    label: the column or columns to predict. A blank cell is a row to predict.
    out: a folder for `Result.save`.
    options: those of `vicinal fit TASK --help` with underscores, such as `model="gcn"`,
        `split_column="split"` or `ignore=["name"]`.

    Ctrl-C ends training at the next epoch. Without `out` the best model so far is returned; with
    it, that is saved and `KeyboardInterrupt` is raised.
    """
    request = Request.of(task, Sources(nodes, edges, graphs, labels, database), label, options)
    device = choose_device(request.settings.device)
    checkpoint = Checkpoint()
    if out is not None:
        check_folder(out)
        checkpoint = Checkpoint(Path(out) / "checkpoint.vicinal", partial(_signature, request))
    if request.settings.resume:
        _resume(checkpoint)
    elif out is not None and launch.restarts():
        with suppress(InputError):  # The file may be from some earlier job.
            _resume(checkpoint)
    notes = Notes()
    with checkpoint.catching_ctrl_c():
        result = Result(solve(request, Run(notes, device, checkpoint)), notes)
        if out is not None and launch.is_main_process():
            _save(result, Path(out), checkpoint)
    empty_cache()
    return result


def _signature(request: Request) -> str:
    """Options count as given, so that a later release's options and defaults change nothing."""
    may_differ = "resume", "time_budget", "device"
    given = {
        name: value
        for name, value in request.given.items()
        if name not in may_differ and value not in ([], ())
    }
    if len(request.roles.smiles) == 1:  # This is how format 1's checkpoints have it.
        given["smiles"] = request.roles.smiles[0]
    *tables, database = request.sources
    digests = list(map(digest_of, tables))
    if database is not None:
        digests.append(digest_of_database(database))
    facts = request.task.name, request.label, given, digests
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _resume(checkpoint: Checkpoint) -> None:
    if checkpoint.path is None:
        raise InputError("resume needs out, the folder of the run that stopped.")
    if checkpoint.exists():
        checkpoint.load()
        log.info(f"Resuming from {checkpoint.path}.")
    else:
        log.info(f"There is no {checkpoint.path}, so training starts afresh.")


def _save(result: Result, folder: Path, checkpoint: Checkpoint) -> None:
    if not checkpoint.stopped_early:
        result.save(folder)
        checkpoint.discard()
        return
    earlier = folder / "metrics.json"
    if earlier.is_file() and b'"interrupted": true' not in earlier.read_bytes():
        folder /= "interrupted"  # A finished run is worth more, so it stays.
    result.save(folder)
    log.warning(f"The best model so far is in {folder}. To go on, repeat this with --resume.")
    raise KeyboardInterrupt


def embed(*, edges: Source, nodes: Source | None = None, **options: Any) -> pl.DataFrame:
    """Return a vector for each node, from a GAE that is trained on every edge.

    The options are those of `fit link`.
    """
    defaults = {"model": "gae", "val_fraction": 0, "test_fraction": 0, "baselines": False}
    request = Request.of("link", Sources(nodes, edges), None, defaults | options)
    device = request.settings.device
    outcome = solve(request, Run(Notes(quiet=True), choose_device(device)))
    predictor = Predictor(outcome.model)
    return predictor.embed(edges=edges, nodes=nodes, device=device, **asdict(request.roles))
