"""The links that a closed form is solved from, and those of a source that it is applied to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy import sparse

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.data.nodes import numbers_among
from vicinal.features import closed_forms
from vicinal.features.compression import sample_of
from vicinal.features.encoded import Encoded, EncodedTables
from vicinal.features.link_rows import Entries, LinkRows, from_each_end, links_of, one_hot
from vicinal.features.matrices import of_unit_length
from vicinal.features.target_weights import TargetWeights
from vicinal.store.checking import DamagedError
from vicinal.store.records import LearntLinksRecord, SparseRowsRecord

_LATEST_LINKS = 300  # With times, a source is known by this many. Stored models depend on it.
_MOST_TRAITS = 2000
_LEAST_KNOWN = 0.1  # A graph with a smaller share of links to known targets is another graph.


@dataclass(frozen=True, eq=False)
class LearntLinks(Encoded):
    """A model file holds these links, which take far less room than the weights that they give."""

    ids: pl.Series  # These are the targets that have a link.
    x: Matrix  # [sources, ids]
    traits: Matrix | None = None  # [words and categories, ids]

    @classmethod
    def of(cls, data: EncodedTables, links: Examples) -> "LearntLinks":
        """Among nodes of one type each is linked to itself too, so that paths of two count."""
        space = data.subject.pair_space(data.dataset)
        ends = from_each_end(data, links).seeds
        if space.is_one_type:
            ends = np.hstack([ends, [ends[0], ends[0]]])
        _, rows = np.unique(ends[0], return_inverse=True)
        targets, columns = np.unique(ends[1], return_inverse=True)
        shape = rows.max(initial=0) + 1, len(targets)
        x = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape).sign()
        return cls(_target_keys(data).gather(targets), x, _traits(data, targets))

    @classmethod
    def of_training(cls, data: EncodedTables, train: Examples) -> "LearntLinks":
        return data.derive("learnt links", lambda: cls.of(data, train))

    @property
    def frequencies(self) -> Array:
        return self.derive("frequencies", lambda: closed_forms.low_frequencies(self.x))

    def weights(self, form: "ClosedForm", setting: float, data: EncodedTables) -> TargetWeights:
        """Solve the form once, and number its targets as the data does."""

        def solve() -> TargetWeights:
            return self.derive((form, setting), lambda: form.solve(self, setting))

        return data.derive((self, form, setting), lambda: solve().renumbered(self.placing(data)))

    def placing(self, data: EncodedTables) -> Matrix:
        """Return [the data's targets, ids], with a 1 where they are the same."""

        def build() -> Matrix:
            known = numbers_among(_target_keys(data), self.ids)
            return one_hot(known % (len(self.ids) + 1), len(self.ids) + 1)[:, :-1]

        return data.derive((self, "placing"), build)

    def degrees(self, data: EncodedTables) -> Array:
        """Count the learnt links of each of the data's targets."""
        return data.derive((self, "degrees"), lambda: self.placing(data) @ self.x.sum(0))

    def suited_to(self, data: EncodedTables) -> "LearntLinks":
        """For a graph of other targets, its own links serve. With times, they could be later."""

        def choose() -> LearntLinks:
            links = links_of(data)
            known = self.placing(data).sum(1)[links.seeds[1]].sum()
            is_another_graph = known < _LEAST_KNOWN * len(links) and not data.clock
            return LearntLinks.of_training(data, links) if is_another_graph else self

        return data.derive((self, "suited"), choose)

    def state(self, with_frequencies: bool, with_traits: bool = False) -> LearntLinksRecord:
        traits = self.traits if with_traits else None
        return {
            "ids": self.ids.to_list(),
            "links": _sparse_state(self.x, has_values=False),
            "traits": None if traits is None else _sparse_state(traits, has_values=True),
            # These are found by a random method, which another version may not repeat.
            "frequencies": torch.tensor(self.frequencies) if with_frequencies else None,
        }

    @classmethod
    def load(cls, record: LearntLinksRecord) -> "LearntLinks":
        ids = pl.Series(record["ids"], dtype=pl.String)
        traits = _loaded(record["traits"], len(ids)) if record["traits"] else None
        links = cls(ids, _loaded(record["links"], len(ids)), traits)
        if (frequencies := record["frequencies"]) is not None:
            links.derive("frequencies", frequencies.float().numpy)
        return links


def _traits(data: EncodedTables, targets: Array) -> Matrix | None:
    """Take the commonest features that mark some targets out, and scale each target's to 1."""
    features = data.features[data.subject.seed_types[1]]
    sample = features[sample_of(targets)]
    presence = (sample > 0).sum(0) * ((sample < 0).sum(0) == 0)
    kept = np.flatnonzero((presence > 1) & (2 * presence <= sample.shape[0]))
    kept = kept[np.argsort(-presence[kept], kind="stable")[:_MOST_TRAITS]]
    if len(kept) == 0:
        return None
    return of_unit_length(sparse.csr_array(features[:, kept][targets], dtype=np.float32)).T.tocsr()


def _sparse_state(matrix: Matrix, has_values: bool) -> SparseRowsRecord:
    return {
        "offsets": torch.tensor(matrix.indptr, dtype=torch.int64),
        "columns": torch.tensor(matrix.indices, dtype=torch.int32),
        "values": torch.tensor(matrix.data) if has_values else None,
    }


def _loaded(record: SparseRowsRecord, width: int) -> Matrix:
    offsets = record["offsets"].numpy()
    columns = record["columns"].numpy()
    values = np.ones(len(columns)) if record["values"] is None else record["values"].numpy()
    try:
        matrix = sparse.csr_array((values, columns, offsets), (len(offsets) - 1, width), np.float32)
        matrix.check_format()
    except ValueError as error:  # The kernels trust these arrays.
        raise DamagedError("The links do not fit their targets.") from error
    return matrix


class ClosedForm(NamedTuple):
    """A recommender with one setting, for which validation tries values near the `usual` one."""

    solve: Callable[[LearntLinks, float], TargetWeights]
    settings: tuple[float, ...]
    usual: Callable[[Matrix], float]


def _item_neighbours(links: LearntLinks, discount: float) -> TargetWeights:
    nearest = links.derive("nearest", lambda: closed_forms.nearest_targets(links.x))
    return closed_forms.item_neighbours(links.x, nearest, discount)


def _low_pass(links: LearntLinks, kept: float) -> TargetWeights:
    return closed_forms.low_pass(links.x, links.frequencies[:, : int(kept)])


EASE = ClosedForm(
    lambda links, penalty: closed_forms.ease(links.x, penalty),
    settings=(1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000),
    usual=lambda x: x.nnz / min(x.shape),
)
EASE_WITH_TRAITS = EASE._replace(
    solve=lambda links, penalty: closed_forms.ease(links.x, penalty, links.traits)
)
ITEM_NEIGHBOURS = ClosedForm(
    _item_neighbours,
    settings=(0, 0.2, 0.4, 0.6, 0.8),
    usual=lambda x: 0.4,
)
LOW_PASS = ClosedForm(_low_pass, settings=(2, 4, 8, 16, 32, 64, 128), usual=lambda x: 64)


def seen_links(data: EncodedTables, queries: Examples) -> Entries:
    return LinkRows.of(data).before(queries, _LATEST_LINKS)


def source_rows(
    data: EncodedTables, queries: Examples, seen: Entries, values: Array | None = None
) -> Matrix:
    """Return each query's x, as `LearntLinks` would have it, or with a value for each link."""
    rows = LinkRows.of(data)
    x = rows.matrix(seen) if values is None else rows.weighted(seen, values)
    if data.subject.pair_space(data.dataset).is_one_type:
        return x.maximum(one_hot(queries.seeds[0], x.shape[1]))
    return x


def _target_keys(data: EncodedTables) -> pl.Series:
    return data.dataset.nodes[data.subject.seed_types[1]].keys
