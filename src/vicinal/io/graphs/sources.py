"""These functions work out which table holds which node type or relation."""

import os
import re
from collections.abc import Mapping
from typing import Any

from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.files import is_path
from vicinal.graph.graph import Relation
from vicinal.io.reading import Source, suffix_of

_NAMED = re.compile(r"([^=/\\]+)=(.+)")
_WITHOUT_ENCODING = (".parquet", ".pq", ".xlsx", ".xlsm", ".npz", ".npy", ".graphml", ".gexf")


def node_sources(given: Any) -> dict[str | None, list[Source]]:
    """Group the node tables by type. Those that were given without a type are under None."""
    sources: dict[str | None, list[Source]] = {}
    for name, source in entries(given):
        sources.setdefault(name, []).append(source)
    return sources


def edge_sources(given: Any, unnamed: Relation | None) -> dict[Relation, Source]:
    """Return the edge table of each relation.

    A table that was given without a relation belongs to `unnamed`, and must be the only table.
    """
    tables = entries(given)
    sources = {}
    if not tables:
        raise InputError("Give the table of edges as --edges.")
    for name, source in tables:
        parts = name.split(":") if isinstance(name, str) else name
        if parts is None and unnamed and len(tables) == 1:
            parts = unnamed
        if parts is None and len(tables) > 1:
            raise InputError(
                "There are several edge tables. If they hold one kind of edge, put their rows in "
                "one table. Otherwise give each its types, as in --edges user:rated:movie=FILE."
            )
        if parts is None or len(parts) != 3 or not all(parts):
            raise InputError("Give each edge table its types, as in --edges user:rated:movie=FILE.")
        relation = Relation(*parts)
        if relation in sources:
            raise InputError(
                f"There are two tables for {':'.join(relation)}. Join them, or rename one."
            )
        sources[relation] = source
    return sources


def entries(given: Any) -> list[tuple[Any, Source]]:
    """Flatten a table argument into pairs of a name, which may be None, and a source.

    The argument may be a source, a string "name=FILE", or a list or mapping of those.
    """
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [(name, source) for name, value in given.items() for _, source in entries(value)]
    is_list_of_rows = isinstance(given, list) and given and isinstance(given[0], tuple)
    if isinstance(given, list) and not is_list_of_rows:
        return [entry for item in given for entry in entries(item)]
    # Unlike Path.exists, this accepts a string that is too long for a file name.
    if isinstance(given, str) and not os.path.exists(given):  # noqa: PTH110
        named = _NAMED.fullmatch(given)
        if named:
            return [(named[1], named[2])]
    return [(None, given)]


def may_be_text(source: Source) -> bool:
    """Say whether `--encoding` may bear on a source. A `Table` has been read already."""
    is_text_file = is_path(source) and suffix_of(source) not in _WITHOUT_ENCODING
    return is_text_file or isinstance(source, Table)
