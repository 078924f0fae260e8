"""Chooses what is compared between a database in training and later: its latest rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vicinal.data.database.database import Database
from vicinal.data.drift import Drift
from vicinal.data.profile import ColumnKinds, Observed, Profile
from vicinal.features.database.tables import TableEncoder
from vicinal.features.encoders import Category

_PERIODS = 5  # A dated table's rows are cut into this many equal parts.


def observed_database(database: Database, present: float, periods_back: int = 0) -> Observed:
    """Take one part of each dated table's rows up to the present, and all of any other's."""
    tables = {}
    for name, table in database.tables.items():
        times = database.times[name]
        rows = np.flatnonzero(times <= present)
        if database.schema.is_dated(name) and len(rows):
            shares = 1 - np.array([periods_back + 1, periods_back]) / _PERIODS
            start, end = np.quantile(times[rows], shares, method="lower")
            rows = rows[(start <= times[rows]) & (times[rows] <= end)]
        tables[name] = table.with_frame(table.frame[rows[:: len(rows) // 20_000 + 1]])
    return Observed(tables)


def profile_of_database(
    database: Database, end: float, encoders: Mapping[str, TableEncoder]
) -> Profile:
    """Leave out the columns that were already changing during training, such as a year."""
    kinds = {
        name: ColumnKinds(
            each.numbers,
            [c.column for c in each.coded if c.encoders.encoders[0].kind == Category.kind],
        )
        for name, each in encoders.items()
    }
    latest = observed_database(database, end)
    earlier = Drift(Profile.fit(observed_database(database, end, periods_back=1), kinds))
    earlier.see(latest)
    changing = {(watched.title, watched.column) for watched in earlier.unusual()}
    profile = Profile.fit(latest, kinds)
    steady = [c for c in profile.columns if (latest.tables[c.table].name, c.column) not in changing]
    return replace(profile, columns=steady)
