"""What auto chooses, saves and repeats."""

import itertools
import signal

import networkx as nx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.molecules import molecules
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal.training import loop

NODES, EDGES = towns()
NODES = NODES.drop("rent", "coastal")
JOBS = {
    "node": ({"nodes": NODES, "edges": EDGES}, {"label": "town"}),
    "edge": ({"edges": ratings()}, {"label": "stars", "bipartite": True, "ignore": "verdict"}),
    "link": ({"edges": EDGES}, {}),
    "graph": ({"graphs": molecules()}, {"label": ["polar", "score"]}),
}
SMALL = {"epochs": 8, "hidden": 16, "time_budget": 1000}
ONE_SPLIT = {"refit": False}


def fit(task, **options):
    tables, roles = JOBS[task]
    return vicinal.fit(task, **tables | roles | SMALL | ONE_SPLIT | options)


def unlabelled(task):
    """Given the held-out labels, `predict` would use them, which `fit` did not."""
    return {name: t.drop("town", "stars", strict=False) for name, t in JOBS[task][0].items()}


@pytest.mark.parametrize("task", JOBS)
def test_a_blend_is_saved_and_repeated_exactly(task, tmp_path):
    result = fit(task, out=tmp_path, epochs=4)
    tables = unlabelled(task)
    assert sum(each["weight"] for each in result.metrics["chosen"]) == pytest.approx(1)
    assert len(result.metrics["leaderboard"]) > 5
    again = fit(task, repeat=tmp_path / "metrics.json", epochs=None, hidden=None)
    assert again.predictions.equals(result.predictions)

    predictor = vicinal.load(tmp_path / "model.vicinal")
    if task != "link":  # whose held-out edges are now in the graph
        assert_frame_equal(predictor.predict(**tables), result.predictions.drop("split"))
    else:
        assert predictor.predict(**tables, top=2).height == 300
    assert "embedding_0" in predictor.embed(**tables).columns


@pytest.mark.parametrize(
    ("task", "model"),
    [
        *(("node", name) for name in ("trees", "linear", "label-propagation")),
        *(("edge", name) for name in ("forest", "biases", "no-graph")),
        *(("graph", name) for name in ("forest", "linear", "trees")),
    ],
)
def test_baselines_are_saved_as_data(task, model):
    is_graph_model = model == "label-propagation"
    result = fit(task, model=model, baselines=model in ("linear", "label-propagation"))
    assert (result.metrics["verdict"] is not None) == is_graph_model
    assert_frame_equal(
        result.predictor.predict(**unlabelled(task)), result.predictions.drop("split")
    )


def test_a_saved_heuristic_recommends_common_neighbours():
    predictor = fit("link", model="adamic-adar").predictor
    graph = nx.Graph(EDGES.rows())
    for source, target in predictor.predict(edges=EDGES, top=1).select("source", "target").rows():
        unlinked = [(source, other) for other in nx.non_neighbors(graph, source)]
        index = {other: score for _, other, score in nx.adamic_adar_index(graph, unlinked)}
        assert index[target] == pytest.approx(max(index.values()), abs=1e-5)


def test_test_labels_choose_nothing():
    nodes = NODES.with_columns(split=np.array(["train", "train", "val", "test", "test"] * 30))
    town = pl.when(split="test").then(pl.col("town").shuffle(1)).otherwise("town")
    a, b = (
        fit("node", nodes=n, split_column="split") for n in (nodes, nodes.with_columns(town=town))
    )
    assert a.predictions.equals(b.predictions)


def test_a_baseline_that_wins_is_saved_and_the_verdict_says_no():
    random = np.random.default_rng(0)
    x, (a, b) = random.integers(10, size=(1500, 2)), random.integers(1500, size=(2, 4000))
    nodes = pl.DataFrame({"id": range(1500), "u": x[:, 0], "v": x[:, 1]})
    nodes = nodes.with_columns(y=pl.col("u").is_in([1, 4, 5, 8]) | (pl.col("v") == 3))
    result = fit("node", nodes=nodes, edges=pl.DataFrame({"source": a, "target": b}), label="y")
    assert all(each["is_baseline"] for each in result.metrics["chosen"] if each["weight"])
    assert result.metrics["verdict"]["outcome"] == "did not help"
    assert "no graph model did better on validation" in str(result)


