"""`vicinal.fit("node", ...)` and its predictor."""

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.networks import NETWORKS
from tests.samples.towns import TOWNS, towns
from vicinal import InputError

NODES, EDGES = towns()
LABELS = ["town", "rent", "coastal"]


def fit(label="town", nodes=NODES, edges=EDGES, **options):
    others = [name for name in LABELS if name not in label and name in nodes.columns]
    options = {"epochs": 60, "ignore": others, "baselines": False} | options
    return vicinal.fit("node", nodes=nodes, edges=edges, label=label, **{"model": "sage"} | options)


@pytest.mark.parametrize("model", sorted(set(NETWORKS["node"]) - {"mlp"}))
def test_each_model_gains_from_the_graph_and_survives_saving(model, tmp_path, monkeypatch):
    # The other baselines would be the same for every model.
    monkeypatch.setattr("vicinal.tasks.tabular_recipes.baselines", lambda _: {})
    edges = EDGES.with_columns(
        weight=np.linspace(1, 2, len(EDGES)), kind=pl.col("source").str.tail(1)
    )
    result = fit(model=model, edges=edges, baselines=True)
    no_graph = result.metrics["baselines"]["no_graph"]
    assert result.metrics["test"]["accuracy"] > no_graph["test"]["accuracy"] + 0.1
    result.predictor.save(tmp_path / "m.vicinal")
    again = vicinal.load(tmp_path / "m.vicinal").predict(nodes=NODES, edges=edges)
    assert_frame_equal(again, result.predictions.drop("split"))


def test_a_spectral_model_takes_its_own_graph_in_any_order_and_no_other():
    result = fit(model="spectral", epochs=5)
    again = result.predictor.predict(nodes=NODES.reverse(), edges=EDGES.reverse())
    assert_frame_equal(again.reverse(), result.predictions.drop("split"))
    with pytest.raises(InputError, match="tied to the eigenbasis"):
        result.predictor.predict(nodes=NODES, edges=EDGES[20:])


def test_predictions_have_the_input_order_and_the_reported_score():
    result = fit()
    rows = result.predictions
    assert rows.columns == [
        "id",
        "prediction",
        *(f"probability_{t}" for t in TOWNS),
        "label_set",
        "split",
    ]
    assert rows["id"].equals(NODES["id"])
    is_right = (rows["prediction"] == NODES["town"]).filter(rows["split"] == "test")
    assert is_right.mean() == pytest.approx(result.metrics["test"]["accuracy"])


def test_numbers_come_back_in_their_units():
    result = fit("rent", baselines=True)
    error = (result.predictions["prediction"] - NODES["rent"]).abs()
    test_error = error.filter(result.predictions["split"] == "test").mean()
    assert test_error == pytest.approx(result.metrics["test"]["mae"])
    assert test_error < result.metrics["baselines"]["constant"]["test"]["mae"] / 2


def test_several_targets_with_blanks():
    nodes = NODES.with_columns(NODES["rent"].clone().scatter(range(60), None))
    result = fit(LABELS, nodes, baselines=True)
    scores = result.metrics["test"]["targets"]
    assert min(scores["coastal"]["roc_auc"], scores["town"]["roc_auc"]) > 0.9
    assert scores["rent"]["r2"] > 0.5
    assert result.predictions["prediction_coastal"].dtype == pl.Boolean
    assert result.predictions["prediction_rent"].is_finite().all()


def test_only_labelled_rows_are_split_and_every_class_is_shared_out():
    rows = fit(nodes=NODES.with_columns(NODES["town"].clone().scatter(range(30, 150), None)))
    split = rows.predictions.with_columns(NODES["town"])
    assert split["split"][30:].is_null().all()
    sizes = split[:30].group_by("town", "split").len()
    assert {*sizes.select("split", "len").rows()} == {("train", 6), ("validation", 2), ("test", 2)}


def test_test_labels_change_nothing():
    nodes = NODES.with_columns(part=np.resize(["train", "Val", "train", "test"], len(NODES)))
    scrambled = pl.when(part="test").then(pl.lit("Ayr")).otherwise("town")
    first, second = (
        fit(nodes=table, split_column="part").predictions
        for table in (nodes, nodes.with_columns(town=scrambled))
    )
    assert first.equals(second)
    assert first["split"][:4].to_list() == ["train", "validation", "train", "test"]


def test_a_seed_fixes_the_result_and_leaves_the_callers_generator_alone():
    state = torch.get_rng_state()
    first, same, other = (fit(seed=seed, epochs=5).predictions for seed in (1, 1, 2))
    assert first.equals(same)
    assert not first.equals(other)
    assert torch.equal(state, torch.get_rng_state())


def test_without_features_the_structure_serves():
    result = fit(nodes=NODES.select("id", "town"), baselines=True)
    assert any("structural" in note for note in result.notes)
    assert result.metrics["test"]["accuracy"] > 0.9
    again = result.predictor.predict(edges=EDGES.reverse()).sort("id")
    assert_frame_equal(again, result.predictions.drop("split"), abs_tol=1e-4)


def test_new_nodes_in_any_order():
    result = fit()
    nodes, edges = towns(210, seed=1)
    nodes = nodes.reverse()
    rows = result.predictor.predict(nodes=nodes.drop(LABELS)[::, ::-1], edges=edges)
    assert rows["id"].equals(nodes["id"])
    assert (rows["prediction"] == nodes["town"]).mean() > 0.7  # A guess gets a third.
    with pytest.raises(InputError, match="no column 'age'"):
        result.predictor.predict(nodes=nodes.drop("age"), edges=edges)


def test_shuffled_labels_score_at_chance():
    nodes, edges = towns(900)
    result = fit(
        nodes=nodes.with_columns(pl.col("town").shuffle(1)), edges=edges, test_fraction=0.5
    )
    assert result.metrics["test"]["roc_auc"] == pytest.approx(0.5, abs=0.06)


def test_pandas_gives_what_polars_gives():
    from_pandas = fit(nodes=NODES.to_pandas(), edges=EDGES.to_pandas(), epochs=5)
    assert_frame_equal(from_pandas.predictions, fit(epochs=5).predictions)


def test_a_graph_without_edges():
    result = fit(edges=EDGES.clear(), epochs=5, baselines=True)
    assert result.predictions["prediction"].null_count() == 0


def test_the_report_shows_text_as_text(tmp_path):
    fit(nodes=NODES.rename({"age": "<script>"}), epochs=2, baselines=True, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "twon"}, "Did you mean 'town'"),
        ({"label": "id"}, "cannot be the --label"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"dropout": 1.5}, "--dropout must be a number"),
        ({"model": "gnn"}, "Choose from"),
        ({"model": "gat", "heads": 5}, "among 5 heads"),
        ({"model": "spectral", "directed": True}, "needs an undirected graph"),
        ({"model": "gine"}, "use gin"),
        ({"device": "abacus"}, "--device"),
        ({"split_column": "hobby"}, "is not train, val"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)


def test_cora(data):
    tables = {"nodes": data / "cora/nodes.parquet", "edges": data / "cora/edges.csv"}
    metrics = vicinal.fit(
        "node", **tables, label="label", split_column="split", model="gcn"
    ).metrics
    assert metrics["rows"] == {"train": 140, "validation": 500, "test": 1000}
    assert (
        metrics["test"]["accuracy"]
        > 0.79
        > 0.62
        > metrics["baselines"]["no_graph"]["test"]["accuracy"]
    )
