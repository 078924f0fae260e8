"""Warns where a column is not read as the kind that most of its cells suggest."""

import polars as pl

from vicinal.data.cells import are_classes_with_units, filled, holds_codes, try_numbers, units_in
from vicinal.data.lists import unreadable_vectors
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.notes import Notes, count

_SAMPLED_CELLS = 200
_MOST_UNITS = 6  # With more, the letters are more likely part of a code.


def warn_if_nearly_numbers(table: Table, column: str, outcome: str, notes: Notes) -> None:
    """Name the cells that keep a column from being numbers. `outcome` is how it is read instead."""
    cells = table[column]
    if cells.dtype != pl.String or holds_codes(cells):
        return
    sample = cells.drop_nulls().gather_every(1 + cells.count() // _SAMPLED_CELLS)
    if sample.str.contains(r"^\W*[\w.]{0,12}\W*\d").sum() < len(sample) / 4:
        return  # Few cells have a digit near their start, so the long checks are spared.
    place = f"{table.name}: {column!r}"
    units = units_in(cells)
    if 1 < len(units) <= _MOST_UNITS and not are_classes_with_units(cells):
        notes.warn(f"{place} mixes the units {quoted(units)}, so it is {outcome}. Use one unit.")
        return

    is_odd = unreadable_vectors(cells)
    kind = "vectors"
    if is_odd is None:
        numbers, is_odd = try_numbers(cells)
        kind = "numbers"
        has_digits = filled(cells).filter(numbers.is_not_null()).str.contains(r"\d").any()
        if not has_digits or numbers.count() <= is_odd.sum():
            return
    rows = is_odd.arg_true()
    if len(rows):
        example = f"{cells[rows[0]][:40]!r} in row {table.rows_before + rows[0] + 1}"
        notes.warn(
            f"{place} would be {kind} but for {count(len(rows), 'cell')}, such as {example}, "
            f"so it is {outcome}. If they are errors, correct them or leave them blank."
        )
