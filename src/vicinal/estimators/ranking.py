"""Ranks every target for some sources, without ever holding all the pairs.

A model that is too slow to score every pair scores a shortlist, which its screens make. The other
targets follow in the order of its first screen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array, Matrix, positions
from vicinal.data.examples import Examples
from vicinal.data.rankings import Lists, with_targets
from vicinal.estimators.base import Estimator
from vicinal.features.encoded import EncodedTables
from vicinal.features.screens import Screen
from vicinal.training import Run

_MANY_PAIRS = 10**9  # A screen of more pairs takes long, so few screens are used.
_SCREENS_OF_MANY_PAIRS = 2
_PAIRS_SCORED_IN_FULL = 60_000
_PAIRS_LISTED = 150_000
_PAIRS_LISTED_WITH_TIME = 40_000  # Each has a past of its own, which takes longer to describe.
_SHORTLIST = 25, 100  # This is the range of what each screen lists, when held-out links are ranked.
_BEST_KEPT = 20


class Shortlists(NamedTuple):
    """Cells of a matrix of [queries, targets], in order."""

    rows: Array
    targets: Array

    @classmethod
    def of(cls, listed: list[Array]) -> "Shortlists":
        """Merge arrays with a row of targets for each query, in which −1 is none."""
        merged = np.sort(np.hstack(listed), axis=1)
        is_kept = np.diff(merged, axis=1, prepend=-1) > 0
        return cls(is_kept.nonzero()[0], merged[is_kept])

    def places(self) -> Array:
        """Number each query's targets from 0."""
        return np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows)

    def padded(self, scores: Array, queries: int) -> Array:
        """Lay the scores out with a row for each query, filled up with −∞."""
        places = self.places()
        matrix = np.full((queries, places.max(initial=0) + 1), -np.inf, np.float32)
        matrix[self.rows, places] = scores
        return matrix

    def best(self, scores: Array, queries: int, top: int) -> Array:
        """Return [queries, top]: the positions of each query's best cells, or else −1."""
        places = np.argsort(-self.padded(scores, queries), axis=1, kind="stable")[:, :top]
        places = np.pad(places, [(0, 0), (0, top - places.shape[1])], constant_values=len(scores))
        bounds = self.rows.searchsorted(np.arange(queries + 1))[:, None]
        return np.where(places < np.diff(bounds, axis=0), bounds[:-1] + places, -1)

    def ranks(self, scores: Array, lists: Lists) -> Array:
        """Rank the held-out links among these cells. One that is not listed gets ∞."""
        from vicinal.kernels.cpu.ranking import ranks_in_rows

        width = lists.relevant.shape[1]
        links = lists.query_of_link * width + lists.relevant.indices
        cells = positions(links, self.rows * width + self.targets)
        found = cells[cells >= 0]
        ranks = np.full(len(links), np.inf)
        padded = self.padded(scores, len(lists))
        ranks[cells >= 0] = ranks_in_rows(padded, self.rows[found], self.places()[found])
        return ranks


class Ranking(NamedTuple):
    ranks: Array  # There is one for each held-out link.
    best: Array  # [queries, a few]: the targets at the top, or else −1.


@dataclass(frozen=True)
class Ranker:
    """A link model, or a blend of them, as far as ranking needs it."""

    screens: list[Screen]
    # This gives the logits of pairs. It is None if the first screen gives the model's own order.
    logits: Callable[[Examples], Array] | None = None

    @classmethod
    def of(cls, members: list[tuple[Estimator, float]], data: EncodedTables, run: Run) -> "Ranker":
        """Each member comes with the factor on its logits. The most important is the first."""
        by_place = zip_longest(*(each.screens(data, run) for each, _ in members))
        screens = list(dict.fromkeys(filter(None, chain.from_iterable(by_place))))
        if len(members) == 1 and members[0][0].ranks_by_first_screen(data):
            return cls(screens[:1])
        space = data.subject.pair_space(data.dataset)
        if space.sources * space.targets > _MANY_PAIRS:
            screens = screens[:_SCREENS_OF_MANY_PAIRS]

        def logits(pairs: Examples) -> Array:
            terms = [f * link_logits(each.predict(data, pairs, run)) for each, f in members]
            return np.sum(terms, axis=0)

        return cls(screens, logits)

    def shortlists(self, queries: Examples, excluded: Matrix, size: int | None) -> Shortlists:
        """Take this many targets from each screen, or for None every one that is not excluded."""
        if size is None:
            return Shortlists(*np.nonzero(excluded.toarray() == 0))
        return Shortlists.of([best_targets(each, queries, excluded, size) for each in self.screens])

    def rank(self, lists: Lists) -> Ranking:
        if self.logits is None:
            return _by_screen(self.screens[0], lists, None)
        queries, targets = lists.relevant.shape
        pairs = _PAIRS_LISTED if lists.queries.time is None else _PAIRS_LISTED_WITH_TIME
        size: int | None = int(np.clip(pairs // (queries * len(self.screens)), *_SHORTLIST))
        if queries * targets <= _PAIRS_SCORED_IN_FULL:
            size = None
        listed = self.shortlists(lists.queries, lists.excluded, size)
        logits = self.logits(with_targets(lists.queries, *listed))
        ranks = listed.ranks(logits, lists)
        if np.isinf(ranks).any():
            ranks = np.where(
                np.isinf(ranks), _by_screen(self.screens[0], lists, listed).ranks, ranks
            )
        best = np.r_[listed.targets, -1][listed.best(logits, queries, _BEST_KEPT)]
        return Ranking(ranks, best)


def link_logits(outputs: Tensor) -> Array:
    return (outputs[:, 1] - outputs[:, 0]).numpy(force=True)


def _screened(screen: Screen, queries: Examples, excluded: Matrix, block: slice) -> Array:
    scores = screen(queries.take(block))
    scores[excluded[block].nonzero()] = -np.inf
    return scores


def best_targets(screen: Screen, queries: Examples, excluded: Matrix, size: int) -> Array:
    """Return [queries, size], with the best first, and −1 where the targets run out."""
    from vicinal.kernels.cpu.ranking import best_columns

    blocks = scratch.slices(*excluded.shape)
    return np.vstack([best_columns(_screened(screen, queries, excluded, b), size) for b in blocks])


def _by_screen(screen: Screen, lists: Lists, ahead: Shortlists | None) -> Ranking:
    """Rank by the screen, after any targets that are `ahead`."""
    from vicinal.kernels.cpu.ranking import best_columns, ranks_in_rows

    ranks = []
    best = []
    for block in scratch.slices(*lists.excluded.shape):
        scores = _screened(screen, lists.queries, lists.excluded, block)
        if ahead is not None:
            cells = slice(*ahead.rows.searchsorted([block.start, block.stop]))
            scores[ahead.rows[cells] - block.start, ahead.targets[cells]] = np.inf
        rows, targets = (each.astype(np.int64) for each in lists.relevant[block].nonzero())
        ranks.append(ranks_in_rows(scores, rows, targets))
        best.append(best_columns(scores, _BEST_KEPT))
    return Ranking(np.concatenate(ranks), np.vstack(best))
