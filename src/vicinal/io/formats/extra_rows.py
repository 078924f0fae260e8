"""Leaves out the rows of a spreadsheet or a text file that are not data: headers and totals."""

from collections.abc import Iterable, Iterator

import polars as pl

from vicinal.data.cells import as_text, filled, try_numbers
from vicinal.notes import Notes, count

_TOTAL = r"^(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale)( \(.*\)| general)?:?$"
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
    while len(cells) > 1 and cells.width > 1 and _ends_with_footer(cells[:, :_SAMPLED_COLUMNS]):
        notes.warn(f"{name}: left out the last row, {_shown(cells[-1:])}, which is not data.")
        cells = cells[:-1]
    return cells


def _ends_with_footer(cells: pl.DataFrame) -> bool:
    if any(dtype.is_nested() for dtype in cells.dtypes):
        return False
    last = {column.name: filled(column[-1:]) for column in cells}
    present = [name for name, cell in last.items() if cell.count()]
    words = [name for name in present if try_numbers(last[name])[1].any()]
    if len(present) == 1 and last[present[0]].str.contains(_FOOTNOTE).any():
        return True
    is_named_total = len(words) == 1 and last[words[0]].str.contains(_TOTAL).any()
    is_unnamed = not words and cells.columns[0] not in present
    if not (is_named_total or is_unnamed):
        return False
    numbers = [name for name in present if name not in words]
    if any(_ends_with_sum(cells[name]) for name in numbers):
        return True
    # A firm may be called Total, but then its row is filled like the others.
    blanks = [name for name in cells.columns if name not in present]
    return is_named_total and any(not filled(cells[name][:-1]).has_nulls() for name in blanks)


def _ends_with_sum(cells: pl.Series) -> bool:
    """In the last part of a long file, the total may be larger than this part's sum."""
    numbers, _ = try_numbers(cells)
    above = numbers[:-1]
    return above.count() > 1 and 0 < 0.999 * abs(float(above.sum())) <= abs(numbers[-1] or 0)


def _shown(row: pl.DataFrame) -> str:
    cells = (as_text(column)[0] for column in row[:, :_SAMPLED_COLUMNS])
    return repr(", ".join(filter(None, cells))[:60])
