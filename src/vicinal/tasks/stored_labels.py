"""The training labels that a model file holds, under the user's ids."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.examples import KnownLabels, Subject
from vicinal.data.nodes import NodeSet
from vicinal.store.checking import DamagedError
from vicinal.store.records import StoredLabelsRecord

_LANDMARKS = 100


@dataclass(frozen=True)
class StoredLabels:
    keys: list[pl.Series]  # For each end, these are the ids of every label's node.
    truth: Array
    folds: Array
    times: Array | None = None
    # These are the ends of a few edges, by which to tell another graph that uses the same ids.
    landmarks: list[list[str]] | None = None
    # Such a model predicts as it always did: the labels in a table never replace its own.
    is_from_format_1: bool = False

    @classmethod
    def of(cls, dataset: Dataset, subject: Subject, known: KnownLabels) -> "StoredLabels":
        ends = zip(subject.seed_types, known.seeds, strict=True)
        keys = [dataset.nodes[name].keys.gather(nodes) for name, nodes in ends]
        # An edge names its own nodes, and a dated row is known by its time.
        needs_landmarks = not subject.is_pairs and known.time is None
        landmarks = _landmarks(dataset) if needs_landmarks else None
        return cls(keys, known.truth, known.folds, known.time, landmarks)

    def take(self, rows: Array) -> "StoredLabels":
        return replace(
            self,
            keys=[keys.gather(rows) for keys in self.keys],
            truth=self.truth[rows],
            folds=self.folds[rows],
            times=None if self.times is None else self.times[rows],
        )

    def seeds_in(self, dataset: Dataset, subject: Subject) -> Array:
        """Find each label's nodes. One that is not there gives -1."""
        ends = zip(subject.seed_types, self.keys, strict=True)
        found = [dataset.nodes[name].numbers(keys).fill_null(-1) for name, keys in ends]
        return np.stack([numbers.to_numpy() for numbers in found])

    def belong_to(self, dataset: Dataset) -> bool:
        """Say whether this is the training graph, though it may have grown or shrunk."""
        if self.landmarks is None:
            return True
        ends = _first_relation(dataset)
        wanted = [key for end in self.landmarks for key in end]
        is_near = np.all([nodes.keys.is_in(wanted).to_numpy()[end] for nodes, end in ends], axis=0)
        near = [nodes.keys.gather(end[is_near]) for nodes, end in ends]
        edges = set(map(frozenset, zip(*near, strict=True)))
        found = sum(frozenset(pair) in edges for pair in zip(*self.landmarks, strict=True))
        return 2 * found >= len(self.landmarks[0])

    def state(self) -> StoredLabelsRecord:
        ids = [keys.unique(maintain_order=True) for keys in self.keys]
        places = [
            keys.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).to_numpy()
            for keys, distinct in zip(self.keys, ids, strict=True)
        ]
        return {
            "ids": [each.to_list() for each in ids],
            "seeds": torch.tensor(np.stack(places)),
            "truth": torch.tensor(self.truth),
            "folds": torch.tensor(self.folds),
            "times": None if self.times is None else torch.tensor(self.times),
            "landmarks": self.landmarks,
            "is_from_format_1": self.is_from_format_1,
        }

    @classmethod
    def load(cls, record: StoredLabelsRecord) -> "StoredLabels":
        ends = list(zip(record["ids"], record["seeds"].numpy(), strict=True))
        if any(((places < 0) | (places >= len(ids))).any() for ids, places in ends):
            raise DamagedError("A stored label belongs to no node.")
        return cls(
            keys=[pl.Series(ids, dtype=pl.String).gather(places) for ids, places in ends],
            truth=record["truth"].numpy(),
            folds=record["folds"].numpy(),
            times=None if record["times"] is None else record["times"].numpy(),
            landmarks=record["landmarks"],
            is_from_format_1=record["is_from_format_1"],
        )


def _first_relation(dataset: Dataset) -> list[tuple[NodeSet, Array]]:
    relation, edges = next(iter(dataset.edges.items()))
    return [
        (dataset.nodes[relation.source], edges.sources),
        (dataset.nodes[relation.destination], edges.targets),
    ]


def _landmarks(dataset: Dataset) -> list[list[str]]:
    ends = _first_relation(dataset)
    edges = len(ends[0][1])
    chosen = np.random.default_rng(0).choice(edges, min(edges, _LANDMARKS), replace=False)
    return [nodes.keys.gather(end[chosen]).to_list() for nodes, end in ends]
