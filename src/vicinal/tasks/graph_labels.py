"""Finds and reads the labels of whole graphs, and says which graphs may be split."""

from dataclasses import replace

import numpy as np

from vicinal.data.collection import Collection
from vicinal.data.labels import Label, read_labels
from vicinal.data.splits import SplitCandidates
from vicinal.errors import InputError, quoted
from vicinal.io.collections.in_memory import DescribedCollection
from vicinal.notes import Notes, count
from vicinal.settings import Request
from vicinal.tasks.molecule_groups import Groups
from vicinal.training import Run


def graph_label_names(graphs: Collection, request: Request) -> list[str]:
    """Return the labels that the user named, or else those that the graphs come with."""
    table = graphs.table
    if isinstance(graphs, DescribedCollection) and (names := request.label or graphs.label):
        # A vector, such as PyG's y, stands for all its components.
        return [column for name in names for column in table.find_all([name]) or [name]]
    return list(request.label or filter(None, [table.find("label", "attribute")]))


def graph_label_type(graphs: Collection, request: Request) -> str | None:
    """Return the type that the user stated, here or when the same labels were first read."""
    if isinstance(graphs, DescribedCollection) and request.label in ((), graphs.label):
        return request.data.label_type or graphs.label_type
    return request.data.label_type


def read_graph_labels(graphs: Collection, request: Request, notes: Notes) -> list[Label]:
    """A molecule that cannot be read has no label."""
    table = graphs.table
    names = graph_label_names(graphs, request)
    if not names:
        raise InputError(f"Name the column to predict with --label: {quoted(table.columns)}.")
    is_readable = graphs.is_readable()
    unread = np.flatnonzero(~is_readable)
    if graphs.molecules and len(unread):
        first = f"row {unread[0]}, from 0: {graphs.molecules.problems[int(unread[0])]}"
        if len(unread) == len(graphs):
            raise InputError(f"{table.name}: no molecule can be read ({first}). Check --smiles.")
        notes.warn(f"{table.name}: {count(len(unread), 'molecule')} cannot be read ({first}).")
    keys = graphs.molecules.column_names if graphs.molecules else [graphs.key]
    labels = read_labels(table, names, keys, graph_label_type(graphs, request), notes)
    return [replace(each, values=np.where(is_readable, each.values, np.nan)) for each in labels]


def graphs_to_split(
    graphs: Collection, labels: list[Label], groups: Groups, run: Run
) -> SplitCandidates:
    """The forms of one compound stay together, and so may those of one scaffold."""
    has_classes = labels[0].classes is not None
    may_move_scaffolds = groups.scaffolds is not None and not run.checkpoint.is_from_format_1
    return SplitCandidates.labelled(graphs.table, labels)._replace(
        identities=groups.identities,
        scaffolds=groups.scaffolds,
        spreads_strata=has_classes and may_move_scaffolds,
    )
