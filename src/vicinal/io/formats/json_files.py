"""These functions parse JSON and JSON Lines files."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.files import parsing, read_text
from vicinal.io.formats.json_tables import from_json
from vicinal.io.formats.node_link import try_node_link
from vicinal.io.formats.records import GraphFrames, frame_of
from vicinal.limits import check_nesting
from vicinal.notes import Notes

JSON_LINES = (".jsonl", ".ndjson")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json_lines(path: Path, encoding: str) -> pl.DataFrame:
    """Read a file that has one JSON object on each line."""
    return _from_lines(read_text(path, encoding), path)


def read_json(path: Path, encoding: str, role: str, notes: Notes) -> pl.DataFrame | GraphFrames:
    """Read a JSON file as a table or a graph, according to its structure."""
    text = read_text(path, encoding).strip()
    decoder = _decoder(path)
    with parsing(path):
        content, end = decoder.raw_decode(text)
    if end < len(text):  # More than one value follows, so this is JSON Lines.
        return _from_lines(text, path)
    _check(content, text, path)
    graph = try_node_link(content, path, notes)
    return from_json(content, path, role, notes) if graph is None else graph


def _from_lines(text: str, path: Path) -> pl.DataFrame:
    decoder = _decoder(path)
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except InputError:
            raise
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {number}, is not one JSON object.")
        records.append(record)
    _check(records, text, path)
    return frame_of(records, origin=path)


def _decoder(path: Path) -> json.JSONDecoder:
    return json.JSONDecoder(object_pairs_hook=partial(_without_repeats, path))


def _without_repeats(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, refusing a key that is repeated with another value."""
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] is not value and record[key] != value:  # NaN differs even from itself.
                raise InputError(f"{path}: the key {key!r} is repeated, with another value.")
    return record


def _check(content: Any, text: str, path: Path) -> None:
    """Refuse values that are nested too deep, or text that holds half of a character."""
    level = [content]
    depth = 0
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        check_nesting(depth, str(path))
        level = [item for each in level for item in (each.values() if type(each) is dict else each)]
    if _SURROGATE.search(text):
        with parsing(path, "holds half of a Unicode character"):
            json.dumps(content, ensure_ascii=False).encode()
