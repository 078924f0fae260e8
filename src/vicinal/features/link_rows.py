"""The links of each source, as of any time, and the lists that held-out links are ranked in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vicinal.arrays import Array, Matrix, distinct, positions, ranges
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.data.rankings import Lists
from vicinal.data.triples import inverse
from vicinal.features.encoded import EncodedTables

_MOST_CELLS = 1 << 26  # Of more queries times targets than this, a sample of the sources is ranked.
_FEWEST_AND_MOST_QUERIES = 300, 5000
_QUERIES_WITH_TIME = 600  # Few sources are asked at several times each, up to this many in all.
_MOST_MOMENTS = 8


class Entries(NamedTuple):
    """Some of the links of each query, in order of the queries."""

    offsets: Array
    targets: Array
    later: Array  # Each link is followed by this many later ones of its query.


class LinkRows:
    """Links by their query, and then by time. A link that runs both ways is listed at both ends."""

    def __init__(self, data: EncodedTables, links: Examples) -> None:
        self._space = data.subject.pair_space(data.dataset)
        arcs = from_each_end(data, links)
        keys = self._keys_of(arcs)
        times = np.zeros(len(arcs)) if arcs.time is None else arcs.time
        order = np.lexsort([arcs.seeds[1], times, keys])
        self._arcs = arcs.take(order)
        self._times = times[order]
        keys = keys[order]
        is_first = np.diff(keys, prepend=-1) != 0
        self._keys = keys[is_first]
        # The extra row has no links. It stands for every query that is not here.
        self._offsets = np.r_[np.flatnonzero(is_first), len(keys), len(keys)]
        is_new_time = is_first | (np.diff(self._times, prepend=0) != 0)
        bounds = np.r_[np.flatnonzero(is_new_time), len(keys)]
        self._first_of_ties = np.r_[bounds[is_new_time.cumsum() - 1], len(keys)]
        self._after_ties = bounds[is_new_time.cumsum()]

    @classmethod
    def of(cls, data: EncodedTables) -> "LinkRows":
        return data.derive("link rows", lambda: cls(data, links_of(data)))

    def before(self, queries: Examples, most: int | None = None) -> Entries:
        """List the links that each query may see, or `most` of the latest and their ties."""
        first, stop, _ = self._spans(queries)
        if most is not None:
            first = self._first_of_ties[np.maximum(first, stop - most)]
        return self._entries(first, stop)

    def count_before(self, queries: Examples) -> Array:
        first, stop, _ = self._spans(queries)
        return stop - first

    def latest_times(self, queries: Examples) -> Array:
        """Return the time of each query's last visible link, or else just before its own."""
        assert queries.time is not None
        first, stop, _ = self._spans(queries)
        latest = np.r_[self._times, 0][stop - 1]
        return np.where(stop > first, latest, timeline.just_before(queries.time))

    def since(self, queries: Examples) -> Entries:
        """List each query's links from its own time on, or without times all of them."""
        first, stop, end = self._spans(queries)
        return self._entries(first if queries.time is None else stop, end)

    def matrix(self, entries: Entries) -> Matrix:
        """Mark the entries in a matrix of [queries, targets]."""
        return self.weighted(entries, np.ones(len(entries.targets))).sign()

    def weighted(self, entries: Entries, values: Array) -> Matrix:
        """Sum a value for each entry in a matrix of [queries, targets]."""
        shape = len(entries.offsets) - 1, self._space.targets
        parts = values, entries.targets, entries.offsets
        sums = sparse.csr_array(parts, shape, np.float32, copy=True)
        sums.sum_duplicates()
        return sums

    def excluded(self, queries: Examples, allows_repeats: bool) -> Matrix:
        """Mark the targets that are not ranked: those already linked, and a node itself."""
        marks = sparse.csr_array((len(queries), self._space.targets), dtype=np.float32)
        if not allows_repeats:
            marks = self.matrix(self.before(queries))
        if self._space.is_one_type and queries.relation is None:
            return (marks + one_hot(queries.seeds[0], self._space.targets)).sign()
        return marks

    def queries(self, moments: int = 1) -> Examples:
        """Ask each source at the time of its first link, and at up to this many evenly spaced."""
        first = self._offsets[:-2]
        steps = np.outer(np.diff(self._offsets[:-1]), np.arange(moments)) // moments
        last_of_ties = distinct(self._after_ties[(first[:, None] + steps).ravel()]) - 1
        chosen = self._arcs.take(last_of_ties)
        return replace(chosen, seeds=chosen.seeds[:1])

    def _keys_of(self, queries: Examples) -> Array:
        sources = queries.seeds[0].astype(np.int64)
        if queries.relation is None:
            return sources
        return sources + self._space.sources * queries.relation

    def _spans(self, queries: Examples) -> tuple[Array, Array, Array]:
        """Return where each query's links start, where the earlier ones end, and where all end."""
        from vicinal.kernels.cpu.sampling import spans

        rows = positions(self._keys_of(queries), self._keys) % (len(self._keys) + 1)
        first = self._offsets[rows]
        stop = end = self._offsets[rows + 1]
        if queries.time is not None:
            limits = timeline.just_before(queries.time)
            stop = spans(self._offsets, rows, self._times, limits)[:, 1]
        return first, stop, end

    def _entries(self, first: Array, stop: Array) -> Entries:
        sizes = stop - first
        arcs = ranges(first, sizes)
        later = np.repeat(stop, sizes) - self._after_ties[arcs]
        return Entries(np.r_[0, sizes.cumsum()], self._arcs.seeds[1, arcs], later)


