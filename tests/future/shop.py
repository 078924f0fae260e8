"""A small shop, and quick fits on it."""

from datetime import date
from functools import cache

import vicinal
from vicinal.cli.simulated_shop import shop_tables

CHURN = {"entity": "customers", "events": "orders", "outcome": "count(*) = 0", "window": "30d"}
LAST_DAY = date(2024, 10, 26)


@cache
def _tables():
    tables = shop_tables(customers=150, days=300)
    return tables | {"customers": tables["customers"].drop("total_spent")}


def shop(**changed):
    return _tables() | changed


def fit(database=None, **options):
    quick = {"model": "recent-outcomes", "baselines": False, "refit": False}
    question = {"entity": "customers"} if "labels" in options else CHURN
    return vicinal.fit("future", database=database or shop(), **question | quick | options)


def warnings_of(result):
    return "\n".join(note for note in result.notes if note.startswith("Warning"))
