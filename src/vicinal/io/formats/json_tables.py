"""This module reads JSON that holds a table or a map from ids, in any of pandas' orients."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats.left_out import unused, warn_left_out
from vicinal.io.formats.node_link import END_NAMES, plain_name
from vicinal.io.formats.records import Edge, GraphFrames, frame_of, graph_frames, is_list_of
from vicinal.notes import Notes

_ROW_KEYS = ("data", "records", "rows", "results", "items", "values", "links")
_ID_NAMES = ("id", "node_id")
_LIKELY_ID_NAMES = (*_ID_NAMES, "node", "vertex", "key", "name", "smiles")
_FEW_COLUMNS = 20


def from_json(content: Any, path: Path, role: str, notes: Notes) -> pl.DataFrame | GraphFrames:
    """Read a list of rows, an object of columns or a map from ids."""
    if is_list_of(list, content) or is_list_of(dict, content):
        return frame_of(_records(content), origin=path)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a list of records, or a map from ids.")
    table = _try_pandas_layout(content, path, role)
    if table is not None:
        return table
    key = _key_of_rows(content, role)
    if key is not None:
        others = [(name, value) for name, value in content.items() if name != key]
        warn_left_out(path, unused("key", others), notes)
        return frame_of(_records(content[key]), origin=path)

    columns = _try_columns(content, role)
    if columns is not None:
        notes.say(f"{path}: each key is a column.")
        keys, records = columns
        return _indexed_table(keys, records, path, role, _LIKELY_ID_NAMES)
    if role == "edges" and not _are_rows_of_edges(content):
        return _from_neighbours(content, path)
    value_name = path.name.partition(".")[0]
    records = [each if isinstance(each, dict) else {value_name: each} for each in content.values()]
    return _indexed_table(list(content), records, path, role, _ID_NAMES)


def _records(rows: list[Any]) -> list[dict[str, Any]]:
    if is_list_of(dict, rows):
        return rows
    return [{f"column_{number}": cell for number, cell in enumerate(row, 1)} for row in rows]


def _try_pandas_layout(content: dict[str, Any], path: Path, role: str) -> pl.DataFrame | None:
    """Read the orients "split" and "table". Return None for any other object."""
    rows = content.get("data", [])
    if content.keys() == {"schema", "data"} and is_list_of(dict, rows):
        keys = [row.get("index") for row in rows]
        if not _are_row_numbers(keys):
            return frame_of(rows, origin=path)
        records = [{name: row[name] for name in row if name != "index"} for row in rows]
    elif content.keys() - {"index"} == {"columns", "data"} and is_list_of(list, rows):
        names = content["columns"]
        keys = content.get("index", list(range(len(rows))))
        fits = isinstance(names, list) and isinstance(keys, list) and len(keys) == len(rows)
        if not fits or any(len(row) != len(set(map(str, names))) for row in [names, *rows]):
            raise InputError(f"{path}: 'data' needs one cell for each index and distinct column.")
        records = [dict(zip(map(str, names), row, strict=True)) for row in rows]
    else:
        return None
    return _indexed_table(keys, records, path, role, _LIKELY_ID_NAMES)


def _key_of_rows(content: dict[str, Any], role: str) -> str | None:
    """Return the key that the table is under, as in {"count": 2, "data": [...]}, if any."""
    for key in (role, *_ROW_KEYS):
        rows = content.get(key)
        if rows and (is_list_of(dict, rows) or is_list_of(list, rows)):
            return key
    lists = [key for key, value in content.items() if isinstance(value, list)]
    if len(lists) == 1 and content[lists[0]] and is_list_of(dict, content[lists[0]]):
        return lists[0]
    return None


def _try_columns(
    content: dict[str, Any], role: str
) -> tuple[list[Any], list[dict[str, Any]]] | None:
    """Return the index and the rows if each key is a column. Return None if each is an id."""
    values = list(content.values())
    if not values or not values[0]:
        return None
    if is_list_of(list, values) and len(set(map(len, values))) == 1:
        keys = list(range(len(values[0])))
        are_columns = _are_lists_columns(content, role)
    elif _are_alike(values):
        keys = list(values[0])
        are_columns = _are_records_columns(content, role)
    else:
        return None
    if not are_columns:
        return None
    return keys, [{name: column[key] for name, column in content.items()} for key in keys]


def _are_lists_columns(content: dict[str, list[Any]], role: str) -> bool:
    """Return whether equally long lists are columns, and not each id's neighbours or vector."""
    if role != "edges":
        return _has_name(content, _LIKELY_ID_NAMES) or _differ_in_kind(content.values())
    if _names_ends(content) and not content.keys() & {"u", "v"}:  # Those may well be ids.
        return True
    if any(str(cell) in content for column in content.values() for cell in column):
        return False
    has_repeats = any(len(set(map(str, cells))) < len(cells) for cells in content.values())
    is_long = _is_long(content, next(iter(content.values())))
    looks_like_table = has_repeats or is_long or _differ_in_kind(content.values())
    are_names = len(content) > 1 and not any(letter.isdigit() for letter in next(iter(content)))
    return _names_ends(content) or (are_names and looks_like_table)


