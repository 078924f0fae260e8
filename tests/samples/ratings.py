"""Users like the films of their own taste, which no bias can tell."""

import numpy as np
import polars as pl


def ratings(users=60, films=40, each=20, seed=0):
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), each)
    film = np.concatenate([random.permutation(films)[:each] for _ in range(users)])
    liked, evening = user % 2 == film % 2, random.random(len(user)) < 0.5
    stars = 2 + 2 * liked + 0.5 * evening + random.normal(0, 0.2, len(user))
    columns = {
        "evening": evening,
        "stars": stars.round(2),
        "verdict": np.where(liked, "good", "bad"),
    }
    return pl.DataFrame({"user": user, "film": film, **columns})
