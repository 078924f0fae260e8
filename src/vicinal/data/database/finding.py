"""Settles a database's schema, from what it declares, what is inferred, and what the user says."""

from collections.abc import Mapping, Sequence

from vicinal.data.database.database import Database, with_derived_tables
from vicinal.data.database.dating import Dating
from vicinal.data.database.joining import id_values
from vicinal.data.database.key_search import KeySearch
from vicinal.data.database.names import table_and_columns, table_named
from vicinal.data.database.schema import Declared, Key, Schema
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.notes import Notes
from vicinal.options import SchemaOptions


def find_database(
    tables: Mapping[str, Table],
    declared: Declared,
    options: SchemaOptions,
    notes: Notes,
    entity_column: tuple[str, str] | None = None,
) -> Database:
    """`entity_column` holds the ids of things that have no table. They get one, of its name."""
    tables = dict(tables)
    derived = []
    if entity_column:
        derived = [_key_to_derived_table(entity_column, tables)]
        tables = with_derived_tables(tables, derived)
    given, removed = _given_keys(options.key, tables)
    search = KeySearch(tables, declared)
    settled = {key[:2] for key in [*derived, *given]} | removed
    keys = [*derived, *given, *(key for key in search.foreign_keys() if key[:2] not in settled)]
    if derived:
        keys = [key for key in keys if key.table != derived[0].parent]
        tables = with_derived_tables(tables, [k for k in keys if k.parent == derived[0].parent])
    keys.sort(key=str)

    dating = Dating(tables, keys, notes)
    dating.settle(options.time, skipped=[key.parent for key in derived])
    schema = Schema(
        primary_keys={name: search.primary_key(name, keys) for name in tables},
        keys=keys,
        own_times=dating.own,
        inherited_times=dating.inherited,
        derived=[key.parent for key in derived],
    )
    return Database.of(schema, tables, {key: dating.parents(key) for key in keys}, dating.times)


def _key_to_derived_table(entity_column: tuple[str, str], tables: Mapping[str, Table]) -> Key:
    table, column = entity_column
    if table_named(column, tables):
        raise InputError(f"The database already has a table {column!r}. Give that as --entity.")
    return Key(table, (column,), column, (column,))


def _given_keys(
    texts: Sequence[str], tables: Mapping[str, Table]
) -> tuple[list[Key], set[tuple[str, tuple[str, ...]]]]:
    """Return the keys that the user gave, and the columns that are to be no key."""
    keys = []
    removed = set()
    for text in texts:
        child, has_equals, parent = text.partition("=")
        table, columns = table_and_columns(child.strip(), tables, "--key")
        if columns and parent.strip().lower() == "none":
            removed.add((table, columns))
            continue
        wrong_form = InputError(f"--key takes TABLE.COLUMN=TABLE.COLUMN, not {text!r}.")
        if not has_equals:
            raise wrong_form
        key = Key(table, columns, *table_and_columns(parent.strip(), tables, "--key"))
        if not columns or len(columns) != len(key.parent_columns):
            raise wrong_form
        _check_given(key, tables)
        keys.append(key)
    return keys, removed


def _check_given(key: Key, tables: Mapping[str, Table]) -> None:
    listed = id_values(tables[key.parent], key.parent_columns).drop_nulls()
    if listed.n_unique() < 0.9 * len(listed):
        raise InputError(
            f"--key {key}: the values on the right repeat, so they name no one row. "
            "The table that refers to the other goes on the left."
        )
