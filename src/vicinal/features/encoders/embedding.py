"""Encodes a column of prose with a pretrained text model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch

from vicinal.arrays import Array, Matrix
from vicinal.data.cells import as_text
from vicinal.data.lists import holds_joined_items
from vicinal.data.table import Table
from vicinal.features.compression import sample_of
from vicinal.features.encoders.base import ColumnEncoder, trained_column
from vicinal.io.text_model import TextModel
from vicinal.limits import check_dense
from vicinal.notes import Notes, count
from vicinal.options import TFIDF
from vicinal.store.checking import checked
from vicinal.store.records import EmbeddingRecord, State

_CHANNELS_IF_COSTLY = 64
_MOST_WORDS_IN_A_TAG = 3
_LENGTH = 3.0  # This is the typical length of a row's channels.


class TextInputs(NamedTuple):
    """How a fit encodes prose: the value of --text-features, and the model for embeddings."""

    form: str = TFIDF
    model: TextModel | None = None


WORDS_ONLY = TextInputs()


@dataclass(frozen=True, eq=False)
class Embedding(ColumnEncoder):
    """Gives (vector − centre) / scale, or its first principal components. A blank cell gives 0."""

    kind = "embedding"
    column: str
    model: TextModel
    centre: Array
    scale: float
    basis: Array | None

    @classmethod
    def accepts(cls, table: Table, column: str) -> bool:
        """Claim nothing. A column of text gets this too, if there is a text model."""
        return False

    @classmethod
    def fit(cls, table: Table, columns: list[str], rows: Array, vocabulary: int) -> list[Self]:
        """Return none, since this kind needs a text model. `with_model` takes one."""
        return []

    @classmethod
    def with_model(
        cls, model: TextModel, table: Table, column: str, rows: Array, channels: int
    ) -> Self:
        texts = as_text(table[column]).gather(sample_of(rows)).drop_nulls()
        x = model.vectors(texts.unique(maintain_order=True).to_list())
        centre = x.sum(0) / max(len(x), 1)
        x = x - centre
        basis = None
        if channels < model.width:
            _, directions = np.linalg.eigh(x.T @ x)
            basis = np.ascontiguousarray(directions[:, ::-1][:, :channels], np.float32)
            x = x @ basis
        length = float(np.sqrt(np.square(x).sum() / max(len(x), 1))) or 1.0
        return cls(column, model, centre, length / _LENGTH, basis)

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def encode(self, table: Table) -> Iterator[Matrix]:
        texts = as_text(table[trained_column(table, self.column)])
        check_dense((len(texts), len(self.channel_names())), f"The vectors of {self.column!r}")
        x = self.model.vectors(texts.drop_nulls().unique().sort().to_list()) - self.centre
        x = (x if self.basis is None else x @ self.basis) / self.scale
        with_blank = np.vstack([np.zeros((1, x.shape[1])), x], dtype=np.float32)
        yield with_blank[texts.rank("dense").fill_null(0).to_numpy()]

    def note_gaps(self, table: Table, notes: Notes) -> None:
        blanks = as_text(table[trained_column(table, self.column)]).null_count()
        if blanks:
            tell = notes.warn if blanks == len(table) else notes.say
            tell(f"{table.name}: {self.column!r} has no text in {count(blanks, 'row')}.")

    def channel_names(self) -> list[str]:
        return [self.column] * (self.model.width if self.basis is None else self.basis.shape[1])

    def example_row(self) -> dict[str, object]:
        return {self.column: "Some text."}

    def state(self) -> EmbeddingRecord:
        return {
            "column": self.column,
            "centre": torch.tensor(self.centre),
            "scale": self.scale,
            "basis": None if self.basis is None else torch.tensor(self.basis),
        }

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(EmbeddingRecord, state)
        basis = None if record["basis"] is None else record["basis"].numpy()
        centre = record["centre"].numpy()
        return cls(record["column"], TextModel.of_file(), centre, record["scale"], basis)


def is_prose(cells: pl.Series) -> bool:
    """Say whether a column of text holds sentences or titles, and not lists of tags."""
    if cells.dtype.is_nested():
        return False
    text = as_text(cells).drop_nulls()
    if not holds_joined_items(text, "|;"):
        return True
    items = text.str.count_matches("[|;]").sum() + len(text)
    return bool(text.str.count_matches(r"[^\s|;]+").sum() > _MOST_WORDS_IN_A_TAG * items)


def channels_for(vocabulary: int, model: TextModel) -> int:
    """A very small vocabulary says that channels are costly. Otherwise all of them are kept."""
    return _CHANNELS_IF_COSTLY if vocabulary < _CHANNELS_IF_COSTLY else model.width
