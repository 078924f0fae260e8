"""Writes what `inspect` found as text."""

from typing import Any

from vicinal.errors import quoted
from vicinal.notes import count
from vicinal.report.summary import ceiling_sentence

_TITLES = {"wl_classes": "WL classes", "self_loops": "Self-loops"}
# These facts are shown in sections of their own. Each other fact takes one line.
_IN_SECTIONS = ("columns", "labels", "warnings", "homophily", "wl_ceiling")
_MAX_CLASSES = 12
_MAX_CLASHES = 3
_MAX_ROWS_OF_A_CLASH = 4


def render_facts(facts: dict[str, Any]) -> str:
    lines = []
    for name, value in facts.items():
        if name not in _IN_SECTIONS:
            title = _TITLES.get(name, name.replace("_", " ").capitalize())
            lines.append(f"{title:<19}{_as_text(value)}")
    for table, columns in _grouped(facts["columns"]).items():
        lines += ["", table, *(_columns_line(kind, group) for kind, group in columns.items())]
    for name, label in facts.get("labels", {}).items():
        lines += ["", *_label_lines(name, label)]
    if ceiling := facts.get("wl_ceiling"):
        lines += ["", *_ceiling_lines(ceiling)]
    if facts["warnings"]:
        lines += ["", "Warnings", *(f"  {text}" for text in facts["warnings"])]
    return "\n".join(lines)


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_as_text(each)}" for name, each in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value == int(value) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def _grouped(columns: list[dict[str, Any]]) -> dict[str, dict[str, list[Any]]]:
    """Group columns by their table, and then by their type or, if they have none, their role."""
    tables: dict[str, dict[str, list[Any]]] = {}
    for column in columns:
        kinds = tables.setdefault(column["table"], {})
        kind = column.get("type", column["role"])
        kinds.setdefault(kind, []).append(column)
    return tables


def _columns_line(kind: str, columns: list[dict[str, Any]]) -> str:
    names = quoted(column["name"] for column in columns)
    line = f"  {kind:<10}{names}"
    remarks = []
    if len(columns) > 1:
        remarks.append(count(len(columns), "column"))
    if blanks := sum(column.get("blanks", 0) for column in columns):
        remarks.append(count(blanks, "blank"))
    return f"{line} ({', '.join(remarks)})" if remarks else line


def _label_lines(name: str, label: dict[str, Any]) -> list[str]:
    lines = [f"Label {name!r}: {label['labelled']:,} known, {label['blank']:,} blank"]
    if label["type"] == "number":
        statistics = {key: label[key] for key in ("min", "median", "mean", "max")}
        lines.append(f"  {_as_text(statistics)}")
    sizes = label.get("classes", {})
    largest_first = sorted(sizes, key=sizes.get, reverse=True)
    for value in largest_first[:_MAX_CLASSES]:
        share = sizes[value] / label["labelled"]
        lines.append(f"  {share:6.1%}  {value!r} ({sizes[value]:,})")
    if len(sizes) > _MAX_CLASSES:
        lines.append(f"  and {count(len(sizes) - _MAX_CLASSES, 'smaller class')}")
    if "homophily" in label:
        chance = label["homophily_by_chance"]
        lines.append(f"  Homophily {label['homophily']:.2f}, against {chance:.2f} by chance")
    return lines


def _ceiling_lines(ceiling: dict[str, Any]) -> list[str]:
    """State the WL ceiling, and list some rows that look the same but have different labels."""
    lines = [ceiling_sentence(ceiling)]
    for clash in ceiling["clashes"][:_MAX_CLASHES]:
        rows = clash["items"][:_MAX_ROWS_OF_A_CLASH]
        examples = ", ".join(f"{row['name']!r} is {row['label']!r}" for row in rows)
        lines.append(f"  {clash['rows']:,} alike: {examples}")
    return lines
