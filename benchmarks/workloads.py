"""The graphs that speed is measured on, and the size of the network trained on each."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

DROPOUT = 0.5
HEADS = 4


class Workload(NamedTuple):
    x: Tensor
    edge_index: Tensor  # both directions, sorted by destination, without repeats or self-loops
    y: Tensor
    num_layers: int
    hidden: int

    @property
    def classes(self) -> int:
        return int(self.y.max()) + 1


def _workload(x: NDArray, pairs: NDArray, y: NDArray, num_layers: int, hidden: int) -> Workload:
    a, b = pairs[pairs[:, 0] != pairs[:, 1]].astype(np.int64).T
    destinations, sources = np.divmod(np.unique([a * len(x) + b, b * len(x) + a]), len(x))
    edge_index = torch.tensor(np.stack([sources, destinations]))
    features = torch.tensor(np.ascontiguousarray(x), dtype=torch.float32)
    return Workload(features, edge_index, torch.tensor(y).long(), num_layers, hidden)


def cora(data: Path) -> Workload:
    import polars as pl  # which the GPU benchmark does without

    nodes = pl.read_parquet(data / "cora/nodes.parquet")
    pairs = pl.read_csv(data / "cora/edges.csv").to_numpy()
    x = nodes.drop("id", "label", "split").to_numpy()
    return _workload(x, pairs, nodes["label"].to_numpy(), num_layers=2, hidden=64)


def tolokers(data: Path) -> Workload:
    return _from_arrays(data / "tolokers/tolokers.npz", num_layers=3, hidden=128)


def minesweeper(data: Path) -> Workload:
    return _from_arrays(data / "minesweeper/minesweeper.npz", num_layers=4, hidden=48)


def _from_arrays(path: Path, num_layers: int, hidden: int) -> Workload:
    file = np.load(path)
    return _workload(file["node_features"], file["edges"], file["node_labels"], num_layers, hidden)


def pubmed_dense(data: Path) -> Workload:
    """PubMed's citations, with random features as wide as a small sentence encoder's."""
    import polars as pl

    y = pl.read_parquet(data / "pubmed-nofeatures/nodes.parquet")["label"].to_numpy()
    pairs = pl.read_csv(data / "pubmed-nofeatures/edges.csv").to_numpy()
    x = np.random.default_rng(0).standard_normal((len(y), 384), np.float32)
    return _workload(x, pairs, y, num_layers=2, hidden=200)


def facebook_pages(data: Path) -> Workload:
    import polars as pl

    folder = data / "facebook-pages"
    words = json.loads((folder / "features.json").read_text())
    x = np.zeros((len(words), 1 + max(max(each) for each in words.values())), np.float32)
    for node, columns in words.items():
        x[int(node), columns] = 1
    y = pl.read_csv(folder / "target.csv").sort("id")["page_type"].rank("dense") - 1
    return _workload(x, pl.read_csv(folder / "edges.csv").to_numpy(), y.to_numpy(), 3, 128)


def skewed(nodes: int, edges: int) -> Workload:
    """Power-law degrees, in no helpful order."""
    random = np.random.default_rng(0)
    popularity = random.permutation(np.arange(1, nodes + 1) ** -0.8)
    popular = random.choice(nodes, edges, p=popularity / popularity.sum())
    pairs = np.stack([random.integers(nodes, size=edges), popular], axis=1)
    x, y = random.standard_normal((nodes, 128), np.float32), random.integers(40, size=nodes)
    return _workload(x, pairs, y, num_layers=3, hidden=128)


def uniform(nodes: int, edges: int) -> Workload:
    """Every pair is as likely as any other, so no row stays in the cache for being popular."""
    random = np.random.default_rng(0)
    x, y = random.standard_normal((nodes, 100), np.float32), random.integers(10, size=nodes)
    return _workload(x, random.integers(nodes, size=(edges, 2)), y, num_layers=3, hidden=96)


WORKLOADS: dict[str, Callable[[Path], Workload]] = {
    "cora": cora,
    "facebook-pages": facebook_pages,
    "minesweeper": minesweeper,
    "tolokers": tolokers,
    "pubmed-dense": pubmed_dense,
    "uniform": lambda _: uniform(20_000, 500_000),
    "synthetic": lambda _: skewed(170_000, 1_152_000),
}
