"""Leaves out the rows of a spreadsheet or a text file that are not data: headers and totals."""

import math
from collections.abc import Iterable, Iterator

import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import as_text, filled, try_numbers
from vicinal.notes import Notes, count

_TOTAL = r"^(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale)( \(.*\)| general)?:?$"
_MEAN = r"^(average|mean|avg):?$"
_SUMMARY = rf"{_TOTAL}|{_MEAN}|^(count|min|max|median):?$"
_MOST_SUMMARIES = 6
_FOOTNOTE = (
    r"^(\(?\d+ (rows?|records?)\b|(sources?|notes?): |(generated|exported) (on|at|by)|# |```$)"
)
_CENSORED = r"^\s*[<>≤≥~]\s*\d"
_SAMPLED_ROWS = 200
_SAMPLED_COLUMNS = 50
_MIN_ROWS_TO_JUDGE = 5


def without_extra_rows(
    parts: Iterable[pl.DataFrame], name: str, notes: Notes
) -> Iterator[pl.DataFrame]:
    """Yield the parts of one table without further headers, totals or footnotes."""
    held = None
    is_whole = True
    for part in parts:
        part = _without_repeated_headers(part, name, notes)
        if held is None:
            held = _without_second_header(part, name, notes)
        else:
            is_whole = False
            yield held
            held = part
    if held is not None:
        yield _without_footer(held, is_whole, name, notes)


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
        if numbers[:1].count() or column[:1].str.contains(_CENSORED).any():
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


def _without_footer(cells: pl.DataFrame, is_whole: bool, name: str, notes: Notes) -> pl.DataFrame:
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
    summaries = (
        row for row in range(start, end) if _summarises(sample[row], sample[:row], is_whole)
    )
    first_left_out = next(summaries, end)
    for row in range(first_left_out, len(cells)):
        notes.warn(f"{name}: left out a last row that is not data, {_shown(cells[row])}.")
    if first_left_out == end > start and _is_named(sample[end - 1], f"{_TOTAL}|{_MEAN}"):
        notes.warn(f"{name}: the row {_shown(cells[end - 1])} is read as data. If not, remove it.")
    return cells[:first_left_out]


def _words_in(row: pl.DataFrame) -> list[pl.Series]:
    return [filled(cell) for cell in row if try_numbers(cell)[1].any()]


def _is_footnote(row: pl.DataFrame) -> bool:
    present = [cell for cell in map(filled, row) if cell.count()]
    return len(present) == 1 and present[0].str.contains(_FOOTNOTE).any()


def _may_be_summary(row: pl.DataFrame) -> bool:
    """A summary has no word but its name. One with no name has a blank first cell."""
    return _is_named(row, _SUMMARY) if _words_in(row) else filled(row[:, 0]).has_nulls()


def _is_named(row: pl.DataFrame, pattern: str) -> bool:
    words = _words_in(row)
    return len(words) == 1 and words[0].str.contains(pattern).any()


def _summarises(row: pl.DataFrame, above: pl.DataFrame, is_whole: bool) -> bool:
    """Say whether a row's numbers are the sums or the means of the rows above it."""
    pairs = [
        (value, try_numbers(above[cell.name])[0].drop_nulls().to_numpy())
        for cell in row
        if (value := try_numbers(cell)[0][0]) is not None
    ]

    def is_sum(value: float, column: Array) -> bool:
        # In the last part of a long file, the total is larger than that part's sum.
        is_larger = not is_whole and column.min(initial=0) >= 0 and value > column.sum()
        return len(column) > 1 and value != 0 and (is_larger or _are_close(value, column.sum()))

    if _is_named(row, _TOTAL):
        has_only_its_name = not pairs and row.width > 2
        return has_only_its_name or any(is_sum(*pair) for pair in pairs)
    if _is_named(row, _MEAN):
        return any(len(column) > 1 and _are_close(value, column.mean()) for value, column in pairs)
    # A row without a name is a total only if every one of its numbers is.
    is_unnamed = (
        not _words_in(row) and bool(pairs) and (len(above) >= _MIN_ROWS_TO_JUDGE or not is_whole)
    )
    return is_unnamed and all(is_sum(*pair) for pair in pairs)


def _are_close(rounded: float, exact: float) -> bool:
    return math.isclose(rounded, exact, rel_tol=0.002)


def _shown(row: pl.DataFrame) -> str:
    cells = (as_text(column)[0] for column in row[:, :_SAMPLED_COLUMNS])
    return repr(", ".join(filter(None, cells))[:60])
