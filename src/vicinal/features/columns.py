"""Chooses an encoder for each column of a table, and joins their outputs into one matrix."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
import polars as pl
from scipy import sparse

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.data.cells import as_text, filled, narrowed, try_numbers
from vicinal.data.doubts import warn_if_nearly_numbers
from vicinal.data.held_table import HeldTable
from vicinal.data.splits import SPLIT_WORDS
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.features.encoders import ENCODERS, Category, ColumnEncoder, Numbers
from vicinal.features.encoders.embedding import (
    WORDS_ONLY,
    Embedding,
    TextInputs,
    channels_for,
    is_prose,
)
from vicinal.features.encoders.text import Text
from vicinal.features.matrices import compact, dense, one_above_another, side_by_side
from vicinal.notes import Notes, count
from vicinal.options import EMBEDDINGS, TFIDF
from vicinal.store.checking import NewerFormatError
from vicinal.store.records import EncoderRecord

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|suid|key))$|[a-z]I[dD]$")
# Databases fold names such as driverId to lower case. The exceptions are words that end in -id.
_FOLDED_ID_NAME = re.compile(r"(?i)[a-z]{3}id$")
_ID_LIKE_WORDS = re.compile(r"(?i)([aou]|val|sol|ac|lip|rap|hum|hybr|gr|b|cov|pyram)id$")
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(code|zip|zipcode|postcode|fips))$|[a-z]Code$")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0")
_IDENTIFIERS = "identifiers (nearly every value differs)"
_FIRST_ROW_NUMBERS = [(0, 1), (1, 2), ("0", "1"), ("1", "2")]
_MIN_ROWS_TO_JUDGE = 20  # Among fewer rows, distinct values do not make a column an identifier.
_TYPICAL_CHANNELS = 32
_SUGGESTED_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True, eq=False)
class ColumnEncoders:
    """The encoders of one table. It is false if there are none."""

    encoders: list[ColumnEncoder]

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: list[str],
        rows: Array,
        notes: Notes,
        *,
        categorical: Collection[str] = (),
        vocabulary: int = 5000,
        text: TextInputs = WORDS_ONLY,
    ) -> "ColumnEncoders":
        """Every row decides a column's kind, and `rows` alone its statistics and vocabulary."""
        stated = set(table.find_all(categorical))
        by_kind: dict[str, list[str]] = {}
        for name in columns if len(rows) else []:
            kind = Category.kind if name in stated else kind_of(table, name, notes)
            by_kind.setdefault(kind, []).append(name)

        encoders: list[ColumnEncoder] = []
        for kind, names in by_kind.items():
            if kind in ENCODERS:
                encoders += ENCODERS[kind].fit(table, names, rows, vocabulary)
                notes.say(f"{table.name}: {count(len(names), f'{kind} column')}: {quoted(names)}.")
            else:
                notes.warn(f"{table.name}: left out {quoted(names)}, as {kind}.")
        prose = prose_columns(table, by_kind.get(Text.kind, []), text, notes)
        if text.model and text.form != TFIDF:
            channels = channels_for(vocabulary, text.model)
            encoders += [Embedding.with_model(text.model, table, n, rows, channels) for n in prose]
        return cls(encoders).with_text(text.form)

    @classmethod
    def joined(cls, parts: Iterable["ColumnEncoders"]) -> "ColumnEncoders":
        return cls([encoder for part in parts for encoder in part.encoders])

    def with_text(self, form: str) -> "ColumnEncoders":
        """Keep this form of each column that is encoded both by its words and by a text model."""
        is_kept = self._are_kept(form)
        return self if all(is_kept) else ColumnEncoders(list(compress(self.encoders, is_kept)))

    def channels_with_text(self, form: str) -> Array:
        """Return a mask of the channels that `with_text` keeps."""
        widths = [len(list(each.channel_names())) for each in self.encoders]
        return np.repeat(np.array(self._are_kept(form), bool), widths)

    def _are_kept(self, form: str) -> list[bool]:
        embedded = {each.column for each in self.encoders if isinstance(each, Embedding)}

        def is_kept(encoder: ColumnEncoder) -> bool:
            if isinstance(encoder, Text) and encoder.column in embedded:
                return form != EMBEDDINGS
            return form != TFIDF or not isinstance(encoder, Embedding)

        return list(map(is_kept, self.encoders))

    def __bool__(self) -> bool:
        return bool(self.encoders)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.encoders for name in each.columns))

    def example_row(self) -> dict[str, object]:
        """Give each column a typical value."""
        return {name: value for each in self.encoders for name, value in each.example_row().items()}

    def channel_names(self) -> list[str]:
        """Name the column that each channel comes from, and for text its word."""
        return [name for encoder in self.encoders for name in encoder.channel_names()]

    def encode(self, table: Table, notes: Notes) -> Matrix:
        """Return a dense matrix, or a sparse one if it is wide and mostly zeros."""
        if isinstance(table, HeldTable):
            return self._encode_held(table, notes)
        for encoder in self.encoders:
            encoder.note_gaps(table, notes)
        if not table.is_mapped:
            return self._encode(table)
        parts = scratch.slices(len(table), max(len(self.columns), _TYPICAL_CHANNELS))
        encoded = scratch.map_parts(lambda rows: self._encode(table.part(rows)), parts)
        first = next(encoded)
        if sparse.issparse(first):
            return one_above_another([first, *encoded])
        return scratch.stacked(map(dense, chain([first], encoded)))

    def encode_blank_row(self, table: Table) -> Matrix:
        if isinstance(table, HeldTable):
            return table.once((self, "blank row"), lambda: self.encode_blank_row(table.held))
        return self._encode(table.with_frame(table.frame.clear(1)))

    def _encode_held(self, table: HeldTable, notes: Notes) -> Matrix:
        """Encode the added rows, and take the others' channels from an earlier call."""
        held, rows = table.held, table.held_rows
        if rows is None or self in table.computed:
            of_all = table.once(self, lambda: self.encode(held, notes))
            parts = [of_all if rows is None else of_all[rows]]
        else:
            parts = [self.encode(held.take(rows), notes)]
        if table.order is None:
            return parts[0]
        if table.added is not None:
            parts.append(self.encode(table.added, notes))
        parts.append(self.encode_blank_row(table))
        return one_above_another(parts)[table.order]

    def _encode(self, table: Table) -> Matrix:
        matrices = (compact(matrix) for each in self.encoders for matrix in each.encode(table))
        return side_by_side([np.empty((len(table), 0), np.float32), *matrices])

    def state(self) -> list[EncoderRecord]:
        return [{"kind": encoder.kind, "state": encoder.state()} for encoder in self.encoders]

    @classmethod
    def load(cls, records: list[EncoderRecord]) -> "ColumnEncoders":
        for record in records:
            if record["kind"] not in ENCODERS:
                raise NewerFormatError(f"a column of the kind {record['kind']!r}")
        return cls([ENCODERS[record["kind"]].load(record["state"]) for record in records])


