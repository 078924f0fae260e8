"""What the closed forms, the columns and the recent past say of a pair, as inputs to a reranker."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vicinal.arrays import Array, Matrix
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.data.rankings import Asked
from vicinal.features import history
from vicinal.features.column_affinity import ColumnAffinity
from vicinal.features.encoded import EncodedTables
from vicinal.features.learnt_links import (
    EASE,
    EASE_WITH_TRAITS,
    ITEM_NEIGHBOURS,
    LOW_PASS,
    LearntLinks,
    seen_links,
    source_rows,
)
from vicinal.features.link_rows import LinkRows
from vicinal.features.matrices import of_unit_length
from vicinal.features.paths import Paths, pair_features
from vicinal.features.target_weights import TargetWeights, add_products, products_at

# These are part of what a stored reranker means.
_DISCOUNT = 0.4
_FREQUENCIES = 8, 32, 128
_MEMORIES = 2, 20  # With times, a link's weight falls by e after this many later links.

_SAMPLED_SOURCES = 64
_SCREENED_FREQUENCIES = 128
_FOR_POPULARITY = 0.1


@dataclass(frozen=True, eq=False)
class LinkSignals:
    data: EncodedTables
    links: LearntLinks
    penalty: float
    hub_degree: int
    columns: ColumnAffinity | None

    def of_pairs(self, pairs: Examples) -> Array:
        """Return [pairs, signals]. A pair that has no direction gets the same either way round."""
        data = self.data
        space = data.subject.pair_space(data.dataset)
        signals = [self._one_way(pairs)]
        if not space.is_ordered:
            both = signals[0], self._one_way(replace(pairs, seeds=pairs.seeds[::-1]))
            signals = [np.minimum(*both), np.maximum(*both)]
        if space.is_one_type:
            signals.append(pair_features(data, Paths.of(data), pairs, self.hub_degree))
        if data.clock:
            signals.append(history.link_history(data).features(pairs))
        return np.hstack(signals, dtype=np.float32)

    def screen(self, queries: Examples) -> Array:
        """Sum the closed forms, each over its typical best score, and a little popularity."""
        (x,) = self._rows(queries, memories=())
        scores = np.tile(self._popularity, (len(queries), 1))
        for weights, best in self._screened:
            weights.add_to(scores, x / best)
        return scores

    def screen_by_columns(self, queries: Examples) -> Array:
        assert self.columns is not None
        (x,) = self._rows(queries, memories=())
        wanted = self.columns.tastes(self.data, queries)
        profiles = self.columns.profiles(self.data, queries, x)
        wanted[:, : profiles.shape[1]] += profiles
        scores = np.zeros(x.shape, np.float32)
        add_products(scores, wanted, self.columns.of_targets(self.data, self.links)[: x.shape[1]])
        return scores

    def _one_way(self, pairs: Examples) -> Array:
        data = self.data
        asked = Asked.of(pairs)
        queries, _, rows, targets = asked
        views = self._rows(queries, _MEMORIES if data.clock else ())
        signals = [each.at(x, rows, targets) for x in views for each in self._closed_forms]
        sizes = np.diff(views[0].indptr)
        log_degrees = np.log1p(self.links.degrees(data))
        usual = (views[0].sign() @ log_degrees / sizes.clip(1))[rows]  # Some like what is popular.
        of_targets = log_degrees[targets]
        signals += [np.log1p(sizes)[rows], of_targets, usual, of_targets - usual]
        times = None if queries.time is None else queries.time[rows]
        if columns := self.columns:
            target_type = data.subject.seed_types[1]
            if data.columns[target_type]:
                dated = data.feature_rows(target_type, targets, times)
                c = columns.vectors(data, target_type)
                profiles = (columns.profiles(data, queries, x) for x in views)
                signals += [products_at(each, c, rows, dated) for each in profiles]
            if len(columns.weights):
                signals.append(columns.tastes_at(data, self.links, queries, rows, targets))
        if times is not None:
            signals += self._trends(queries, rows, targets)
        return asked.in_given_order(np.column_stack(signals).astype(np.float32))

    def _trends(self, queries: Examples, rows: Array, targets: Array) -> list[Array]:
        """Describe how active each target is now, and was when the source was last active.

        How long the source has been idle is left out. Training asks about a source as it acts,
        and so teaches little of the idle ones that recommendations are also made for.
        """
        assert queries.time is not None
        data = self.data
        nodes = targets + data.dataset.starts[data.subject.seed_types[1]]
        moments = timeline.just_before(queries.time), LinkRows.of(data).latest_times(queries)
        streams = data.derive("edge streams", lambda: history.edge_streams(data))
        return [each.features(nodes, moment[rows]) for each in streams for moment in moments]

    def _rows(self, queries: Examples, memories: tuple[int, ...]) -> list[Matrix]:
        """Give the sources' links as they are, and then weighted by how late they came."""
        seen = seen_links(self.data, queries)
        values = [None, *(np.exp(-seen.later / memory) for memory in memories)]
        return [of_unit_length(source_rows(self.data, queries, seen, each)) for each in values]

    @cached_property
    def _closed_forms(self) -> list[TargetWeights]:
        forms = [(EASE, self.penalty), (ITEM_NEIGHBOURS, _DISCOUNT)]
        forms += [(LOW_PASS, kept) for kept in _FREQUENCIES]
        if self.columns and self.data.columns[self.data.subject.seed_types[1]]:
            forms.append((EASE if self.links.traits is None else EASE_WITH_TRAITS, self.penalty))
        return [self.links.weights(form, setting, self.data) for form, setting in forms]

    @cached_property
    def _screened(self) -> list[tuple[TargetWeights, float]]:
        x = self.links.x
        x = x[:: x.shape[0] // _SAMPLED_SOURCES + 1] @ self.links.placing(self.data).T
        low_pass = self.links.weights(LOW_PASS, _SCREENED_FREQUENCIES, self.data)
        found = []
        for weights in *self._closed_forms[:2], low_pass:
            scores = np.zeros(x.shape, np.float32)
            weights.add_to(scores, of_unit_length(x))
            found.append((weights, max(float(scores.max(1).mean()), 1e-9)))
        return found

    @cached_property
    def _popularity(self) -> Array:
        degrees = self.links.degrees(self.data)
        return (_FOR_POPULARITY * degrees / degrees.max(initial=1)).astype(np.float32)
