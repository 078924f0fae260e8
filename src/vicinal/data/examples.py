"""What is predicted, and the labels that a model may take as inputs."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset, EdgeSet
from vicinal.data.nodes import NodeSet
from vicinal.data.pairs import PairSpace, pair_ids
from vicinal.data.table import Table
from vicinal.graph.graph import Relation

FOLDS = 5
NO_FOLD = -1


@dataclass(frozen=True)
class Examples:
    """Things to predict: nodes, pairs of nodes, or whole graphs. One may appear at many times."""

    seeds: Array  # [1 or 2, examples]. Nodes are numbered within their own types.
    y: Array | None = None  # [examples, labels], with NaN for blanks.
    time: Array | None = None
    x: Array | None = None  # These are the encoded columns of an edge's own row.
    relation: Array | None = None  # In a knowledge graph, this is each pair's `RelationCodes` code.

    def __len__(self) -> int:
        return self.seeds.shape[1]

    @property
    def truth(self) -> Array:
        assert self.y is not None, "These examples have no labels."
        return self.y

    @property
    def is_labelled(self) -> Array:
        return np.any(~np.isnan(self.truth), axis=1)

    def take(self, rows: Array | slice) -> Self:
        per_example = {
            each.name: value[rows]
            for each in fields(self)
            if each.name != "seeds" and isinstance(value := getattr(self, each.name), np.ndarray)
        }
        return replace(self, seeds=self.seeds[:, rows], **per_example)

    @staticmethod
    def joined(parts: list["Examples"]) -> "Examples":
        """Put examples end to end, with the fields that all of them have."""
        per_example = {}
        for name in "y", "time", "x", "relation":
            values = [getattr(part, name) for part in parts]
            if all(each is not None for each in values):
                per_example[name] = np.concatenate(values)
        return Examples(np.hstack([part.seeds for part in parts]), **per_example)


@dataclass(frozen=True, kw_only=True)
class KnownLabels(Examples):
    """Labels that a model may take as inputs. No example is ever given its own.

    With times, an example is given the labels that are earlier. Without, the labels are dealt
    into folds, and an example that has one is predicted without its fold.
    """

    folds: Array
    # Whether hiding an edge's label also hides its pair's rows in the other relations.
    hides_mirrors: bool = True


@dataclass(frozen=True)
class Subject:
    """Which table has a row for each example: a node type's, or a relation's."""

    seed_types: tuple[str, ...]
    relation: Relation | None = None

    @classmethod
    def of_edges(cls, relation: Relation) -> "Subject":
        return cls((relation.source, relation.destination), relation)

    @property
    def is_pairs(self) -> bool:
        return self.relation is not None

    def rows_in(self, dataset: Dataset) -> NodeSet | EdgeSet:
        if self.relation is None:
            return dataset.nodes[self.seed_types[0]]
        return dataset.edges[self.relation]

    def table_in(self, dataset: Dataset) -> Table:
        return self.rows_in(dataset).table

    def table_if_in(self, dataset: Dataset) -> Table | None:
        is_there = (
            self.relation in dataset.edges if self.is_pairs else self.seed_types[0] in dataset.nodes
        )
        return self.table_in(dataset) if is_there else None

    def seeds_in(self, dataset: Dataset) -> Array:
        rows = self.rows_in(dataset)
        if isinstance(rows, NodeSet):
            return np.arange(len(rows))[None]
        return np.stack([rows.sources, rows.targets])

    def examples_in(self, dataset: Dataset) -> Examples:
        """Give each row's seeds, and its relation if it is a triple."""
        relations = dataset.edges[self.relation].relations if self.relation else None
        return Examples(self.seeds_in(dataset), relation=relations.codes if relations else None)

    def triple_numbers(self, dataset: Dataset, triples: Examples) -> Array:
        """Number triples so that only repeats are equal."""
        assert triples.relation is not None
        space = self.pair_space(dataset)
        return triples.relation * space.sources * space.targets + space.numbers(triples.seeds)

    def global_seeds(self, dataset: Dataset, seeds: Array) -> Array:
        """Number the seeds over the nodes of all types."""
        starts = dataset.starts
        return np.stack(
            [end + starts[name] for end, name in zip(seeds, self.seed_types, strict=True)]
        )

    def identities(self, dataset: Dataset, seeds: Array) -> Array:
        """Number the examples so that those which would give each other away are equal.

        For pairs, those are repeats, reverses and reciprocals.
        """
        ends = self.global_seeds(dataset, seeds)
        return pair_ids(ends, dataset.num_nodes) if self.is_pairs else ends[0]

    def pair_space(self, dataset: Dataset) -> PairSpace:
        assert self.relation is not None
        return PairSpace.of(dataset, self.relation)
