"""Turns a request's rows into tables. Unlike a file's, their columns are never guessed at."""

from typing import Any

import polars as pl

from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.errors import CellError, InputError, quoted
from vicinal.io.formats.records import frame_of
from vicinal.notes import Notes
from vicinal.server.bodies import UNNAMED, Body
from vicinal.server.faults import Place, RequestError, for_clients
from vicinal.tasks.forms import Column, Form, Row, TableForm

MAX_SMILES_LENGTH = 2000  # RDKit can take a minute over a molecule that is ten times as long.


class RequestTables:
    """If it `keeps_empty` tables, an empty list is a table with no rows, and otherwise no table."""

    def __init__(self, form: Form, keeps_empty: bool, notes: Notes) -> None:
        self._form = form
        self._keeps_empty = keeps_empty
        self._notes = notes
        self._places: dict[str, Place] = {}  # This says where in the body each table is.

    def argument(self, body: Body, field: str) -> Table | dict[str, Table] | None:
        """Return a field of the body as the argument of `predict` that has its name."""
        forms = self._form.tables.get(field, {})
        given = body.rows_of(field)
        tables = {}
        for name, rows in given.items():
            key = self._form.usual_table(field) if name == UNNAMED and len(given) == 1 else name
            if key not in forms:
                raise RequestError(422, ([field], f"Give {field} as an object of {quoted(forms)}."))
            if rows or self._keeps_empty:
                tables[key] = self._table([field, name] if name else [field], rows, forms[key])
        return next(iter(tables.values()), None) if len(forms) == 1 else tables or None

    def error_for(self, error: InputError) -> RequestError:
        """Give an error the place of its cell, or else of the table that it starts by naming."""
        message = for_clients(str(error))
        if isinstance(error, CellError) and error.place[0] in self._places:
            name, row, column = error.place
            return RequestError(422, ([*self._places[name], row, column.rstrip()], message))
        named = max(
            (each for each in self._places if message.startswith(each)), key=len, default=""
        )
        return RequestError(422, (self._places.get(named, []), message))

    def _table(self, place: Place, rows: list[Row], form: TableForm) -> Table:
        """The table has the form's names and order, whatever the rows had."""
        name = ".".join(map(str, place))
        self._places[name] = place
        form = _with_components_apart(form, rows)
        keys = Table(pl.DataFrame(schema=list({key: None for row in rows for key in row})), name)
        cells: dict[str, list[Any]] = {}
        used = set()
        for title, column in form.items():
            key = keys.find(title, *(alias for alias in column.aliases if alias not in form))
            if key is not None or not column.is_optional:
                used.add(key)
                cells |= _cells(place, rows, key or title, title, column)
        if unused := [key for key in keys.columns if key not in used]:
            self._notes.warn(f"{name}: the model has no use for {quoted(unused)}.")
        records = [
            dict(zip(cells, values, strict=True)) for values in zip(*cells.values(), strict=True)
        ]
        return Table(plain_types(frame_of(records, cells, origin=name)), name)


def _with_components_apart(form: TableForm, rows: list[Row]) -> TableForm:
    """A vector may also be given as columns of numbers, named as in x[0]."""
    apart: TableForm = {}
    for title, column in form.items():
        if column.is_vector and rows and f"{title}[0]" in rows[0]:
            apart |= {f"{title}[{k}]": Column(each) for k, each in enumerate(column.example)}
        else:
            apart[title] = column
    return apart


def _cells(
    place: Place, rows: list[Row], key: str, title: str, column: Column
) -> dict[str, list[Any]]:
    """Check the cells under one key, and return them by the titles of the table's columns."""
    values = [row.get(key) for row in rows]
    has_numbers = any(isinstance(value, int | float) for value in values)
    has_lists = any(isinstance(value, list) for value in values)
    for number, (row, value) in enumerate(zip(rows, values, strict=True)):
        problem = None
        if key not in row and not column.is_optional:
            problem = "is missing." + " For a blank, give null." * column.may_be_blank
        elif value is not None:
            problem = _problem(value, column, has_numbers, has_lists)
        if problem:
            message = f"{'.'.join(map(str, place))}, row {number + 1}: {key!r} {problem}"
            raise RequestError(422, ([*place, number, key], message))
    if not column.is_vector or any(isinstance(value, str) for value in values):
        return {title: values}
    return {
        f"{title}[{k}]": [None if value is None else value[k] for value in values]
        for k in range(len(column.example))
    }


def _problem(value: Any, column: Column, has_numbers: bool, has_lists: bool) -> str | None:
    """Text is read as in a file. Beside real numbers, it could change how those are read."""
    is_text = isinstance(value, str)
    if column.is_vector and (has_lists or not is_text):
        is_right = isinstance(value, list) and len(value) == len(column.example)
        if not is_right or any(isinstance(each, str) for each in value):
            return f"must be a list of {len(column.example):,} numbers."
    elif isinstance(value, list):
        if column.is_number or column.role in ("id", "smiles"):
            return "must be one value, and not a list."
    elif is_text and column.is_number and has_numbers:
        return f"is the string {value[:80]!r}, though other rows have numbers. Give a number."
    elif is_text and column.role == "smiles" and len(value) > MAX_SMILES_LENGTH:
        return f"has more than {MAX_SMILES_LENGTH:,} characters."
    return None
