"""A table of rows that are held in memory and rows that are new. No row is encoded twice."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted


@dataclass(frozen=True, kw_only=True)
class HeldTable(Table):
    """Its rows come from three sources: some rows of `held`, the rows of `added`, and a blank row.

    `order` gives each row's place among those, and the place −1 is the blank row.
    """

    held: Table
    held_rows: Array | None = None  # None is all of them.
    added: Table | None = None
    order: Array | None = None  # None is the held rows alone, as they are.
    # This has what was computed of all of `held`. Every table that is made from it shares this.
    computed: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table) -> Self:
        if not table.is_mapped:  # Rows are gathered faster from one chunk.
            table = table.with_frame(table.frame.rechunk())
        return cls(**_fields_of(table), held=table)

    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key not in self.computed:
            self.computed[key] = compute()
        return self.computed[key]

    def mixed(self, held_rows: Array | None, added: Table | None, order: Array) -> Self:
        """Return the table with these values for its fields of the same names."""
        held = self.held
        frames = [held.frame if held_rows is None else held.frame[held_rows]]
        pieces = [(held.name, len(frames[0]))]
        if added is not None:
            frames.append(_with_names_of(held, added))
            pieces.append((added.name, len(added)))
        blank = self.once("blank row", lambda: held.frame.clear(1))
        try:
            frame = pl.concat([*frames, blank], how="diagonal_relaxed")
        except pl.exceptions.PolarsError as error:
            names = f"{pieces[-1][0]} and the held table"
            raise InputError(
                f"{names} hold different types in {quoted(_clashes(frames))}."
            ) from error
        return replace(
            self,
            frame=frame[order % len(frame)],
            name=held.name if added is None else f"{held.name} with {added.name}",
            is_mapped=False,
            pieces=tuple(pieces),
            held_rows=held_rows,
            added=added,
            order=order,
        )

    def with_blank_rows(self, before: int = 0, after: int = 0) -> Table:
        order = np.arange(len(self)) if self.order is None else self.order
        return replace(
            self,
            frame=super().with_blank_rows(before, after).frame,
            is_mapped=False,
            order=np.pad(order, (before, after), constant_values=-1),
        )

    def with_frame(self, frame: pl.DataFrame) -> Table:
        return Table(**_fields_of(self)).with_frame(frame)

    def part(self, rows: slice) -> Table:
        return Table(**_fields_of(self)).part(rows)


def _fields_of(table: Table) -> dict[str, Any]:
    return {name: getattr(table, name) for name in Table.__dataclass_fields__}


def _with_names_of(held: Table, added: Table) -> pl.DataFrame:
    """Spell the added table's columns as the held one does."""
    spelling = {added.find(name): name for name in reversed(held.columns)}
    spelling |= {name: name for name in held.columns}
    # A column of nothing but blanks has no type of its own to clash with the held one's.
    return pl.DataFrame(
        [
            pl.Series(
                spelling.get(cells.name, cells.name),
                [None] * len(cells) if cells.count() == 0 else cells,
            )
            for cells in added.frame
        ]
    )


def _clashes(frames: list[pl.DataFrame]) -> list[str]:
    """List the columns in which lists or dates meet cells of another type."""
    held, added = frames[0].schema, frames[-1].schema
    return [
        name
        for name, kind in added.items()
        if kind not in (held.get(name, kind), pl.Null)
        and any(each.is_nested() or each.is_temporal() for each in (kind, held[name]))
    ]
