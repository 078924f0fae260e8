"""Lists in which each source ranks all the targets, and the scores of such rankings.

A query is an `Examples` of one seed: a source, with any time and relation.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.data.metrics import Scores


class Tally(NamedTuple):
    """A score is the sum of the totals over that of the counts. Each entry is independent."""

    totals: Array
    counts: Array
    units: Array  # These numbers tell the entries apart, in the same way in every fold.

    def mean(self) -> float:
        return float(self.totals.sum() / self.counts.sum())


@dataclass(frozen=True, eq=False)
class Lists:
    """The held-out links of some queries. Ranks are given in the order of `relevant`'s entries."""

    queries: Examples
    relevant: Matrix  # [queries, targets]
    excluded: Matrix  # These targets are known to be linked, so they are not ranked.

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def measures(self) -> dict[str, "Measure"]:
        """The first is the one that models are chosen and judged by."""
        return _OF_SOURCES if self.queries.relation is None else _OF_TRIPLES

    @property
    def units(self) -> str:
        """What the entries of a `Tally` are."""
        return "sources" if self.queries.relation is None else "queries"

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.relevant.indptr)

    @cached_property
    def query_of_link(self) -> Array:
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, rows: Array) -> "Lists":
        return Lists(self.queries.take(rows), self.relevant[rows], self.excluded[rows])

    def tally(self, measure: str, ranks: Array) -> Tally:
        return self.measures[measure].tally(self, ranks)

    def places(self) -> Array:
        """Number each query's links from 1."""
        return 1 + np.arange(self.relevant.nnz) - self.relevant.indptr[self.query_of_link]

    def by_query(self, of_links: Array) -> Array:
        return np.bincount(self.query_of_link, of_links, len(self))

    def by_source(self, of_queries: Array) -> Tally:
        """With times, a source may be asked several times. It still counts once."""
        sources, source = np.unique(self.queries.seeds[0], return_inverse=True)
        means = np.bincount(source, of_queries) / np.bincount(source)
        return Tally(means, np.ones(len(means)), sources)


class Measure(NamedTuple):
    title: str
    tally: Callable[[Lists, Array], Tally]


class Ranked(NamedTuple):
    """Where a model put the held-out links."""

    lists: Lists
    ranks: Array


class Asked(NamedTuple):
    """Pairs, grouped by their distinct queries."""

    queries: Examples
    order: Array  # This sorts the pairs by query, which `rows` and `targets` follow.
    rows: Array
    targets: Array

    @classmethod
    def of(cls, pairs: Examples) -> "Asked":
        keys = [each for each in (pairs.time, pairs.relation, pairs.seeds[0]) if each is not None]
        order = np.lexsort(keys)
        is_first = np.arange(len(order)) == 0
        for key in keys:
            is_first[1:] |= np.diff(key[order]) != 0
        first = pairs.take(order[is_first])
        queries = replace(first, seeds=first.seeds[:1])
        return cls(queries, order, is_first.cumsum() - 1, pairs.seeds[1, order])

    def in_given_order(self, values: Array) -> Array:
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def pooled_tally(by_fold: list[Ranked], measure: str) -> Tally:
    """A source that is ranked in several folds has one entry."""
    tallies = [each.lists.tally(measure, each.ranks) for each in by_fold]
    totals, counts, units = map(np.concatenate, zip(*tallies, strict=True))
    units, unit = np.unique(units, return_inverse=True)
    return Tally(np.bincount(unit, totals), np.bincount(unit, counts), units)


def ranking_scores(by_fold: list[Ranked]) -> Scores:
    measures = by_fold[0].lists.measures if by_fold else {}
    return {name: pooled_tally(by_fold, name).mean() for name in measures}


def with_targets(queries: Examples, rows: Array, targets: Array) -> Examples:
    """Pair these queries with one target each."""
    chosen = queries.take(rows)
    return replace(chosen, seeds=np.stack([chosen.seeds[0], targets]))


def _recall(top: int, lists: Lists, ranks: Array) -> Tally:
    return lists.by_source(lists.by_query(ranks <= top) / lists.sizes)


def _ndcg(top: int, lists: Lists, ranks: Array) -> Tally:
    def gain(places: Array) -> Array:
        return lists.by_query((places <= top) / np.log2(1 + places))

    return lists.by_source(gain(ranks) / gain(lists.places()))


def _first_hit(lists: Lists, ranks: Array) -> Tally:
    return lists.by_source(1 / np.minimum.reduceat(ranks, lists.relevant.indptr[:-1]))


def _filtered(score: Callable[[Array], Array], lists: Lists, ranks: Array) -> Tally:
    """Each triple counts, and the other true answers of its query do not rank above it."""
    ascending = ranks[np.lexsort([ranks, lists.query_of_link])]
    assert lists.queries.relation is not None
    units = lists.queries.relation * lists.relevant.shape[1] + lists.queries.seeds[0]
    return Tally(lists.by_query(score(ascending - lists.places() + 1)), lists.sizes, units)


def _hits(top: int, lists: Lists, ranks: Array) -> Tally:
    return _filtered(lambda filtered: filtered <= top, lists, ranks)


_OF_SOURCES = {
    **{f"ndcg_at_{k}": Measure(f"nDCG@{k}", partial(_ndcg, k)) for k in (10, 20)},
    **{f"recall_at_{k}": Measure(f"recall@{k}", partial(_recall, k)) for k in (10, 20)},
    "source_mrr": Measure("MRR by source", _first_hit),
}
_OF_TRIPLES = {
    "mrr": Measure("filtered MRR", partial(_filtered, np.reciprocal)),
    **{f"hits_at_{k}": Measure(f"Hits@{k}", partial(_hits, k)) for k in (1, 3, 10, 20, 50, 100)},
}
RANKING_MEASURES = _OF_SOURCES | _OF_TRIPLES
