"""The public node and edge sets as frames, and the rows whose labels every contender is denied."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import vicinal

HIDDEN_SHARE = 0.25


class Job(NamedTuple):
    """A node's id is the number of its row."""

    task: str
    nodes: pl.DataFrame
    edges: pl.DataFrame
    labels: list[str]
    is_number: bool = False
    is_large: bool = False
    is_directed: bool = False
    is_bipartite: bool = False

    @property
    def table(self) -> pl.DataFrame:
        return self.nodes if self.task == "node" else self.edges

    @property
    def truth(self) -> np.ndarray:
        """[rows, labels] of numbers or class numbers, with NaN for blanks."""
        return self.table.select(self.labels).cast(float).to_numpy()

    def hidden_rows(self, split: int) -> np.ndarray:
        """Draw a mask of the rows to score on. The rows between two nodes stay together."""
        groups = np.arange(len(self.table))
        if self.task == "edge":
            ends = np.sort(self.edges.select("source", "target").to_numpy(), axis=1)
            groups = np.unique(ends, axis=0, return_inverse=True)[1].ravel()
        is_drawn = np.random.default_rng([split, 14]).random(len(groups))[groups] < HIDDEN_SHARE
        return is_drawn & ~np.isnan(self.truth[:, 0])


def _numbered(nodes: pl.DataFrame, edges: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    numbers = pl.int_range(len(nodes), eager=True)
    ends = pl.col("source", "target").replace_strict(nodes["id"], numbers)
    return nodes.with_columns(id=numbers), edges.with_columns(ends)


def _node_job(nodes: pl.DataFrame, edges: pl.DataFrame, label: str, **more: bool) -> Job:
    nodes, edges = _numbered(nodes, edges.select("source", "target"))
    classes = pl.col(label).rank("dense").cast(int) - 1
    return Job("node", nodes.with_columns(classes), edges, [label], **more)


def _read(edges: Path, nodes: Path | None, label: str, drop: str = "^$", **more: bool) -> Job:
    tables = vicinal.read(edges=edges, nodes=nodes)
    return _node_job(tables.nodes.select(pl.exclude(drop)), tables.edges, label, **more)


def _social(folder: Path, key: str, label: str, columns: list[str], **more: bool) -> Job:
    features = json.loads((folder / "features.json").read_text())
    nodes = pl.read_csv(folder / "target.csv").select(label, *columns, id=key)
    words = [" ".join(f"w{k}" for k in sorted(set(features[str(i)]))) for i in nodes["id"]]
    edges = pl.read_csv(folder / "edges.csv", new_columns=["source", "target"])
    return _node_job(nodes.with_columns(words=pl.Series(words)), edges, label, **more)


def _proteins(folder: Path) -> Job:
    rows = [line.split() for line in (folder / "node2vec_PPI_labels.txt").read_text().splitlines()]
    functions = sorted({each for row in rows for each in row[1:]}, key=int)
    labels = {f"function_{name}": [int(name in row[1:]) for row in rows] for name in functions}
    nodes = pl.DataFrame({"id": [int(row[0]) for row in rows], **labels})
    edges = vicinal.read(edges=folder / "node2vec_PPI.edgelist").edges.select("source", "target")
    return Job("node", *_numbered(nodes, edges), list(labels), is_large=True)


def _ratings(edges: pl.DataFrame, **more: bool) -> Job:
    ids = pl.concat([edges["source"], edges["target"]]).unique().sort()
    return Job("edge", *_numbered(ids.to_frame("id"), edges), ["rating"], is_number=True, **more)


def _movielens(folder: Path) -> Job:
    ratings = pl.read_csv(folder / "ratings.csv")
    edges = ratings.select("rating", "timestamp", source=-pl.col("userId"), target="movieId")
    return _ratings(edges, is_large=True, is_bipartite=True)


def _bitcoin(path: Path) -> Job:
    edges = pl.read_csv(path, has_header=False, new_columns=["source", "target", "rating", "time"])
    return _ratings(edges, is_directed=True)


def jobs(data: Path) -> dict[str, Callable[[], Job]]:
    def planetoid(name: str) -> Callable[[], Job]:
        folder = data / name
        return lambda: _read(folder / "edges.csv", folder / "nodes.parquet", "label", "split")

    def heterophilous(name: str) -> Callable[[], Job]:
        path = data / name / f"{name}.npz"
        return lambda: _read(path, None, "node_labels", "^split.*$", is_large=True)

    def airports(name: str) -> Callable[[], Job]:
        edges = data / f"airports/{name}-airports.edgelist"
        return lambda: _read(edges, data / f"airports/labels-{name}-airports.txt", "label")

    linqs = data / "cora-linqs"
    email = data / "email-eu-core"
    return {
        "cora": planetoid("cora"),
        "citeseer": planetoid("citeseer"),
        "pubmed": planetoid("pubmed-nofeatures"),
        "cora-linqs": lambda: _read(
            linqs / "cora.cites.gz", linqs / "cora.content.gz", "column_1435", is_directed=True
        ),
        "tolokers": heterophilous("tolokers"),
        "minesweeper": heterophilous("minesweeper"),
        "facebook-pages": lambda: _social(
            data / "facebook-pages", "id", "page_type", ["page_name"], is_large=True
        ),
        "twitch-engb": lambda: _social(
            data / "twitch-engb", "new_id", "mature", ["days", "views", "partner"]
        ),
        "ppi-human": lambda: _proteins(data / "ppi-human"),
        "email-eu-core": lambda: _read(
            email / "email-Eu-core.txt",
            email / "email-Eu-core-department-labels.txt",
            "column_2",
            is_directed=True,
        ),
        **{f"{name}-airports": airports(name) for name in ("usa", "europe", "brazil")},
        "polblogs": lambda: _read(
            data / "gml/polblogs.gml", None, "value", "^(source|label)$", is_directed=True
        ),
        "movielens-small": lambda: _movielens(data / "movielens-small"),
        "bitcoin-alpha": lambda: _bitcoin(data / "bitcoin-alpha/soc-sign-bitcoinalpha.csv.gz"),
    }
