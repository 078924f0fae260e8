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
    """A trained model, with its scores and its predictions.

    `fit` returns this, and the constructor is internal. Printing it gives the verdict, the scores
    of the model and of every baseline, and what was chosen.

    Attributes:
        metrics: The contents of metrics.json. Its keys include `verdict`, `validation`, `test`,
            `baselines` and `settings`.
        predictions: The rows of predictions.csv, as a Polars frame.
        predictor: The model, which can be applied to new tables.
        notes: Every note on how the data was read and the model was trained, in order. A warning
            starts with "Warning: ".
    """

    def __init__(self, outcome: Outcome, notes: Notes) -> None:
        self._outcome = outcome
        self.metrics: dict[str, Any] = outcome.metrics
        self.predictions: pl.DataFrame = outcome.predictions
        self.predictor: Predictor = Predictor(outcome.model)
        self.notes: list[str] = notes.lines

    def save(self, folder: PathLike) -> None:
        """Write model.vicinal, predictions.csv, metrics.json and report.html.

        Args:
            folder: The folder to write them in. It is made if it does not exist, and earlier
                files of those names are replaced.
        """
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

    Ctrl-C ends training at the next epoch. Without `out`, the best model so far is returned. With
    `out`, that model is saved, and `KeyboardInterrupt` is raised.

    Args:
        task: What to predict: "node", "edge", "link", "graph" or "future".
        edges: The table of edges, as a path or a Polars or pandas frame. It may also be a
            NetworkX, SciPy or PyG graph (`Data` or `HeteroData`), or a folder that `prepare`
            wrote. A graph with types takes a table for each relation, as in
            `{("user", "likes", "film"): likes}`.
        nodes: The table of nodes, as a path or a frame, or a list of such tables to join. A graph
            with types takes a table for each type, as in `{"user": users}`.
        graphs: The graphs of the task "graph": a table with a column of SMILES, the path of an
            SDF, TU or graph6 file, a data set from `read`, or a list of PyG or NetworkX graphs.
        database: The tables of the task "future": a folder of tables, an SQLite or DuckDB file, a
            URL, or a dictionary from names to frames.
        labels: With `graphs`, a table of more columns, with a row for each graph in their order.
            With `database`, a table of examples, with `id`, `time` and the labels.
        label: The column or columns to predict. A row whose cell is blank is predicted, and is
            not learnt from.
        out: A folder to save the result in, as `Result.save` does.
        **options: Any option of `vicinal fit TASK --help`, with underscores for hyphens, such as
            `model="gcn"`, `split_column="split"` or `ignore=["name"]`.

    Returns:
        The model, its scores, its predictions and the notes.

    Raises:
        InputError: A table or an option cannot be used.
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
    """Train a graph autoencoder (GAE) on every edge, and return a vector for each node.

    To take the vectors from a model that `fit` trained, use `Predictor.embed`.

    Args:
        edges: The table of edges, in any form that `fit` takes.
        nodes: The table of nodes, whose columns are the features.
        **options: Any option of `fit` for the task "link", such as `latent=32`, which is the
            length of the vectors, or `epochs=100`.

    Returns:
        A frame with a row for each node. It has the node's id, and a column for each dimension.
    """
    defaults = {"model": "gae", "val_fraction": 0, "test_fraction": 0, "baselines": False}
    request = Request.of("link", Sources(nodes, edges), None, defaults | options)
    device = request.settings.device
    outcome = solve(request, Run(Notes(quiet=True), choose_device(device)))
    predictor = Predictor(outcome.model)
    return predictor.embed(edges=edges, nodes=nodes, device=device, **asdict(request.roles))