def test_the_verdict_sees_a_graph_that_helps():
    nodes, edges = towns(600)
    verdict = fit("node", nodes=nodes.drop("rent", "coastal"), edges=edges).metrics["verdict"]
    assert (verdict["outcome"], verdict["interval"][0] > 0.1) == ("helped", True)


def test_remembered_labels_are_not_given_to_another_graph_with_the_same_ids(caplog):
    predictor = fit("node", epochs=30).predictor
    assert predictor._model.ensemble.uses_labels
    nodes, edges = towns(seed=1)
    shift = dict(zip(nodes["id"], np.roll(nodes["id"], 1), strict=True))
    nodes, edges = (
        t.with_columns(pl.col("^(id|source|target)$").replace(shift)) for t in (nodes, edges)
    )
    rows = predictor.predict(nodes=nodes.drop("town"), edges=edges)
    assert (rows["prediction"] == nodes["town"]).mean() > 0.8
    assert rows["label_set"].str.split("|").list.contains(nodes["town"]).mean() > 0.65
    assert "not the training graph" in caplog.text


def test_weak_candidates_stop_early_and_a_pause_changes_nothing(monkeypatch):
    unpaused = fit("node", baselines=False).metrics["leaderboard"]
    monkeypatch.setattr("vicinal.tasks.node.NodeTask.first_rung_epochs", 3)
    board = fit("node", baselines=False).metrics["leaderboard"]
    board = [row for row in board if not row["name"].startswith("graph-")]
    assert {(row["is_dropped"], row["epochs"]) for row in board} == {(True, 3), (False, 8)}
    assert not any(row["weight"] for row in board if row["is_dropped"])

    expected = {row["name"]: row["validation_loss"] for row in unpaused}
    resumed = [row for row in board if not row["is_dropped"] and "seed" not in row["name"]]
    assert len(resumed) == 3
    assert [row["validation_loss"] for row in resumed] == [expected[row["name"]] for row in resumed]


@pytest.mark.parametrize("task", JOBS)
def test_folds_test_each_row_once_in_every_task(task):
    model = "gin" if task == "graph" else "sage"
    result = fit(task, model=model, folds=3, epochs=2, baselines=task == "node")
    assert set(result.predictions["split"]) == {"test"}
    single = fit(task, model=model, epochs=1, baselines=False).predictions
    assert result.predictions[:, 0].equals(single[:, 0])
    folds = result.metrics["folds"]
    assert sum(fold["rows"]["test"] for fold in folds) == sum(folds[0]["rows"].values())
    metric = next(iter(result.metrics["test"]))
    mean = np.mean([fold["test"][metric] for fold in folds])
    assert result.metrics["test"][metric] == pytest.approx(mean)


def test_the_budget_holds_on_a_clock_that_each_epoch_advances(epoch_clock):
    fit("node", epochs=200, patience=0, time_budget=150, refit=True, test_fraction=0.2)
    assert 120 <= epoch_clock() <= 150


def test_an_interrupted_search_resumes_to_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("vicinal.tasks.link.LinkTask.first_rung_epochs", 3)
    expected, real, epochs = fit("link"), loop._epoch, itertools.count()

    def epoch(*arguments):
        if next(epochs) == 22:  # in the finals
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(loop, "_epoch", epoch)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        fit("link", out=tmp_path)
    assert fit("link", out=tmp_path, resume=True).predictions.equals(expected.predictions)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    "content", ["", "[]", '{"task": "node"}', '{"task": "node", "chosen": []}']
)
def test_a_file_that_cannot_be_repeated(content, tmp_path):
    (tmp_path / "metrics.json").write_text(content)
    with pytest.raises(vicinal.InputError, match=r"metrics\.json"):
        fit("node", repeat=tmp_path / "metrics.json")
