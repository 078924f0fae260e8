"""Describes a whole graph by what it holds, however its nodes are joined."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.features.collection_encoder import CollectionEncoder
from vicinal.features.encoded import EncodedGraphs
from vicinal.features.molecules import fingerprints, full_descriptors, stereo_fingerprints
from vicinal.features.tabular.base import TabularFeatures
from vicinal.notes import Notes
from vicinal.ops import segment_reduce
from vicinal.store.checking import checked
from vicinal.store.records import CollectionEncoderRecord, State


class WholeGraphFeatures(TabularFeatures):
    """Each graph gets its fingerprints or the sum of its nodes, and then its own features."""

    _takes_log_counts = True
    _takes_stereo = False

    def fit(self, data: EncodedGraphs, train: Examples, is_compressed: bool, notes: Notes) -> None:
        self.encoder = CollectionEncoder.fit(data, train, self.settings, notes)
        molecules = data.graphs.molecules
        if molecules is not None:
            is_marked = molecules.smiles.gather(train.seeds[0]).str.contains(r"[@/\\]")
            self._takes_stereo = bool(is_marked.any())

    def compute(
        self, data: EncodedGraphs, examples: Examples, notes: Notes
    ) -> Iterator[tuple[Array, Matrix]]:
        x = data.derive(self, lambda: self._of_every_graph(data, notes))
        yield np.arange(len(examples)), x[examples.seeds[0]]

    def state(self) -> CollectionEncoderRecord:
        own = {"takes_log_counts": self._takes_log_counts, "takes_stereo": self._takes_stereo}
        return self.encoder.state() | own

    def load(self, state: State) -> Self:
        record = checked(CollectionEncoderRecord, state)
        self.encoder = CollectionEncoder.load(record)
        self._takes_log_counts = record.get("takes_log_counts", False)
        self._takes_stereo = record.get("takes_stereo", False)
        return self

    def of_molecules(self, data: EncodedGraphs) -> list[Array]:
        counts = fingerprints(data)
        # With logarithms, a huge molecule is not far from the others.
        return [np.log1p(x, dtype=np.float32) for x in counts] if self._takes_log_counts else counts

    def _of_every_graph(self, data: EncodedGraphs, notes: Notes) -> Array:
        graphs = data.graphs
        packed = self.encoder.encode(data, self.settings, torch.device("cpu"), notes)
        if graphs.molecules is None:
            owner = torch.from_numpy(graphs.graph_of_node())
            columns = [segment_reduce(packed.x, owner, num_segments=len(graphs)).numpy()]
        else:
            columns = self.of_molecules(data)
        if self._takes_stereo:
            columns += map(np.log1p, stereo_fingerprints(data))
        return np.hstack([*columns, packed.extras.numpy()], dtype=np.float32)


class FullDescriptors(WholeGraphFeatures):
    """Each molecule gets all of RDKit's descriptors in place of its fingerprint."""

    def fit(self, data: EncodedGraphs, train: Examples, is_compressed: bool, notes: Notes) -> None:
        if data.graphs.molecules is None:
            raise InputError(f"--model {self.settings.model} needs molecules.")
        if not self.settings.descriptors:
            raise InputError(f"--model {self.settings.model} cannot go with --no-descriptors.")
        from vicinal.io.collections.descriptors import full_names

        super().fit(data, train, is_compressed, notes)
        self._names = full_names()

    def of_molecules(self, data: EncodedGraphs) -> list[Array]:
        return full_descriptors(data, self._names)

    def state(self) -> CollectionEncoderRecord:
        return super().state() | {"full_descriptors": self._names}

    def load(self, state: State) -> Self:
        self._names = checked(CollectionEncoderRecord, state)["full_descriptors"]
        return super().load(state)
