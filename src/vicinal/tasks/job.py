"""What every task starts from, and ends with."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import polars as pl
import torch
from torch import Tensor, nn

from vicinal.defaults import FOR_MODEL, FOR_TASK, Settings
from vicinal.errors import InputError
from vicinal.modelfile import SavedModel
from vicinal.notes import Notes, count
from vicinal.options import (
    JOB,
    Architecture,
    Layout,
    Meaning,
    Splitting,
    Training,
    fields_for,
    take,
)
from vicinal.tables.reading import Source
from vicinal.tables.table import Table
from vicinal.tasks.metrics import Scores
from vicinal.training import Checkpoint, History, Objective, choose_device, train

_BLOWN_UP = 3


class Sources(NamedTuple):
    nodes: Source | None = None
    edges: Source | None = None
    graphs: Source | None = None
    labels: Source | None = None


class Outcome(NamedTuple):
    model: SavedModel
    predictions: pl.DataFrame
    metrics: dict[str, Any]
    history: History


@dataclass
class Job:
    task: str
    sources: Sources
    label: list[str]
    options: Mapping[str, Any]
    notes: Notes
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    _started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.layout, self.meaning = take(Layout, self.options), take(Meaning, self.options)
        self.directed = bool(self.meaning.directed)  # until the files have had their say
        self.splitting = take(Splitting, self.options, **FOR_TASK[self.task])
        self.settle({"model": "gin"} if self.task == "graph" else {})  # bad options fail at once
        self.device = choose_device(self.training.device)

    def settle(self, for_data: Settings) -> None:
        """Resolve the options, given the defaults that the data calls for."""
        defaults = FOR_TASK[self.task] | for_data
        defaults |= FOR_MODEL.get(self.options.get("model") or defaults.get("model", ""), {})
        self.architecture = take(Architecture, self.options, **defaults)
        self.training = take(Training, self.options, **defaults)

    @property
    def set_aside(self) -> list[str]:
        """The columns that are neither features nor weights."""
        splitting = self.splitting
        roles = splitting.split_column, splitting.group_column, splitting.time_column
        return [*self.label, *self.meaning.ignore, *filter(None, roles)]

    def check_columns(self, tables: list[Table]) -> None:
        for option in "ignore", "categorical":
            for name in getattr(self.meaning, option):
                if not any(table.find(name) for table in tables):
                    max(tables, key=lambda table: len(table.columns)).require(name, f"--{option}")

    def require_label(self) -> None:
        if not self.label:
            raise InputError("Name the column to predict with --label.")

    def train(self, network: nn.Module, objective: Objective, name: str, share: float) -> History:
        """`share` is of the time that is left."""
        settings = self.training
        if settings.time_budget is not None:
            left = max(settings.time_budget - (time.monotonic() - self._started), 0)
            settings = replace(settings, time_budget=share * left)
        return train(network.to(self.device), objective, settings, name, self.checkpoint)

    def outcome(
        self,
        manifest: dict[str, Any],
        tensors: dict[str, Tensor],
        predictions: list[pl.Series],
        scores: Scores,
        history: History,
    ) -> Outcome:
        self._describe(history)
        architecture, training = asdict(self.architecture), asdict(self.training)
        del training["resume"]  # which changes nothing
        manifest = {
            "task": self.task,
            "architecture": architecture,
            "training": training,
        } | manifest
        taken = {each.name for group in JOB for each in fields_for(self.task, group)}
        settings = architecture | training | asdict(self.splitting)
        metrics = {
            "task": self.task,
            "model": self.architecture.model,
            **scores,
            **({"interrupted": True} if self.checkpoint.stopped_early else {}),
            "epochs": len(history.training),
            "best_epoch": history.best_epoch,
            "settings": {name: value for name, value in settings.items() if name in taken},
        }
        return Outcome(SavedModel(manifest, tensors), pl.DataFrame(predictions), metrics, history)

    def _describe(self, history: History) -> None:
        if history.training:
            epochs, name = count(len(history.training), "epoch"), self.architecture.model
            self.notes.say(f"Trained {name} for {epochs}, and kept epoch {history.best_epoch}.")
        if len(losses := history.training) > 1 and min(losses[1:][-5:]) > _BLOWN_UP * losses[0]:
            self.notes.warn("Training diverged: its loss ended far above its start. Lower --lr.")
        if self.checkpoint.stopped_early:
            self.notes.warn("Interrupted, so this is the best model so far.")
        elif history.out_of_time:
            self.notes.warn("The time budget ran out, so another run may stop at another epoch.")
        elif history.validation and history.best_epoch == self.training.epochs > 1:
            self.notes.say("Validation was still improving. More --epochs may help.")
        if self.architecture.model == "fixed-point" and (steps := self.architecture.unroll):
            self.notes.say(f"The state is that after {steps} steps, converged or not.")


class Query(NamedTuple):
    sources: Sources
    layout: Layout
    device: torch.device
    notes: Notes
    pairs: Source | None = None
    top: int | None = None


class Model(Protocol):
    """A task's saved model, ready to use. Results come in parts, in order."""

    def predict(self, query: Query) -> Iterator[pl.DataFrame]: ...

    def embed(self, query: Query) -> Iterator[pl.DataFrame]: ...


def embedding_columns(h: Tensor) -> list[pl.Series]:
    return [pl.Series(f"embedding_{k}", column) for k, column in enumerate(h.cpu().numpy().T)]
