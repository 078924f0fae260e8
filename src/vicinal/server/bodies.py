"""Checks the shape of a request's body.

Nothing in a body is ever given to a reader as it is, since a string would be taken for a path.
"""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from vicinal.errors import quoted
from vicinal.server.faults import RequestError
from vicinal.tasks.forms import Form, Row

MAX_TEXT_LENGTH = 20_000
UNNAMED = ""  # A plain list of rows is held as a map with this one key.
_FIELDS_OF_TABLES = "nodes", "edges", "pairs", "graphs"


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
    return value if isinstance(value, dict) else {UNNAMED: value}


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
                ([part for part in each["loc"] if part != UNNAMED], each["msg"])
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
