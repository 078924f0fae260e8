"""Which table holds which node type or relation."""

import os
import re
from collections.abc import Mapping
from typing import Any

from vicinal.errors import InputError
from vicinal.graph.graph import Relation
from vicinal.io.reading import Source

_NAMED = re.compile(r"([^=/\\]+)=(.+)")


def node_sources(given: Any) -> dict[str | None, list[Source]]:
    """By type. Those given without one are under None."""
    sources: dict[str | None, list[Source]] = {}
    for name, source in entries(given):
        sources.setdefault(name, []).append(source)
    return sources


def edge_sources(given: Any, unnamed: Relation | None) -> dict[Relation, Source]:
    """By relation. A table given without one is `unnamed`'s, and must be the only table."""
    tables = entries(given)
    sources = {}
    if not tables:
        raise InputError("Give the table of edges as --edges.")
    for name, source in tables:
        parts = name.split(":") if isinstance(name, str) else name
        if parts is None and unnamed and len(tables) == 1:
            parts = unnamed
        if parts is None or len(parts) != 3 or not all(parts):
            raise InputError("Give each edge table its types, as in --edges user:rated:movie=FILE.")
        if Relation(*parts) in sources:
            raise InputError(
                f"There are two tables for {':'.join(parts)}. Join them, or rename one."
            )
        sources[Relation(*parts)] = source
    return sources


def entries(given: Any) -> list[tuple[Any, Source]]:
    if isinstance(given, Mapping):
        return [(name, source) for name, each in given.items() for _, source in entries(each)]
    if isinstance(given, list):
        return [entry for each in given for entry in entries(each)]
    if isinstance(given, str) and not os.path.exists(given) and (named := _NAMED.fullmatch(given)):  # noqa: PTH110
        return [(named[1], named[2])]
    return [] if given is None else [(None, given)]
