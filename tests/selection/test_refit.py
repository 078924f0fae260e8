"""The saved model learns from every label, and the scores come from rows that it did not see."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.market import market
from tests.samples.molecules import molecules
from tests.selection.test_search import JOBS, fit
from vicinal.selection import refit_plan, trial
from vicinal.selection.refit_plan import RefitPlan, Step

QUICK = {"epochs": 3, "hidden": 8, "time_budget": 1000}


@pytest.fixture
def few_candidates(monkeypatch):
    """One network and one baseline keep a search over five folds quick."""
    candidates = {"graph-linear": {"model": "graph-linear"}, "sage": {"model": "sage"}}
    for task in "node.NodeTask", "edge.EdgeTask", "link.LinkTask":
        monkeypatch.setattr(f"vicinal.tasks.{task}.candidates", lambda *_: candidates)
    monkeypatch.setattr("vicinal.tasks.tabular_recipes._MOST_CELLS_FOR_FORESTS", 0)


def twins(groups=200):
    """Each group has a random label, which one of its three rows shows."""
    y = np.random.default_rng(0).integers(2, size=groups).repeat(3)
    nodes = pl.DataFrame(
        {"id": range(3 * groups), "group": [f"g{k // 3}" for k in range(3 * groups)]}
    )
    shown = pl.Series("y", y).set(pl.Series(np.arange(3 * groups) % 3 > 0), None)
    return {"nodes": nodes.with_columns(shown), "edges": pl.DataFrame({"a": [0], "b": [3]})}, y


@pytest.mark.parametrize("refit", [True, False])
def test_a_refit_knows_what_only_a_held_out_row_shows(refit):
    tables, y = twins()
    result = vicinal.fit("node", **tables, label="y", model="linear", refit=refit, baselines=False)
    rows = result.predictions.with_columns(y=y)
    is_right = pl.col("prediction") == pl.col("y")
    assert (rows.filter(pl.col("split").is_null()).select(is_right.mean()).item() == 1) == refit
    tested = rows.filter(split="test").select(is_right.mean()).item()
    assert tested == result.metrics["test"]["accuracy"] < 0.7

    saved = result.predictor.predict(**tables)
    is_unlabelled = rows["split"].is_null()
    assert_frame_equal(
        saved.filter(is_unlabelled), result.predictions.filter(is_unlabelled).drop("split")
    )


def test_auto_tests_every_row_of_a_small_table_and_learns_from_them_all(few_candidates):
    tables, y = twins()
    result = vicinal.fit("node", **tables, label="y", **QUICK)
    labelled = result.predictions.with_columns(y=y).drop_nulls("split")
    assert labelled["split"].to_list() == ["test"] * 200
    assert result.metrics["rows"]["test"] == result.metrics["refit"]["rows"] == 200
    assert (
        (labelled["prediction"] == labelled["y"]).mean()
        == result.metrics["test"]["accuracy"]
        < 0.62
    )
    assert result.metrics["verdict"]["outcome"] != "helped"
    assert "refitted on all 200 labelled rows" in str(result)


def test_a_split_column_is_obeyed(few_candidates):
    tables, roles = JOBS["node"]
    nodes = tables["nodes"].with_columns(
        split=np.array(["train", "train", "val", "test", "test"] * 30)
    )
    metrics = vicinal.fit(
        "node", **tables | {"nodes": nodes}, **roles, split_column="split", **QUICK
    ).metrics
    assert (metrics["refit"], metrics["rows"]["test"]) == (None, 60)


@pytest.mark.parametrize("task", ["node", "edge", "link"])
def test_folds_and_their_refit_are_repeated_exactly(task, tmp_path, few_candidates):
    result = fit(task, **QUICK, refit=None, baselines=False, out=tmp_path)
    assert len(result.metrics["folds"]) == 5
    again = fit(task, refit=None, baselines=False, repeat=tmp_path / "metrics.json", epochs=None)
    assert again.predictions.equals(result.predictions)
    tables = JOBS[task][0]
    saved = vicinal.load(tmp_path / "model.vicinal").predict(**tables)
    assert_frame_equal(again.predictor.predict(**tables), saved)


@pytest.mark.parametrize(
    ("task", "model", "choice"),
    [
        ("node", "label-propagation", "_restart"),
        ("edge", "biases", "_shrinkage"),
        ("link", "popularity", "_line"),
        ("graph", "wl", "_rounds"),
    ],
)
def test_what_validation_chose_is_kept(task, model, choice):
    scored, refitted = (
        getattr(
            fit(task, model=model, baselines=False, refit=refit).predictor._model.ensemble.lead,
            choice,
        )
        for refit in (False, True)
    )
    assert np.array_equal(scored, refitted)


@pytest.mark.parametrize("task", JOBS)
def test_without_time_to_start_afresh_a_network_goes_on(task, monkeypatch, tmp_path):
    monkeypatch.setattr(refit_plan, "_MORE_EPOCHS", 1e9)  # A fresh start then seems very long.
    options = {"model": "sage", "baselines": False, "refit": True}
    result = fit(task, **options, out=tmp_path)
    record = json.loads((tmp_path / "metrics.json").read_text())["refit"]
    (member,) = record["members"]
    assert record["is_continued"]
    assert member["settings"]["lr"] == result.metrics["settings"]["lr"] / 2

    scored = fit(
        task, **options | {"refit": False}
    ).predictor._model.ensemble.lead.module.state_dict()
    continued = result.predictor._model.ensemble.lead.module.state_dict()
    name = max(
        (name for name in scored if name.endswith("weight")), key=lambda name: scored[name].numel()
    )
    assert not scored[name].equal(continued[name])
    assert np.corrcoef(scored[name].flatten(), continued[name].flatten())[0, 1] > 0.9
    assert fit(task, **options, repeat=tmp_path / "metrics.json").predictions.equals(
        result.predictions
    )


def test_with_times_a_refit_learns_a_class_that_came_late():
    nodes, edges = market(False)
    ((name, table),) = nodes.items()
    late = pl.col("day") > table["day"].quantile(0.85)
    kind = (
        pl.when(late)
        .then(pl.lit("new"))
        .when(pl.col("risky").cast(bool))
        .then(pl.lit("a"))
        .otherwise(pl.lit("b"))
    )
    tables = {"nodes": {name: table.with_columns(risky=kind)}, "edges": edges}
    result = vicinal.fit(
        "node", **tables, label="risky", time_column="day", model="linear", refit=True
    )
    assert "probability_new" not in result.predictions.columns
    assert result.predictor.predict(**tables)["probability_new"].min() > 0


def test_a_refit_that_time_stops_at_its_start_is_not_saved(monkeypatch):
    real = trial.refit

    def late(problems, choices, plan, run):
        return real(problems, choices, plan, replace(run, deadline=0))

    monkeypatch.setattr(trial, "refit", late)
    options = {"model": "sage", "baselines": False, "epochs": 20}
    result = fit("node", **options, refit=True)
    assert result.metrics["refit"] is None
    assert any("no time to refit" in note for note in result.notes)
    assert result.predictions.equals(fit("node", **options).predictions)


def test_a_poor_remnant_of_the_blend_is_not_saved(monkeypatch):
    def only_the_constant(choices, _seconds):
        settings = choices[0].candidates["constant"].recipe()
        return RefitPlan(False, [Step("constant", 0, 1.0, settings)], is_cut_short=True)

    monkeypatch.setattr("vicinal.selection.trial.plan_refit", only_the_constant)
    result = vicinal.fit("graph", graphs=molecules(), label="score", time_budget=2)
    assert result.metrics["refit"] is None
    assert any("no time to refit" in note for note in result.notes)
