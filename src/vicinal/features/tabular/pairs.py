"""Describes a pair of nodes by both its ends, and by the paths between them."""

from abc import abstractmethod

import numpy as np
import torch

from vicinal.arrays import Array, Matrix, distinct
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.data.pairs import mirror_relations
from vicinal.features import history, labelled_edges
from vicinal.features.biases import USUAL_SHRINKAGE, Biases, fit_biases, is_symmetric
from vicinal.features.encoded import EncodedTables
from vicinal.features.matrices import one_above_another
from vicinal.features.paths import Paths, by_busier_end, cosines, pair_features
from vicinal.features.tabular.base import Rows
from vicinal.features.tabular.one_graph import OneGraphFeatures, with_every_label
from vicinal.notes import Notes

_MOST_COMPARED = 32  # Up to this many columns of the two ends are compared one by one.
_MOST_LABEL_CHANNELS = 6
_LINK_FOLDS = 10
_MOST_LINKS = 1 << 15


class _PairFeatures(OneGraphFeatures):
    @abstractmethod
    def of_relation(self, data: EncodedTables, examples: Examples) -> list[Array]:
        """Describe the pairs by the other rows of the predicted relation."""

    def comparisons(
        self, data: EncodedTables, examples: Examples, ends: list[Matrix]
    ) -> list[Matrix]:
        """Compare the columns of two ends that are of one type."""
        u, v = ends
        if len(set(data.subject.seed_types)) > 1 or u.shape[1] == 0:
            return []
        by_column = [u * v, abs(u - v)] if u.shape[1] <= _MOST_COMPARED else []
        return [*by_column, (u * v).sum(1)[:, None], cosines(data, examples)[:, None]]

    def graph_columns(self, data: EncodedTables, examples: Examples, notes: Notes) -> list[Array]:
        ends = []
        # Where the labelled edges are all that there is, their own summaries say it better.
        if data.clock or data.known is None or data.feature_cells or len(data.dataset.edges) > 1:
            ends = _in_any_order(
                data, *self.neighbourhoods(with_every_label(data), examples, notes)
            )
        paths = pair_features(data, Paths.of(data), examples, self.encoder.hub_degree)
        return [*ends, paths, *self.of_relation(data, examples)]

    def in_working_order(self, data: EncodedTables, examples: Examples) -> Array:
        return by_busier_end(data.global_seeds(examples))

    def without_labels(self, data: EncodedTables, is_hidden: Array) -> EncodedTables:
        """Summaries of the graph that differed by fold would let trees tell the folds apart.

        So they come from the whole graph, unless another relation could repeat the hidden rows.
        """
        assert data.subject.relation is not None
        visible = data.without_edges(data.identities(data.labels)[is_hidden])
        if not mirror_relations(data.dataset, data.subject.relation):
            with_every_label(visible, data)
        return visible


class EdgeFeatures(_PairFeatures):
    @property
    def uses_labels(self) -> bool:
        return self.settings.spec.uses_graph

    def own_columns(self, data: EncodedTables, examples: Examples) -> list[Matrix]:
        ends = self.columns_of_ends(data, examples)
        return [examples.x, *ends, *self.comparisons(data, examples, ends)]

    def of_relation(self, data: EncodedTables, examples: Examples) -> list[Array]:
        if data.clock:
            return [history.label_history(data, self.targets).features(examples)]
        channels = self.label_channels[:_MOST_LABEL_CHANNELS]

        def build() -> tuple[Biases, Array]:
            nothing = np.zeros(len(data.labels), bool)
            biases = fit_biases(data, nothing, self.targets, USUAL_SHRINKAGE, torch.device("cpu"))
            return biases, labelled_edges.node_summaries(biases, channels).numpy()

        biases, by_node = data.derive((self, "labels"), build)
        pairs = data.global_seeds(examples)
        expected = biases.expected(torch.from_numpy(pairs))[:, self.label_channels].numpy()
        columns = [expected, *_in_any_order(data, *by_node[pairs])]
        if data.subject.pair_space(data.dataset).is_one_type:
            hub_degree = self.encoder.hub_degree
            of_v, of_u, product = labelled_edges.path_summaries(
                biases, channels[0], pairs, hub_degree
            )
            columns += [*_in_any_order(data, of_u, of_v), product]
        return columns


class LinkFeatures(_PairFeatures):
    def own_columns(self, data: EncodedTables, examples: Examples) -> list[Matrix]:
        ends = self.columns_of_ends(data, examples)
        return [*_in_any_order(data, *ends), *self.comparisons(data, examples, ends)]

    def of_relation(self, data: EncodedTables, examples: Examples) -> list[Array]:
        return [history.link_history(data).features(examples)] if data.clock else []

    def training_rows(self, data: EncodedTables, train: Examples, notes: Notes) -> Rows:
        build = self._dated_links if data.clock else self._hidden_links
        return data.derive((self, "links"), lambda: build(data, train, notes))

    def _dated_links(self, data: EncodedTables, train: Examples, notes: Notes) -> Rows:
        random = np.random.default_rng(self.settings.seed)
        linked = distinct(data.subject.pair_space(data.dataset).numbers(train.seeds))
        links = train.take(random.permutation(len(train))[:_MOST_LINKS])
        examples = timeline.with_non_links(data.dataset, data.subject, links, linked, random)
        return self.labelled_rows(data, examples, notes)

    def _hidden_links(self, data: EncodedTables, train: Examples, notes: Notes) -> Rows:
        """Hide a fold of the links at a time, and describe those and as many non-links."""
        random = np.random.default_rng(self.settings.seed)
        space = data.subject.pair_space(data.dataset)
        linked = distinct(space.numbers(train.seeds))
        train = train.take(~space.is_loop(train.seeds))
        identities = data.identities(train)
        order = random.permutation(distinct(identities))
        fold_size = int(np.clip(len(order) // _LINK_FOLDS, 1, _MOST_LINKS))
        matrices = []
        truths = []
        for start in range(0, min(len(order), _MOST_LINKS), fold_size):
            hidden = order[start : start + fold_size]
            links = train.seeds[:, np.isin(identities, hidden)]
            non_links = space.pairs(space.non_links(links.shape[1], linked, random))
            visible = data.without_edges(hidden) if self.settings.spec.uses_graph else data
            examples = Examples(np.hstack([links, non_links]))
            matrices.append(self.matrix(data, visible, examples, notes))
            truths.append(np.repeat([1.0, 0.0], [links.shape[1], non_links.shape[1]]))
        return Rows(one_above_another(matrices), np.concatenate(truths)[:, None])


def _in_any_order(data: EncodedTables, u: Matrix, v: Matrix) -> list[Matrix]:
    """Unless pairs are ordered, give the lower and the higher of each value, dense or sparse."""
    if not is_symmetric(data):
        return [u, v]
    total = u + v
    gap = abs(u - v)
    return [(total - gap) / 2, (total + gap) / 2]
