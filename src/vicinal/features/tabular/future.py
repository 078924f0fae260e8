"""Describes an entity at a time, from a database."""

from collections.abc import Iterator
from typing import Self

from vicinal.arrays import Array, Matrix
from vicinal.data.database.schema import Path
from vicinal.data.examples import Examples
from vicinal.features.database.descriptions import Description
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.routes import Route, every_route, outcome_routes, paths_up
from vicinal.features.tabular.base import TabularFeatures
from vicinal.notes import Notes
from vicinal.store.records import State


class FutureFeatures(TabularFeatures):
    """An entity has its own columns. With the graph, it has aggregates and recent outcomes too."""

    description: Description

    def fit(
        self, data: EncodedDatabase, train: Examples, is_compressed: bool, notes: Notes
    ) -> None:
        self.description = Description.fit(
            data,
            train,
            self.targets,
            paths=self.paths(data),
            routes=self.routes(data),
            has_outcomes=self.takes_outcomes(data),
        )

    def paths(self, data: EncodedDatabase) -> list[Path]:
        parents = paths_up(data.database.schema, data.goal.entity)
        return [(), *parents] if self.settings.spec.uses_graph else [()]

    def routes(self, data: EncodedDatabase) -> list[Route]:
        return every_route(data) if self.settings.spec.uses_graph else []

    def takes_outcomes(self, data: EncodedDatabase) -> bool:
        return self.settings.spec.uses_graph and data.outcomes.are_computed

    def compute(
        self, data: EncodedDatabase, examples: Examples, notes: Notes
    ) -> Iterator[tuple[Array, Matrix]]:
        return self.description.parts(data, examples, self.targets)

    def state(self) -> State:
        return self.description.state()

    def load(self, state: State) -> Self:
        self.description = Description.load(state)
        return self


class OutcomesAlone(FutureFeatures):
    def paths(self, data: EncodedDatabase) -> list[Path]:
        return []

    def takes_outcomes(self, data: EncodedDatabase) -> bool:
        return True


class OwnHistory(FutureFeatures):
    """It is what one would build first: own columns, recent outcomes, and the events' rhythm."""

    def routes(self, data: EncodedDatabase) -> list[Route]:
        return outcome_routes(data)

    def takes_outcomes(self, data: EncodedDatabase) -> bool:
        return True
