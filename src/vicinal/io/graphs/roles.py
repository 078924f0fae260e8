"""Which columns hold ids, edge ends and weights."""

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

# Letter case, spaces and punctuation do not count.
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
_ENDS = [(a + tail, b + tail) for tail in ("", "id", "node", "nodeid") for a, b in _STEMS] + [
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
    edges: Table, layout: ColumnRoles, known: ColumnRoles | None, types: tuple[str, str] = ("", "")
) -> tuple[str, str]:
    source = layout.source and edges.require(layout.source, "--source")
    target = layout.target and edges.require(layout.target, "--target")
    by_type = [edges.find(name, f"{name}_id") for name in types if name]
    usual = _usual_ends(edges, known) or (by_type if len({*by_type} - {None}) == 2 else [])
    free = [n for n in [*usual, *_named_columns(edges)] if n and n not in (source, target)]
    free = list(dict.fromkeys(free))
    if len(free) < (source is None) + (target is None):
        raise InputError(
            f"{edges.name} needs a source and a target column, but has {quoted(edges.columns)}."
        )
    source = source or free.pop(0)
    target = target or free.pop(0)
    if source == target:
        raise InputError(f"--source and --target are both {source!r}.")
    return source, target


def _named_columns(edges: Table) -> list[str]:
    """Without an index or edge id in front."""
    first, *rest = edges.columns or [""]
    is_index = first == "column_1" and rest[:1] != ["column_2"]
    is_id = first == edges.find("id", "edge_id", "index")
    return rest if len(rest) >= 2 and (is_index or is_id) else edges.columns


def _usual_ends(edges: Table, known: ColumnRoles | None) -> tuple[str, str] | None:
    trained = [(known.source, known.target)] if known else []
    for names in [*trained, *_ENDS]:
        source, target = map(edges.find, names)
        if source and target:
            return source, target
    return None


def with_first_row_restored(
    edges: Table, ids: list[pl.Series], layout: ColumnRoles, notes: Notes
) -> Table:
    """A "header" that names nodes is the first edge of a file that has none."""
    header = edges.columns
    if not edges.is_text or len(header) < 2 or layout.source or _usual_ends(edges, None):
        return edges
    places = [edges[header[0]], edges[header[1]], *ids]
    parts = (place[rows] for place in places for rows in scratch.slices(len(place)))
    if not any(as_text(part).is_in(header[:2]).any() for part in parts):
        return edges
    notes.say(f"{edges.name} has no header, so its first line is an edge.")
    rows = pl.concat([pl.DataFrame({name: [name] for name in header}), edges.frame])
    return edges.with_frame(rows.rename(dict(zip(header, default_names(rows.width), strict=True))))


def with_ends_split_out(edges: Table, layout: ColumnRoles) -> Table:
    """Cytoscape's edge tables have only a name, such as "A (binds) B"."""
    name = edges.find("shared name", "name")
    if not name or layout.source or _usual_ends(edges, None) or edges[name].dtype != pl.String:
        return edges
    ends = edges[name].str.extract_groups(r"^(?<source>.+?) \(.+\) (?<target>.+)$").struct.unnest()
    return edges if ends["source"].has_nulls() else edges.with_frame(ends.hstack(edges.frame))


def weight_column(
    edges: Table, layout: ColumnRoles, known: ColumnRoles | None, taken: Collection[str]
) -> str | None:
    if known is not None and known.weight is None:
        if layout.weight:
            raise InputError("The model was trained without weights, so --weight has no use.")
        return None
    if layout.weight:
        return edges.require(layout.weight, "--weight")
    if known is not None and known.weight:
        return edges.require(known.weight, "the model was trained with weights; see --weight")
    usual = edges.find(*_WEIGHTS)
    return None if usual in map(edges.find, taken) else usual


def side_of(nodes: Table, usual: dict[str, list[str]], named: dict[str, pl.Series]) -> str:
    """The type of a node table that was given without one."""
    fitting = [name for name in usual if len(usual) == 1 or nodes.find(*usual[name])]
    if not fitting and nodes.columns:
        column = nodes.find(*NODE_IDS) or nodes.columns[0]
        fitting = [name for name in usual if _share(nodes[column], named[name]) > 0.5]
    if len(fitting) != 1:
        choices = " or ".join(f"--nodes {name}=FILE" for name in usual)
        raise InputError(f"Say which nodes {nodes.name} describes: {choices}.")
    return fitting[0]


def _share(values: pl.Series, named: pl.Series) -> float:
    if values.dtype.is_nested() or named.is_empty():
        return float(named.is_empty())
    return int(named.is_in(as_keys(values).implode()).sum()) / len(named)


def id_column(nodes: Table, stated: str | None, usual: list[str | None], named: pl.Series) -> str:
    """The column of the node table that holds the ids that the edges name."""

    @cache
    def share(column: str) -> float:
        return _share(nodes[column], named)

    def holds_ids(column: str) -> bool:
        return share(column) > 0.5 and nodes[column].n_unique() > 0.9 * len(nodes)

    chosen = nodes.require(stated, "--id") if stated else nodes.find(*usual, *NODE_IDS)
    if chosen and (share(chosen) > 0.9 or len(nodes) == 0):
        return chosen
    best = max(filter(holds_ids, nodes.columns[:_MAX_ID_CANDIDATES]), key=share, default=None)
    if chosen is None and best:
        return best
    if chosen is None:
        raise InputError(
            f"No column of {nodes.name} holds the ids that the edges use, such as "
            f"{quoted(named[:3])}. Name it with --id."
        )
    found = f"only {share(chosen):.0%} of the nodes in the edges are in column {chosen!r}"
    if best and not stated and share(best) > share(chosen) + 0.1:
        raise InputError(f"{nodes.name}: {found}, but {best!r} fits. Give --id {best}.")
    if share(chosen) == 0:
        raise InputError(
            f"{nodes.name}: column {chosen!r} holds ids such as {quoted(nodes[chosen][:3])}, "
            f"but the edges use others, such as {quoted(named[:3])}. "
            "Check --id, --source and --target."
        )
    return chosen
