"""Summaries of the events that each node, or pair of nodes, had before a given time."""

from typing import NamedTuple

import numpy as np

from vicinal.arrays import Array, positions
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.features.encoded import EncodedTables
from vicinal.features.label_inputs import marked_labels

# Events are summed in full, and also with weights that decay by e in these shares of the training
# period. They are part of what a stored network means.
_LIFETIMES = np.array([np.inf, 1 / 4, 1 / 40, 1 / 400])
_SHORTEST_AGE = 1e-5  # As a share of the training period, any smaller age counts as now.
_SHRINKAGE = 1.0


class Totals(NamedTuple):
    """For each query, what came no later than its limit."""

    counts: Array  # [queries, lifetimes]
    sums: Array  # [queries, lifetimes, channels]
    last_values: Array  # [queries, channels]
    recency: Array  # [queries], which is 0 if there was no event.


class EventStream:
    """Dated values that each belong to a key, such as the ratings that a user received.

    A key's totals are built from its own earlier events alone, so no later event can change even
    their last digit.
    """

    def __init__(self, keys: Array, times: Array, values: Array | None, span: float) -> None:
        from vicinal.kernels.cpu.history import decayed_sums

        order = np.lexsort([times, keys])
        self._keys, first = np.unique(keys[order], return_index=True)
        # The extra key has no events. It stands for every key that is not here.
        self._offsets = np.r_[first, len(keys), len(keys)]
        self._times = times[order]
        self._span = span
        self._values = np.empty((len(keys), 0)) if values is None else values[order]
        with_counts = np.c_[np.ones(len(keys)), self._values]
        self._sums = decayed_sums(self._offsets, self._times, with_counts, span * _LIFETIMES)

    def totals(self, keys: Array, limits: Array) -> Totals:
        from vicinal.kernels.cpu.sampling import spans

        rows = positions(keys, self._keys) % (len(self._keys) + 1)
        first, stop = spans(self._offsets, rows, self._times, limits).T
        found = np.flatnonzero(stop > first)
        last = stop[found] - 1
        ages = limits[found] - self._times[last]

        sums = np.zeros((len(keys), *self._sums.shape[1:]), np.float32)
        decay = np.exp(-ages[:, None] / (self._span * _LIFETIMES))
        sums[found] = self._sums[last] * decay[:, :, None]
        last_values = np.zeros((len(keys), self._values.shape[1]), np.float32)
        last_values[found] = self._values[last]
        recency = np.zeros(len(keys), np.float32)
        recency[found] = recency_of(ages, self._span)
        return Totals(sums[:, :, 0], sums[:, :, 1:], last_values, recency)

    def features(self, keys: Array, limits: Array) -> Array:
        """Return log counts, means that are shrunk towards 0, the last values and their recency."""
        counts, sums, last_values, recency = self.totals(keys, limits)
        means = sums / (counts[:, :, None] + _SHRINKAGE)
        means = means.reshape(len(keys), means.shape[1] * means.shape[2])
        return np.column_stack([np.log1p(counts) / 2, means, last_values, recency])


def recency_of(ages: Array, span: float) -> Array:
    """Map ages to numbers that fall from 1 to 0 as their logarithm grows."""
    logs = np.log1p(ages.clip(0) / (span * _SHORTEST_AGE))
    return (1 - logs / np.log(10 / _SHORTEST_AGE)).clip(0)


def span_of(data: EncodedTables) -> float:
    assert data.clock is not None
    return data.clock.span


def streams_by_end(
    ends: Array, times: Array, values: Array | None, is_one_way: bool, span: float
) -> list[EventStream]:
    """Key events between two nodes by their source and by their target, or else by either end."""
    if is_one_way:
        return [EventStream(end, times, values, span) for end in ends]
    twice = None if values is None else np.repeat(values, 2, axis=0)
    return [EventStream(ends.T.ravel(), np.repeat(times, 2), twice, span)]


def edge_streams(data: EncodedTables) -> list[EventStream]:
    """Make the streams of each node's edges, for every relation."""
    dataset = data.dataset
    streams = []
    for relation in dataset.edges:
        # An undated row could mirror the very pair that is predicted.
        rows = ~timeline.is_undated(dataset, relation) if data.subject.is_pairs else slice(None)
        streams += streams_by_end(
            dataset.ends_of(relation)[:, rows],
            timeline.edge_times(dataset, relation)[rows],
            None,
            dataset.is_one_way(relation),
            span_of(data),
        )
    return streams


class PairHistory:
    """The earlier events between the two nodes of a pair, in each direction."""

    def __init__(self, data: EncodedTables, events: Examples, values: Array | None) -> None:
        assert events.time is not None
        self._space = data.subject.pair_space(data.dataset)
        keys = self._space.numbers(events.seeds)
        self._stream = EventStream(keys, events.time, values, span_of(data))

    def features(self, examples: Examples) -> Array:
        assert examples.time is not None
        directions = [examples.seeds]
        if self._space.is_ordered and self._space.is_one_type:
            directions.append(examples.seeds[::-1])
        limits = timeline.just_before(examples.time)
        return np.hstack(
            [self._stream.features(self._space.numbers(pairs), limits) for pairs in directions]
        )


def label_history(data: EncodedTables, targets: Targets) -> PairHistory:
    def build() -> PairHistory:
        events = data.labels.take(data.labels.is_labelled)
        return PairHistory(data, events, marked_labels(events.truth, targets)[:, :-1])

    return data.derive("label history", build)


def link_history(data: EncodedTables) -> PairHistory:
    def build() -> PairHistory:
        times = timeline.example_times(data.dataset, data.subject)
        return PairHistory(data, Examples(data.subject.seeds_in(data.dataset), time=times), None)

    return data.derive("link history", build)
