"""A held-out answer reaches no model by another way, and every other label is used."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.ratings import ratings
from tests.samples.towns import towns

BOUGHT = ("user", "bought", "item")
SOLD_TO = ("item", "sold_to", "user")


def purchases():
    """Users buy items at random, so no honest model can tell links from non-links."""
    random = np.random.default_rng(0)
    users, items = np.divmod(random.choice(300 * 300, 2000, replace=False), 300)
    return pl.DataFrame({"source": users, "target": items, "day": random.integers(100, size=2000)})


@pytest.mark.parametrize("model", ["sage", "adamic-adar"])
@pytest.mark.parametrize("dated", [[], [BOUGHT], [BOUGHT, SOLD_TO]], ids=str)
def test_a_mirror_does_not_give_held_out_links_away(dated, model):
    bought = purchases()
    tables = {BOUGHT: bought, SOLD_TO: bought.select(source="target", target="source", day="day")}
    edges = {name: rows if name in dated else rows.drop("day") for name, rows in tables.items()}
    options = {"model": model, "epochs": 8, "hidden": 16, "baselines": False, "test_fraction": 0.2}
    if dated:
        options["time_column"] = "day"
    result = vicinal.fit("link", edges=edges, relation="bought", **options)
    assert result.metrics["test"]["roc_auc"] < 0.6
    assert any("sold_to:user nearly copies user:bought:item" in note for note in result.notes)


@pytest.mark.parametrize("mirror_has_dates", [False, True])
def test_a_mirror_without_the_times_of_day_leaks_nothing_through_degrees(mirror_has_dates):
    users, items = np.random.default_rng(0).integers(1000, size=(2, 3000))
    moments = pl.datetime(2024, 1, 1, 0, 30) + pl.duration(hours=pl.int_range(3000))
    bought = pl.DataFrame({"source": users, "target": items}).with_columns(day=moments)
    mirror = bought.select(source="target", target="source", day=pl.col("day").dt.date())
    edges = {BOUGHT: bought, SOLD_TO: mirror if mirror_has_dates else mirror.drop("day")}
    options = {"model": "sage", "epochs": 4, "hidden": 16, "baselines": False}
    result = vicinal.fit("link", edges=edges, time_column="day", **options)
    assert result.metrics["test"]["roc_auc"] < 0.58

    earlier = result.predictor.predict(edges=edges | {BOUGHT: bought[:2000]})
    assert_frame_equal(earlier, result.predictions.drop("split")[:2000], abs_tol=1e-5)


def test_an_unrelated_relation_gets_no_warning():
    bought = purchases().drop("day")
    edges = {BOUGHT: bought[:1000], ("user", "saw", "item"): bought[900:]}
    result = vicinal.fit("link", edges=edges, relation="bought", model="popularity")
    assert not any("nearly copies" in note for note in result.notes)


@pytest.mark.parametrize(
    "options",
    [{"model": "sage", "label_inputs": True, "epochs": 20}, {"model": "label-propagation"}],
)
def test_a_node_is_predicted_from_every_label_but_its_own(options):
    nodes, edges = towns()
    nodes = nodes.select("id", "hobby", "town")
    result = vicinal.fit("node", nodes=nodes, edges=edges, label="town", baselines=False, **options)
    row = result.predictions["split"].index_of("test")

    def probabilities(town):
        table = nodes.with_columns(nodes["town"].clone().scatter(row, town))
        return result.predictor.predict(nodes=table, edges=edges)["probability_Ayr"]

    in_ayr, in_bath = probabilities("Ayr"), probabilities("Bath")
    assert in_ayr[row] == pytest.approx(in_bath[row], abs=1e-6)
    assert (in_ayr - in_bath).max() > 0.01


@pytest.mark.parametrize("model", ["sage", "biases"])
def test_an_edge_is_predicted_from_every_label_but_its_own(model):
    edges = ratings().drop("verdict")
    result = vicinal.fit("edge", edges=edges, label="stars", bipartite=True, model=model, epochs=20)
    row = result.predictions["split"].index_of("test")

    def predictions(stars):
        table = edges.with_columns(edges["stars"].clone().scatter(row, stars))
        return result.predictor.predict(edges=table)["prediction"]

    high, low = predictions(5), predictions(1)
    assert high[row] == pytest.approx(low[row], abs=1e-6)
    assert (high - low).abs().max() > 0.01
