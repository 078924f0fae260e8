"""Training a model from tables."""

import hashlib
import html
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.api.predictor import Predictor
from vicinal.errors import InputError, check_choice
from vicinal.files import PathLike, check_folder, replacing_all
from vicinal.io import launch, ranks
from vicinal.io.digests import digest_of
from vicinal.io.reading import Source
from vicinal.io.writing import write_csv
from vicinal.modelfile import write_model
from vicinal.notes import Notes, log
from vicinal.ops import empty_cache
from vicinal.options import MODELS, refuse_unknown
from vicinal.report import render_page, render_summary
from vicinal.selection import Outcome, solve
from vicinal.tasks.job import Job, Sources
from vicinal.training import Checkpoint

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
    labels: Source | None = None,
    label: str | Sequence[str] = (),
    out: PathLike | None = None,
    **options: Any,
) -> Result:
    """Train a model, score it beside its baselines, and predict every row.

    task: "node", "edge", "link" or "graph".
    edges, nodes: paths, Polars or pandas frames, or NetworkX, SciPy or PyG graphs. `nodes` may be a
        list to join. With types, maps: `{"user": users}`, `{("user", "likes", "film"): likes}`.
        `edges` may be a folder from `prepare`.
    graphs: a table with SMILES, or the path of an SDF, TU or graph6 file.
    labels: more columns for `graphs`, with a row for each in order.
    label: the column or columns to predict. A blank cell is a row to predict.
    out: a folder for `Result.save`.
    options: those of `vicinal fit TASK --help` with underscores, such as `model="gcn"`,
        `split_column="split"` or `ignore=["name"]`.

    Ctrl-C ends training at the next epoch. Without `out` the best model so far is returned; with
    it, that is saved and `KeyboardInterrupt` is raised.
    """
    check_choice("task", task, MODELS)
    refuse_unknown(options, task)
    if task != "graph" and (graphs is not None or labels is not None):
        raise InputError(f"The {task} task takes edges and nodes, not graphs or labels.")
    sources = Sources(nodes, edges, graphs, labels)
    names = label_names(label)
    job = Job(task, sources, names, options, Notes())
    if out is not None:
        check_folder(out)
        job.checkpoint = Checkpoint(Path(out) / "checkpoint.vicinal", lambda: _signature(job))
    if job.training.resume:
        _resume(job)
    elif out is not None and launch.restarts():
        with suppress(InputError):  # the file may be from some earlier job
            _resume(job)
    with job.checkpoint.minding_ctrl_c():
        result = Result(solve(job), job.notes)
        if out is not None and ranks.rank() == 0:
            _save(result, Path(out), job)
    empty_cache()
    return result


def label_names(label: Any) -> list[str]:
    return [str(name) for name in ([label] if isinstance(label, str | int) else label or [])]


def _signature(job: Job) -> str:
    """Options are as given, so that a later release's new options and defaults change nothing."""
    free = "resume", "time_budget", "device"
    given = {k: v for k, v in job.options.items() if k not in free and v not in (None, [], ())}
    facts = job.task, job.label, given, list(map(digest_of, job.sources))
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _resume(job: Job) -> None:
    if job.checkpoint.path is None:
        raise InputError("resume needs out, the folder of the run that stopped.")
    if job.checkpoint.exists():
        job.checkpoint.load()
        log.info(f"Resuming from {job.checkpoint.path}.")
    else:
        log.info(f"There is no {job.checkpoint.path}, so training starts afresh.")


def _save(result: Result, folder: Path, job: Job) -> None:
    if not job.checkpoint.stopped_early:
        result.save(folder)
        job.checkpoint.discard()
        return
    earlier = folder / "metrics.json"
    if earlier.is_file() and b'"interrupted": true' not in earlier.read_bytes():
        folder /= "interrupted"  # a finished run is worth more
    result.save(folder)
    log.warning(f"The best model so far is in {folder}. To go on, repeat this with --resume.")
    raise KeyboardInterrupt


def embed(*, edges: Source, nodes: Source | None = None, **options: Any) -> pl.DataFrame:
    """A vector for each node, from a GAE trained on every edge. Options are those of `fit link`."""
    settings = {"model": "gae", "val_fraction": 0, "test_fraction": 0, "baselines": False} | options
    refuse_unknown(settings, "link")
    job = Job("link", Sources(nodes, edges), [], settings, Notes(quiet=True))
    predictor = Predictor(solve(job).model)
    columns = asdict(job.roles)
    return predictor.embed(edges=edges, nodes=nodes, device=job.training.device, **columns)
