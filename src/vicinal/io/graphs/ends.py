"""These functions find the columns where edges start and end.

Throughout, `stated` holds what the user named, and `known` what a model was trained with.
"""

import re
from collections.abc import Collection

import polars as pl

from vicinal import scratch
from vicinal.data.cells import as_text
from vicinal.data.nodes import as_keys
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.io.formats.headers import default_names
from vicinal.io.graphs.roles import WEIGHTS
from vicinal.notes import Notes
from vicinal.options import ColumnRoles

_STEMS = [
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("from", "to"),
    ("start", "end"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("origin", "destination"),
]
_SUFFIXES = ["", "id", "node", "nodeid"]
_ENDS = [
    *((source + suffix, target + suffix) for suffix in _SUFFIXES for source, target in _STEMS),
    ("id1", "id2"),
    ("node1", "node2"),
    ("vertex1", "vertex2"),
    ("u", "v"),
    ("protein1", "protein2"),
    ("head", "tail"),
    ("subject", "object"),
]
USUAL_SOURCES, USUAL_TARGETS = (tuple(dict.fromkeys(names)) for names in zip(*_ENDS, strict=True))
SAMPLED_ROWS = 50_000
MIN_ROWS_TO_JUDGE = 20
_MOST_CANDIDATES = 5
_RELATIONS = "kinds of relation"
_DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d)\b"
_FRACTION = r"^-?\d*\.\d*[1-9]\d*$"
_MEASURE_NAME = re.compile(r"(?i)rating|score|stars|amount|price|quantity|year|date|time(stamp)?")
_EVENT_ID_NAME = re.compile(
    r"(?i)(tx|txn|transaction|row|event|order|payment|record|link|message|call|trip)\W?_?(id|no)"
)


def edge_ends(
    edges: Table,
    stated: ColumnRoles,
    known: ColumnRoles | None,
    notes: Notes,
    types: tuple[str, str] = ("", ""),
    reserved: Collection[str] = (),
) -> tuple[str, str]:
    """Return the source and target columns. `types` are the node types at the two ends.

    Stated columns come first, then those with the trained names or usual ones, and then the
    leftmost, unless their cells show otherwise. A column in `reserved` has another role.
    """
    source = stated.source and edges.require(stated.source, "--source")
    target = stated.target and edges.require(stated.target, "--target")
    if source and source == target:
        raise InputError(f"--source and --target are both {source!r}.")
    if source and target:
        return source, target

    taken = edges.find_all([*reserved, stated.weight, edges.find(*WEIGHTS)])
    possible = edges.without(taken)
    possible = possible if len(possible) >= 2 else edges.columns
    leftmost = _after_index(edges, possible)
    named = _trained_ends(edges, known) or usual_ends(edges, possible)
    named = named or _ends_named_after_types(edges, types)
    if not (named or source or target):
        named = _ends_by_content(edges, leftmost, types[0] == types[1], notes)
    candidates = dict.fromkeys([*(named or ()), *leftmost, *edges.columns])
    free = [name for name in candidates if name not in (source, target)]
    if len(free) < [source, target].count(None):
        raise InputError(
            f"{edges.name} needs a source and a target column, but has {quoted(edges.columns)}."
        )
    return source or free.pop(0), target or free.pop(0)


def _holds_dates(cells: pl.Series) -> bool:
    return cells.dtype.is_temporal() or _mostly_match(cells, _DATE)


def _seems_a_measure(cells: pl.Series) -> bool:
    is_named_so = bool(_MEASURE_NAME.fullmatch(cells.name))
    return is_named_so or _holds_dates(cells) or _mostly_match(cells, _FRACTION)


def _mostly_match(cells: pl.Series, pattern: str) -> bool:
    if not _is_plain(cells):
        return False
    sample = as_text(cells[:MIN_ROWS_TO_JUDGE])
    return sample.str.contains(pattern).sum() > len(sample) / 2


