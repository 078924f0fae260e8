"""What a column encoder must do, and the registry of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, Self

from vicinal.arrays import Array, Matrix
from vicinal.data.table import Table
from vicinal.notes import Notes
from vicinal.store.records import State

MAX_DEVIATIONS = 10


class ColumnEncoder(ABC):
    """Turns columns of one kind into numbers. A row's numbers depend on that row alone."""

    kind: ClassVar[str]  # Model files hold this name, so it must never change.

    @classmethod
    @abstractmethod
    def accepts(cls, table: Table, column: str) -> bool:
        """Say whether the column is of this kind."""

    @classmethod
    @abstractmethod
    def fit(cls, table: Table, columns: list[str], rows: Array, vocabulary: int) -> list[Self]:
        """Learn from the training `rows` alone. `vocabulary` is the most channels for a column."""

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The columns that it reads."""

    @abstractmethod
    def encode(self, table: Table) -> Iterator[Matrix]:
        """Yield the channels as one matrix or several. A blank cell must not give NaN."""

    @abstractmethod
    def channel_names(self) -> Iterable[str]:
        """Name what each channel comes from, for explanations."""

    @abstractmethod
    def state(self) -> State:
        """Return what was learnt, as dictionaries and lists of JSON values and tensors."""

    @classmethod
    @abstractmethod
    def load(cls, state: State) -> Self:
        """Rebuild the encoder from its `state`."""

    def example_row(self) -> dict[str, object]:
        """Give each column a typical value, as JSON would hold it, for the service's examples."""
        return dict.fromkeys(self.columns)

    def note_gaps(self, table: Table, notes: Notes) -> None:  # noqa: B027
        """Tell the user of any cells that it cannot encode as they are."""


ENCODERS: dict[str, type[ColumnEncoder]] = {}


def register_encoder(encoder: type[ColumnEncoder]) -> None:
    ENCODERS[encoder.kind] = encoder


def trained_column(table: Table, column: str) -> str:
    """Find a column that an encoder was fitted on, however this table spells it."""
    return table.require(column, "the model was trained on it")
