"""What estimators are given: one graph's tables, or many graphs, with their columns encoded."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.random import Generator

from vicinal.arrays import Array, Matrix, positions
from vicinal.data import timeline
from vicinal.data.clock import Clock
from vicinal.data.collection import Collection
from vicinal.data.dataset import Dataset
from vicinal.data.examples import NO_FOLD, Examples, KnownLabels, Subject
from vicinal.data.pairs import without_pairs
from vicinal.data.triples import RelationCodes
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoders.embedding import WORDS_ONLY, TextInputs
from vicinal.features.matrices import one_above_another, side_by_side

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Encoded:
    """Keeps whatever is derived from the data, so that the candidates of a split can share it."""

    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def derive(self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Return `build()`, which is called only once for each key."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]

    def forget(self) -> None:
        """Let go of all that was derived."""
        self._derived.clear()

    def with_text(self, form: str) -> Self:
        """Return the data with only this form of its text columns."""
        return self.derive(("text", form), lambda: self._with_text(form))

    def _with_text(self, form: str) -> Self:
        return self

    @property
    def is_another_graph(self) -> bool:
        """Whether a model's stored labels belong to some other graph, and it was given none."""
        return False


@dataclass(frozen=True)
class TrainingRows:
    """What encoders may learn from."""

    rows: dict[str, Array]  # These are each type's nodes. Whole graphs have none.
    reserved_columns: list[str]
    categorical_columns: tuple[str, ...]
    end: float = np.inf  # With times, no later edge counts.
    text: TextInputs = WORDS_ONLY

    def with_text(self, form: str) -> "TrainingRows":
        return replace(self, text=self.text._replace(form=form))


@dataclass(frozen=True, eq=False)
class EncodedTables(Encoded):
    """The graph that a model may see, with each node type's columns encoded."""

    dataset: Dataset
    subject: Subject
    columns: dict[str, ColumnEncoders]
    features: dict[str, Matrix]
    example_columns: ColumnEncoders  # These gave `Examples.x`.
    # For pairs, there is an entry for each row of their relation in `dataset`.
    known: KnownLabels | None = None
    clock: Clock | None = None
    training: TrainingRows | None = None  # It is None except during a fit.
    has_lost_labels: bool = False
    allows_repeats: bool = False  # Whether a source may be offered a target that it already has.
    keeps_folds: bool = (
        False  # Whether it is asked so often that `for_fold` should keep its values.
    )

    @property
    def relations(self) -> RelationCodes | None:
        """The relations of the predicted rows, if those are a knowledge graph's triples."""
        relation = self.subject.relation
        return None if relation is None else self.dataset.edges[relation].relations

    @property
    def is_another_graph(self) -> bool:
        return self.has_lost_labels

    @property
    def labels(self) -> KnownLabels:
        assert self.known is not None, "This task has no labels to take as inputs."
        return self.known

    @property
    def training_rows(self) -> TrainingRows:
        assert self.training is not None, "Encoders are fitted only during a fit."
        return self.training

    @property
    def feature_cells(self) -> int:
        return sum(x.size for x in self.features.values())

    def _with_text(self, form: str) -> Self:
        features = dict(self.features)
        for name, columns in self.columns.items():
            channels = columns.channels_with_text(form)
            if not channels.all():
                features[name] = side_by_side([features[name][:, channels]])
        return replace(
            self,
            columns={name: each.with_text(form) for name, each in self.columns.items()},
            features=features,
            example_columns=self.example_columns.with_text(form),
            training=self.training and self.training.with_text(form),
        )

    def global_seeds(self, examples: Examples) -> Array:
        return self.subject.global_seeds(self.dataset, examples.seeds)

    def identities(self, examples: Examples) -> Array:
        return self.subject.identities(self.dataset, examples.seeds)

    def feature_rows(self, node_type: str, nodes: Array, times: Array | None) -> Array:
        """Return each node's row of features as of its time, which may be the blank last row."""
        if times is None:
            return nodes
        born = self.derive(
            ("times", node_type), lambda: timeline.node_times(self.dataset, node_type)
        )
        return np.where(born[nodes] > times, len(born), nodes)

    def dated_features(self, node_type: str) -> Matrix:
        """Return the matrix that `feature_rows` counts the rows of."""
        return self.features_and_blank_row(node_type) if self.clock else self.features[node_type]

    def features_and_blank_row(self, node_type: str) -> Matrix:
        """Add a last row to a type's features, for nodes whose own rows are still to come."""

        def build() -> Matrix:
            blank = self.columns[node_type].encode_blank_row(self.dataset.nodes[node_type].table)
            return one_above_another([self.features[node_type], blank])

        return self.derive(("with a blank row", node_type), build)

    def by_fold(self, examples: Examples) -> Iterator[tuple[Array, Array]]:
        """Group the examples by the fold of their own labels.

        Yield each group's positions, and a mask of the known labels to hide from it.
        """
        known = self.labels

        def build() -> tuple[Array, Array]:
            identities, first = np.unique(self.identities(known), return_index=True)
            return identities, np.r_[known.folds[first], NO_FOLD]

        identities, fold_of_each = self.derive("folds", build)
        folds = fold_of_each[positions(self.identities(examples), identities)]
        for fold in np.unique(folds):
            yield np.flatnonzero(folds == fold), (known.folds == fold) & (fold != NO_FOLD)

    def for_fold(self, key: Hashable, is_hidden: Array, build: Callable[[], Value]) -> Value:
        """Return `build()`, which depends on a mask that `by_fold` gave."""
        if not self.keeps_folds:
            return build()
        fold = self.labels.folds[is_hidden.argmax()] if is_hidden.any() else NO_FOLD
        return self.derive((key, "fold", int(fold)), build)

    def shuffled(self, random: Generator) -> "EncodedTables":
        """Give each node the edges of another of its type. Its columns and its own label stay."""
        dataset = self.dataset
        moved = {name: random.permutation(size) for name, size in dataset.sizes.items()}
        edges = {
            relation: replace(
                rows,
                sources=moved[relation.source][rows.sources],
                targets=moved[relation.destination][rows.targets],
                stored=None,
            )
            for relation, rows in dataset.edges.items()
        }
        known = self.known
        if known is not None and self.subject.is_pairs:  # These labels go with their edges.
            ends = zip(self.subject.seed_types, known.seeds, strict=True)
            known = replace(known, seeds=np.stack([moved[name][nodes] for name, nodes in ends]))
        return replace(self, dataset=replace(dataset, edges=edges), known=known)

    def without_edges(self, pair_ids: Array) -> "EncodedTables":
        """Remove every row between these pairs of nodes, with its label."""
        known = self.known
        if known is not None and self.subject.is_pairs:
            known = known.take(~np.isin(self.identities(known), pair_ids))
        dataset = without_pairs(self.dataset, pair_ids, list(self.dataset.edges))
        return replace(self, dataset=dataset, known=known)


@dataclass(frozen=True, eq=False)
class EncodedGraphs(Encoded):
    """Whole graphs. Each model encodes the columns that it takes, through `derive`."""

    graphs: Collection
    training: TrainingRows | None = None  # It is None except during a fit.
    graph_features: tuple[str, ...] = ()  # These columns were given as --feature.
    # What has been computed of molecules, by its kind and their SMILES. A job's splits share it.
    of_smiles: dict[Hashable, dict[str, Array]] = field(default_factory=dict)

    def _with_text(self, form: str) -> Self:
        return replace(self, training=self.training.with_text(form)) if self.training else self
