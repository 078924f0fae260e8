"""A model in memory, with any tables that it holds. `Predictor` and the service are built on it."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import polars as pl
import torch

from vicinal.data.drift import Drift
from vicinal.data.profile import Profile
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.files import PathLike
from vicinal.io.text_model import TextModel, loading_with
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, DataOptions, no_effect, refuse_unknown_columns, take
from vicinal.registry import TASKS, imported
from vicinal.settings import Sources
from vicinal.store.archive import no_larger_than, opening, read_model
from vicinal.store.checking import NewerFormatError
from vicinal.store.records import ModelRecord
from vicinal.tasks import Query, Task
from vicinal.tasks.forms import Form
from vicinal.tasks.holding import Holder
from vicinal.training import Run, choose_device, seeded


class LoadedModel:
    """Estimators keep what they derive, so only the thread that has the `lock` may use them."""

    def __init__(self, record: ModelRecord) -> None:
        if record["task"] not in TASKS:
            raise NewerFormatError(f"the task {record['task']!r}")
        self.record = record
        self.spec = spec = TASKS[record["task"]]
        self.profile = Profile.load(record.get("profile"))
        self.lock = threading.RLock()
        self.holder: Holder | None = None
        # These are the device and the text model's folder that the held tables were encoded with.
        self._held_with: tuple[str, PathLike | None] = "cpu", None

        has_triples = record.get("has_triples", False)
        build = (has_triples and spec.build_for_triples) or spec.build
        of_texts = record.get("text_model")
        self._text_model = TextModel(of_texts) if of_texts else None
        job = {"family": spec.family, "has_time": record["has_time"], "has_triples": has_triples}
        # Loading must draw nothing from the caller's generator.
        with seeded(0), loading_with(self._text_model):
            self.task: Task = imported(build).load(record["task_state"])
            self.ensemble = Ensemble.load(record["ensemble"], job)

    @classmethod
    def of_file(cls, path: PathLike) -> Self:
        record = read_model(path)
        with opening(path, is_intact=True), no_larger_than(record):
            return cls(record)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.holder is not None:
            raise InputError("A predictor that holds tables cannot be pickled. Pickle it without.")
        return LoadedModel, (self.record,)

    def query(
        self,
        sources: Sources,
        *,
        at: object = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        columns: Mapping[str, str | Sequence[str] | None] | None = None,
        keep: str | Sequence[str] = (),
        notes: Notes | None = None,
    ) -> Query:
        """Check the arguments that every way of using the model has."""
        refuse_unknown_columns(dict(columns or {}))
        if (sources.database is not None or at is not None) and not self.spec.takes_database:
            raise InputError("--database and --at need a model from `fit future`.")
        if self.holder is not None:
            held_device, held_text_model = self._held_with
            if device not in ("cpu", held_device) or text_model not in (None, held_text_model):
                raise InputError("Give device and text_model to hold, and not to later calls.")
            device, text_model = self._held_with
        run = Run(notes or Notes(), choose_device(device))
        if self._text_model:
            with self.lock:
                elsewhere = None if text_model is None else str(text_model)
                self._text_model.open(elsewhere, run.device, run.notes)
        elif text_model is not None:
            run.notes.warn(no_effect("text_model", "on a model that was trained without one"))
        kept = take(DataOptions, {"keep": keep}).keep
        roles = take(ColumnRoles, dict(columns or {}))
        return Query(sources, roles, run, keep=kept, at=at, drift=Drift(self.profile))

    @torch.no_grad()
    def holding(self, sources: Sources, **arguments: Any) -> Self:
        """Return a model that holds these tables. The arguments are those of `query`."""
        if self.holder is not None:
            raise InputError("This predictor holds tables already. Call hold on the original.")
        # With estimators of its own, it keeps its device and waits for no other's lock.
        held = type(self)(self.record)
        query = held.query(sources, **arguments)
        with held.lock:
            held.task.check_query(query)
            holder = held.task.hold(query, held.ensemble)
            holder.precompute(query)
        _warn_of_drift(query)
        held.holder = holder
        held._held_with = arguments.get("device", "cpu"), arguments.get("text_model")
        return held

    def with_held_tables(self, query: Query) -> Query:
        return query if self.holder is None else self.holder.with_tables(query)

    @torch.no_grad()
    def parts(self, query: Query, embeddings: bool = False) -> Iterator[pl.DataFrame]:
        """Yield predictions or embeddings. The lock is free while the caller has a part."""
        parts = self._parts(query, embeddings)
        while True:
            with self.lock:
                part = next(parts, None)
            if part is None:
                break
            yield part
        _warn_of_drift(query)

    def form(self) -> Form:
        return self.task.form(self.ensemble, self.holder.sample() if self.holder else None)

    def _parts(self, query: Query, embeddings: bool) -> Iterator[pl.DataFrame]:
        self.task.check_query(query)
        if embeddings:
            yield from self.task.embed(self.with_held_tables(query), self.ensemble)
        elif self.holder is not None:
            yield from self.holder.predict(query)
        else:
            yield from self.task.predict(query, self.ensemble)


def _warn_of_drift(query: Query) -> None:
    for finding in query.drift.findings() if query.drift else []:
        query.run.notes.warn(finding)
