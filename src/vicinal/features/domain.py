"""A molecular model's applicability domain: how like its training molecules each row is."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy import sparse

from vicinal.arrays import Array
from vicinal.data.collection import Collection
from vicinal.features.encoded import EncodedGraphs
from vicinal.features.molecules import fingerprints
from vicinal.store.records import DomainRecord

_USUAL_SIZES = 0.01, 0.99  # These are quantiles, so that one odd molecule widens nothing.
_SIZE_MARGIN = 1.25
_FEW_MOLECULES = 32  # For so few, unpacking the training molecules would take most of the time.
_AT_ONCE = 2048
_MOST_KEPT = 50_000  # With this many, finding a molecule's nearest takes as long as reading it.


class Standing(NamedTuple):
    """Where some rows stand."""

    similarity: Array
    outside: pl.Series  # This says what is unlike any training molecule, or is null.

    @property
    def novelty(self) -> Array:
        """This is 0 for a training molecule, and at least 1 for a row that is outside."""
        return 1 - self.similarity + self.outside.is_not_null().to_numpy()


@dataclass(frozen=True, eq=False)
class Domain:
    packed: list[Array]  # For each column of SMILES, these are the distinct fingerprints' bits.
    elements: list[int]
    sizes: tuple[int, int]  # These are the fewest and the most atoms that are usual.

    @classmethod
    def fit(cls, data: EncodedGraphs, rows: Array) -> "Domain":
        graphs = data.graphs
        kept = np.random.default_rng(0).permutation(rows)[:_MOST_KEPT]
        packed = [np.unique(np.packbits(x > 0, axis=1), axis=0) for x in fingerprints(data, kept)]
        elements = np.unique(_elements(graphs)[np.isin(graphs.graph_of_node(), rows)])
        low, high = np.quantile(graphs.sizes[rows], _USUAL_SIZES, method="nearest")
        if len(rows) > 2:  # Among few rows, that quantile is the largest.
            high = min(high, np.sort(graphs.sizes[rows])[-2])
        sizes = int(np.ceil(low / _SIZE_MARGIN)), int(high * _SIZE_MARGIN)
        return cls(packed, elements.tolist(), sizes)

    def standing(self, data: EncodedGraphs, rows: Array) -> Standing:
        """With several molecules in a row, the least familiar one gives its similarity."""
        similarity = data.derive((self, "similarity"), lambda: np.full(len(data.graphs), np.nan))
        if len(new := rows[np.isnan(similarity[rows])]):
            by_column = map(self._nearest, range(len(self.packed)), fingerprints(data, new))
            similarity[new] = np.min(list(by_column), axis=0)
        outside = data.derive((self, "outside"), lambda: self._reasons(data.graphs))
        return Standing(similarity[rows], outside.gather(rows))

    def _nearest(self, column: int, counts: Array) -> Array:
        """Return each row's highest Tanimoto similarity to a training molecule."""
        known = self._known[column]
        best = np.array([bytes(bits) in known for bits in np.packbits(counts > 0, axis=1)], float)
        others = np.flatnonzero(best == 0)
        packed = self.packed[column]
        if len(others) <= _FEW_MOLECULES:
            best[others] = [_highest_similarity(counts[row] > 0, packed) for row in others]
            return best
        asked = sparse.csr_array(counts[others] > 0, dtype=np.float32)
        for first in range(0, len(packed), _AT_ONCE):
            trained = np.unpackbits(packed[first : first + _AT_ONCE], axis=1)
            trained = np.ascontiguousarray(trained.T, np.float32)
            trained_bits = trained.sum(0)
            for start in range(0, len(others), _AT_ONCE):
                part = asked[start : start + _AT_ONCE]
                shared = part @ trained
                tanimoto = shared / (part.sum(1)[:, None] + trained_bits - shared).clip(1)
                rows = others[start : start + _AT_ONCE]
                best[rows] = np.maximum(best[rows], tanimoto.max(1))
        return best

    @cached_property
    def _known(self) -> list[set[bytes]]:
        return [set(map(bytes, each)) for each in self.packed]

    def _reasons(self, graphs: Collection) -> pl.Series:
        from rdkit.Chem import GetPeriodicTable

        reasons: dict[int, list[str]] = {}
        elements = _elements(graphs)
        is_unseen = ~np.isin(elements, self.elements)
        unseen = zip(graphs.graph_of_node()[is_unseen], elements[is_unseen].tolist(), strict=True)
        for row, element in sorted(set(unseen)):
            symbol = GetPeriodicTable().GetElementSymbol(element)
            reasons.setdefault(row, []).append(f"unseen element {symbol}")
        fewest, most = self.sizes
        for row in np.flatnonzero((graphs.sizes < fewest) | (graphs.sizes > most)).tolist():
            size = f"size {graphs.sizes[row]} (usually {fewest} to {most} atoms)"
            reasons.setdefault(row, []).append(size)
        texts = ["; ".join(reasons[row]) if row in reasons else None for row in range(len(graphs))]
        return pl.Series("outside_domain", texts, pl.String)

    def state(self) -> DomainRecord:
        return {
            "fingerprints": list(map(torch.tensor, self.packed)),
            "elements": self.elements,
            "sizes": self.sizes,
        }

    @classmethod
    def load(cls, record: DomainRecord) -> "Domain":
        packed = [each.numpy() for each in record["fingerprints"]]
        return cls(packed, record["elements"], record["sizes"])


def _elements(graphs: Collection) -> Array:
    return graphs.nodes["element"].to_numpy()


def _highest_similarity(bits: Array, packed: Array) -> float:
    own = np.packbits(bits).view(np.uint64)
    words = np.ascontiguousarray(packed).view(np.uint64)
    shared, either = (np.bitwise_count(x).sum(1, np.float32) for x in (words & own, words | own))
    return (shared / either.clip(1)).max(initial=0)
