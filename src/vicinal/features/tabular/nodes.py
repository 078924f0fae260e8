"""Describes a node by its columns, its neighbours' columns, and its neighbours' known labels."""

from dataclasses import replace

import numpy as np
import torch

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.features.encoded import EncodedTables
from vicinal.features.tabular.one_graph import OneGraphFeatures, with_every_label
from vicinal.notes import Notes


class NodeFeatures(OneGraphFeatures):
    @property
    def uses_labels(self) -> bool:
        return self.settings.spec.uses_graph

    def own_columns(self, data: EncodedTables, examples: Examples) -> list[Matrix]:
        return self.columns_of_ends(data, examples)

    def graph_columns(self, data: EncodedTables, examples: Examples, notes: Notes) -> list[Array]:
        if data.clock:  # Then the neighbourhoods have the earlier labels in them.
            return list(self.neighbourhoods(data, examples, notes))
        whole = with_every_label(data)

        def of_labels() -> Array:
            known = data.labels
            labels = np.zeros((data.dataset.num_nodes, len(self.label_channels) + 1), np.float32)
            marked = np.c_[self.centred_labels(known.truth), np.ones(len(known))]
            # While a fold is hidden, the other labels count for more, so that sums keep their size.
            weight = len(whole.labels) / max(len(known), 1)
            labels[data.global_seeds(known)[0]] = weight * marked
            neighbours = self.neighbours(whole, notes)
            return neighbours.describe_labels(torch.from_numpy(labels)).numpy()

        (nodes,) = data.global_seeds(examples)
        (around,) = self.neighbourhoods(whole, examples, notes)
        return [around, data.derive((self, "labels"), of_labels)[nodes]]

    def without_labels(self, data: EncodedTables, is_hidden: Array) -> EncodedTables:
        visible = replace(data, known=data.labels.take(~is_hidden))
        with_every_label(visible, data)  # The graph's own summaries are shared.
        return visible
