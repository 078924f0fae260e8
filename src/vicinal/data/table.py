"""A `Table` is a frame that knows its origin, so that errors can name the file and the row."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import polars as pl

from vicinal.arrays import Array
from vicinal.errors import CellError, InputError, quoted

# Graph databases write headers such as personId:ID(Person) or age:int.
_TYPED_HEADER = re.compile(r"(?P<name>.*):(?P<type>\w+)(?:\[\])?(?:\(.*\))?(?:\{.*\})?")


@dataclass(frozen=True)
class Table:
    """A table holds a frame, and the name by which messages refer to it.

    is_text: Every cell was read as a string, so the columns' types are still to be inferred.
    rows_before: This many rows of the same file come before this table.
    own_nodes: If the table holds the edges of a graph file, this holds that file's nodes.
    directed: If the table holds the edges of a graph file, this is what the file declares.
    is_mapped: The table, and anything computed from it, may not fit in memory.
    pieces: If the table was stacked from several files, these are their names and lengths.
    row_numbers: If the table holds only some rows of a file, these are their positions in it.
    """

    frame: pl.DataFrame
    name: str
    is_text: bool = False
    rows_before: int = 0
    own_nodes: "Table | None" = None
    directed: bool | None = None
    is_mapped: bool = False
    pieces: tuple[tuple[str, int], ...] = ()
    row_numbers: Array | None = None

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, column: str) -> pl.Series:
        return self.frame[column]

    @cached_property
    def columns(self) -> list[str]:
        return self.frame.columns

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Map each accepted spelling of a column's name to that column."""
        spellings = {_normalised(name): name for name in reversed(self.columns)}
        for name in self.columns:
            typed = _TYPED_HEADER.fullmatch(name)
            if typed:
                if typed["type"].endswith("ID"):  # Types such as START_ID name the column's role.
                    spellings[_normalised(typed["type"])] = name
                spellings.setdefault(_normalised(typed["name"]), name)
        return spellings | {name: name for name in self.columns}

    def find(self, *names: str | None) -> str | None:
        """Return the first of these columns that exists, ignoring letter case and punctuation."""
        for name in filter(None, names):
            found = self._spellings.get(name) or self._spellings.get(_normalised(name))
            if found:
                return found
        return None

    def find_all(self, names: Iterable[str | None]) -> list[str]:
        """Return the columns of these names. A vector or a record stands for all its parts."""
        found = []
        for name in filter(None, names):
            column = self.find(name)
            found += [column] if column else []
            if column is None or column in self.set_aside:
                stem = _stem(column or name)
                found += [
                    each for each in self.columns if each.startswith((f"{stem}[", f"{stem}."))
                ]
        return found

    @cached_property
    def set_aside(self) -> set[str]:
        """These columns are never offered as features, but a stored model can still find them.

        Their headers say :IGNORE, or they hold vectors as text, beside those vectors' components.
        """
        names = set(self.columns)
        return {
            name
            for name in names
            if name.endswith(":IGNORE")
            or (f"{_stem(name)}[0]" in names and not self[name].dtype.is_numeric())
        }

    def require(self, name: str, purpose: str) -> str:
        """Return the column that `find` would, or raise an error that mentions `purpose`."""
        found = self.find(name)
        if found:
            return found
        similar = get_close_matches(name, self.columns, 1)
        listed = quoted(self.columns) or "no columns"
        hint = f"Did you mean {similar[0]!r}?" if similar else f"It has {listed}."
        raise InputError(f"{self.name} has no column {name!r} ({purpose}). {hint}")

    def without(self, columns: Iterable[str | None]) -> list[str]:
        """Return the names of all columns but these, and those that are set aside."""
        excluded = {*columns, *self.set_aside}
        return [name for name in self.columns if name not in excluded]

    def drop(self, columns: Iterable[str | None]) -> "Table":
        """Return the table with all columns but these."""
        return self.with_frame(pl.DataFrame([self[name] for name in self.without(columns)]))

    def with_frame(self, frame: pl.DataFrame) -> "Table":
        """Return a table of the same origin that holds other cells."""
        return replace(self, frame=frame)

    def with_blank_rows(self, before: int = 0, after: int = 0) -> "Table":
        frame = self.frame
        return self.with_frame(pl.concat([frame.clear(before), frame, frame.clear(after)]))

    def take(self, rows: Array) -> "Table":
        """Return some of the rows, which keep their numbers in error messages."""
        return replace(self.with_frame(self.frame[rows]), row_numbers=rows, is_mapped=False)

    def part(self, rows: slice) -> "Table":
        """Return a slice of the rows, which keep their numbers in error messages."""
        rows_before = self.rows_before + rows.start
        return replace(self, frame=self.frame[rows], rows_before=rows_before, is_mapped=False)

    def refuse(self, column: str, bad: pl.Series, problem: str) -> None:
        """Raise an error for the first row where `bad` is true, if there is one.

        The message counts rows from 1, after the header.
        """
        rows = bad.arg_true()
        if rows.is_empty():
            return
        value = self[column][rows[0]]
        shown = "a blank" if value in (None, "") else repr(value)[:80]
        others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        row = rows[0] if self.row_numbers is None else int(self.row_numbers[rows[0]])
        name, row = self._locate(self.rows_before + row)
        error = CellError(f"{name}, row {row + 1}{others}, column {column!r}: {shown} {problem}")
        error.place = name, row, column
        raise error

    def _locate(self, row: int) -> tuple[str, int]:
        """Return the file that a row came from, and the row's position in that file."""
        start = 0
        for name, length in self.pieces:
            if row < start + length:
                return name, row - start
            start += length
        return self.name, row


def stacked_tables(tables: list[Table], name: str) -> Table:
    """Stack tables that have the same columns, in any order. Errors still name each row's file."""
    first = tables[0]
    frames = []
    pieces: list[tuple[str, int]] = []
    for table in tables:
        # Columns are picked by position, because Polars takes some names for patterns.
        positions = {column: position for position, column in enumerate(table.columns)}
        frames.append(table.frame.select(pl.nth(positions[column]) for column in first.columns))
        pieces += table.pieces or [(table.name, len(table))]
    try:
        frame = pl.concat(frames, how="vertical_relaxed", rechunk=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} hold different types in one column: {error}") from error
    return replace(
        first,
        frame=frame,
        name=name,
        is_text=any(table.is_text for table in tables),
        pieces=tuple(pieces),
    )


def literal_name(name: str) -> str:
    """Polars takes a name like ^a$ for a pattern. A space stops that, and `find` ignores it."""
    return f"{name} " if name.startswith("^") and name.endswith("$") else name


def repeated_names(names: Iterable[str]) -> list[str]:
    """List the names that occur more than once, which no two columns of a frame may."""
    return [name for name, times in Counter(names).items() if times > 1]


def require_in_any(tables: list[Table], name: str, purpose: str) -> None:
    """Raise an error if no table has the column. The message describes the widest table."""
    if not any(table.find_all([name]) for table in tables):
        widest = max(tables, key=lambda table: len(table.columns))
        widest.require(name, purpose)


def _stem(name: str) -> str:
    typed = _TYPED_HEADER.fullmatch(name)
    return typed["name"] if typed else name


def _normalised(name: str) -> str:
    return "".join(letter for letter in name.casefold() if letter not in " _-.:~#")
