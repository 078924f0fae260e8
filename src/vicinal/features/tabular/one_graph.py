"""What the features of nodes and of pairs share: columns, neighbours, and each node's past."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
import torch
from scipy import sparse

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.features.compression import Compression, strengths_of
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_encoder import GraphEncoder
from vicinal.features.matrices import dense, on_the_diagonal, side_by_side
from vicinal.features.neighbours import Neighbours
from vicinal.features.recent_neighbours import describe_roots
from vicinal.features.tabular.base import TabularFeatures
from vicinal.features.temporal_inputs import TemporalInputs, reach_with_time
from vicinal.notes import Notes
from vicinal.store.checking import checked
from vicinal.store.records import CompressionRecord, ExampleFeaturesRecord, State

# These are the most amounts, other columns and singular vectors that are kept.
_OWN_WIDTHS = 256, 64, 48
_NEIGHBOUR_WIDTHS = 32, 16, 32
_AMOUNTS_WITH_EXTREMES = 16
_MOST_LABEL_CHANNELS = 64
_TYPICAL_WIDTH = 32
# Sums in another order differ in their last digits, which must not move a row across a tree's
# threshold. So they are rounded, to a step that no simple fraction lies halfway along.
_STEP = np.float32(np.pi / 3000)


class OneGraphFeatures(TabularFeatures):
    """Unless it is fitted or loaded, it gives the plain columns."""

    _of_own: dict[str, Compression] | None = None

    @abstractmethod
    def own_columns(self, data: EncodedTables, examples: Examples) -> list[Matrix]:
        """Describe the examples without the graph."""

    @abstractmethod
    def graph_columns(self, data: EncodedTables, examples: Examples, notes: Notes) -> list[Array]:
        """Describe the examples by the graph and the labels, all of which they may see."""

    @abstractmethod
    def without_labels(self, data: EncodedTables, is_hidden: Array) -> EncodedTables:
        """Return what may be seen while these known labels are hidden."""

    @property
    def reach(self) -> int | None:
        """Without times, PageRank and diffusion bring in the whole graph."""
        if not self.settings.spec.uses_graph:
            return 0
        return reach_with_time(self.settings) if self.settings.has_time else None

    def fit(self, data: EncodedTables, train: Examples, is_compressed: bool, notes: Notes) -> None:
        self._mean_label = self.targets.mean_encoded(train.truth)
        self._of_neighbours: dict[str, Compression] = {}
        signals = self._label_sums(data, train)
        if is_compressed:
            self._of_own = _compressions(data, data.subject.seed_types, signals, _OWN_WIDTHS)
        if not self.settings.spec.uses_graph:
            return
        self.encoder = GraphEncoder.fit(data, train, self.settings, notes)
        if data.clock is None:  # A column matters here if it bears on the neighbours' labels.
            ends = data.dataset.ends()
            a = sparse.coo_array((np.ones(ends.shape[1], np.float32), ends), (len(signals),) * 2)
            signals = a @ signals + a.T @ signals
        types = tuple(data.dataset.nodes)
        self._of_neighbours = _compressions(data, types, signals, _NEIGHBOUR_WIDTHS)

    def compute(
        self, data: EncodedTables, examples: Examples, notes: Notes
    ) -> Iterator[tuple[Array, Matrix]]:
        for rows, visible in self._by_what_is_visible(data, examples):
            parts = scratch.slices(len(rows), _TYPICAL_WIDTH)
            if len(parts) > 1:
                rows = rows[self.in_working_order(data, examples.take(rows))]
            for part in parts:
                yield rows[part], self.matrix(data, visible, examples.take(rows[part]), notes)

    def in_working_order(self, data: EncodedTables, examples: Examples) -> Array:
        """Order many examples so that those which share work fall in the same part."""
        return np.arange(len(examples))

    def matrix(
        self, data: EncodedTables, visible: EncodedTables, examples: Examples, notes: Notes
    ) -> Matrix:
        columns = self.own_columns(data, examples)
        if self.settings.spec.uses_graph:
            of_graph = self.graph_columns(visible, examples, notes)
            columns.append(np.rint(np.hstack(of_graph, dtype=np.float32) / _STEP) * _STEP)
        if self._of_own is None:
            return side_by_side(columns)
        return np.hstack(columns, dtype=np.float32)

    def columns_of_ends(self, data: EncodedTables, examples: Examples) -> list[Matrix]:
        found = []
        for name, nodes in zip(data.subject.seed_types, examples.seeds, strict=True):
            x = data.dated_features(name)[data.feature_rows(name, nodes, examples.time)]
            found.append(x if self._of_own is None else self._of_own[name].apply(x))
        return found

    def neighbours(self, data: EncodedTables, notes: Notes) -> Neighbours:
        def build() -> Neighbours:
            cpu = torch.device("cpu")
            return Neighbours(self.encoder.encode_arcs(data, self.settings, cpu, notes))

        return data.derive((self, "neighbours"), build)

    def neighbourhoods(self, data: EncodedTables, examples: Examples, notes: Notes) -> Array:
        """Return [ends, examples, channels]: summaries of the graph around each end."""
        if data.clock:
            return self._recent_neighbourhoods(data, examples, notes)

        def build() -> Array:
            x, amounts = map(torch.from_numpy, self._neighbour_columns(data))
            return self.neighbours(data, notes).describe(x, amounts).numpy()

        return data.derive((self, "neighbourhoods"), build)[data.global_seeds(examples)]

    @property
    def label_channels(self) -> Array:
        """List the encoded labels' channels that are summarised. Of two classes, one is enough."""
        by_target = zip(self.targets.each, self.targets.output_ranges, strict=True)
        channels = np.concatenate([own[1:] if t.width == 2 else own for t, own in by_target])
        commonest = np.argsort(-self._mean_label[channels], kind="stable")
        return np.sort(channels[commonest[:_MOST_LABEL_CHANNELS]])

    def centred_labels(self, truth: Array) -> Array:
        def part(rows: slice) -> Array:
            encoded = self.targets.encoded(truth[rows]).numpy() - self._mean_label
            return np.nan_to_num(encoded[:, self.label_channels])

        return np.concatenate(list(map(part, scratch.slices(len(truth), self.targets.width))))

    def state(self) -> ExampleFeaturesRecord:
        own = None if self._of_own is None else [c.state(n) for n, c in self._of_own.items()]
        return {
            "graph": self.encoder.state() if self.encoder else None,
            "of_own_columns": own,
            "of_neighbours": [each.state(name) for name, each in self._of_neighbours.items()],
            "mean_label": torch.tensor(self._mean_label),
        }

    def load(self, state: State) -> Self:
        record = checked(ExampleFeaturesRecord, state)
        self.encoder = GraphEncoder.load(record["graph"]) if record["graph"] else None
        if record["of_own_columns"] is not None:
            self._of_own = _loaded(record["of_own_columns"])
        self._of_neighbours = _loaded(record["of_neighbours"])
        self._mean_label = record["mean_label"].numpy()
        return self

    def _by_what_is_visible(
        self, data: EncodedTables, examples: Examples
    ) -> Iterator[tuple[Array, EncodedTables]]:
        """An example that has a known label is described without that label's fold."""
        if not self.uses_labels or data.clock or len(examples) == 0:
            yield np.arange(len(examples)), data
            return
        for rows, is_hidden in data.by_fold(examples):
            without = partial(self.without_labels, data, is_hidden)
            yield rows, data.for_fold(self, is_hidden, without) if is_hidden.any() else data

    def _label_sums(self, data: EncodedTables, train: Examples) -> Array:
        labels = self.centred_labels(train.truth)
        sums = np.zeros((data.dataset.num_nodes, labels.shape[1]), np.float32)
        for end in data.global_seeds(train):
            np.add.at(sums, end, labels)
        return sums

    def _neighbour_columns(self, data: EncodedTables) -> tuple[Array, Array]:
        """Return each node's compressed columns, and the amounts among them."""
        by_type = [
            (c, c.apply(data.dated_features(name))) for name, c in self._of_neighbours.items()
        ]
        amounts = [x[:, : min(c.continuous, _AMOUNTS_WITH_EXTREMES)] for c, x in by_type]
        return _joined([x for _, x in by_type]), _joined(amounts)

    def _recent_neighbourhoods(
        self, data: EncodedTables, examples: Examples, notes: Notes
    ) -> Array:
        def build() -> tuple[TemporalInputs, Array]:
            inputs = TemporalInputs(
                data, self.encoder, self.settings, self.targets, notes, self.uses_labels
            )
            return inputs, self._neighbour_columns(data)[0]

        inputs, x = data.derive((self, "neighbourhoods"), build)
        roots, index = inputs.roots(examples)
        has_node_labels = self.uses_labels and not data.subject.is_pairs
        return describe_roots(inputs, roots, x, has_node_labels)[index]


def with_every_label(visible: EncodedTables, origin: EncodedTables | None = None) -> EncodedTables:
    """Return the data that `visible` was made from by hiding labels, or first record it."""
    return visible.derive("with every label", lambda: origin or visible)


def _loaded(records: list[CompressionRecord]) -> dict[str, Compression]:
    return {each["node_type"]: Compression.load(each) for each in records}


def _joined(by_type: list[Array]) -> Array:
    return np.array(dense(on_the_diagonal(by_type)), np.float32, order="C")


def _compressions(
    data: EncodedTables, node_types: tuple[str, ...], signals: Array, widths: tuple[int, int, int]
) -> dict[str, Compression]:
    found = {}
    for name in dict.fromkeys(node_types):
        x = data.features[name]
        own_signals = signals[data.dataset.rows_of(name)]
        informed = np.flatnonzero(own_signals.any(1))
        centred = own_signals[informed] - own_signals[informed].sum(0) / max(len(informed), 1)
        strengths = strengths_of(x[informed], centred)
        found[name] = Compression.fit(x, data.training_rows.rows[name], strengths, *widths)
    return found