def _are_records_columns(content: dict[str, dict[str, Any]], role: str) -> bool:
    """Return whether records with the same keys are columns, which is pandas' default, or rows."""
    inner = next(iter(content.values()))
    if _names_ends(inner) or _has_name(inner, _LIKELY_ID_NAMES) or inner.keys() <= content.keys():
        return False
    if _names_ends(content) or _has_name(content, _LIKELY_ID_NAMES):
        return True
    # A column holds one kind of value, while a row may mix them.
    if _differ_in_kind([record[key] for record in content.values()] for key in inner):
        return False
    if _differ_in_kind(record.values() for record in content.values()):
        return True
    if role == "edges":
        return all(map(str.isdigit, inner)) and _is_long(content, inner, times=1)
    return _is_long(content, inner)


def _are_rows_of_edges(content: dict[str, Any]) -> bool:
    """Return whether each value is the record of an edge, and not a map of neighbours."""
    values = list(content.values())
    if not values or not _are_alike(values):
        return False
    is_numbered = all(map(str.isdigit, content)) and not any(map(str.isdigit, values[0]))
    return _names_ends(values[0]) or is_numbered


def _are_alike(values: list[Any]) -> bool:
    return is_list_of(dict, values) and all(each.keys() == values[0].keys() for each in values)


def _has_name(keys: Iterable[str], names: Collection[str]) -> bool:
    return any(key.lower() in names for key in keys)


def _names_ends(keys: Collection[str]) -> bool:
    names = set(map(plain_name, keys))
    return any(names.issuperset(ends) for ends in END_NAMES)


def _is_long(columns: Collection[Any], rows: Collection[Any], times: int = 2) -> bool:
    return len(columns) <= _FEW_COLUMNS and len(rows) > times * len(columns)


def _differ_in_kind(groups: Iterable[Iterable[Any]]) -> bool:
    """Return whether each group holds one kind of value, but not all hold the same."""
    kinds = [
        {float if type(cell) is int else type(cell) for cell in cells if cell is not None}
        for cells in groups
    ]
    return all(len(kind) <= 1 for kind in kinds) and len(set().union(*kinds)) > 1


def _are_row_numbers(keys: list[Any]) -> bool:
    return all(str(key) == str(number) for number, key in enumerate(keys))


def _indexed_table(
    keys: list[Any], records: list[dict[str, Any]], path: Path, role: str, id_names: Collection[str]
) -> pl.DataFrame:
    """Build a table whose column "id" holds the keys, unless they only number the rows.

    They do if they count from 0 and the records have one of `id_names`.
    """
    if role == "edges":
        only_number_rows = all(str(key).isdigit() for key in keys)
    else:
        only_number_rows = _are_row_numbers(keys) and _has_name(next(iter(records), ()), id_names)
    if records and only_number_rows:
        return frame_of(records, origin=path)
    rows = []
    for key, record in zip(keys, records, strict=True):
        has_other_id = str(record.get("id", key)) != str(key)
        rows.append(record | {"id": key} | ({"id_attribute": record["id"]} if has_other_id else {}))
    return frame_of(rows, ["id"], origin=path)


def _from_neighbours(content: dict[str, Any], path: Path) -> GraphFrames:
    """Read a map from ids to a list of neighbours, or to a map from those to weights or records."""
    edges = []
    # A full matrix lists every pair, and there 0 means that the two are not joined.
    is_matrix = _are_alike(list(content.values()))
    for source, neighbours in content.items():
        if isinstance(neighbours, list):
            if any(isinstance(target, list | dict) for target in neighbours):
                raise InputError(f"{path}: the neighbours of {source!r} must be plain ids.")
            edges += [Edge(source, target, {}, directed=None) for target in neighbours]
        elif isinstance(neighbours, dict):
            for target, value in neighbours.items():
                if not (is_matrix and value in (0, None)):
                    edges += [Edge(source, target, each, None) for each in _attributes(value)]
        else:
            raise InputError(f"{path}: {source!r} must map to a list of its neighbours.")
    return graph_frames([(key, {}) for key in content], edges, path, is_text=True)


def _attributes(value: Any) -> list[dict[str, Any]]:
    """Return the attributes of each edge between two nodes. NetworkX numbers parallel edges."""
    if not isinstance(value, dict):
        return [{"weight": value}]
    parallel = list(value.values())
    is_numbered = parallel and all(map(str.isdigit, value)) and is_list_of(dict, parallel)
    return parallel if is_numbered else [value]
