"""Handles ids that are equal but name different things, such as user 5 and film 5."""

import re

import polars as pl

from vicinal.data.nodes import as_keys
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.io.graphs.ends import MIN_ROWS_TO_JUDGE, SAMPLED_ROWS, are_words, usual_ends
from vicinal.notes import Notes

# Neo4j declares an id's space in a header such as personId:ID(Actor).
_ID_IN_SPACE = re.compile(r".*:(?:START_|END_)?ID\((.+?)\).*")
# An end that is named like this is of the same kind as the other.
_ROLE_NAME = re.compile(r"(?i)follow|friend|parent|child|manager|boss|mentor|cit(ed|ing)|reference")
_PERSON = re.compile(
    r"(?i)user|customer|client|buyer|member|reader|viewer|student|patient|author|card"
)
_THING = re.compile(
    r"(?i)item|movie|film|product|book|song|track|article|paper|shop|store|merchant|course"
)


def with_id_spaces_apart(tables: list[Table], notes: Notes) -> list[Table]:
    """Put the name of its space before each id, if any id is used in two spaces."""
    spaces = [_spaces_in(table) for table in tables]
    ids_by_space: dict[str, list[pl.Series]] = {}
    for table, by_column in zip(tables, spaces, strict=True):
        for column, space in by_column.items():
            ids_by_space.setdefault(space, []).append(as_keys(table[column]).drop_nulls())
    if len(ids_by_space) < 2:
        return tables
    distinct = pl.concat([pl.concat(ids).unique() for ids in ids_by_space.values()])
    if not distinct.is_duplicated().any():
        return tables
    notes.say(f"The id spaces {quoted(ids_by_space)} share ids, so each id starts with its space.")
    return [
        table.with_frame(
            table.frame.with_columns(
                (f"{space}:" + as_keys(table[column])).alias(column)
                for column, space in by_column.items()
            )
        )
        for table, by_column in zip(tables, spaces, strict=True)
    ]


def _spaces_in(table: Table) -> dict[str, str]:
    matches = map(_ID_IN_SPACE.fullmatch, table.columns)
    return {match[0]: match[1] for match in matches if match}


def warn_of_two_id_spaces(edges: Table, source: str, target: str, notes: Notes) -> None:
    """Warn if one id in both columns is taken for one node, though it seems to name two things."""
    if usual_ends(edges, [source, target]) or _ROLE_NAME.search(source + target):
        return
    sources, targets = (as_keys(edges[name][:SAMPLED_ROWS]).unique() for name in (source, target))
    shared = sources.filter(sources.is_in(targets.implode())).sort()
    if shared.is_empty() or are_words(shared):  # Two things seldom share a name by chance.
        return
    if _name_two_things(source, target, sources, targets) or _count_two_things(sources, targets):
        notes.warn(
            f"{edges.name}: {source!r} {shared[0]} and {target!r} {shared[0]} are read as one "
            "node. If they are different things, such as a user and a film, give --bipartite. "
            "If other columns are the ends, give --source and --target."
        )


def _name_two_things(source: str, target: str, sources: pl.Series, targets: pl.Series) -> bool:
    """Say whether names such as user_id and item_id have no noun in common."""
    source_words, target_words = (
        set(re.findall(r"[a-z]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        for name in (source, target)
    )
    if (source_words & target_words) - {"id"}:
        return False
    is_person = [bool(_PERSON.search(name)) for name in (source, target)]
    is_thing = [bool(_THING.search(name)) for name in (source, target)]
    is_person_and_thing = any(is_person) and any(is_thing)
    are_keys = "id" in source_words and "id" in target_words
    return is_person_and_thing or (are_keys and _differ_in_number(sources, targets))


def _count_two_things(sources: pl.Series, targets: pl.Series) -> bool:
    """Say whether each column counts up from 0 or 1 without a gap, and to a far different end."""
    for keys in sources, targets:
        numbers = keys.cast(pl.Int64, strict=False).sort()
        if numbers.has_nulls() or numbers[0] not in (0, 1) or numbers[-1] > len(numbers):
            return False
    has_enough = min(len(sources), len(targets)) >= MIN_ROWS_TO_JUDGE
    return has_enough and _differ_in_number(sources, targets)


def _differ_in_number(sources: pl.Series, targets: pl.Series) -> bool:
    fewer, more = sorted([len(sources), len(targets)])
    return more > 1.3 * fewer
