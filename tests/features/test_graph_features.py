"""The features that trees get from the graph, and the piecewise-linear encoding."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from scipy import sparse

import vicinal
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal.features import labelled_edges
from vicinal.features.biases import Biases
from vicinal.features.bins import Bins
from vicinal.features.compression import Compression, strengths_of
from vicinal.features.paths import Paths
from vicinal.features.relations import adjacency_of

RANDOM = np.random.default_rng(0)
SIZE = 800
X = RANDOM.normal(size=SIZE)
ENDS = RANDOM.integers(SIZE, size=(2, 2 * SIZE))
EDGES = pl.DataFrame({"source": ENDS[0], "target": ENDS[1]})
GRAPH = nx.empty_graph(SIZE)
GRAPH.add_edges_from(ENDS.T.tolist())


def over_neighbours(summary, values):
    return np.array([summary(values[list(GRAPH[k])]) if GRAPH[k] else 0 for k in range(SIZE)])


def fit_nodes(y, edges=EDGES, **options):
    nodes = pl.DataFrame({"id": range(SIZE), "x": X, "y": y})
    options = {"model": "graph-linear", "baselines": False} | options
    return vicinal.fit("node", nodes=nodes, edges=edges, label="y", **options)


@pytest.mark.parametrize(
    "y",
    [
        over_neighbours(np.max, X),
        over_neighbours(np.min, over_neighbours(np.min, X)),
        over_neighbours(np.mean, over_neighbours(np.mean, X)),
        np.log1p(SIZE * np.array(list(nx.pagerank(GRAPH).values()))),
    ],
    ids=["max", "min at two hops", "mean at two hops", "pagerank"],
)
def test_a_summary_of_the_neighbours_is_one_of_the_features(y):
    assert fit_nodes(y).metrics["test"]["r2"] > 0.99


def test_each_direction_is_summarised_apart():
    from_sources = np.bincount(ENDS[1], X[ENDS[0]], SIZE) / np.bincount(ENDS[1], None, SIZE).clip(1)
    assert fit_nodes(from_sources, directed=True).metrics["test"]["r2"] > 0.99


def test_the_neighbours_labels_are_used():
    nodes, edges = towns(300)
    options = {"label": "town", "model": "graph-trees", "baselines": False}
    result = vicinal.fit("node", nodes=nodes.select("id", "town"), edges=edges, **options)
    assert result.metrics["test"]["accuracy"] > 0.9


@pytest.mark.parametrize("task", ["node", "edge"])
def test_no_row_is_given_its_own_label(task):
    nodes, edges = towns(90)
    tables = {"nodes": nodes.select("id", "age", "rent"), "edges": edges}
    table, label = "nodes", "rent"
    if task == "edge":
        tables = {
            "edges": edges.unique(maintain_order=True).with_columns(y=pl.int_range(pl.len()) * 0.1)
        }
        table, label = "edges", "y"
    options = {"label": label, "model": "graph-linear", "baselines": False}
    predictor = vicinal.fit(task, **tables, **options).predictor
    before = predictor.predict(**tables)["prediction"]
    for row in 3, 40, 77:
        changed = tables[table].with_columns(tables[table][label].clone().scatter(row, 1e5))
        after = predictor.predict(**tables | {table: changed})["prediction"]
        assert after[row] == before[row]
        assert not after.equals(before)


def test_hidden_links_teach_trees_what_a_missing_link_looks_like():
    graph = nx.powerlaw_cluster_graph(400, 4, 0.9, seed=0)
    edges = pl.DataFrame(list(graph.edges), ["source", "target"], orient="row")
    result = vicinal.fit("link", edges=edges, model="graph-trees", epochs=20)
    assert (
        result.metrics["test"]["roc_auc"]
        > result.metrics["baselines"]["adamic_adar"]["test"]["roc_auc"]
    )
    forward, backward = (
        result.predictor.predict(edges=edges, pairs=pairs)["probability"]
        for pairs in (edges[:50], edges[:50].select(source="target", target="source"))
    )
    assert forward.equals(backward)


@pytest.mark.parametrize("task", ["node", "edge"])
def test_a_saved_model_predicts_the_same_from_rows_in_any_order(task, tmp_path):
    nodes, edges = towns()
    tables = {"nodes": nodes.drop("rent", "coastal"), "edges": edges}
    job = {"label": "town"}
    if task == "edge":
        tables = {"edges": ratings().drop("verdict")}
        job = {"label": "stars", "bipartite": True}
    vicinal.fit(
        task,
        **tables,
        **job,
        model="graph-trees",
        epochs=10,
        baselines=False,
        refit=True,
        out=tmp_path,
    )
    predictor = vicinal.load(tmp_path / "model.vicinal")
    backwards = predictor.predict(**{name: table.reverse() for name, table in tables.items()})
    assert_frame_equal(backwards.reverse(), predictor.predict(**tables))


def test_labels_along_paths_of_two_edges():
    ends = np.array([[0, 2, 0, 3, 0], [2, 1, 3, 1, 4]])
    y = torch.tensor([[1.0], [2], [-3], [4], [-4]])  # Their mean is 0.
    biases = Biases.fit(adjacency_of(*ends, (5, 5)), y, shrinkage=5, tied=False)
    found = labelled_edges.path_summaries(biases, 0, np.array([[0], [1]]), hub_degree=10)
    assert found.ravel().tolist() == pytest.approx([(2 + 4) / 3, (1 - 3) / 3, (2 - 12) / 3])


def test_a_dense_graph_counts_paths_through_fewer_nodes(monkeypatch):
    paths = Paths(ENDS, SIZE)
    assert paths.affordable_hub_degree() == 1000
    monkeypatch.setattr("vicinal.features.paths._MOST_STEPS", 3000)
    degrees = paths.degrees
    hub = paths.affordable_hub_degree()
    assert (degrees[degrees <= hub] ** 2).sum() <= 3000 < (degrees[degrees <= hub + 1] ** 2).sum()


def test_compression_keeps_amounts_and_telling_words_and_spans_the_rest():
    topics = RANDOM.integers(4, size=500)
    words = (RANDOM.random((500, 200)) < 0.15 * (np.arange(200) % 4 == topics[:, None])) * 1.0
    y = words[:, [77]] - words[:, 77].mean()
    x = sparse.csr_array(np.c_[words, RANDOM.normal(size=500)].astype(np.float32))
    compression = Compression.fit(x, np.arange(500), strengths_of(x, y), 8, 1, 4)
    assert (compression.kept.tolist(), compression.continuous) == ([200, 77], 1)
    components = np.c_[compression.apply(x)[:, 2:], np.ones(500)]
    guesses = components @ np.linalg.lstsq(components, np.eye(4)[topics])[0]
    assert (guesses.argmax(1) == topics).mean() > 0.97


def test_bins_fill_up_in_turn_and_skip_flags():
    x = np.c_[np.arange(101) % 2, np.arange(101)].astype(np.float32)
    bins = Bins.load(Bins.fit(x, np.arange(101), 4).state())
    encoded = bins.encode(np.array([[0, -5], [0, 37.5], [1, 500]], np.float32)) + 0.5
    assert encoded.tolist() == [[0, 0, 0, 0], [1, 0.5, 0, 0], [1, 1, 1, 1]]


def test_bins_let_a_small_network_follow_a_wavy_label():
    options = {"model": "mlp", "layers": 1, "epochs": 100, "lr": 0.1}
    plain, binned = (
        fit_nodes(np.sin(4 * X), **options, bins=n).metrics["test"]["r2"] for n in (0, 32)
    )
    assert plain < 0.2 < 0.8 < binned
