"""Joins the labels that an edge model stores with those in the table that it is asked about."""

from dataclasses import replace

import numpy as np
import polars as pl

from vicinal.arrays import Array, positions
from vicinal.data import timeline
from vicinal.data.dataset import Dataset, EdgeSet
from vicinal.data.examples import FOLDS, KnownLabels, Subject
from vicinal.notes import Notes, count
from vicinal.tasks.pair_task import relation_of, renamed
from vicinal.tasks.stored_labels import StoredLabels


def as_only_edges(dataset: Dataset, subject: Subject, known: KnownLabels) -> Dataset:
    """Make the known labels, without any other column, the only edges of their relation."""
    relation = relation_of(subject)
    edges = dataset.edges[relation]
    sources, targets = known.seeds
    table = edges.table.with_frame(pl.DataFrame({str(edges.roles.source): sources}))
    bare = EdgeSet(table, replace(edges.roles, weight=None), sources, targets, weights=None)
    return renamed(dataset.with_edges(relation, bare), relation, "known labels")


def merged(
    stored: StoredLabels, dataset: Dataset, subject: Subject, truth: Array, notes: Notes
) -> KnownLabels:
    """Take every label in the table, and the stored ones of the pairs that it does not label."""
    stored_seeds = stored.seeds_in(dataset, subject)
    stored_identities = subject.identities(dataset, stored_seeds)
    seeds = subject.seeds_in(dataset)
    identities = subject.identities(dataset, seeds)
    is_given = ~np.isnan(truth).all(1)
    is_new = is_given & ~np.isin(identities, stored_identities)
    if stored.is_from_format_1:
        is_given = is_new
        is_kept = ~np.isnan(stored.truth).all(1)
    else:
        space = subject.pair_space(dataset)
        is_kept = ~np.isin(space.numbers(stored_seeds), space.numbers(seeds[:, is_given]))
    if is_new.any():
        notes.say(f"Using {count(int(is_new.sum()), 'new label')} to predict other edges.")

    # A pair keeps the fold that it had in training, and new pairs are dealt out in turn.
    distinct, first = np.unique(stored_identities, return_index=True)
    folds = stored.folds[first][positions(identities, distinct)]
    folds[is_new] = np.unique(identities[is_new], return_inverse=True)[1] % FOLDS
    return KnownLabels(
        np.hstack([stored_seeds[:, is_kept], seeds[:, is_given]]),
        np.concatenate([stored.truth[is_kept], truth[is_given]]),
        folds=np.r_[stored.folds[is_kept], folds[is_given]],
        hides_mirrors=not stored.is_from_format_1,
    )


def with_history(
    stored: StoredLabels, dataset: Dataset, subject: Subject, truth: Array, notes: Notes
) -> tuple[Dataset, Array]:
    """Put the stored edges that the table lacks before its rows, and return every row's labels.

    A row is known by its pair and its time. If it is blank, it gets back its stored label.
    """
    assert stored.times is not None
    relation = relation_of(subject)
    edges = dataset.edges[relation]
    times = np.full(len(edges), np.nan) if edges.times is None else edges.times
    truth = np.where(timeline.is_undated(dataset, relation)[:, None], np.nan, truth)
    if np.isnan(truth).all():
        notes.say(f"{edges.table.name} has no dated labels, so only those of training are known.")

    space = subject.pair_space(dataset)
    stored_seeds = stored.seeds_in(dataset, subject)
    pairs = space.numbers(np.hstack([stored_seeds, subject.seeds_in(dataset)]))
    events = pl.DataFrame({"pair": pairs, "time": np.r_[stored.times, times]}).to_struct()
    stored_events, table_events = np.split(events.rank("dense").to_numpy(), [len(stored.times)])
    distinct, first = np.unique(stored_events, return_index=True)
    found = positions(table_events.astype(np.int64), distinct.astype(np.int64))
    is_restored = (found >= 0) & np.isnan(truth).all(1)
    truth[is_restored] = stored.truth[first[found[is_restored]]]

    is_absent = ~np.isin(stored_events, table_events)
    absent = int(is_absent.sum())
    if absent:
        notes.say(f"Adding {count(absent, 'labelled edge')} from training, with blank columns.")
    longer = EdgeSet(
        edges.table.with_blank_rows(before=absent),
        edges.roles,
        np.r_[stored_seeds[0, is_absent], edges.sources],
        np.r_[stored_seeds[1, is_absent], edges.targets],
        weights=None if edges.weights is None else np.r_[np.ones(absent), edges.weights],
        times=np.r_[stored.times[is_absent], times],
    )
    return dataset.with_edges(relation, longer), np.concatenate([stored.truth[is_absent], truth])
