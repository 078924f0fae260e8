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
_SAMPLED_ROWS = 50_000
_MIN_ROWS_TO_JUDGE = 20
_DATE_OR_FRACTION = r"^(\d{1,4}[-/]\d\d?[-/]\d{2,4}|\d\d?\.\d\d?\.\d{4})\b|^-?\d*\.\d*[1-9]\d*$"
_MEASURE_NAME = re.compile(
    r"(?i)rating|score|stars|amount|value|price|quantity|count|year|month|day|date|time|timestamp"
)
# An end that is named like this is of the same kind as the other.
_ROLE_NAME = re.compile(r"(?i)follow|friend|parent|child|manager|winner|loser|cit(ed|ing)|neighbo")
_ROW_ID_NAME = re.compile(r"(?i)(id|no|number|nr)$")
_PERSON = re.compile(
    r"(?i)user|customer|client|buyer|member|reader|viewer|student|patient|author|card"
)
_THING = re.compile(
    r"(?i)item|movie|film|product|book|song|track|article|paper|shop|store|merchant|course"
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
    leftmost that could hold ids. A column in `reserved` has another role.
    """
    source = stated.source and edges.require(stated.source, "--source")
    target = stated.target and edges.require(stated.target, "--target")
    if source and source == target:
        raise InputError(f"--source and --target are both {source!r}.")
    if source and target:
        return source, target

    taken = edges.find_all([*reserved, stated.weight, edges.find(*WEIGHTS)])
    possible = _possible_ends(edges, taken)
    named = _trained_ends(edges, known) or _usual_ends(edges, possible)
    named = named or _plainly_named_ends(edges, taken)
    named = named or _ends_named_after_types(edges, types)
    if not (named or source or target) and types[0] == types[1]:
        named = _ends_by_content(edges, possible, notes)
    candidates = dict.fromkeys([*(named or ()), *_after_index(edges, possible), *edges.columns])
    free = [name for name in candidates if name not in (source, target)]
    if len(free) < [source, target].count(None):
        raise InputError(
            f"{edges.name} needs a source and a target column, but has {quoted(edges.columns)}."
        )
    return source or free.pop(0), target or free.pop(0)


def _possible_ends(edges: Table, taken: Collection[str]) -> list[str]:
    """List the columns that have no other role and could hold ids, or all if too few remain."""
    free = edges.without(taken)
    for columns in [name for name in free if _could_hold_ids(edges[name])], free:
        if len(columns) >= 2:
            return columns
    return edges.columns


def _could_hold_ids(cells: pl.Series) -> bool:
    if cells.dtype.is_nested() or cells.dtype.is_temporal() or cells.dtype == pl.Binary:
        return False
    if _MEASURE_NAME.fullmatch(cells.name):
        return False
    sample = as_text(cells[:_MIN_ROWS_TO_JUDGE])
    return sample.str.contains(_DATE_OR_FRACTION).sum() <= len(sample) / 2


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


def _usual_ends(edges: Table, possible: Collection[str]) -> tuple[str, str] | None:
    """Return the first pair of possible columns with conventional names."""
    for names in _ENDS:
        source, target = map(edges.find, names)
        if source and target and {source, target} <= set(possible):
            return source, target
    return None


def _plainly_named_ends(edges: Table, taken: Collection[str]) -> tuple[str, str] | None:
    """Columns named source and target are the ends, whatever their ids look like."""
    source, target = edges.find("source"), edges.find("target")
    return (source, target) if source and target and not {source, target} & set(taken) else None


def _ends_named_after_types(edges: Table, types: tuple[str, str]) -> tuple[str, str] | None:
    """Return columns such as user_id and movie_id, if there is one for each end's type."""
    if not all(types):
        return None
    source, target = (edges.find(name, f"{name}_id") for name in types)
    return (source, target) if source and target and source != target else None


def _ends_by_content(edges: Table, possible: list[str], notes: Notes) -> tuple[str, str] | None:
    """Return other columns than the first two, if the first three show that those are wrong."""
    names = _after_index(edges, possible)[:3]
    if len(names) < 3 or not all(_could_hold_ids(edges[name]) for name in names):
        return None
    cells = [as_keys(edges[name][:_SAMPLED_ROWS]) for name in names]
    first, second, third = (set(column.drop_nulls().unique()) for column in cells)

    def overlap(a: set[str], b: set[str]) -> float:
        return len(a & b) / max(len(a | b), 1)

    is_word = [not column.str.contains(r"^-?[\d.]+$").any() for column in cells]
    is_bare_triple = edges.columns == default_names(3) and all(is_word)
    has_relation_between = (
        is_word[1]
        and len(second) < len(first)
        and not second & (first | third)
        and (overlap(first, third) > 0.1 or (is_bare_triple and len(second) < len(third)))
    )
    starts_with_row_id = (
        len(first) == len(cells[0]) >= _MIN_ROWS_TO_JUDGE
        and _ROW_ID_NAME.search(names[0])
        and overlap(second, third) > max(0.3, 2 * overlap(first, second))
    )
    if has_relation_between:
        ends, skipped, kind = (names[0], names[2]), names[1], "kinds of relation"
    elif starts_with_row_id:
        ends, skipped, kind = (names[1], names[2]), names[0], "the rows' own ids"
    else:
        return None
    notes.warn(
        f"{edges.name}: {skipped!r} seems to hold {kind}, so edges run from {ends[0]!r} to "
        f"{ends[1]!r}. If not, give --source and --target."
    )
    return ends


def warn_of_two_id_spaces(edges: Table, source: str, target: str, notes: Notes) -> None:
    """Warn if one id in both columns is taken for one node, though it seems to name two things."""
    if _usual_ends(edges, [source, target]):
        return
    sources, targets = (as_keys(edges[name][:_SAMPLED_ROWS]).unique() for name in (source, target))
    shared = sources.filter(sources.is_in(targets.implode())).sort()
    if len(shared) and (_name_two_things(source, target) or _count_two_things(sources, targets)):
        notes.warn(
            f"{edges.name}: {source!r} {shared[0]} and {target!r} {shared[0]} are read as one "
            "node. If they are different things, such as a user and a film, give --bipartite. "
            "If other columns are the ends, give --source and --target."
        )


def _name_two_things(source: str, target: str) -> bool:
    """Say whether names such as user_id and item_id have no noun in common."""
    source_words, target_words = (
        set(re.findall(r"[a-z]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        for name in (source, target)
    )
    if (source_words & target_words) - {"id"} or _ROLE_NAME.search(source + target):
        return False
    is_person = [bool(_PERSON.search(name)) for name in (source, target)]
    is_thing = [bool(_THING.search(name)) for name in (source, target)]
    is_person_and_thing = any(is_person) and any(is_thing)
    return is_person_and_thing or ("id" in source_words and "id" in target_words)


def _count_two_things(sources: pl.Series, targets: pl.Series) -> bool:
    """Say whether each column counts up from 0 or 1 without a gap, and to a far different end."""
    for keys in sources, targets:
        numbers = keys.cast(pl.Int64, strict=False).sort()
        if numbers.has_nulls() or numbers[0] not in (0, 1) or numbers[-1] > len(numbers):
            return False
    fewer, more = sorted([len(sources), len(targets)])
    return fewer >= _MIN_ROWS_TO_JUDGE and more > 1.3 * fewer


def with_first_row_restored(
    edges: Table, ids: list[pl.Series], stated: ColumnRoles, notes: Notes
) -> Table:
    """Turn the header back into the first edge, if its first two cells are the ids of nodes."""
    header = edges.columns
    if not edges.is_text or len(header) < 2 or stated.source or _usual_ends(edges, edges.columns):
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
        or _usual_ends(edges, edges.columns)
        or edges[name].dtype != pl.String
    ):
        return edges
    ends = edges[name].str.extract_groups(r"^(?<source>.+?) \(.+\) (?<target>.+)$").struct.unnest()
    return edges if ends["source"].has_nulls() else edges.with_frame(ends.hstack(edges.frame))
