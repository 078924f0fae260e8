"""What a task offers to whatever chooses among its models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.targets import Targets
from vicinal.tasks.job import Job
from vicinal.tasks.supervision import Supervision
from vicinal.training import History


@dataclass
class Fitted:
    """One model as it is saved, with its outputs for every row."""

    manifest: dict[str, Any]
    tensors: dict[str, Tensor]
    outputs: Tensor
    history: History = field(default_factory=lambda: History(is_finished=True))
    embed: Callable[[Array], Tensor] | None = None  # a vector for each of some rows


class Traits(NamedTuple):
    """What the data is like, from no label but the training rows'."""

    nodes: int
    arcs: int
    has_features: bool
    has_edge_features: bool
    is_sparse: bool = False
    is_directed: bool = False
    homophily: float = 0.0  # 0 at chance, and 1 if near nodes always agree
    is_sampled: bool = False
    is_huge: bool = False  # sampled, and with no room for what would hold every arc

    @property
    def work(self) -> int:
        """Roughly in proportion to the time of an epoch."""
        return 15 * self.nodes + self.arcs


class Problem(ABC):
    """One split of a task's rows."""

    supervision: Supervision
    traits: Traits
    baselines: dict[str, str]  # each one's name in the metrics, and its model
    manifest: dict[str, Any]  # what all its models share
    tensors: dict[str, Tensor]
    degrees: Array  # for each row; of a pair the lower, and of a whole graph its size
    smiles: pl.Series | None = None

    @abstractmethod
    def fit(self, job: Job) -> Fitted:
        """Train the job's model, or go on training it."""

    @abstractmethod
    def predictions(self, targets: Targets, outputs: Tensor) -> pl.DataFrame:
        """A row for each row of the input."""

    @abstractmethod
    def names(self, rows: Array) -> list[str]:
        """As the user knows them."""

    def wl_classes(self, rounds: int | None, cycles: bool) -> Array | None:
        """Equal for rows that message passing cannot tell apart. None if that is not known."""
        return None
