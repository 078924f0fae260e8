"""Describes a whole graph by what it holds, however its nodes are joined."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.features.collection_encoder import CollectionEncoder
from vicinal.features.encoded import EncodedGraphs
from vicinal.features.tabular.base import TabularFeatures
from vicinal.notes import Notes
from vicinal.ops import segment_reduce
from vicinal.store.records import State


class WholeGraphFeatures(TabularFeatures):
    """Each graph gets its fingerprint or the sum of its nodes, and then its own features."""

    def fit(self, data: EncodedGraphs, train: Examples, is_compressed: bool, notes: Notes) -> None:
        self.encoder = CollectionEncoder.fit(data, train, self.settings, notes)

    def compute(
        self, data: EncodedGraphs, examples: Examples, notes: Notes
    ) -> Iterator[tuple[Array, Matrix]]:
        x = data.derive(self, lambda: self._of_every_graph(data, notes))
        yield np.arange(len(examples)), x[examples.seeds[0]]

    def state(self) -> State:
        return self.encoder.state()

    def load(self, state: State) -> Self:
        self.encoder = CollectionEncoder.load(state)
        return self

    def _of_every_graph(self, data: EncodedGraphs, notes: Notes) -> Array:
        graphs = data.graphs
        packed = self.encoder.encode(data, self.settings, torch.device("cpu"), notes)
        if data.fingerprints is not None:
            counts = data.fingerprints
        elif graphs.molecules is not None:
            from vicinal.io.collections.molecules import fingerprint, from_smiles

            counts = np.array([fingerprint(from_smiles(s)) for s in graphs.molecules.smiles])
        else:
            owner = torch.from_numpy(graphs.graph_of_node())
            counts = segment_reduce(packed.x, owner, num_segments=len(graphs)).numpy()
        return np.hstack([counts, packed.extras.numpy()], dtype=np.float32)
