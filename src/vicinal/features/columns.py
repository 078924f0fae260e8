"""Chooses an encoder for each column, and joins their outputs into one matrix."""

import re
from collections.abc import Collection
from dataclasses import asdict, dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from vicinal import scratch
from vicinal.data.cells import (
    as_text,
    filled,
    has_leading_zeros,
    is_mostly_numbers,
    is_numeric,
    narrowed,
    try_numbers,
)
from vicinal.data.dates import date_order
from vicinal.data.splits import SPLIT_WORDS
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.features.encoders import ENCODERS, Block, Category, Date, Encoder, Numbers, Rows, Text
from vicinal.limits import check_dense
from vicinal.notes import Notes, count
from vicinal.ops.features import MAX_SPARSE_DENSITY, MIN_SPARSE_WIDTH

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|suid|key))$|[a-z]I[dD]$")
_TYPICAL_CHANNELS = 32
_IDENTIFIERS = "identifiers (nearly every value differs)"
_MIN_ROWS_TO_JUDGE = 20  # among fewer, distinct values do not make a column an identifier


@dataclass(frozen=True)
class ColumnEncoders:
    encoders: list[Encoder]

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: list[str],
        rows: Rows,
        notes: Notes,
        *,
        categorical: Collection[str] = (),
        most: int = 5000,
    ) -> "ColumnEncoders":
        """Every row decides a column's kind, and `rows` alone its statistics and vocabulary."""
        kinds: dict[str, list[str]] = {}
        stated = {table.find(name) for name in categorical}
        for name in columns:
            kinds.setdefault("category" if name in stated else kind_of(table, name), []).append(
                name
            )

        encoders: list[Encoder] = []
        for kind, names in kinds.items():
            if kind == "number":
                encoders.append(Numbers.fit(table, names, rows))
            elif kind == "category":
                encoders += [Category.fit(table, name, rows, most) for name in names]
            elif kind == "text":
                encoders += [Text.fit(table, name, rows, most) for name in names]
            elif kind == "date":
                encoders += [Date.fit(table, n, rows, str(date_order(table, n))) for n in names]
            else:
                notes.warn(f"{table.name}: left out {quoted(names)}, as {kind}.")
                continue
            notes.say(f"{table.name}: {count(len(names), f'{kind} column')}: {quoted(names)}.")
        return cls(encoders)

    @property
    def columns(self) -> list[str]:
        groups = (e.columns if isinstance(e, Numbers) else [e.column] for e in self.encoders)
        return [name for group in groups for name in group]

    def channel_names(self) -> list[str]:
        """The column that each channel comes from, and for text its word."""
        return [name for encoder in self.encoders for name in encoder.channel_names()]

    def note_unused(self, table: Table, roles: Collection[str | None], notes: Notes) -> None:
        if unused := table.without(map(table.find, [*self.columns, *roles])):
            notes.say(f"{table.name}: the model takes no feature from {quoted(unused)}.")

    def to_data(self) -> list[dict[str, Any]]:
        return [{"kind": encoder.kind, **asdict(encoder)} for encoder in self.encoders]

    @classmethod
    def from_data(cls, data: list[dict[str, Any]]) -> "ColumnEncoders":
        return cls([ENCODERS[(fields := dict(each)).pop("kind")](**fields) for each in data])

    def encode(self, table: Table, notes: Notes) -> Block:
        """A dense matrix, or a CSR one where that is wide and mostly zeros."""
        self._count_gaps(table, notes)
        if not table.is_mapped:
            return self._encode(table)
        rows = scratch.slices(len(table), max(len(self.columns), _TYPICAL_CHANNELS))
        parts = scratch.map_parts(lambda part: self._encode(table.part(part)), rows)
        first = next(parts)
        if sparse.issparse(first):
            return sparse.vstack([first, *map(sparse.csr_array, parts)], "csr")
        return scratch.stacked(map(dense, chain([first], parts)))

    def _encode(self, table: Table) -> Block:
        blocks = (_compact(block) for each in self.encoders for block in each.encode(table))
        return side_by_side([np.empty((len(table), 0), np.float32), *blocks])

    def _count_gaps(self, table: Table, notes: Notes) -> None:
        for encoder in self.encoders:
            if isinstance(encoder, Category) and (unseen := encoder.codes(table).null_count()):
                notes.say(
                    f"{table.name}: {encoder.column!r} has {count(unseen, 'cell')} with a value "
                    "that no training row has."
                )
            elif isinstance(encoder, Numbers):
                names = filter(None, map(table.find, encoder.columns))
                blanks = {name: n for name in names if (n := _blanks(table[name]))}
                if blanks:
                    cells = count(sum(blanks.values()), "blank cell")
                    notes.say(f"{table.name}: training means fill {cells} in {quoted(blanks)}.")


