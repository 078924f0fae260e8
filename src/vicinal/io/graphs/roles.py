"""These functions find the columns that hold node ids and edge weights.

Throughout, `stated` holds what the user named, and `known` what a model was trained with.
"""

from collections.abc import Collection
from functools import cache

import polars as pl

from vicinal.data.nodes import as_keys
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, no_effect, option_names

# These names are matched without regard to letter case, spaces and punctuation.
NODE_IDS = ["id", "node_id", "node", "vertex", "key", "name", "index"]
WEIGHTS = ["weight", "edge_weight", "weights"]
_MAX_ID_CANDIDATES = 20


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
    usual = edges.find(*WEIGHTS)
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
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        return 0.0
    return int(edge_ids.is_in(as_keys(values).implode()).sum()) / len(edge_ids)


def id_column(
    nodes: Table,
    stated: str | None,
    usual: list[str | None],
    edge_ids: pl.Series,
    reserved: Collection[str],
) -> str:
    """Return the column of the node table that holds the ids that the edges use.

    A column in `reserved` has another role, so it is taken only if no other will do.
    """

    @cache
    def coverage(column: str) -> float:
        return _coverage(nodes[column], edge_ids)

    def holds_ids(column: str) -> bool:
        return coverage(column) > 0.5 and nodes[column].n_unique() > 0.9 * len(nodes)

    by_name = nodes.require(stated, "--id") if stated else nodes.find(*usual, *NODE_IDS)
    if by_name and (coverage(by_name) > 0.9 or len(nodes) == 0):
        return by_name
    candidates = list(filter(holds_ids, nodes.columns[:_MAX_ID_CANDIDATES]))
    free = [name for name in candidates if name not in nodes.find_all(reserved)]
    by_content = max(free or candidates, key=coverage, default=None)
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


def warn_of_unused_roles(
    stated: ColumnRoles, used: Collection[str], reason: str, notes: Notes
) -> None:
    """Name each option of `ColumnRoles` that was given, but is not among those `used`."""
    for name in option_names(ColumnRoles):
        if name not in used and getattr(stated, name) != getattr(ColumnRoles, name):
            notes.warn(no_effect(name, reason))
