"""A table that can say where a problem is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import polars as pl

from vicinal.errors import InputError, quoted

_TYPED_HEADER = re.compile(r"(.*):(\w+)(?:\[\])?(?:\(.*\))?(?:\{.*\})?")


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    name: str
    is_text: bool = False  # every cell was read as a string, so its type is ours to infer
    rows_before: int = 0  # in the same file
    own_nodes: "Table | None" = None  # these two are for the edges of a file that holds a graph
    directed: bool | None = None
    is_mapped: bool = False  # it may not fit in memory, and nor may what is made from it
    pieces: tuple[tuple[str, int], ...] = ()  # if it is several files: their names and lengths

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, column: str) -> pl.Series:
        return self.frame[column]

    @cached_property
    def columns(self) -> list[str]:
        return self.frame.columns

    @cached_property
    def _spellings(self) -> dict[str, str]:
        plain = {_plain(name): name for name in reversed(self.columns)}
        for name in self.columns:  # graph databases write personId:ID(Person) or age:int
            if typed := _TYPED_HEADER.fullmatch(name):
                is_role = typed[2].endswith("ID")
                plain |= {_plain(typed[2]): name} if is_role else {}
                plain.setdefault(_plain(typed[1]), name)
        return plain | {name: name for name in self.columns}

    def find(self, *names: str | None) -> str | None:
        """The first of these columns that is here, in any letter case and punctuation."""
        for name in filter(None, names):
            if found := self._spellings.get(name) or self._spellings.get(_plain(name)):
                return found
        return None

    def require(self, name: str, purpose: str) -> str:
        if found := self.find(name):
            return found
        near = get_close_matches(name, self.columns, 1)
        hint = f"Did you mean {near[0]!r}?" if near else f"It has {quoted(self.columns)}."
        raise InputError(f"{self.name} has no column {name!r} ({purpose}). {hint}")

    def without(self, columns: Iterable[str | None]) -> list[str]:
        taken = set(columns)
        return [name for name in self.columns if name not in taken]

    def with_frame(self, frame: pl.DataFrame) -> "Table":
        return replace(self, frame=frame)

    def part(self, rows: slice) -> "Table":
        before = self.rows_before + rows.start
        return replace(self, frame=self.frame[rows], rows_before=before, is_mapped=False)

    def refuse(self, column: str, bad: pl.Series, problem: str) -> None:
        """Raise for the first row where `bad` holds. Rows count from 1, after the header."""
        rows = bad.arg_true()
        if len(rows):
            value = self[column][rows[0]]
            shown = "a blank" if value in (None, "") else repr(value)[:80]
            others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
            name, row = self._place(self.rows_before + rows[0])
            raise InputError(f"{name}, row {row + 1}{others}, column {column!r}: {shown} {problem}")

    def _place(self, row: int) -> tuple[str, int]:
        before = 0
        for name, length in self.pieces:
            if row < before + length:
                return name, row - before
            before += length
        return self.name, row


def require_in_any(tables: list[Table], name: str, purpose: str) -> None:
    if not any(table.find(name) for table in tables):
        max(tables, key=lambda table: len(table.columns)).require(name, purpose)


def _plain(name: str) -> str:
    return "".join(letter for letter in name.casefold() if letter not in " _-.:~#")
