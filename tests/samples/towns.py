"""A small graph with every kind of column. People mostly know others in their town."""

import datetime

import numpy as np
import polars as pl

TOWNS = ["Ayr", "Bath", "Cork"]
_SHARE_OF_STRANGERS = 0.1


def towns(people=150, seed=0):
    """Node and edge frames. A node's own columns say little about its town."""
    random = np.random.default_rng(seed)
    town = np.arange(people) % 3
    ids = np.array([f"p{k:03}" for k in range(people)])

    def with_blanks(values):
        return pl.Series(values).set(pl.Series(random.random(people) < 0.05), None)

    hobbies = np.array(["golf", "spa", "music"])[
        np.where(random.random(people) < 0.45, town, random.integers(3, size=people))
    ]
    nodes = pl.DataFrame(
        {
            "id": ids,
            "age": with_blanks(random.normal(40 + 5 * town, 10).round(1)),
            "hobby": with_blanks(hobbies),
            "member": random.random(people) < 0.5,
            "joined": with_blanks(
                [datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in town * 9 + 1]
            ),
            "about": [f"likes {hobby} and walk number {k}" for k, hobby in enumerate(hobbies)],
            "town": np.array(TOWNS)[town],
            "rent": 1000 + 500 * town + random.normal(0, 20, people).round(2),
            "coastal": town != 1,
        }
    )
    nodes = nodes.with_columns(nodes["joined"].shuffle(seed))
    sources = np.repeat(np.arange(people), 4)
    targets = (sources + 3 * random.integers(1, people // 3, len(sources))) % people
    is_stranger = random.random(len(sources)) < _SHARE_OF_STRANGERS
    targets = (targets + is_stranger * random.integers(1, 3, len(sources))) % people
    return nodes, pl.DataFrame({"source": ids[sources], "target": ids[targets]})
