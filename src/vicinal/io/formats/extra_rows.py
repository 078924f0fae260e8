"""Leaves out the rows of a spreadsheet or a text file that are not data: headers and totals."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from vicinal.data.cells import as_text, filled, try_numbers
from vicinal.notes import Notes, count

_SUMMARY = (
    r"^((grand |sub)?(totals?|sum|summe|gesamt|totaal|totale)"
    r"|average|mean|avg|count|min|max|median)( \(.*\)| general)?:?$"
)
_MOST_SUMMARIES = 6
_FOOTNOTE = (
    r"^(\(?\d+ (rows?|records?)\b|(sources?|notes?): |(generated|exported) (on|at|by)|# |```$)"
)
_SAMPLED_ROWS = 200
_SAMPLED_COLUMNS = 50
_MIN_ROWS_TO_JUDGE = 5


def without_extra_rows(
    parts: Iterable[pl.DataFrame], name: str, notes: Notes
) -> Iterator[pl.DataFrame]:
    """Yield the parts of one table without further headers, totals or footnotes."""
    held = None
    for part in parts:
        part = _without_repeated_headers(part, name, notes)
        if held is None:
            held = _without_second_header(part, name, notes)
        else:
            yield held
            held = part
    if held is not None:
        yield _without_footer(held, name, notes)


def _without_repeated_headers(cells: pl.DataFrame, name: str, notes: Notes) -> pl.DataFrame:
    """Files that are put end to end each bring their header."""
    is_header = pl.repeat(True, len(cells), eager=True)
    for column in cells[:, :_SAMPLED_COLUMNS]:
        if column.dtype != pl.String:
            return cells
        # The second file may also have brought a byte-order mark.
        is_header &= column.eq_missing(column.name) | column.eq_missing(f"\ufeff{column.name}")
        if not is_header.any():
            return cells
    notes.warn(f"{name}: left out {count(int(is_header.sum()), 'row')} that repeat the header.")
    return cells.filter(~is_header)


def _without_second_header(cells: pl.DataFrame, name: str, notes: Notes) -> pl.DataFrame:
    """A row of units or of descriptions has words above every column of numbers."""
    words = 0
    for column in cells[:_SAMPLED_ROWS, :_SAMPLED_COLUMNS]:
        if column.dtype != pl.String:
            continue
        numbers, is_unreadable = try_numbers(column)
        if numbers[:1].count():
            return cells
        if filled(column[:1]).is_in(filled(column[1:]).drop_nulls().implode()).any():
            return cells  # A cell such as a class recurs below, so the row is data.
        words += bool(is_unreadable[:1].any() and _are_numbers(column[1:]))
    if words < 2 and not _has_only_units(cells, words):
        return cells
    notes.warn(f"{name}: left out a second header row, {_shown(cells[:1])}.")
    return cells[1:]


def _has_only_units(cells: pl.DataFrame, words_above_numbers: int) -> bool:
    """Say whether the first row starts with a blank, and has a unit or nothing but dashes."""
    if len(cells) < 2 or cells.width < 2 or cells[0, 0] is not None:
        return False
    first_row = set(cells.row(0))
    return words_above_numbers > 0 or first_row == {None, "-"}


def _are_numbers(cells: pl.Series) -> bool:
    numbers, is_unreadable = try_numbers(cells)
    return numbers.count() >= _MIN_ROWS_TO_JUDGE and not is_unreadable.any()


def _without_footer(cells: pl.DataFrame, name: str, notes: Notes) -> pl.DataFrame:
    if cells.width < 2 or any(dtype.is_nested() for dtype in cells.dtypes):
        return cells
    sample = cells[:, :_SAMPLED_COLUMNS]
    end = len(cells)
    while end > 1 and _is_footnote(sample[end - 1]):
        end -= 1
    start = end
    while start > max(end - _MOST_SUMMARIES, 1) and _may_be_summary(sample[start - 1]):
        start -= 1
    # A firm may be called Total, so the numbers must bear the name out.
    summaries = (row for row in range(start, end) if _summarises(sample[row], sample[:row]))
    first_left_out = next(summaries, end)
    for row in range(first_left_out, len(cells)):
        notes.warn(f"{name}: left out a last row that is not data, {_shown(cells[row])}.")
    if first_left_out == end > start and _words_in(sample[end - 1]):
        notes.warn(f"{name}: the row {_shown(cells[end - 1])} is read as data. If not, remove it.")
    return cells[:first_left_out]


def _words_in(row: pl.DataFrame) -> list[pl.Series]:
    return [filled(cell) for cell in row if try_numbers(cell)[1].any()]


def _is_footnote(row: pl.DataFrame) -> bool:
    present = [cell for cell in map(filled, row) if cell.count()]
    return len(present) == 1 and present[0].str.contains(_FOOTNOTE).any()


def _may_be_summary(row: pl.DataFrame) -> bool:
    """A summary has no word but its name. One with no name has a blank first cell."""
    words = _words_in(row)
    if words:
        return len(words) == 1 and words[0].str.contains(_SUMMARY).any()
    return filled(row[:, 0]).has_nulls()


def _summarises(row: pl.DataFrame, above: pl.DataFrame) -> bool:
    is_named = bool(_words_in(row))
    values = {cell.name: try_numbers(cell)[0][0] for cell in row}
    numbers = {name: value for name, value in values.items() if value is not None}
    for name, value in numbers.items():
        column = try_numbers(above[name])[0].drop_nulls().to_numpy()
        if len(column) < 2:
            continue
        # In the last part of a long file, the total may be larger than this part's sum.
        is_total = 0 < 0.999 * abs(column.sum()) <= abs(value)
        if is_total or (is_named and np.isclose(value, column.mean(), rtol=0.002)):
            return True
    return is_named and not numbers and any(filled(cell).has_nulls() for cell in row)


def _shown(row: pl.DataFrame) -> str:
    cells = (as_text(column)[0] for column in row[:, :_SAMPLED_COLUMNS])
    return repr(", ".join(filter(None, cells))[:60])
