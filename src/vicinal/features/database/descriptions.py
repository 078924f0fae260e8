"""Describes each example by one row of numbers: columns, aggregates and recent outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, islice

import numpy as np
import torch

from vicinal.arrays import Array
from vicinal.data.database.moments import DAY, YEAR
from vicinal.data.database.schema import Key, Path
from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.features.database.aggregates import aggregates
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.recent_outcomes import outcome_features
from vicinal.features.database.routes import Route
from vicinal.features.database.scaling import Scaling, log_ages
from vicinal.store.checking import checked
from vicinal.store.database_records import DescriptionRecord
from vicinal.store.records import State

_EXAMPLES_AT_ONCE = 100_000
_SAMPLED_CELLS = 30_000_000
_MOST_SAMPLED = 30_000
_ROWS_PER_TREE = 8000
_MOST_CELLS = 60_000_000  # The training rows' features must fit in this many.
_FEWEST_AND_MOST_COLUMNS = 128, 256
_PERIODS = YEAR, 7 * DAY, DAY
_FEWEST_TIMES = 12  # With fewer, a phase of the year could only tell one window from another.


@dataclass(frozen=True)
class Description:
    """Its columns are the `kept` ones of the rows that `paths` lead to, and then the routes'."""

    paths: list[Path]  # The empty path leads to the entity's own row.
    periods: list[float]  # The example's time is given as a phase of each.
    kept: Array
    routes: list[Route]
    has_outcomes: bool
    scaling: Scaling

    @classmethod
    def fit(
        cls,
        data: EncodedDatabase,
        train: Examples,
        targets: Targets,
        *,
        paths: list[Path],
        routes: list[Route],
        has_outcomes: bool,
    ) -> "Description":
        """Keep the columns that vary. Of too many, keep those that say most about the labels."""
        periods = _periods(data, train)
        width = sum(route.width for route in routes) + 1
        size = min(len(train), _MOST_SAMPLED, _SAMPLED_CELLS // width)
        sample = train.take(np.sort(np.random.default_rng(0).permutation(len(train))[:size]))
        columns = _columns(data, paths, periods, sample)
        x = np.asfortranarray(np.hstack([columns, aggregates(data, routes, sample)]))
        scaling = Scaling.fit(x)
        z = scaling.apply(x)
        is_kept = _is_distinct(z)
        most = int(np.clip(_MOST_CELLS // len(train), *_FEWEST_AND_MOST_COLUMNS))
        if is_kept.sum() > most:
            is_kept[is_kept] = _is_among_best(z[:, is_kept], sample, targets, most)
        kept = np.flatnonzero(is_kept[: columns.shape[1]])
        routes = list(_narrowed(routes, iter(is_kept[columns.shape[1] :])))
        return cls(paths, periods, kept, routes, has_outcomes, scaling.of_columns(is_kept))

    def parts(
        self, data: EncodedDatabase, examples: Examples, targets: Targets
    ) -> Iterator[tuple[Array, Array]]:
        """Yield some examples' places with their rows. An entity's examples come together."""
        order = np.argsort(examples.seeds[0], kind="stable")
        for places in np.array_split(order, len(order) // _EXAMPLES_AT_ONCE + 1):
            yield places, self._rows(data, examples.take(places), targets)

    def matrix(self, data: EncodedDatabase, examples: Examples, targets: Targets) -> Array:
        places, parts = zip(*self.parts(data, examples, targets), strict=True)
        return np.vstack(parts)[np.concatenate(places).argsort()]

    def _rows(self, data: EncodedDatabase, examples: Examples, targets: Targets) -> Array:
        columns = _columns(data, self.paths, self.periods, examples)[:, self.kept]
        z = self.scaling.apply(np.hstack([columns, aggregates(data, self.routes, examples)]))
        if not self.has_outcomes:
            return z
        truth = data.outcomes.latest(examples.seeds[0], data.times(examples), targets)
        return np.hstack([z, outcome_features(truth, targets)])

    def state(self) -> DescriptionRecord:
        return {
            "paths": [[key.state() for key in path] for path in self.paths],
            "periods": self.periods,
            "kept": torch.tensor(self.kept),
            "routes": [route.state() for route in self.routes],
            "has_outcomes": self.has_outcomes,
            "scaling": self.scaling.state(),
        }

    @classmethod
    def load(cls, state: State) -> "Description":
        record = checked(DescriptionRecord, state)
        return cls(
            paths=[tuple(map(Key.load, path)) for path in record["paths"]],
            periods=record["periods"],
            kept=record["kept"].numpy(),
            routes=list(map(Route.load, record["routes"])),
            has_outcomes=record["has_outcomes"],
            scaling=Scaling.load(record["scaling"]),
        )


def _periods(data: EncodedDatabase, train: Examples) -> list[float]:
    """A period counts if training has seen it twice, and if it is longer than the window."""
    times = np.unique(data.times(train))
    if len(times) < _FEWEST_TIMES or not data.goal.time_format.is_calendar:
        return []
    return [period for period in _PERIODS if data.window < period <= np.ptp(times) / 2]


def _columns(
    data: EncodedDatabase, paths: list[Path], periods: list[float], examples: Examples
) -> Array:
    database = data.database
    entity = data.goal.entity
    times = data.times(examples)
    angles = 2 * np.pi * (times[:, None] / np.array(periods) % 1)
    parts = [np.sin(angles), np.cos(angles)]
    owners = database.visible(entity, data.owners(examples), times)
    for path in paths:
        table = path[-1].parent if path else entity
        rows = database.ancestors(path, owners, times) if path else data.own_rows(examples)
        parts.append(data.values[table].inputs(rows, times, data.window))
        parts.append(log_ages(database.ages(table, rows, times), data.window)[:, None])
    return np.hstack(parts, dtype=np.float32)


def _is_distinct(z: Array) -> Array:
    """Mark the columns that vary, and do not repeat an earlier one."""
    signatures = np.random.default_rng(0).normal(size=len(z)) @ z.astype(float)
    is_first = np.zeros(z.shape[1], bool)
    is_first[np.unique(signatures.round(6), return_index=True)[1]] = True
    return is_first & (np.ptp(z, axis=0) > 0)


def _is_among_best(z: Array, sample: Examples, targets: Targets, most: int) -> Array:
    from sklearn.ensemble import ExtraTreesRegressor

    y = targets.encoded(sample.truth, blank=0).numpy().clip(-4, 4)
    forest = ExtraTreesRegressor(
        n_estimators=50,
        max_features=min(max(z.shape[1] // 10, 30), 80),
        bootstrap=True,
        max_samples=min(len(z), _ROWS_PER_TREE),
        min_samples_leaf=int(np.clip(len(z) // 200, 5, 25)),
        n_jobs=torch.get_num_threads(),
        random_state=0,
    )
    gains = forest.fit(np.asfortranarray(z), y[:, 0] if y.shape[1] == 1 else y).feature_importances_
    return np.argsort(np.argsort(-gains, kind="stable")) < most


def _narrowed(routes: list[Route], is_kept: Iterator[bool]) -> Iterator[Route]:
    """`is_kept` has a value for each statistic of each route, in order."""
    for route in routes:
        channels = []
        for channel in route.channels:
            own = list(islice(is_kept, len(channel.statistics)))
            if any(own):
                channels.append(
                    channel._replace(statistics=tuple(compress(channel.statistics, own)))
                )
        if channels:
            yield route._replace(channels=tuple(channels))
