"""Houses along a street, each linked to a few near ones, so that neighbourhoods are small."""

import numpy as np
import polars as pl


def street(houses=240, seed=0):
    """Every row has a `day`, and later houses and links are spread along the whole street."""
    random = np.random.default_rng(seed)
    size = random.normal(size=houses)
    nodes = pl.DataFrame(
        {
            "id": [f"h{k}" for k in range(houses)],
            "size": size.round(3),
            "colour": random.choice(["red", "green", "blue"], houses),
            "day": random.permutation(houses),
            "kind": np.where(np.sin(np.arange(houses) / 4) + size > 0, "shop", "home"),
        }
    )
    sources = random.integers(houses - 3, size=3 * houses)
    targets = sources + random.integers(1, 4, len(sources))
    is_turned = random.random(len(sources)) < 0.3
    sources, targets = np.where(is_turned, [targets, sources], [sources, targets])
    days = nodes["day"].to_numpy()
    edges = pl.DataFrame(
        {
            "source": nodes["id"].gather(sources),
            "target": nodes["id"].gather(targets),
            "weight": random.uniform(0.5, 2, len(sources)).round(2),
            "road": random.choice(["paved", "dirt"], len(sources)),
            "day": np.maximum(days[sources], days[targets]) + random.integers(2, size=len(sources)),
            "toll": (size[sources] + size[targets] + random.normal(size=len(sources))).round(2),
        }
    )
    return nodes, edges


def new_houses(nodes, edges):
    """Return two new houses without labels, and their links, to each other and to old houses."""
    day = nodes["day"].max() + 5
    houses = nodes[:2].with_columns(id=pl.Series(["n0", "n1"]), day=day, kind=None)
    links = edges[:4].with_columns(
        source=pl.Series(["n0", "h52", "n1", "n1"]),
        target=pl.Series(["h50", "n0", "n0", "h120"]),
        day=day,
        toll=None,
    )
    return houses.cast(nodes.schema), links.cast(edges.schema)
