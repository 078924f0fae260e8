"""These functions name the parts of a file that its reader did not use."""

from collections.abc import Iterable
from typing import Any

from vicinal.notes import Notes

_MAX_NAMED = 12
# These only describe a file, and the usual writers add them unasked.
_DESCRIPTIONS = {
    "comment",
    "creator",
    "description",
    "id",
    "label",
    "name",
    "title",
    "version",
    "format_version",
    "generated_by",
    "target_cytoscapejs_version",
    "shared_name",
    "suid",
    "selected",
    "__annotations",
}


def warn_left_out(name: object, parts: Iterable[str], notes: Notes) -> None:
    """Name the parts in one warning, if there are any. Each is a phrase, such as "the key 'x'"."""
    named = list(dict.fromkeys(parts))
    if len(named) > _MAX_NAMED:
        named[_MAX_NAMED:] = [f"and {len(named) - _MAX_NAMED:,} more"]
    if named:
        notes.warn(f"{name}: left out {'; '.join(named)}.")


def unused(kind: str, entries: Iterable[tuple[Any, Any]]) -> list[str]:
    """Return a phrase for each name and value, unless it is empty or only describes the file."""
    return [
        part(kind, name)
        for name, value in entries
        if value not in (None, "", [], {}) and str(name).lower() not in _DESCRIPTIONS
    ]


def part(kind: str, name: object) -> str:
    """Return a phrase such as "the sheet 'Notes'". `repr` escapes any control characters."""
    return f"the {kind} {str(name)[:60]!r}"
