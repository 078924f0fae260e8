"""These functions find the separator, comments and title lines of delimited text.

DuckDB's sniffer cannot do this job. It never chooses spaces as the separator. In strict mode it
takes a table with a few short rows for one column, and in lenient mode a few commas in the cells
outvote a semicolon or tab on every line. It also misses a title that is padded with separators.
"""

import csv
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from vicinal.io.formats.headers import names_groups

SPACES = " "  # As a separator, this stands for any run of spaces and tabs.
FIRST_SPACE = "\x1f"  # This stands for the first such run in each line.

_SEPARATORS = "\t,;|"  # Of two that fit equally well, the earlier is taken.
_SAMPLED_LINES = 40
_SMILES_AND_NAME = re.compile(r"\s*[^\s,;]+ +\S")
_EXCEL_PREAMBLE = re.compile(r"\A\ufeff?(sep=.\n)?")
_COMMENTS = re.compile(r"(?:(?:[#%].*|\s*)\n)*")


class Dialect(NamedTuple):
    """A separator, with the number of columns that it gives and how well the rows agree on it."""

    separator: str
    width: int
    agreement: float  # This share of the sampled rows has that width.


def detect_dialect(text: str) -> Dialect:
    """Return the separator that splits the most rows into the same number of cells."""
    candidates = [_try_separator(text, separator) for separator in _SEPARATORS]
    best = max(candidates, key=lambda dialect: (dialect.agreement, dialect.width))
    if best.agreement >= 0.5:
        return best
    # Ordinary cells hold spaces too, so nearly all rows must agree before spaces are chosen.
    spaced = _try_separator(text, SPACES)
    return spaced if spaced.agreement > 0.9 else best


def detect_smiles_dialect(text: str) -> Dialect:
    """In a .smi file, all that follows the first space is the molecule's name.

    Some programs write further columns instead, and then all lines have as many words.
    """
    lines = [line for line in text.splitlines() if line.strip()]
    if not any(_SMILES_AND_NAME.match(line) for line in lines) or "\t" in text:
        return detect_dialect(text)
    widths = {len(line.split()) for line in lines}
    if len(widths) == 1 and min(widths) > 2:
        return Dialect(SPACES, min(widths), agreement=1)
    return Dialect(FIRST_SPACE, width=2, agreement=1)


def without_preamble(text: str) -> str:
    """Drop a byte-order mark, Excel's `sep=` line and the comments at the top of the text.

    Keep the last comment if it is a header, such as `#id,label`.
    """
    text = _EXCEL_PREAMBLE.sub("", text, count=1)
    match = _COMMENTS.match(text)
    assert match is not None  # The pattern also matches an empty string.
    comments = match[0].strip().splitlines()
    body = text[match.end() :]
    if comments and body and _is_header(comments[-1], detect_dialect(body)):
        header = comments[-1].removeprefix("# ")
        return f"{header}\n{body}"
    return body


def count_title_lines(text: str, dialect: Dialect) -> int:
    """Count the lines at the top that fill at most one cell, or name groups of columns."""
    rows = [[cell.strip() for cell in row] for row in _sample_rows(text, dialect.separator)]
    for number, row in enumerate(rows):
        filled = sum(map(bool, row))
        # One filled cell is enough for the header of a narrow table, such as ",label".
        is_narrow_header = filled == 1 and len(row) == dialect.width <= 2
        if filled > 1 or is_narrow_header:
            return number + 1 if names_groups(rows[number:]) else number
    return 0


def _is_header(comment: str, dialect: Dialect) -> bool:
    if not comment.startswith("#"):
        return False
    if dialect.separator == SPACES and comment.startswith("# "):
        return False  # An ordinary sentence could have one word for each column by chance.
    return len(comment.split(dialect.separator)) == dialect.width


def _try_separator(text: str, separator: str) -> Dialect:
    widths = [len(row) for row in _sample_rows(text, separator) if row]
    rows_by_width = Counter(width for width in widths if width > 1)
    if not rows_by_width:
        return Dialect(separator, width=1, agreement=0)
    width, rows = rows_by_width.most_common(1)[0]
    return Dialect(separator, width, agreement=rows / len(widths))


def _sample_rows(text: str, separator: str) -> list[list[str]]:
    lines = [line[0] for line in islice(re.finditer(r".*\n?", text), _SAMPLED_LINES)]
    if separator == SPACES:
        return [line.split() for line in lines]
    try:
        return list(csv.reader(lines, delimiter=separator))
    except csv.Error:  # A cell is longer than the csv module allows.
        return [lines[0].split(separator)]