def _is_plain(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and cells.dtype != pl.Binary


def _after_index(edges: Table, columns: list[str]) -> list[str]:
    """Drop a leading column that holds a row index or an edge id, if two others remain."""
    if len(columns) < 3:
        return columns
    is_unnamed_index = columns[0] == "column_1" and edges.columns[1] != "column_2"
    is_edge_id = columns[0] == edges.find("id", "edge_id", "index")
    return columns[1:] if is_unnamed_index or is_edge_id else columns


def _trained_ends(edges: Table, known: ColumnRoles | None) -> tuple[str, str] | None:
    source, target = map(edges.find, (known.source, known.target) if known else (None, None))
    return (source, target) if source and target else None


def usual_ends(edges: Table, possible: Collection[str]) -> tuple[str, str] | None:
    """Return the first pair of possible columns with conventional names."""
    for names in _ENDS:
        source, target = map(edges.find, names)
        if source and target and {source, target} <= set(possible):
            is_period = names == ("start", "end") and _holds_dates(edges[source])
            if not is_period or len(possible) < 4:
                return source, target
    return None


def _ends_named_after_types(edges: Table, types: tuple[str, str]) -> tuple[str, str] | None:
    """Return columns such as user_id and movie_id, if there is one for each end's type."""
    if not all(types):
        return None
    source, target = (edges.find(name, f"{name}_id") for name in types)
    return (source, target) if source and target and source != target else None


def _ends_by_content(
    edges: Table, leftmost: list[str], is_one_type: bool, notes: Notes
) -> tuple[str, str] | None:
    """Return other columns than the first two if the cells show them, and warn of any doubt."""
    names = [name for name in leftmost[:_MOST_CANDIDATES] if _is_plain(edges[name])]
    if len(names) < 3:
        return None
    ids = {name: as_keys(edges[name][:SAMPLED_ROWS]).drop_nulls() for name in names}
    doubt = _doubtful_column(edges, ids)
    if doubt is None:
        return None
    doubtful, kind = doubt
    others = [name for name in names if name != doubtful and not _seems_a_measure(edges[name])]
    is_bare_triple = kind == _RELATIONS and edges.columns == default_names(3)
    has_alike_ends = len(others) >= 2 and _name_the_same_things(ids[others[0]], ids[others[1]])
    is_settled = is_one_type and len(others) >= 2 and (is_bare_triple or has_alike_ends)
    source, target = (others if is_settled else names)[:2]
    if is_settled or has_alike_ends or kind != _RELATIONS:
        notes.warn(
            f"{edges.name}: {doubtful!r} seems to hold {kind}. Edges run from {source!r} to "
            f"{target!r}. If that is wrong, give --source and --target."
        )
    return (source, target) if is_settled else None


def _doubtful_column(edges: Table, ids: dict[str, pl.Series]) -> tuple[str, str] | None:
    """Find one of the first two columns that is unlike an end, and say what it seems to hold."""
    first, second, third = list(ids)[:3]
    measures = [name for name in (first, second) if _seems_a_measure(edges[name])]
    if measures and not (len(measures) == 2 and _overlap(ids[first], ids[second])):
        return measures[0], "dates or amounts"
    if _EVENT_ID_NAME.fullmatch(first) and not ids[first].is_duplicated().any():
        return first, "the rows' own ids"
    are_few = ids[second].n_unique() < min(ids[first].n_unique(), ids[third].n_unique())
    are_relations = (
        are_words(ids[second])
        and (are_few or _name_the_same_things(ids[first], ids[third]))
        and not _overlap(ids[second], pl.concat([ids[first], ids[third]]))
        and are_words(ids[first]) == are_words(ids[third])
    )
    has_evidence = are_words(ids[third]) or _name_the_same_things(ids[first], ids[third])
    return (second, _RELATIONS) if are_relations and has_evidence else None


def are_words(ids: pl.Series) -> bool:
    return not ids.str.contains(r"^-?[\d.]+$").any()


def _name_the_same_things(a: pl.Series, b: pl.Series) -> bool:
    """Small numbers are often equal by chance, so they must overlap more than words."""
    if are_words(a):
        return _overlap(a, b) > 0.1
    return len(a) >= MIN_ROWS_TO_JUDGE and _overlap(a, b) > 0.5


def _overlap(a: pl.Series, b: pl.Series) -> float:
    """Return the Jaccard index of two columns' values."""
    in_a, in_b = set(a.unique()), set(b.unique())
    return len(in_a & in_b) / max(len(in_a | in_b), 1)


def with_first_row_restored(
    edges: Table, ids: list[pl.Series], stated: ColumnRoles, notes: Notes
) -> Table:
    """Turn the header back into the first edge, if its first two cells are the ids of nodes."""
    header = edges.columns
    if not edges.is_text or len(header) < 2 or stated.source or usual_ends(edges, edges.columns):
        return edges
    id_columns = [edges[header[0]], edges[header[1]], *ids]
    parts = (column[rows] for column in id_columns for rows in scratch.slices(len(column)))
    if not any(as_text(part).is_in(header[:2]).any() for part in parts):
        return edges
    notes.say(f"{edges.name} has no header, so its first line is an edge.")
    first_row = pl.DataFrame({name: [name] for name in header})
    frame = pl.concat([first_row, edges.frame])
    frame.columns = default_names(frame.width)
    return edges.with_frame(frame)


def with_ends_split_out(edges: Table, stated: ColumnRoles) -> Table:
    """Add source and target columns to a Cytoscape table of names such as "A (binds) B"."""
    name = edges.find("shared name", "name")
    if (
        not name
        or stated.source
        or usual_ends(edges, edges.columns)
        or edges[name].dtype != pl.String
    ):
        return edges
    ends = edges[name].str.extract_groups(r"^(?<source>.+?) \(.+\) (?<target>.+)$").struct.unnest()
    return edges if ends["source"].has_nulls() else edges.with_frame(ends.hstack(edges.frame))
