"""Describes what one model can be asked, so that a service can document and check its requests."""

import re
from collections import defaultdict
from typing import Any, Literal, NamedTuple, TypeAlias

Row: TypeAlias = dict[str, Any]

_COMPONENT = re.compile(r"(.+)\[(\d+)\]")


class Column(NamedTuple):
    """The type of `example` says whether a cell is a number, a flag, a vector, a list or text."""

    example: Any
    role: Literal["id", "smiles", "feature", "label"] = "feature"
    is_optional: bool = False  # Whether a table may lack it.
    may_be_blank: bool = True
    aliases: tuple[str, ...] = ()

    @property
    def is_number(self) -> bool:
        return isinstance(self.example, int | float) and self.role != "id"

    @property
    def is_vector(self) -> bool:
        return isinstance(self.example, list) and any(map(_is_number, self.example))


TableForm: TypeAlias = dict[str, Column]


class Form(NamedTuple):
    # For each argument of `predict` that takes tables, this has their forms by type or relation.
    tables: dict[str, dict[str, TableForm]]
    options: tuple[str, ...]  # These are any of top and at.
    # These are whole requests by their titles, with each table as a list of rows.
    examples: dict[str, dict[str, Any]]
    # Of several tables, a field that is a plain list holds the one that this names.
    predicted: str | None = None

    def usual_table(self, field: str) -> str | None:
        forms = self.tables.get(field, {})
        return next(iter(forms)) if len(forms) == 1 else self.predicted


class HeldSample(NamedTuple):
    """A little of what is held, for an example to refer to."""

    ids: dict[str, list[Any]]  # Each type of node or entity has one or two.
    time: float | None = None
    lists: frozenset[str] = frozenset()  # Held columns with these names hold lists.


def id_column(example: Any, *aliases: str | None) -> Column:
    return Column(example, "id", may_be_blank=False, aliases=tuple(filter(None, aliases)))


def feature_columns(row: Row, lists: frozenset[str] = frozenset()) -> TableForm:
    """Make a form from encoders' examples. Columns such as x[0] and x[1] become one vector."""
    components: dict[str, dict[int, float]] = defaultdict(dict)
    form = {}
    for name, value in row.items():
        if (component := _COMPONENT.fullmatch(name)) and _is_number(value):
            components[component[1]][int(component[2])] = float(value)
        else:
            form[name] = Column(str(value).split() if name in lists else value)
    for name, values in components.items():
        form[name] = Column([values.get(place, 0.0) for place in range(max(values) + 1)])
    return form


def example_row(form: TableForm) -> Row:
    return {name: column.example for name, column in form.items() if column.role != "label"}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)
