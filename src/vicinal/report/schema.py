"""Writes what `inspect` found in a database as text, with the flags that would correct it."""

from typing import Any

from vicinal.errors import quoted
from vicinal.notes import count
from vicinal.report.reasons import printable

_CORRECTIONS = """\
To correct any of this, give these to `inspect` and to `fit future`:
  --key TABLE.COLUMN=TABLE.COLUMN  adds or replaces a key.
  --key TABLE.COLUMN=none          removes a key.
  --time TABLE.COLUMN              dates a table by that column, or through that key.
  --time TABLE=none                leaves a table without a time.
  --ignore TABLE[.COLUMN]          leaves out a table or a column."""


def render_schema(facts: dict[str, Any]) -> str:
    lines = []
    for table in facts["tables"]:
        keys = [each for each in facts["links"] if each["table"] == table["name"]]
        lines += [*map(printable, _table_lines(table, keys)), ""]
    if facts["warnings"]:
        lines += ["Warnings", *(f"  {printable(text)}" for text in facts["warnings"]), ""]
    return "\n".join([*lines, _CORRECTIONS])


def time_phrase(table: dict[str, Any]) -> str:
    if table["time_from"]:
        return f"time from {table['time_from']}"
    return f"time in {table['time']}" if table["time"] else "no time"


def _table_lines(table: dict[str, Any], keys: list[dict[str, Any]]) -> list[str]:
    opening = [count(table["rows"], "row")]
    opening += [f"id in {table['primary_key']}"] if table["primary_key"] else []
    period = " ({} to {})".format(*table["period"]) if table["period"] else ""
    by_key = f" by {table['time_key']}" if table["time_key"] else ""
    lines = [f"{table['name']}: {', '.join(opening)}, {time_phrase(table)}{by_key}{period}"]
    for key in keys:
        orphans = f" ({count(key['orphans'], 'orphan')})" if key["orphans"] else ""
        corner = "└" if key is keys[-1] else "├"
        lines.append(f"  {corner}─ {key['columns']} → {key['parent']}{orphans}")
    lists = {"Other dates": "other_dates", "Columns": "columns", "Left out": "left_out"}
    return lines + [
        f"  {title}: {quoted(table[name])}" for title, name in lists.items() if table[name]
    ]