def one_hot(columns: Array, width: int) -> Matrix:
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, np.arange(len(columns) + 1)), (len(columns), width))


def links_of(data: EncodedTables) -> Examples:
    """List the rows of the predicted relation."""
    time = timeline.example_times(data.dataset, data.subject) if data.clock else None
    return replace(data.subject.examples_in(data.dataset), time=time)


def from_each_end(data: EncodedTables, links: Examples) -> Examples:
    """Add the reverse of each link that runs both ways, and the inverse of each triple."""
    links = Examples(links.seeds, time=links.time, relation=links.relation)
    reverse = replace(links, seeds=links.seeds[::-1])
    if links.relation is not None:
        return Examples.joined([links, replace(reverse, relation=inverse(links.relation))])
    is_ordered = data.subject.pair_space(data.dataset).is_ordered
    return links if is_ordered else Examples.joined([links, reverse])


def lists_of(held_out: LinkRows, known: LinkRows, queries: Examples, allows_repeats: bool) -> Lists:
    """Leave out the queries whose held-out links are all excluded."""
    excluded = known.excluded(queries, allows_repeats)
    relevant = held_out.matrix(held_out.since(queries))
    relevant = relevant - relevant * excluded
    relevant.sort_indices()
    return Lists(queries, relevant, excluded).take(np.flatnonzero(np.diff(relevant.indptr)))


def held_out_lists(
    data: EncodedTables, pairs: Examples, also_known: Examples | None = None
) -> Lists:
    """Make lists of the links among `pairs`. Links among `also_known` are not ranked."""

    def only_links(examples: Examples) -> Examples:
        return examples.take(examples.truth[:, 0] == 1)

    def build() -> tuple[Examples, Lists]:
        held_out = LinkRows(data, only_links(pairs))
        known = LinkRows.of(data)
        if also_known is not None:
            known = LinkRows(data, Examples.joined([links_of(data), only_links(also_known)]))
        queries = held_out.queries()
        if data.clock:
            moments = np.clip(_QUERIES_WITH_TIME // max(len(queries), 1), 1, _MOST_MOMENTS)
            queries = held_out.queries(int(moments))
        lists = lists_of(held_out, known, queries, data.allows_repeats)
        most = int(np.clip(_MOST_CELLS // lists.relevant.shape[1], *_FEWEST_AND_MOST_QUERIES))
        return pairs, sample_of_lists(lists, most)  # Holding the pairs keeps their id from reuse.

    return data.derive(("lists", id(pairs)), build)[1]


def sample_of_lists(lists: Lists, most: int, seed: int = 0) -> Lists:
    return lists.take(np.sort(np.random.default_rng(seed).permutation(len(lists))[:most]))
