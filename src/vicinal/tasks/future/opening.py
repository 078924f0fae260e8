"""Reads a database for `fit` or `inspect`, and settles what may be used of it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from vicinal.data.database import hindsight
from vicinal.data.database.database import Database
from vicinal.data.database.finding import find_database
from vicinal.data.database.names import table_and_columns, table_named
from vicinal.data.database.schema import Declared
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.io.databases.reading import read_database
from vicinal.notes import Notes
from vicinal.options import no_effect
from vicinal.settings import Request

Columns = set[tuple[str, str]]


class Opened(NamedTuple):
    database: Database  # It shows nothing after the present, if one was given.
    entity: str | None
    left_out: Columns  # These are no features, though --outcome may use them.
    categorical: Columns


def open_database(request: Request, notes: Notes) -> Opened:
    options = request.data
    unread: set[str] = set()

    def choose(names: list[str]) -> list[str]:
        unread.update(text for text in options.ignore if _is_within(text, names, options.ignore))
        return [name for name in names if not any(table_named(t, [name]) for t in options.ignore)]

    tables, declared = read_database(
        request.sources.database, request.roles.encoding, notes, choose
    )
    ignored = named_columns([t for t in options.ignore if t not in unread], tables, "--ignore")
    kept = {name: _without(table, name, ignored) for name, table in tables.items()}
    entity, id_column = _entity(request.forecast.entity, kept)
    database = find_database(
        kept, _declared_among(declared, ignored), request.schema, notes, id_column
    )
    database.warn_of_gaps(notes)
    database, forward = _without_forward_keys(database, notes)
    if at := request.forecast.at:
        database = database.until(database.schema.time_format().parse(at, "--at"))

    for warning in hindsight.period_warnings(database):
        notes.warn(warning)
    wanted = named_columns(options.feature, kept, "--feature")
    suspects = hindsight.suspects(database)
    for suspect in suspects:
        if suspect[:2] not in wanted:
            notes.warn(str(suspect))
    if wanted - {each[:2] for each in suspects}:
        notes.warn(no_effect("feature", "on a column that is used without it"))
    left_out = ignored | forward | {each[:2] for each in suspects if each.is_left_out} - wanted
    categorical = named_columns(options.categorical, kept, "--categorical")
    database = database.with_tables(tables)
    return Opened(database, entity, left_out, categorical)


def named_columns(texts: Iterable[str], tables: Mapping[str, Table], purpose: str) -> Columns:
    """Each text is TABLE.COLUMN, or the name of a column in any number of tables."""
    found = set()
    for text in texts:
        anywhere = {(name, column) for name, t in tables.items() for column in t.find_all([text])}
        is_qualified = any(table_named(text[:k], tables) for k, c in enumerate(text) if c == ".")
        if is_qualified or not anywhere:
            name, columns = table_and_columns(text, tables, purpose)
            if not columns:
                raise InputError(f"{purpose} takes TABLE.COLUMN, not {text!r}.")
            anywhere = {(name, column) for column in columns}
        found |= anywhere
    return found


def _is_within(text: str, names: Collection[str], ignored: Collection[str]) -> bool:
    """Say whether a text names an ignored table, or one of its columns."""
    return any(
        table_named(each, names) and text.casefold().startswith(f"{each.casefold()}.")
        for each in ignored
    ) or bool(table_named(text, names))


def _without(table: Table, name: str, ignored: Columns) -> Table:
    columns = [column for each, column in ignored if each == name]
    if len(columns) == len(table.columns) > 0:
        raise InputError(f"--ignore leaves {name!r} with no columns. Give --ignore {name}.")
    return table.drop(columns) if columns else table


def _entity(
    text: str | None, tables: Mapping[str, Table]
) -> tuple[str | None, tuple[str, str] | None]:
    """Return the entities' table, and the column that it is to be made from, if any."""
    if text is None:
        return None, None
    name, columns = table_and_columns(text, tables, "--entity")
    if len(columns) > 1:
        raise InputError(f"--entity takes TABLE or TABLE.COLUMN, not {text!r}.")
    if not columns or tables[name][columns[0]].is_unique().all():
        return name, None
    return columns[0], (name, columns[0])


def _declared_among(declared: Declared, ignored: Columns) -> Declared:
    def is_kept(table: str, columns: Iterable[str]) -> bool:
        return not any((table, column) in ignored for column in columns)

    return Declared(
        {
            name: columns
            for name, columns in declared.primary_keys.items()
            if is_kept(name, columns)
        },
        [key for key in declared.keys if is_kept(*key[:2]) and is_kept(*key[2:])],
    )


def _without_forward_keys(database: Database, notes: Notes) -> tuple[Database, Columns]:
    forward = hindsight.forward_keys(database)
    for key in forward:
        notes.warn(
            f"{key.name} looks written after its row's time, since it names later rows of "
            f"{key.parent}. It is left out."
        )
    schema = database.schema
    keys = [key for key in schema.keys if key not in forward]
    columns = {(key.table, column) for key in forward for column in key.columns}
    return replace(database, schema=replace(schema, keys=keys)), columns
