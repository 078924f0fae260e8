"""The relations of a knowledge graph, whose edges are triples of a head, a relation and a tail."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.nodes import as_keys, numbers_among
from vicinal.data.table import Table


@dataclass(frozen=True)
class RelationCodes:
    """Relation k has the code 2k, and its inverse, which leads from tail to head, has 2k + 1."""

    column: str
    names: pl.Series
    codes: Array  # There is one for each row of the edges.

    @classmethod
    def read(cls, table: Table, column: str) -> "RelationCodes":
        empty = cls(column, pl.Series([], dtype=pl.String), np.empty(0, np.int64))
        relations, codes = empty.including(relation_names(table, column))
        return replace(relations, codes=codes)

    def including(self, names: pl.Series) -> tuple["RelationCodes", Array]:
        """Add any of these relations that are new. Also return the code of each."""
        every = pl.concat([self.names, names]).unique(maintain_order=True)
        return replace(self, names=every), 2 * numbers_among(names, every)

    def take(self, rows: Array) -> "RelationCodes":
        return replace(self, codes=self.codes[rows])

    def names_of(self, codes: Array) -> pl.Series:
        return self.names.gather(codes // 2)

    def codes_among(self, names: list[str]) -> Array:
        """Map each code to that in another list of names, or to −1 if it is not there."""
        numbers = np.repeat(numbers_among(self.names, pl.Series(names, dtype=pl.String)), 2)
        return np.where(numbers < 0, -1, 2 * numbers + np.arange(len(numbers)) % 2)


def inverse(codes: Array) -> Array:
    return codes ^ 1


def is_inverse(codes: Array) -> Array:
    return codes % 2 == 1


def relation_names(table: Table, column: str) -> pl.Series:
    names = as_keys(table[column])
    table.refuse(column, names.is_null(), "is not a relation. Fill it in or remove the row.")
    return names
