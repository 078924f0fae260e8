"""A trained model, ready for new tables."""

from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl
import torch

from vicinal.api.explanation import Explanation
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.explaining import explain
from vicinal.files import PathLike
from vicinal.io.reading import Source
from vicinal.io.text_model import TextModel, loading_with
from vicinal.io.writing import write_table
from vicinal.options import ColumnRoles, DataOptions, no_effect, refuse_unknown_columns, take
from vicinal.registry import TASKS, imported
from vicinal.replacing import replacing
from vicinal.settings import Sources
from vicinal.store.archive import no_larger_than, opening, read_model, write_model
from vicinal.store.checking import NewerFormatError
from vicinal.store.records import ModelRecord
from vicinal.tasks import Query, Task
from vicinal.training import Run, choose_device, seeded


class Predictor:
    """Get one from `Result.predictor` or `vicinal.load`; the constructor is internal.

    Tables are given as for `fit`. Columns are found by the names they had in training, unless
    `columns` names them: `id`, `source`, `target`, `weight`, `smiles`, `graph_id`, and `encoding`.
    `text_model` is a folder that holds the text model, if it is not where it was in training.
    """

    def __init__(self, record: ModelRecord) -> None:
        if record["task"] not in TASKS:
            raise NewerFormatError(f"the task {record['task']!r}")
        spec = TASKS[record["task"]]
        self._record = record
        has_triples = record.get("has_triples", False)
        build = (has_triples and spec.build_for_triples) or spec.build
        of_texts = record.get("text_model")
        self._text_model = TextModel(of_texts) if of_texts else None
        job = {"family": spec.family, "has_time": record["has_time"], "has_triples": has_triples}
        # Loading must draw nothing from the caller's generator.
        with seeded(0), loading_with(self._text_model):
            self._task: Task = imported(build).load(record["task_state"])
            self._ensemble = Ensemble.load(record["ensemble"], job)

    def predict(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        pairs: Source | None = None,
        top: int | None = None,
        ids: Source | None = None,
        repeats: bool | None = None,
        keep: str | Sequence[str] = (),
        out: PathLike | None = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> pl.DataFrame:
        """Return a row for each node, edge or graph, which may all be new.

        A link model scores the edges, or else `pairs`, or finds each node's `top` missing links.
        `ids` is a list or a table of the only sources to do that for, and `repeats` says whether
        a model with times may offer them targets that they already have.
        A model of the future predicts each active entity of a `database`, or else the `ids`, as of
        the time `at`. A table of `ids` may give each its own `time`.
        `keep` names columns to copy into the rows. `out` is a file to write the rows to as well.
        """
        query = self._query(
            Sources(nodes, edges, graphs, database=database), at, text_model, device, columns, keep
        )
        query = query._replace(pairs=pairs, top=top, ids=ids, repeats=repeats)
        return _whole(self._parts(query), out)

    def embed(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        out: PathLike | None = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> pl.DataFrame:
        """Return a vector for each node, or from a model of whole graphs, for each graph."""
        query = self._query(
            Sources(nodes, edges, graphs, database=database), at, text_model, device, columns
        )
        return _whole(self._parts(query, embeddings=True), out)

    def stream(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        pairs: Source | None = None,
        top: int | None = None,
        ids: Source | None = None,
        repeats: bool | None = None,
        keep: str | Sequence[str] = (),
        embeddings: bool = False,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> Iterator[pl.DataFrame]:
        """Yield the rows of `predict` or `embed` in chunks.

        Molecules and recommendations then take a bounded amount of memory.
        """
        if keep and embeddings:
            raise InputError("keep copies columns into predictions, and not into embeddings.")
        query = self._query(
            Sources(nodes, edges, graphs, database=database), at, text_model, device, columns, keep
        )
        query = query._replace(pairs=pairs, top=top, ids=ids, repeats=repeats)
        yield from self._parts(query, embeddings)

    @torch.no_grad()
    def explain(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        node: str | int | None = None,
        pair: Sequence[str | int] | None = None,
        row: int | None = None,
        label: str | None = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> Explanation:
        """Explain the prediction for a `node`'s id, a `pair` of ids, or a `row` of `graphs`.

        In a `database`, the `node` is an entity. Of several labels, `label` chooses one.
        """
        query = self._query(
            Sources(nodes, edges, graphs, database=database), at, text_model, device, columns
        )
        given = {"node": node, "pair": pair, "row": row}
        option = self._task.example_option
        which = given.pop(option)
        if which is None or any(each is not None for each in given.values()):
            raise InputError(f"A model from `fit {self._record['task']}` explains one --{option}.")
        question = self._task.read_example(query, self._ensemble, which)
        takes_label = TASKS[self._record["task"]].takes_label
        return Explanation(explain(self._ensemble, question, label, takes_label))

    def save(self, path: PathLike) -> None:
        with replacing(path) as file:
            write_model(self._record, file)

    def _query(
        self,
        sources: Sources,
        at: object,
        text_model: PathLike | None,
        device: str,
        columns: dict[str, str | Sequence[str] | None],
        keep: str | Sequence[str] = (),
    ) -> Query:
        refuse_unknown_columns(columns)
        has_database = sources.database is not None or at is not None
        if has_database and not TASKS[self._record["task"]].takes_database:
            raise InputError("--database and --at need a model from `fit future`.")
        run = Run(device=choose_device(device))
        if self._text_model:
            elsewhere = None if text_model is None else str(text_model)
            self._text_model.open(elsewhere, run.device, run.notes)
        elif text_model is not None:
            run.notes.warn(no_effect("text_model", "on a model that was trained without one"))
        kept = take(DataOptions, {"keep": keep}).keep
        return Query(sources, take(ColumnRoles, columns), run, keep=kept, at=at)

    @torch.no_grad()
    def _parts(self, query: Query, embeddings: bool = False) -> Iterator[pl.DataFrame]:
        self._task.check_query(query)
        yield from (self._task.embed if embeddings else self._task.predict)(query, self._ensemble)

    def __repr__(self) -> str:
        return f"Predictor(task={self._record['task']!r}, model={self._record['model']!r})"


def _whole(parts: Iterator[pl.DataFrame], out: PathLike | None) -> pl.DataFrame:
    rows = pl.concat(parts)
    if out is not None:
        write_table(rows, out)
    return rows


def load(path: PathLike) -> Predictor:
    """Open a `.vicinal` file."""
    record = read_model(path)
    with opening(path, is_intact=True), no_larger_than(record):
        return Predictor(record)
