"""Dated tables of people who pay each other, or who pay shops. Many rows share a day."""

import numpy as np
import polars as pl

DAYS = 60
PAID = ("person", "paid", "shop")
KNOWS = ("person", "knows", "person")


def _nodes(prefix, size, random):
    return pl.DataFrame(
        {
            "id": [f"{prefix}{k}" for k in range(size)],
            "day": random.integers(DAYS, size=size),
            "score": random.normal(size=size).round(3),
            "region": random.choice(["north", "south", "west"], size),
            "risky": random.integers(2, size=size),
        }
    )


def _edges(sources, targets, size, random):
    """Pairs repeat, run both ways, and are often older than their nodes' rows."""
    partners = [random.choice(end["id"], size // 2) for end in (sources, targets)]
    rows = random.integers(size // 2, size=size)
    return pl.DataFrame(
        {
            "source": partners[0][rows],
            "target": partners[1][rows],
            "day": random.integers(DAYS, size=size),
            "weight": random.integers(1, 5, size),
            "channel": random.choice(["card", "cash"], size),
            "disputed": random.integers(2, size=size),
        }
    )


def market(is_typed, seed=0):
    """Return the node tables and the edge tables, each by name. Every value is noise."""
    random = np.random.default_rng(seed)
    people = _nodes("p", 80, random)
    if not is_typed:
        return {"person": people}, {KNOWS: _edges(people, people, 300, random)}
    shops = _nodes("s", 20, random).drop("risky")
    edges = {
        PAID: _edges(people, shops, 300, random),
        KNOWS: _edges(people, people, 100, random).drop("disputed"),
    }
    return {"person": people, "shop": shops}, edges


def with_another_future(table, day, random, keep_rows=False):
    """Change every value after a day. Unless `keep_rows`, also delete, redate and add rows."""
    is_later = (table["day"] > day).to_numpy()
    fixed = ["id", "day", "part"]

    def changed(column):
        others = column.gather(random.integers(len(table), size=len(table)))
        if column.name in ("score", "weight"):
            others = others * 7
        elif column.name in ("region", "channel"):
            others = others + "-new"
        elif column.name == "source":
            others = others.zip_with(pl.Series(random.random(len(table)) < 0.8), others + "-new")
        return others.zip_with(pl.Series(is_later), column)

    table = table.with_columns(changed(each) for each in table if each.name not in fixed)
    if keep_rows:
        return table
    added = table.filter(is_later)[:5]
    if "id" in added.columns:
        added = added.with_columns(pl.col("id") + "-added")
    table = table.with_columns(day=table["day"] + is_later * random.integers(30, size=len(table)))
    is_kept = ~is_later | (random.random(len(table)) < random.choice([0, 0.5, 1]))
    return pl.concat([table.filter(is_kept), added])
