"""What every task starts from, and ends with."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import polars as pl
import torch
from torch import Tensor, nn

from vicinal import scratch
from vicinal.data.table import Table, require_in_any
from vicinal.defaults import FOR_MODEL, FOR_TASK, Settings
from vicinal.errors import InputError
from vicinal.io import ranks
from vicinal.io.mapped import stacked_frames
from vicinal.io.reading import Source
from vicinal.notes import Notes
from vicinal.options import (
    JOB,
    Architecture,
    ColumnRoles,
    DataOptions,
    SplitOptions,
    Training,
    fields_for,
    take,
)
from vicinal.training import Checkpoint, History, Objective, choose_device, clock, train

_OTHER_COLUMNS = 4


class Sources(NamedTuple):
    nodes: Source | None = None
    edges: Source | None = None
    graphs: Source | None = None
    labels: Source | None = None


@dataclass
class Job:
    task: str
    sources: Sources
    label: list[str]
    options: Mapping[str, Any]
    notes: Notes
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    started: float = field(init=False)
    # These are for a variant, which trains one model.
    name: str = ""
    deadline: float = math.inf
    pause: float = math.inf
    is_only_scored: bool = False  # so its outputs matter only for the held-out rows

    def __post_init__(self) -> None:
        self.started = clock.now()
        self.options = {name: value for name, value in self.options.items() if value is not None}
        self.roles, self.meaning = take(ColumnRoles, self.options), take(DataOptions, self.options)
        self.directed = bool(self.meaning.directed)  # until the files have had their say
        self.splitting = take(SplitOptions, self.options, **FOR_TASK[self.task])
        self.settle({})  # bad options fail at once
        self.device, self.asked = choose_device(self.training.device), self.architecture.model

    def settle(self, for_data: Settings, recipe: Settings | None = None) -> None:
        """Resolve the options, given the defaults that the data calls for."""
        for_model = FOR_MODEL.get(self.options.get("model", ""), {})
        self._for_data, defaults = for_data, FOR_TASK[self.task] | for_data | for_model
        defaults["batch_size"] = defaults.get("batch_size", Training.batch_size) * ranks.count()
        self.architecture = take(Architecture, self.options, **defaults | (recipe or {}))
        self.training = take(Training, self.options, **defaults | (recipe or {}))

    def settle_more(self, for_data: Settings) -> None:
        self.settle(self._for_data | for_data)

    def variant(self, name: str, recipe: Settings, **forced: Any) -> "Job":
        """The user's options override the recipe, apart from its model."""
        variant = copy.copy(self)
        variant.name = name
        variant.options = {**self.options, "model": recipe["model"], **forced}
        variant.settle(self._for_data, recipe)
        return variant

    @property
    def settings(self) -> Settings:
        """Those that the task takes, and that bear on the result."""
        taken = {each.name for group in JOB for each in fields_for(self.task, group)}
        every = asdict(self.architecture) | asdict(self.training) | asdict(self.splitting)
        return {name: v for name, v in every.items() if name in taken - {"resume", "repeat"}}

    @property
    def set_aside(self) -> list[str]:
        """The columns that are neither features nor weights."""
        splitting = self.splitting
        roles = splitting.split_column, splitting.group_column, splitting.time_column
        return [*self.label, *self.meaning.ignore, *filter(None, roles)]

    def check_columns(self, tables: list[Table]) -> None:
        for option in "ignore", "categorical":
            for name in getattr(self.meaning, option):
                require_in_any(tables, name, f"--{option}")

    def require_label(self) -> None:
        if not self.label:
            raise InputError("Name the column to predict with --label.")

    def train(self, network: nn.Module, objective: Objective) -> History:
        left = max(self.deadline - clock.now(), 0)
        settings = replace(self.training, time_budget=left if left < math.inf else None)
        network = network.to(self.device)
        return train(network, objective, settings, self.name, self.checkpoint, self.pause)


class Query(NamedTuple):
    sources: Sources
    roles: ColumnRoles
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


def in_parts(
    columns: Callable[[slice], list[pl.Series]], outputs: Tensor
) -> Iterator[pl.DataFrame]:
    """A table with a row for each of `outputs`, made a part at a time by the ranks together."""
    parts = scratch.slices(len(outputs), outputs.shape[1] + _OTHER_COLUMNS)
    return scratch.map_parts(lambda rows: pl.DataFrame(columns(rows)), parts)


def as_one(parts: Iterator[pl.DataFrame]) -> pl.DataFrame:
    """Other ranks than 0 have no use for the rows."""
    return stacked_frames(part.clear() if ranks.rank() else part for part in parts)
