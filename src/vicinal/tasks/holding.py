"""What a task does with tables that it holds in memory, to answer many small questions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from vicinal.tasks.forms import HeldSample

if TYPE_CHECKING:
    from vicinal.tasks.base import Query


class Holder(ABC):
    """Its tables are read and encoded once. The tables of a query are added only for it."""

    # New rows are predicted from this many hops around them. None is from all that is held.
    hops: int | None = None

    @abstractmethod
    def precompute(self, query: "Query") -> None:
        """Do now whatever would otherwise slow the first answers."""

    @abstractmethod
    def predict(self, query: "Query") -> Iterator[pl.DataFrame]:
        """Yield the rows that the task would, if it were given the held tables and the query's."""

    @abstractmethod
    def with_tables(self, query: "Query") -> "Query":
        """Return the query with all the tables in it, for anything that the task does unaided."""

    @abstractmethod
    def count_examples(self, has_top: bool) -> int:
        """Count what is asked about by a query that has no ids and no rows, or give a bound."""

    @abstractmethod
    def sample(self) -> HeldSample:
        """Return a little of what is held."""
