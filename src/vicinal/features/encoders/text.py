"""Encodes a column of text, or of lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from vicinal.arrays import Array, Matrix
from vicinal.data.cells import as_text, filled
from vicinal.data.lists import holds_joined_items
from vicinal.data.table import Table
from vicinal.features.encoders.base import ColumnEncoder, trained_column
from vicinal.features.encoders.vocabulary import commonest, numbers_in
from vicinal.store.checking import checked
from vicinal.store.records import State, TextRecord

_PHRASE = r"\w\W*\s\W*\w|\p{Han}{4}"
# In scripts without spaces, each character counts as a word.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+"
_MOST_CATEGORIES = 100  # With fewer distinct phrases than this, they may be categories.


@dataclass(frozen=True)
class Text(ColumnEncoder):
    """Gives TF-IDF over the commonest words, or over the items of a list, scaled to length 1."""

    kind = "text"
    column: str
    words: list[str]
    idf: list[float]

    @classmethod
    def accepts(cls, table: Table, column: str) -> bool:
        if table[column].dtype in (pl.List, pl.Array):
            return True
        text = filled(table[column]).drop_nulls()
        has_phrases = text.str.contains(_PHRASE).sum() > len(text) / 4
        is_varied = text.n_unique() > min(len(text) / 2, _MOST_CATEGORIES)
        return holds_joined_items(text, "|;") or (has_phrases and is_varied)

    @classmethod
    def fit(cls, table: Table, columns: list[str], rows: Array, vocabulary: int) -> list[Self]:
        encoders = []
        for column in columns:
            common = commonest(_words(table[column].gather(rows)).unique()["word"], vocabulary)
            common = common.filter(pl.col("count") >= min(2, max(common["count"], default=0)))
            idf = 1 + np.log((1 + len(rows)) / (1 + common["count"].to_numpy()))
            encoders.append(cls(column, common["value"].to_list(), idf.tolist()))
        return encoders

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def encode(self, table: Table) -> Iterator[Matrix]:
        found = _words(table[trained_column(table, self.column)])
        found = found.with_columns(word=numbers_in(self.words, found["word"])).drop_nulls()
        cells = found["row"].to_numpy(), found["word"].to_numpy()
        x = sparse.csr_array((np.ones(found.height), cells), shape=(len(table), len(self.words)))
        x.data = (1 + np.log(x.data)) * np.array(self.idf)[x.indices]
        x.data /= np.repeat(np.sqrt(x.power(2).sum(1)), np.diff(x.indptr))
        yield x.astype(np.float32)

    def channel_names(self) -> list[str]:
        return [f"{self.column}: {word}" for word in self.words]

    def example_row(self) -> dict[str, object]:
        return {self.column: " ".join(self.words[:3])}

    def state(self) -> TextRecord:
        return {"column": self.column, "words": self.words, "idf": self.idf}

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(TextRecord, state)
        return cls(record["column"], record["words"], record["idf"])


def _words(values: pl.Series) -> pl.DataFrame:
    if values.dtype in (pl.List, pl.Array):
        words = values.cast(pl.List(pl.String))
    else:
        words = as_text(values).str.to_lowercase().str.extract_all(_WORD)
    return words.to_frame("word").with_row_index("row").explode("word").drop_nulls()
