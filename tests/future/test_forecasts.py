"""What is learnt from a database, and how the saved model is used."""

import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.future.shop import LAST_DAY, fit, shop
from vicinal.cli.simulated_shop import shop_tables

LARGER = shop_tables(customers=500, days=400)


@pytest.fixture(scope="module")
def auto():
    return fit(LARGER, active="60d", model="auto", baselines=True, refit=True, epochs=3, lr=0.02)


def test_reviews_two_keys_away_help(auto):
    metrics = auto.metrics
    assert metrics["verdict"]["outcome"] == "helped"
    assert {"recent_outcomes", "recent_trees", "trees"} <= metrics["baselines"].keys()
    assert metrics["refit"]["rows"] >= sum(metrics["rows"].values())


def test_the_network_alone_learns_from_reviews():
    options = {"model": "typed-gnn", "active": "60d", "epochs": 6, "lr": 0.01}
    scores = [fit(LARGER, **options, layers=n).metrics["test"]["roc_auc"] for n in (1, 2)]
    assert scores[1] > max(scores[0] + 0.015, 0.75)


def test_the_saved_model_gives_the_forecast(auto, tmp_path):
    auto.save(tmp_path)
    again = vicinal.load(tmp_path / "model.vicinal").predict(database=LARGER)
    forecast = auto.predictions.filter(pl.col("split").is_null())
    assert_frame_equal(again, forecast.select(again.columns), abs_tol=1e-5)
    page = (tmp_path / "report.html").read_text()
    assert "Score by window" in page
    assert all(each["time"] in page for each in auto.metrics["windows"])


def test_explain_names_tables_columns_and_rows(tmp_path):
    predictor = fit(LARGER, active="60d", model="graph-trees").predictor
    orders = LARGER["reviews"].join(LARGER["orders"], left_on="order_id", right_on="id")
    angry = orders.filter(stars=1).sort("written_at").row(-1, named=True)
    explanation = predictor.explain(database=LARGER, node=angry["customer_id"])
    facts = json.loads(json.dumps(explanation.to_dict()))
    assert facts["prediction"] is True
    assert {each["name"] for each in facts["tables"]} == {"orders", "products", "reviews"}
    assert max(facts["columns"], key=lambda each: each["effect"])["name"] == "reviews.stars"
    assert max(facts["rows"], key=lambda each: each["effect"])["id"] == angry["order_id"]
    assert f"reviews {angry['order_id']}, at {angry['written_at']}, stars 1" in str(explanation)
    explanation.draw(tmp_path / "why.png")
    with pytest.raises(vicinal.InputError, match="no row with the id"):
        predictor.explain(database=LARGER, node="nobody")


def test_a_later_database_with_new_entities_and_columns(caplog):
    earlier = LAST_DAY - timedelta(60)
    customers = shop()["customers"]
    then = shop(customers=customers.filter(pl.col("joined_at") <= earlier))
    predictor = fit(then, at=earlier, model="typed-gnn", epochs=1).predictor
    now = shop(customers=customers.with_columns(phone=1).reverse(), unrelated=customers)
    rows = predictor.predict(database=now, keep="region")
    assert rows.select("id", "region").equals(now["customers"].select("id", "region"))
    assert_frame_equal(
        rows.drop("region").reverse(), predictor.predict(database=shop()), abs_tol=1e-5
    )
    assert predictor.predict(database=now, ids=[7, 999], at=earlier)["id"].to_list() == [7, 999]
    assert "1 id that customers lacks: 999" in caplog.text
    assert predictor.embed(database=now).shape == (150, 2 + 64)
    for changed, message in [
        ({"database": {"customers": customers}}, "no table 'orders'"),
        ({"database": shop(orders=shop()["orders"].drop("amount"))}, "no column 'amount'"),
        ({"edges": customers}, "takes --database"),
    ]:
        with pytest.raises(vicinal.InputError, match=message):
            predictor.predict(**changed)


def test_a_column_that_is_blank_throughout_training_is_not_taken_for_numbers(caplog):
    is_late = pl.col("placed_at") > LAST_DAY - timedelta(20)
    courier = pl.when(is_late).then(pl.lit("Swift")).otherwise(pl.lit("\\N"))
    fit(shop(orders=shop()["orders"].with_columns(courier=courier)), model="constant")
    assert "courier is not a number" not in caplog.text
    assert "left out 'courier', whose values hardly vary" in caplog.text


def test_data_that_stop_early_do_not_make_everyone_seem_gone(caplog):
    predictor = fit().predictor
    rows = [predictor.predict(database=shop(), at=LAST_DAY + timedelta(d)) for d in (100, 400)]
    assert rows[0]["probability_True"].equals(rows[1]["probability_True"])
    assert rows[0]["probability_True"].n_unique() > 20
    assert f"no row between {LAST_DAY} and" in caplog.text


def test_composite_ids_self_references_and_classes():
    random = np.random.default_rng(0)
    shelves = pl.DataFrame({"store": np.repeat(["a", "b", "c"], 8), "aisle": np.tile(range(8), 3)})
    sales = shelves.sample(3000, with_replacement=True, seed=0).with_columns(
        day=random.integers(200, size=3000), id=1 + np.arange(3000)
    )
    sales = sales.with_columns(parent_id=pl.col("id").shift(), kind="store")
    question = {"entity": "shelves", "events": "sales.store+aisle", "outcome": "mode(kind)"}
    result = fit({"shelves": shelves, "sales": sales}, **question, window=10, model="graph-linear")
    assert result.predictions.row(-1)[:3] == ("c|7", 199, "c")
    assert result.metrics["test"]["accuracy"] == 1


def test_the_other_tables_of_chinook_do_not_help(more_data):
    """Its invoices follow a fixed cycle, which a customer's own history shows."""
    question = {"entity": "Customer", "events": "Invoice", "window": "90d"}
    database = more_data / "chinook/chinook.sqlite"
    result = fit(database, **question, model="graph-trees", baselines=True)
    assert result.metrics["verdict"]["outcome"] != "helped"


def test_the_command_line(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("shop").mkdir()
    for name, frame in shop().items():
        frame.write_csv(f"shop/{name}.csv")
    fit().predictions.drop_nulls("split").select("id", "time", y="outcome").write_csv("labels.csv")
    Path("few.csv").write_text("5\n3\n")
    fitting = "fit future --database shop --entity customers --labels labels.csv --label y"
    assert command(f"{fitting} --model graph-linear --no-baselines --out run")[0] == 0
    asking = "run/model.vicinal --database shop --at 2024-09-01"
    assert command(f"predict {asking} --for few.csv --out next.csv")[0] == 0
    assert pl.read_csv("next.csv")["id", "time"].rows() == [(5, "2024-09-01"), (3, "2024-09-01")]
    assert "customers 5 at 2024-09-01" in command(f"explain {asking} --node 5")[1]
