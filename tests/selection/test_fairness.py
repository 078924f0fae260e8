"""The side without the graph gets the same care, so random edges do not seem to help."""

import numpy as np
import polars as pl
import pytest

import vicinal
from tests.samples.market import market
from tests.samples.towns import towns
from tests.selection.test_search import JOBS, fit
from vicinal.registry import imported
from vicinal.selection.candidates import Candidate, Candidates
from vicinal.selection.choice import Choice
from vicinal.settings import Request, Sources
from vicinal.training import Run


def random_edges(signal, rows=1200):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 2))
    own = random.normal(size=(rows, 8))
    ends = random.integers(400, size=(2, rows))
    y = signal(own, *x[ends]) + 0.2 * random.normal(size=rows)
    edges = pl.DataFrame(own).with_columns(source=ends[0], target=ends[1], y=y)
    return {"nodes": pl.DataFrame(x).with_row_index("id"), "edges": edges}


@pytest.mark.parametrize(
    "signal",
    [lambda own, u, v: own.sum(1), lambda own, u, v: (u * v).sum(1)],
    ids=["sum", "product"],
)
def test_a_signal_in_the_columns_of_an_edge_or_its_ends_is_not_the_graphs(signal):
    options = {"label": "y", "model": "sage", "hidden": 16, "epochs": 30}
    verdict = vicinal.fit("edge", **random_edges(signal), **options).metrics["verdict"]
    assert verdict["outcome"] == "did not help"
    assert verdict["baseline_score"] < 0.25


@pytest.mark.parametrize("task", JOBS)
def test_every_task_has_a_linear_model_trees_and_the_network_without_the_graph(task):
    with_columns = {"nodes": JOBS["node"][0]["nodes"]} if task == "link" else {}
    baselines = fit(task, model="gcn", epochs=1, **with_columns).metrics["baselines"]
    assert baselines.keys() >= {"linear", "trees", "no_graph"}


@pytest.mark.parametrize("time_column", [None, "day"])
def test_the_network_without_the_graph_sees_no_other_row(time_column):
    tables = random_edges(lambda own, u, v: own[:, 0], rows=300)
    edges = tables["edges"].with_row_index("day")
    options = {"label": "y", "model": "no-graph", "epochs": 2, "baselines": False}
    predictor = vicinal.fit(
        "edge", **tables | {"edges": edges}, **options, time_column=time_column
    ).predictor
    together, alone = (predictor.predict(**tables | {"edges": e})[-1] for e in (edges, edges[-1]))
    assert alone["prediction"][0] == pytest.approx(together["prediction"][0], abs=1e-5)


def test_two_epochs_are_too_little_time_to_tell(epoch_clock):
    result = fit("graph", label="score", model="gin", epochs=100, time_budget=4, test_fraction=0.3)
    assert result.metrics["epochs"] == 2
    assert result.metrics["verdict"]["outcome"] == "too little time"
    assert str(result).startswith("There was too little time to tell")


def test_slow_reading_is_named(monkeypatch):
    ticks = iter([0.0])
    monkeypatch.setattr("vicinal.training.clock.now", lambda: next(ticks, 50.0))
    notes = fit("node", model="label-propagation", baselines=False, time_budget=30).notes
    assert any("Reading the tables alone took 50 seconds" in note for note in notes)


def test_a_model_that_cannot_start_in_time_is_left_out(monkeypatch):
    monkeypatch.setattr("vicinal.estimators.boosting._SECONDS_PER_TREE", 1000)
    monkeypatch.setattr("vicinal.tasks.node.NodeTask.seconds_per_work", 1)
    result = fit("node")
    names = {row["name"] for row in result.metrics["leaderboard"]}
    assert names >= {"linear", "graph-linear"}
    assert not names & {"trees", "graph-trees", "quick sage"}
    assert any(
        "There was no time for trees, graph-trees, quick sage" in note for note in result.notes
    )


def test_no_network_starts_after_the_search_has_run_out_of_time(monkeypatch):
    monkeypatch.setattr("vicinal.tasks.node.NodeTask.epoch_seconds", lambda *_: 1.0)
    monkeypatch.setattr(Candidates, "deadline", -np.inf)
    result = fit("node")
    assert any("There was no time for" in note and "quick sage" in note for note in result.notes)


def fit_with_slow_graph_models(monkeypatch, seconds):
    """All the time is reserved for scoring, and each graph model takes this long to predict."""

    def time_for_all_rows(candidate, _):
        return 0.001 if candidate.settings.is_reference else seconds

    monkeypatch.setattr(Candidate, "_time_for_all_rows", time_for_all_rows)
    monkeypatch.setattr(Candidate, "test_seconds", 1000)
    monkeypatch.setattr("vicinal.selection.search.can_train_networks", lambda *_: False)
    nodes, edges = towns(600)
    return fit("node", nodes=nodes.drop("rent", "coastal"), edges=edges, time_budget=1000)


def test_a_better_model_that_is_too_slow_to_save_is_named(monkeypatch):
    result = fit_with_slow_graph_models(monkeypatch, seconds=500)
    assert all(each["is_baseline"] for each in result.metrics["chosen"] if each["weight"])
    assert result.metrics["verdict"]["outcome"] == "too little time"
    assert any("no time for label_propagation to predict" in note for note in result.notes)


def test_a_better_model_is_kept_if_it_overruns_a_long_budget_only_a_little(monkeypatch):
    result = fit_with_slow_graph_models(monkeypatch, seconds=10)
    assert result.metrics["verdict"]["outcome"] == "helped"
    assert not any("predict every row" in note for note in result.notes)


@pytest.mark.parametrize("task", ["node", "edge"])
def test_a_gain_that_survives_shuffling_the_edges_is_not_the_graphs(task, monkeypatch):
    """The only baseline is a constant, which any model of the columns beats."""
    tables = random_edges(lambda own, u, v: 0.2 * own[:, 0])
    if task == "node":
        nodes = tables["edges"].drop("source", "target").with_row_index("id")
        tables = {"nodes": nodes, "edges": tables["edges"].select("source", "target")}
    monkeypatch.setattr("vicinal.tasks.tabular_recipes.baselines", lambda _: {})
    monkeypatch.setattr("vicinal.selection.candidates.Candidates.without_graph", lambda *_: [])
    verdict = vicinal.fit(task, **tables, label="y", model="graph-linear").metrics["verdict"]
    assert verdict["interval"][0] > 0
    assert verdict["outcome"] == "did not help"
    assert "does as well with the edges shuffled" in verdict["sentence"]


@pytest.mark.parametrize("task", ["node", "edge"])
def test_the_edges_can_be_shuffled_with_types_and_times(task):
    nodes, edges = market(is_typed=True)
    label = "risky" if task == "node" else "disputed"
    request = Request.of(task, Sources(nodes, edges), label, {"time_column": "day", "epochs": 1})
    problems = imported(request.task.build).problems(request, Run())
    problem = problems.build(problems.splits[0], Run())
    candidates = Candidates(problem, Run(), "", np.inf)
    candidates.fit(candidates.new("sage", {"model": "sage"}), 1)
    choice = Choice(candidates)
    ((real, *_),), ((shuffled, *_),) = (
        choice.predicted(choice.weights, "test"),
        choice.with_edges_shuffled(),
    )
    assert real.shape == shuffled.shape
    assert not np.allclose(real, shuffled)
