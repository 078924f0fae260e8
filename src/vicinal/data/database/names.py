"""Takes the names of tables and columns apart, and finds those that the user means."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches

from vicinal.data.table import Table
from vicinal.errors import InputError, quoted

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_IRREGULAR = {"people": "person", "children": "child", "statuses": "status", "buses": "bus"}
_TABLE_AFFIXES = {"dim", "fact", "fct", "tbl", "stg", "raw", "dataset", "data", "table"}


def words_of(name: str) -> list[str]:
    """Split a name such as SupportRepId or support_rep_id into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]


def squeezed(name: str) -> str:
    return "".join(words_of(name))


def singular(word: str) -> str:
    """Give a word and its plural the same spelling, which need not be English."""
    word = _IRREGULAR.get(word, word)
    if word.endswith(("ss", "us")):
        return word
    word = word.removesuffix("s")
    return re.sub(r"ie$", "y", re.sub(r"(?<=ss|ch|sh)e$|(?<=x)e$", "", word))


def row_words(table: str) -> list[str]:
    """Return the words for one row of a table. For dim_order_items, they are order and item."""
    words = words_of(table)
    return list(map(singular, [word for word in words if word not in _TABLE_AFFIXES] or words))


def table_named(name: str, tables: Collection[str]) -> str | None:
    if name in tables:
        return name
    alike = [each for each in tables if each.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def require_table(name: str, tables: Collection[str], purpose: str) -> str:
    if found := table_named(name, tables):
        return found
    similar = get_close_matches(name, tables, 1)
    hint = f"Did you mean {similar[0]!r}?" if similar else f"It has {quoted(tables)}."
    raise InputError(f"The database has no table {name!r} ({purpose}). {hint}")


def without_table(column: str, table: Table) -> str:
    """Take the table's name off the front of TABLE.COLUMN, if it is there."""
    return column if table.find(column) else column.removeprefix(f"{table.name}.")


def table_and_columns(
    text: str, tables: Mapping[str, Table], purpose: str
) -> tuple[str, tuple[str, ...]]:
    """Read TABLE, TABLE.COLUMN or TABLE.COLUMN+COLUMN. Any of the names may hold dots."""
    if found := table_named(text, tables):
        return found, ()
    for dot in re.finditer(r"\.", text):
        if found := table_named(text[: dot.start()], tables):
            rest = text[dot.end() :].strip()
            names = [rest] if tables[found].find(rest) else re.split(r"\s*[+,]\s*", rest)
            return found, tuple(tables[found].require(name, purpose) for name in names)
    return require_table(text.partition(".")[0], tables, purpose), ()
