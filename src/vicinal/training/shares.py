"""Divides each batch of examples among the ranks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from vicinal.arrays import Array
from vicinal.io import ranks
from vicinal.training.runtime import numpy_random

_FEWEST_ROWS = 2  # Batch normalisation cannot take fewer.
_MOST_VALIDATED = 50_000


@dataclass(frozen=True)
class Share:
    """The part of a batch that this process trains on."""

    whole_batch: Array
    by_rank: list[Array]
    rank: int = 0

    @classmethod
    def of(cls, batch: Array) -> "Share":
        """Every rank takes all of a batch that is too small, so that none is left with nothing."""
        count = ranks.count()
        if len(batch) < _FEWEST_ROWS * count:
            return cls(batch, [batch] * count, ranks.rank())
        return cls(batch, [batch[rank::count] for rank in range(count)], ranks.rank())

    @classmethod
    def undivided(cls, batch: Array) -> "Share":
        return cls(batch, [batch])

    @property
    def rows(self) -> Array:
        return self.by_rank[self.rank]

    def weighted(self, loss: Tensor, truth: Array | None = None) -> Tensor:
        """Scale this share's mean loss, so that the mean over the ranks is the whole batch's.

        With `truth`, the loss is a mean over the labels that are known, and not over the rows.
        """
        if len(self.by_rank) == 1:
            return loss
        sizes = [
            len(rows) if truth is None else int((~np.isnan(truth[rows])).sum())
            for rows in self.by_rank
        ]
        return loss * (len(sizes) * sizes[self.rank] / max(sum(sizes), 1))


def shuffled_shares(rows: int, batches: int) -> Iterator[Share]:
    """Cut an epoch into equal batches, since a small last one would upset batch normalisation."""
    return map(Share.of, np.array_split(numpy_random().permutation(rows), max(batches, 1)))


def validation_sample(rows: int) -> Array:
    """Choose the validation rows that score each epoch, where scoring them all would be slow."""
    if rows <= _MOST_VALIDATED:
        return np.arange(rows)
    return np.random.default_rng(0).choice(rows, _MOST_VALIDATED, replace=False)