def prose_columns(table: Table, of_text: list[str], text: TextInputs, notes: Notes) -> list[str]:
    """List the columns of text that a text model could read. Without one, suggest it."""
    prose = [name for name in of_text if is_prose(table[name])]
    if text.model:
        text.model.has_columns |= bool(prose)
    elif prose:
        notes.minor(
            f"{table.name}: the words of {quoted(prose)} are counted. A pretrained model often "
            f"does better: try --text-model {_SUGGESTED_TEXT_MODEL}."
        )
    return prose


def kind_of(table: Table, column: str, notes: Notes) -> str:
    """Return the kind of a column's encoder, or else the reason to leave the column out."""
    kind = _kind_of(table, column)
    if kind != Numbers.kind and not _is_named_as_code(column):
        outcome = f"read as {kind}" if kind in ENCODERS else "left out"
        warn_if_nearly_numbers(table, column, outcome, notes)
    return kind


def _kind_of(table: Table, column: str) -> str:
    values = table[column]
    if values.null_count() == len(values):
        return "entirely blank"
    if values.dtype == pl.Binary:
        return "objects that are neither numbers nor text"
    if values.dtype not in (pl.List, pl.Array):
        if _counts_rows(values) or (_PANDAS_INDEX.fullmatch(column) and _are_whole(values)):
            return "row numbers"
        is_distinct = values.n_unique() > 0.9 * len(values) >= _MIN_ROWS_TO_JUDGE
        if _ID_NAME.search(column) and is_distinct:
            return _IDENTIFIERS
        if _is_named_as_code(column) and not is_distinct and _are_whole(values):
            return Category.kind
    for kind, encoder in reversed(ENCODERS.items()):
        if encoder.accepts(table, column):
            return kind
    text = filled(values).drop_nulls()
    if text.is_in(list(SPLIT_WORDS)).all():
        return "a split (give it as --split-column if it splits the rows to predict)"
    if len(text) >= _MIN_ROWS_TO_JUDGE and text.n_unique() > 0.9 * len(text):
        return _IDENTIFIERS
    return Category.kind


def _is_named_as_code(column: str) -> bool:
    """Numbers under a name such as driverId or zip_code stand for things, and are not amounts."""
    is_folded_id = _FOLDED_ID_NAME.search(column) and not _ID_LIKE_WORDS.search(column)
    is_code = _CODE_NAME.search(column) and not re.search(r"(?i)of[\W_]?code$", column)
    return bool(is_folded_id or is_code or _ID_NAME.search(column))


def _are_whole(values: pl.Series) -> bool:
    if values.dtype.is_temporal() or values.dtype == pl.Boolean:
        return False
    numbers, is_unreadable = try_numbers(values)
    return not is_unreadable.any() and (numbers == numbers.round()).all()


def _counts_rows(values: pl.Series) -> bool:
    """Row order often gives away a label, and means nothing in another file."""
    if len(values) < _MIN_ROWS_TO_JUDGE or (values[0], values[1]) not in _FIRST_ROW_NUMBERS:
        return False
    numbers = narrowed(as_text(values))
    if not numbers.dtype.is_integer():
        return False
    return (numbers.diff().slice(1) == 1).all(ignore_nulls=False) is True