def side_by_side(blocks: list[Block]) -> Block:
    width = sum(block.shape[1] for block in blocks)
    stored = sum(block.size for block in blocks)  # for a sparse block, its non-zeros
    if width >= MIN_SPARSE_WIDTH and stored <= MAX_SPARSE_DENSITY * width * blocks[0].shape[0]:
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    if len(blocks) == 1 and scratch.is_mapped(blocks[0]):
        return blocks[0]
    if any(map(scratch.is_mapped, blocks)):

        def part(rows: slice) -> Block:
            return np.hstack([dense(block[rows]) for block in blocks], dtype=np.float32)

        return scratch.by_parts(part, blocks[0].shape[0], width)
    check_dense((blocks[0].shape[0], width), f"{width:,} features")
    return np.ascontiguousarray(np.hstack(list(map(dense, blocks))))


def on_the_diagonal(blocks: list[Block]) -> Block:
    """Each block has rows and columns of its own."""
    if not any(map(scratch.is_mapped, blocks)) or any(map(sparse.issparse, blocks)):
        return side_by_side([sparse.block_diag(list(map(sparse.coo_array, blocks)), "csr")])
    *starts, width = accumulate((block.shape[1] for block in blocks), initial=0)
    return scratch.stacked(
        np.pad(block[rows].astype(np.float32), [(0, 0), (start, width - start - block.shape[1])])
        for block, start in zip(blocks, starts, strict=True)
        for rows in scratch.slices(len(block), width)
    )


def dense(block: Block) -> Block:
    return block.toarray() if sparse.issparse(block) else block


def _blanks(values: pl.Series) -> int:
    if values.dtype.is_float():
        return values.null_count() + int(values.is_nan().sum())
    return (values if values.dtype.is_integer() else try_numbers(values)[0]).null_count()


def _compact(block: Block) -> Block:
    if sparse.issparse(block) or np.count_nonzero(block) >= MAX_SPARSE_DENSITY * block.size:
        return block
    columns, rows = np.nonzero(block.T != 0)
    return sparse.csr_array((block[rows, columns], (rows, columns)), shape=block.shape)


def kind_of(table: Table, name: str) -> str:
    """An encoder's kind, or the reason to leave the column out."""
    values = table[name]
    if values.null_count() == len(values):
        return "entirely blank"
    if values.dtype in (pl.List, pl.Array):
        return "text"
    if _counts_rows(values):
        return "row numbers"
    if _ID_NAME.search(name) and values.n_unique() > 0.9 * len(values) >= _MIN_ROWS_TO_JUDGE:
        return _IDENTIFIERS
    if is_numeric(values) or (not has_leading_zeros(values) and is_mostly_numbers(values)):
        return "number"
    if date_order(table, name):
        return "date"
    text = filled(values).drop_nulls()
    if text.is_in(list(SPLIT_WORDS)).all():
        return "a split (to use it, give --split-column)"
    distinct = text.n_unique()
    has_phrases = text.str.contains(r"\w\W*\s\W*\w|\p{Han}{4}").sum() > len(text) / 4
    if text.str.contains(r"\w[|;]\w").any() or (has_phrases and distinct > min(len(text) / 2, 100)):
        return "text"
    if len(text) >= _MIN_ROWS_TO_JUDGE and distinct > 0.9 * len(text):
        return _IDENTIFIERS
    return "category"


def _counts_rows(values: pl.Series) -> bool:
    """Row order often gives away a label, and means nothing in another file."""
    if len(values) < _MIN_ROWS_TO_JUDGE or (values[0], values[1]) not in _FIRST_ROW_NUMBERS:
        return False
    numbers = narrowed(as_text(values))
    return (
        numbers.dtype.is_integer()
        and (numbers.diff().slice(1) == 1).all(ignore_nulls=False) is True
    )


_FIRST_ROW_NUMBERS = [(0, 1), (1, 2), ("0", "1"), ("1", "2")]
