"""What the estimators of `fit future` are given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.database import Database
from vicinal.data.database.goal import Goal
from vicinal.data.examples import Examples
from vicinal.features.database.recent_outcomes import PastOutcomes
from vicinal.features.database.tables import TableValues
from vicinal.features.encoded import Encoded


@dataclass(frozen=True, eq=False)
class EncodedDatabase(Encoded):
    """An example's seed is a place in `ids`. Any ids that the database lacks come last there."""

    database: Database
    goal: Goal
    values: Mapping[str, TableValues]
    ids: pl.Series
    outcomes: PastOutcomes
    horizon: float  # The data stop here, so a later example is described as of this time.
    has_whole_times: bool  # Whether every example's time can be written without a fraction.
    training: bool = False
    moved: Array | None = None  # If this is set, each entity has another's related rows.

    @property
    def window(self) -> float:
        return self.goal.window.length

    def _with_text(self, form: str) -> Self:
        return replace(self, values={n: each.with_text(form) for n, each in self.values.items()})

    def can_list(self, table: str) -> bool:
        """An entity may be much younger than the parent that it inherits its time from."""
        schema = self.database.schema
        is_doubtful = table == self.goal.entity and table in schema.inherited_times
        return schema.can_list(table) and not is_doubtful

    def times(self, examples: Examples) -> Array:
        assert examples.time is not None
        return np.minimum(examples.time, self.horizon)

    def naming_columns(self, examples: Examples) -> list[pl.Series]:
        """Return the columns `id` and `time`."""
        assert examples.time is not None
        times = self.goal.time_format.write(examples.time, self.has_whole_times)
        return [self.ids.gather(examples.seeds[0]).alias("id"), times]

    def entities(self, examples: Examples) -> Array:
        """Return the examples' rows in the entities' table, or −1."""
        seeds = examples.seeds[0]
        return np.where(seeds < len(self.database.tables[self.goal.entity]), seeds, -1)

    def own_rows(self, examples: Examples) -> Array:
        """Work like `entities`, with −1 for a row that is dated after its example."""
        return self.database.visible(
            self.goal.entity, self.entities(examples), self.times(examples)
        )

    def owners(self, examples: Examples) -> Array:
        """Return the entities whose related rows the examples see."""
        entities = self.entities(examples)
        return entities if self.moved is None else np.where(entities < 0, -1, self.moved[entities])
