"""Checks the body of a request, and turns its rows into tables.

Nothing in a body is ever given to a reader as it is, since a string would be taken for a path.
"""

from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.errors import CellError, InputError, quoted
from vicinal.io.formats.records import frame_of
from vicinal.tasks.forms import Form, Row, TableForm

MAX_TEXT_LENGTH = 20_000
MAX_SMILES_LENGTH = 2000  # RDKit can take a minute over a molecule that is ten times as long.
_UNNAMED = ""  # A plain list of rows is held as a map with this one key.
_FIELDS_OF_TABLES = "nodes", "edges", "pairs", "graphs"

Place = list[str | int]


class RequestError(Exception):
    """A request that gets this status. Each fault has a place in the body, and a message."""

    def __init__(self, status: int, *faults: tuple[Place, str]) -> None:
        self.status = status
        self.detail = [
            {"loc": ["body", *place], "msg": message, "type": "value_error"}
            for place, message in faults
        ]


def _scalar(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise ValueError("it must be a number, a string, true, false or null")
    if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
        raise ValueError(f"a string may have at most {MAX_TEXT_LENGTH:,} characters")
    return value


def _cell(value: Any) -> Any:
    return list(map(_scalar, value)) if isinstance(value, list) else _scalar(value)


def _id_as_row(value: Any) -> Any:
    return value if isinstance(value, dict) else {"id": value}


def _by_name(value: Any) -> Any:
    return value if isinstance(value, dict) else {_UNNAMED: value}


_Scalar = Annotated[Any, PlainValidator(_scalar)]
_Rows = list[dict[str, Annotated[Any, PlainValidator(_cell)]]]
_Tables = Annotated[dict[str, _Rows], BeforeValidator(_by_name)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    ids: list[Annotated[dict[str, _Scalar], BeforeValidator(_id_as_row)]] | None = None
    nodes: _Tables | None = None
    edges: _Tables | None = None
    pairs: _Rows | None = None
    graphs: _Rows | None = None
    top: Annotated[int, Field(ge=1)] | None = None
    at: _Scalar = None

    @classmethod
    def parse(cls, text: bytes | str, form: Form) -> "Body":
        try:
            body = cls.model_validate_json(text)
        except ValidationError as error:
            faults = [
                ([part for part in each["loc"] if part != _UNNAMED], each["msg"])
                for each in error.errors(include_input=False)[:20]
            ]
            raise RequestError(422, *faults) from error
        taken = [*form.tables, *form.options]
        for name, value in body:
            if value is not None and name not in taken:
                raise RequestError(
                    422, ([name], f"This model takes {quoted(taken)}, not {name!r}.")
                )
        return body

    def rows_of(self, field: str) -> dict[str, list[Row]]:
        """Return a field's rows, by the names of their tables."""
        value = getattr(self, field)
        return {} if value is None else _by_name(value)

    def count_rows(self, *fields: str) -> int:
        every = fields or ("ids", *_FIELDS_OF_TABLES)
        return sum(len(rows) for field in every for rows in self.rows_of(field).values())


class Tables(NamedTuple):
    """A body's rows as the arguments of `predict`."""

    arguments: dict[str, Any]
    places: dict[str, Place]  # This says where in the body each table is, by its name.

    @classmethod
    def of(cls, body: Body, form: Form, keeps_empty: bool) -> "Tables":
        tables = cls({}, {})
        for field in "ids", *form.tables:
            forms = form.tables.get(field, {})
            by_name = {}
            for name, rows in body.rows_of(field).items():
                if name != _UNNAMED and name not in forms:
                    raise RequestError(422, ([field, name], f"{field} may hold {quoted(forms)}."))
                if rows or keeps_empty:
                    own = next(iter(forms.values())) if len(forms) == 1 else forms.get(name)
                    by_name[name] = tables._table([field, name] if name else [field], rows, own)
            if _UNNAMED in by_name and len(by_name) > 1:
                raise RequestError(422, ([field], f"{field} may hold {quoted(forms)}."))
            is_one = _UNNAMED in by_name or len(forms) == 1
            tables.arguments[field] = (
                next(iter(by_name.values()), None) if is_one else by_name or None
            )
        return tables

    def error_for(self, error: InputError) -> RequestError:
        """Give an error the place of its cell, or else of the table that it starts by naming."""
        message = str(error)
        if isinstance(error, CellError) and error.place[0] in self.places:
            name, row, column = error.place
            return RequestError(422, ([*self.places[name], row, column], message))
        named = max((name for name in self.places if message.startswith(name)), key=len, default="")
        return RequestError(422, (self.places.get(named, []), message))

    def _table(self, place: Place, rows: list[Row], form: TableForm | None) -> Table:
        name = ".".join(map(str, place))
        self.places[name] = place
        columns = [] if form is None else [c for c in form.example if c not in form.optional]
        # A name that is misspelt in one row would otherwise pass for a blank there.
        for column in (each for each in columns if any(each in row for row in rows)):
            for number, row in enumerate(rows):
                if column not in row:
                    message = f"{name}, row {number + 1} has no {column!r}. For a blank, give null."
                    raise RequestError(422, ([*place, number, column], message))
        if form is not None and form.smiles:
            _check_lengths(place, rows, form)
        frame = frame_of(rows, [] if rows else columns or ["id"], origin=name)
        if len(frame) != len(rows):
            raise RequestError(
                422,
                (place, f"The rows of {name} are empty. They need {quoted(columns or ['id'])}."),
            )
        return Table(plain_types(frame), name)


def _check_lengths(place: Place, rows: list[Row], form: TableForm) -> None:
    """Any column that the model does not know by its name could be taken for the SMILES."""
    others = form.example.keys() - set(form.smiles)
    for number, row in enumerate(rows):
        for column in row.keys() - others:
            if isinstance(row[column], str) and len(row[column]) > MAX_SMILES_LENGTH:
                message = f"A SMILES may have at most {MAX_SMILES_LENGTH:,} characters."
                raise RequestError(422, ([*place, number, column], message))
