"""The error by which link models are stopped, tuned and blended."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.data.metrics import link_scores
from vicinal.data.rankings import Lists, with_targets
from vicinal.estimators.ranking import Ranker, Shortlists
from vicinal.features.encoded import EncodedTables
from vicinal.features.link_rows import held_out_lists, sample_of_lists
from vicinal.features.screens import Screen

STOPPING_MEASURE = "the error in ranking"
# The top of few lists is a noisy guide, and says nothing of how any other pair is scored.
_FOR_AUC = 0.25
_SHORTLISTED = 40


@dataclass(frozen=True)
class LinkValidation:
    """error = (1 − nDCG@10) + ¼ (1 − AUC), or else 1 − the user's metric.

    For triples, the filtered MRR takes the place of nDCG.
    """

    pairs: Examples  # These are the held-out links, and as many non-links.
    lists: Lists
    metric: str | None
    listed: Shortlists | None = None  # A model that scores single pairs ranks only these.

    @classmethod
    def of(cls, data: EncodedTables, pairs: Examples, metric: str | None) -> "LinkValidation":
        return cls(pairs, held_out_lists(data, pairs), metric)

    @property
    def measure(self) -> str | None:
        """The measure of the lists that counts, if any does."""
        if len(self.lists) == 0:
            return None
        name = self.metric or next(iter(self.lists.measures))
        return name if name in self.lists.measures else None

    def on_shortlists(self, screens: list[Screen], most_pairs: int) -> "LinkValidation":
        """Fix a shortlist for a sample of the queries, which is quick to score in every epoch."""
        if self.measure is None:
            return self
        lists = sample_of_lists(self.lists, most_pairs // _SHORTLISTED)
        size = _SHORTLISTED // len(screens)
        listed = Ranker(screens).shortlists(lists.queries, lists.excluded, size)
        return LinkValidation(self.pairs, lists, self.metric, listed)

    @cached_property
    def examples(self) -> Examples:
        """The pairs that `error` needs the logits of."""
        if self.listed is None:
            return self.pairs
        return Examples.joined([self.pairs, with_targets(self.lists.queries, *self.listed)])

    def error(self, logits: Array) -> float:
        return self._error(logits[: len(self.pairs)], self._ranks(logits))

    def error_by_screen(self, logits: Array, screen: Screen) -> float:
        """`logits` are those of `pairs`. The screen ranks all the targets."""
        ranks = Ranker([screen]).rank(self.lists).ranks if self.measure else None
        return self._error(logits, ranks)

    def errors_by_unit(self, logits: Array) -> Array:
        """Return independent parts of the error in ranking, for its standard error."""
        ranks = self._ranks(logits)
        assert self.measure is not None
        assert ranks is not None
        totals, counts, _ = self.lists.tally(self.measure, ranks)
        return (counts - totals) / counts.mean()

    def _ranks(self, logits: Array) -> Array | None:
        return self.listed and self.listed.ranks(logits[len(self.pairs) :], self.lists)

    def _error(self, logits: Array, ranks: Array | None) -> float:
        if not np.isfinite(logits).all():
            return np.inf
        of_pairs = link_scores(self.pairs.truth[:, 0] == 1, logits)
        auc: float = of_pairs.get("roc_auc", 1)
        if ranks is None or self.measure is None:
            return 1 - of_pairs.get(str(self.metric), auc)
        error = 1 - self.lists.tally(self.measure, ranks).mean()
        return error if self.metric else error + _FOR_AUC * (1 - auc)
