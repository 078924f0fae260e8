"""How well a target's columns suit a source. This is what places a node that has no links."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.features.compression import Compression, sample_of
from vicinal.features.encoded import EncodedTables
from vicinal.features.learnt_links import LearntLinks, seen_links, source_rows
from vicinal.features.target_weights import products_at
from vicinal.store.records import ColumnAffinityRecord

_WIDTHS = 16, 24, 24  # These are the most amounts, other columns and singular vectors kept.
_FREQUENCIES = 16
_PENALTY = 10.0
_MOST_SOURCES = 50_000


@dataclass(frozen=True, eq=False)
class ColumnAffinity:
    """It gives two scores, from the unit vectors c of the nodes' columns.

    likeness = Σ c_i · c_j, over the targets i that the source has.
    taste = c_source M [c_j, the low frequencies at j], where M is fitted by ridge regression.
    """

    compressions: dict[str, Compression]
    weights: Array  # This is M.

    @classmethod
    def fit(cls, data: EncodedTables, links: LearntLinks) -> "ColumnAffinity":
        source_type = data.subject.seed_types[0]
        affinity = cls({name: _compression(data, name) for name in data.subject.seed_types}, _NONE)
        sources = data.training_rows.rows[source_type]
        sources = sources[:: len(sources) // _MOST_SOURCES + 1]
        time = None if data.clock is None else np.full(len(sources), _after_training(data))
        queries = Examples(sources[None], time=time)
        x = source_rows(data, queries, seen_links(data, queries))
        profiles = x @ affinity.of_targets(data, links)[: x.shape[1]] / x.sum(1).clip(1)[:, None]
        c = affinity.vectors(data, source_type)[sources]
        gram = c.T @ c + _PENALTY * np.eye(c.shape[1])
        weights = np.linalg.solve(gram, c.T @ (profiles - profiles.sum(0) / max(len(c), 1)))
        return replace(affinity, weights=weights.astype(np.float32))

    def vectors(self, data: EncodedTables, node_type: str) -> Array:
        def build() -> Array:
            c = self.compressions[node_type].apply(data.dated_features(node_type))
            return c / np.linalg.norm(c, axis=1, keepdims=True).clip(1e-6)

        return data.derive((self, node_type), build)

    def of_targets(self, data: EncodedTables, links: LearntLinks) -> Array:
        def build() -> Array:
            c = self.vectors(data, data.subject.seed_types[1])
            lowest = links.frequencies[:, :_FREQUENCIES]
            v = links.placing(data) @ lowest
            v = np.pad(v, [(0, len(c) - len(v)), (0, _FREQUENCIES - v.shape[1])])
            return np.hstack([c, v / np.linalg.norm(v, axis=1, keepdims=True).clip(1e-6)])

        return data.derive((self, links), build)

    def tastes(self, data: EncodedTables, queries: Examples) -> Array:
        source_type = data.subject.seed_types[0]
        rows = data.feature_rows(source_type, queries.seeds[0], queries.time)
        return self.vectors(data, source_type)[rows] @ self.weights

    def tastes_at(
        self,
        data: EncodedTables,
        links: LearntLinks,
        queries: Examples,
        rows: Array,
        targets: Array,
    ) -> Array:
        """A target whose row is still to come has blank columns, but keeps its frequencies."""
        times = None if queries.time is None else queries.time[rows]
        dated = data.feature_rows(data.subject.seed_types[1], targets, times)
        of_columns, of_links = np.hsplit(self.tastes(data, queries), [-_FREQUENCIES])
        c, v = np.hsplit(self.of_targets(data, links), [-_FREQUENCIES])
        return products_at(of_columns, c, rows, dated) + products_at(of_links, v, rows, targets)

    def profiles(self, data: EncodedTables, queries: Examples, x: Matrix) -> Array:
        """Sum the vectors of each query's targets, whose rows may still have been to come."""
        target_type = data.subject.seed_types[1]
        c = self.vectors(data, target_type)
        times = None if queries.time is None else np.repeat(queries.time, np.diff(x.indptr))
        rows = data.feature_rows(target_type, x.indices, times)
        return sparse.csr_array((x.data, rows, x.indptr), (len(queries), len(c))) @ c

    def state(self) -> ColumnAffinityRecord:
        compressions = [each.state(name) for name, each in self.compressions.items()]
        return {"compressions": compressions, "weights": torch.tensor(self.weights)}

    @classmethod
    def load(cls, record: ColumnAffinityRecord) -> "ColumnAffinity":
        by_type = {each["node_type"]: Compression.load(each) for each in record["compressions"]}
        return cls(by_type, record["weights"].float().numpy())


_NONE = np.empty((0, 0), np.float32)


def _after_training(data: EncodedTables) -> float:
    return float(np.nextafter(data.training_rows.end, np.inf))


def _compression(data: EncodedTables, node_type: str) -> Compression:
    def fit() -> Compression:
        x = data.features[node_type]
        rows = data.training_rows.rows[node_type]
        presence = np.asarray((x[sample_of(rows)] != 0).sum(0))
        return Compression.fit(x, rows, presence, *_WIDTHS)

    return data.derive(("commonest columns", node_type), fit)
