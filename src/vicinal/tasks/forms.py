"""Describes what one model can be asked, so that a service can document and check its requests."""

from typing import Any, NamedTuple, TypeAlias

Row: TypeAlias = dict[str, Any]


class TableForm(NamedTuple):
    example: Row  # It has a typical value for each column that the model reads.
    ids: tuple[str, ...] = ()  # These columns hold ids.
    smiles: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


class Form(NamedTuple):
    # For each argument of `predict` that takes tables, this has their forms by type or relation.
    tables: dict[str, dict[str, TableForm]]
    options: tuple[str, ...]  # These are any of ids, top and at.
    # These are whole requests by their titles, with each table as a list of rows.
    examples: dict[str, dict[str, Any]]


class HeldSample(NamedTuple):
    """A little of what is held, for an example to refer to."""

    ids: dict[str, list[Any]]  # Each type of node or entity has one or two.
    time: float | None = None
    lists: frozenset[str] = frozenset()  # Held columns with these names hold lists.
