"""Real data that scikit-learn ships, as the files that a user would bring."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from vicinal.tables.writing import write_table

_NEIGHBOURS = 5
_LABELLED_ONE_IN = 5


def write_digits(folder: Path) -> list[str]:
    """Handwritten digits (Alpaydin and Kaynak, UCI), each joined to the images most like it.

    Returns the arguments that fit them.
    """
    digits = load_digits()
    ids = pl.Series("id", [f"image-{k:04}" for k in range(len(digits.data))])
    is_blank = np.random.default_rng(0).random(len(ids)) > 1 / _LABELLED_ONE_IN
    label = pl.Series("digit", digits.target).set(pl.Series(is_blank), None)
    pixels = pl.DataFrame(digits.data.astype(int), digits.feature_names)
    sources, targets = kneighbors_graph(digits.data, _NEIGHBOURS).nonzero()

    nodes, edges = folder / "images.csv", folder / "similar.csv"
    write_table(pl.DataFrame([ids, label, *pixels]), nodes)
    write_table(pl.DataFrame({"source": ids.gather(sources), "target": ids.gather(targets)}), edges)
    tables = ["--nodes", str(nodes), "--edges", str(edges)]
    return [
        "fit",
        "node",
        *tables,
        "--label",
        "digit",
        "--model",
        "gcn",
        "--out",
        str(folder / "run"),
    ]
