"""Viewers who mostly watch films of one genre, and a small knowledge graph."""

import numpy as np
import polars as pl

GENRES = ["animation", "horror", "western", "musical"]
FILMS = 80


def genre_of(film):
    return GENRES[film % len(GENRES)]


def viewers(users=120, seed=0):
    """Return the films and who watched which. User k likes genre k mod 4, as film k has."""
    random = np.random.default_rng(seed)
    films = pl.DataFrame(
        {
            "film": range(FILMS),
            "title": [f"Film {k}" for k in range(FILMS)],
            "genre": list(map(genre_of, range(FILMS))),
        }
    )
    rows = []
    for user in range(users):
        chances = np.where(np.arange(FILMS) % 4 == user % 4, 30.0, 1.0)
        watched = random.choice(FILMS, 9, replace=False, p=chances / chances.sum())
        rows += [(f"u{user}", int(film)) for film in watched]
    return films, pl.DataFrame(rows, ["user", "film"], orient="row")


def triples(people=80):
    """Person k's city and firm both follow from k mod 4, and so do those of whom k knows."""
    rows = []
    for k in range(people):
        rows.append((f"person{k}", "born_in", f"city{k % 4}"))
        rows.append((f"person{k}", "works_for", f"firm{k % 4}"))
        rows += [(f"person{k}", "knows", f"person{(k + 4 * step) % people}") for step in (1, 2)]
    return pl.DataFrame(rows, ["head", "kind", "tail"], orient="row")
