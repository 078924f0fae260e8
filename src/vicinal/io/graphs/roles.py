"""These functions find the columns that hold ids, edge ends and weights.

Throughout, `stated` holds what the user named, and `known` what a model was trained with.
"""

from collections.abc import Collection
from functools import cache

import polars as pl

from vicinal import scratch
from vicinal.data.cells import as_text
from vicinal.data.nodes import as_keys
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.io.formats.headers import default_names
from vicinal.notes import Notes
from vicinal.options import ColumnRoles

# These names are matched without regard to letter case, spaces and punctuation.
NODE_IDS = ["id", "node_id", "node", "vertex", "key", "name", "index"]
_STEMS = [
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("from", "to"),
    ("start", "end"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("origin", "destination"),
]
_SUFFIXES = ["", "id", "node", "nodeid"]
_ENDS = [
    *((source + suffix, target + suffix) for suffix in _SUFFIXES for source, target in _STEMS),
    ("id1", "id2"),
    ("node1", "node2"),
    ("u", "v"),
    ("protein1", "protein2"),
    ("head", "tail"),
    ("subject", "object"),
]
_WEIGHTS = ["weight", "edge_weight", "weights"]
_MAX_ID_CANDIDATES = 20


def edge_ends(
    edges: Table, stated: ColumnRoles, known: ColumnRoles | None, types: tuple[str, str] = ("", "")
) -> tuple[str, str]:
    """Return the source and target columns. `types` are the node types at the two ends.

    Stated columns come first, then those with usual names, and then the leftmost columns.
    """
    source = stated.source and edges.require(stated.source, "--source")
    target = stated.target and edges.require(stated.target, "--target")
    usual = _usual_ends(edges, known) or _ends_named_after_types(edges, types) or ()
    candidates = dict.fromkeys([*usual, *_columns_after_index(edges)])
    free = [name for name in candidates if name and name not in (source, target)]
    if len(free) < [source, target].count(None):
        raise InputError(
            f"{edges.name} needs a source and a target column, but has {quoted(edges.columns)}."
        )
    source = source or free.pop(0)
    target = target or free.pop(0)
    if source == target:
        raise InputError(f"--source and --target are both {source!r}.")
    return source, target


def _columns_after_index(edges: Table) -> list[str]:
    """Return the columns, without a leading one that holds a row index or an edge id."""
    if len(edges.columns) < 3:
        return edges.columns
    first, *rest = edges.columns
    is_unnamed_index = first == "column_1" and rest[0] != "column_2"
    is_edge_id = first == edges.find("id", "edge_id", "index")
    return rest if is_unnamed_index or is_edge_id else edges.columns


def _ends_named_after_types(edges: Table, types: tuple[str, str]) -> tuple[str, str] | None:
    """Return columns such as user_id and movie_id, if there is one for each end's type."""
    if not all(types):
        return None
    source, target = (edges.find(name, f"{name}_id") for name in types)
    return (source, target) if source and target and source != target else None


def _usual_ends(edges: Table, known: ColumnRoles | None) -> tuple[str, str] | None:
    """Return the first pair of columns with the trained names or with conventional ones."""
    trained = [(known.source, known.target)] if known else []
    for names in [*trained, *_ENDS]:
        source, target = map(edges.find, names)
        if source and target:
            return source, target
    return None


def with_first_row_restored(
    edges: Table, ids: list[pl.Series], stated: ColumnRoles, notes: Notes
) -> Table:
    """Turn the header back into the first edge, if its first two cells are the ids of nodes."""
    header = edges.columns
    if not edges.is_text or len(header) < 2 or stated.source or _usual_ends(edges, None):
        return edges
    id_columns = [edges[header[0]], edges[header[1]], *ids]
    parts = (column[rows] for column in id_columns for rows in scratch.slices(len(column)))
    if not any(as_text(part).is_in(header[:2]).any() for part in parts):
        return edges
    notes.say(f"{edges.name} has no header, so its first line is an edge.")
    first_row = pl.DataFrame({name: [name] for name in header})
    frame = pl.concat([first_row, edges.frame])
    frame.columns = default_names(frame.width)
    return edges.with_frame(frame)


def with_ends_split_out(edges: Table, stated: ColumnRoles) -> Table:
    """Add source and target columns to a Cytoscape table of names such as "A (binds) B"."""
    name = edges.find("shared name", "name")
    if not name or stated.source or _usual_ends(edges, None) or edges[name].dtype != pl.String:
        return edges
    ends = edges[name].str.extract_groups(r"^(?<source>.+?) \(.+\) (?<target>.+)$").struct.unnest()
    return edges if ends["source"].has_nulls() else edges.with_frame(ends.hstack(edges.frame))


def weight_column(
    edges: Table, stated: ColumnRoles, known: ColumnRoles | None, taken: Collection[str]
) -> str | None:
    """Return the column of weights, or None. A column in `taken` is used only if it is named."""
    if known is not None and known.weight is None:
        if stated.weight:
            raise InputError("The model was trained without weights, so --weight has no use.")
        return None
    if stated.weight:
        return edges.require(stated.weight, "--weight")
    if known is not None and known.weight:
        return edges.require(known.weight, "the model was trained with weights; see --weight")
    usual = edges.find(*_WEIGHTS)
    return None if usual in map(edges.find, taken) else usual


def node_type_of(nodes: Table, usual: dict[str, list[str]], edge_ids: dict[str, pl.Series]) -> str:
    """Return the type of a node table that was given without one.

    For each type, `usual` has likely names of its id column, and `edge_ids` the ids that edges use.
    """
    fitting = [name for name in usual if len(usual) == 1 or nodes.find(*usual[name])]
    if not fitting and nodes.columns:
        column = nodes.find(*NODE_IDS) or nodes.columns[0]
        fitting = [name for name in usual if _coverage(nodes[column], edge_ids[name]) > 0.5]
    if len(fitting) != 1:
        choices = " or ".join(f"--nodes {name}=FILE" for name in usual)
        raise InputError(f"Say which nodes {nodes.name} describes: {choices}.")
    return fitting[0]


def _coverage(values: pl.Series, edge_ids: pl.Series) -> float:
    """Return the share of the edges' ids that are among `values`."""
    if edge_ids.is_empty():
        return 1.0
    if values.dtype.is_nested():
        return 0.0
    return int(edge_ids.is_in(as_keys(values).implode()).sum()) / len(edge_ids)


def id_column(
    nodes: Table, stated: str | None, usual: list[str | None], edge_ids: pl.Series
) -> str:
    """Return the column of the node table that holds the ids that the edges use."""

    @cache
    def coverage(column: str) -> float:
        return _coverage(nodes[column], edge_ids)

    def holds_ids(column: str) -> bool:
        return coverage(column) > 0.5 and nodes[column].n_unique() > 0.9 * len(nodes)

    by_name = nodes.require(stated, "--id") if stated else nodes.find(*usual, *NODE_IDS)
    if by_name and (coverage(by_name) > 0.9 or len(nodes) == 0):
        return by_name
    candidates = filter(holds_ids, nodes.columns[:_MAX_ID_CANDIDATES])
    by_content = max(candidates, key=coverage, default=None)
    if by_name is None:
        if by_content:
            return by_content
        raise InputError(
            f"No column of {nodes.name} holds the ids that the edges use, such as "
            f"{quoted(edge_ids[:3])}. Name it with --id."
        )
    if by_content and not stated and coverage(by_content) > coverage(by_name) + 0.1:
        raise InputError(
            f"{nodes.name}: only {coverage(by_name):.0%} of the nodes in the edges are in column "
            f"{by_name!r}, but {by_content!r} fits. Give --id {by_content}."
        )
    if coverage(by_name) == 0:
        raise InputError(
            f"{nodes.name}: column {by_name!r} holds ids such as {quoted(nodes[by_name][:3])}, "
            f"but the edges use others, such as {quoted(edge_ids[:3])}. "
            "Check --id, --source and --target."
        )
    return by_name
