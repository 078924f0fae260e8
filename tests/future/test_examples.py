"""Which examples there are, what their labels are, and how they are split."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.future.shop import LAST_DAY, fit, shop, warnings_of
from vicinal.data.database import outcome
from vicinal.tasks.future import windows

MONTH = timedelta(30)


def labelled(result):
    return result.predictions.drop_nulls("split")


def by_hand(times, label, active=None):
    """List (id, time, label) for the customers who have joined, straight from the definition."""
    orders = shop()["orders"].rows(named=True)
    for time in sorted(set(times)):
        for customer, joined, _ in shop()["customers"].rows():
            own = [each for each in orders if each["customer_id"] == customer]
            is_active = not active or any(time - active < o["placed_at"] <= time for o in own)
            value = label([o["amount"] for o in own if time < o["placed_at"] <= time + MONTH])
            if joined <= time and is_active and value is not None:
                yield customer, time, pytest.approx(value)


@pytest.mark.parametrize(
    ("sql", "label", "active"),
    [
        ("count(*) = 0", lambda amounts: not amounts, 45),
        ("coalesce(sum(orders.Amount), 0)", sum, None),
        ("max(amount)", lambda amounts: max(amounts, default=None), None),
        ("count(*) FILTER (WHERE amount > 30)", lambda amounts: sum(a > 30 for a in amounts), 90),
    ],
)
def test_labels_follow_the_definition(sql, label, active):
    result = fit(outcome=sql, active=active and f"{active}d", model="constant")
    rows = labelled(result)
    expected = by_hand(rows["time"], label, active and timedelta(active))
    assert rows.select("id", "time", "outcome").rows() == list(expected)
    assert any(name.startswith("probability") for name in rows.columns) == ("=" in sql)


def test_windows_lie_end_to_end_and_the_forecast_comes_last():
    result = fit(active="60d", keep="region")
    rows = result.predictions
    times = rows.unique("time", maintain_order=True)
    assert set(times["time"].diff().drop_nulls()) == {MONTH}
    assert times["split"].unique(maintain_order=True).to_list() == [
        "train",
        "validation",
        "test",
        None,
    ]
    forecast = rows.filter(pl.col("split").is_null())
    recent = shop()["orders"].filter(pl.col("placed_at") > LAST_DAY - 2 * MONTH)
    assert set(forecast["time"]) == {LAST_DAY}
    assert set(forecast["id"]) == set(recent["customer_id"])
    assert rows["region"].equals(shop()["customers"]["region"].gather(rows["id"] - 1))
    held_out = times.filter(pl.col("split").is_in(["validation", "test"]))
    assert [each["time"] for each in result.metrics["windows"]] == list(map(str, held_out["time"]))


def test_the_position_task_of_formula_1(more_data):
    """The counts and the mean are RelBench's."""
    question = {"entity": "drivers", "events": "results", "outcome": "avg(positionOrder)"}
    at = datetime(2010, 1, 1) + 40 * timedelta(60)
    result = fit(more_data / "f1", **question, window="60d", at=at, model="constant")
    test = labelled(result).filter(pl.col("time") >= date(2010, 1, 1))
    assert (len(test), round(test["outcome"].mean(), 2)) == (760, 11.93)


def test_calendar_months_and_years():
    months = labelled(fit(window="1mo", at="2024-09-30"))["time"].unique()
    assert {(each + timedelta(1)).day for each in months} == {1}
    seasons = pl.DataFrame({"player": [1, 2, 3]}).join(
        pl.DataFrame({"year": range(2000, 2012)}), how="cross"
    )
    tables = {"batting": seasons.with_columns(runs=pl.col("year") * pl.col("player"))}
    for window in "1y", "365d":
        question = {"entity": "batting.player", "events": "batting", "window": window}
        rows = labelled(fit(tables, **question, outcome="sum(runs)"))
        assert len(rows) >= 30
        if window == "1y":
            assert rows["outcome"].equals((rows["time"] + 1) * rows["id"], check_dtypes=False)
        assert (rows["outcome"] <= 2011 * rows["id"]).all()


def test_events_two_keys_away_and_one_of_several_keys():
    rows = labelled(fit(events="reviews", outcome="min(stars)", model="constant"))
    reviews = shop()["reviews"].join(shop()["orders"], left_on="order_id", right_on="id")
    customer, time, value = rows.select("id", "time", "outcome").row(-1)
    in_window = pl.col("written_at").is_between(time, time + MONTH, "right")
    assert reviews.filter(in_window, customer_id=customer)["stars"].min() == value

    gifts = shop(orders=shop()["orders"].with_columns(recipient_id=151 - pl.col("customer_id")))
    with pytest.raises(vicinal.InputError, match="several ways"):
        fit(gifts)
    assert fit(gifts, events="orders.customer_id").predictions.equals(fit().predictions)


def test_no_window_is_half_covered():
    plans = pl.DataFrame({"customer_id": [1, 1], "day": [LAST_DAY + timedelta(15)] * 2})
    for result in fit(shop(visits=plans)), fit(at=LAST_DAY + timedelta(15)):
        assert labelled(result)["time"].max() == LAST_DAY - MONTH
        assert str(LAST_DAY) in warnings_of(result)
    orders = shop()["orders"]
    stray = orders[-1].with_columns(id=pl.col("id") + 1, placed_at=LAST_DAY + timedelta(20))
    assert "second half of the last window" in warnings_of(
        fit(shop(orders=pl.concat([orders, stray])))
    )


def test_a_calendar_does_not_move_the_present():
    days = pl.date_range(date(2024, 1, 1), date(2030, 1, 1), eager=True)
    tables = shop(calendar=days.to_frame("day"))
    result = fit(tables, key="orders.placed_at=calendar.day", active="60d")
    assert result.predictions["time"].max() == LAST_DAY
    assert set(result.predictor.predict(database=tables)["time"]) == {LAST_DAY}


def test_a_mistyped_year_does_not_move_the_present():
    orders = shop()["orders"]
    typo = orders[-1].with_columns(id=pl.col("id") + 1, placed_at=date(2042, 3, 1))
    result = fit(shop(orders=pl.concat([orders, typo])))
    assert result.predictions.equals(fit().predictions)
    assert "runs to 2042-03-01" in warnings_of(result)


def test_years_beside_older_dates():
    players = pl.DataFrame({"id": [1, 2, 3], "debut": [date(1990 + k, 5, 1) for k in range(3)]})
    batting = players.select(player_id="id").join(
        pl.DataFrame({"year": range(2000, 2012)}), how="cross"
    )
    question = {
        "entity": "players",
        "events": "batting",
        "outcome": "sum(player_id)",
        "window": "1y",
    }
    result = fit({"players": players, "batting": batting}, **question)
    assert result.predictions["time"][-1] == 2011
    assert "no row between" not in warnings_of(result)


def test_entities_that_are_a_column_of_an_undated_table():
    accounts = shop()["customers"].select("id", person=pl.col("id") // 2)
    rows = fit(shop(customers=accounts), entity="customers.person").predictions
    assert set(rows["id"]) == set(shop()["orders"]["customer_id"] // 2)


@pytest.mark.parametrize("cell", ["#DIV/0!", "inf"])
def test_a_bad_cell_that_the_outcome_needs_is_named(cell):
    orders = shop()["orders"]
    orders = orders.with_columns(orders["amount"].cast(str).scatter(6, cell))
    with pytest.raises(vicinal.InputError, match=f"orders, row 7, column 'amount': '{cell}'"):
        fit(shop(orders=orders), outcome="sum(amount)")


def test_entities_without_a_time_get_a_warning_unless_they_must_be_active():
    undated = shop(customers=shop()["customers"].drop("joined_at"))
    assert "may not have existed" in warnings_of(fit(undated))
    assert "may not have existed" not in warnings_of(fit(undated, active="90d"))


def test_many_examples_are_sampled_and_the_forecast_is_whole(monkeypatch):
    whole = fit().predictions
    monkeypatch.setattr(windows, "_MOST_EXAMPLES", (100, 50, 50))
    monkeypatch.setattr(outcome, "_EVENTS_AT_ONCE", 200)
    sampled = fit().predictions
    assert len(sampled.drop_nulls("split")) < 250
    assert sampled["split"].null_count() == whole["split"].null_count()
    assert sampled.join(whole, ["id", "time", "outcome"], "anti", nulls_equal=True).is_empty()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "count(*"}, "cannot be evaluated. Parser Error"),
        ({"outcome": "sum(amont)"}, '"amont" not found.*amount'),
        ({"outcome": "amount"}, "must be one aggregate"),
        ({"outcome": "count(*), 1"}, "--outcome"),
        ({"outcome": "count(*); SELECT 1"}, "--outcome"),
        ({"outcome": "count(*) WHERE amount > 3"}, "--outcome"),
        ({"outcome": "sum(count(*)) OVER ()"}, "no query or window"),
        ({"outcome": "count(*) + (SELECT count(*) FROM 'a.csv')"}, "no query or window"),
        ({"outcome": "max(placed_at)"}, "must give a number"),
        ({"outcome": "count(*) >= 0"}, "nothing to learn"),
        ({"outcome": "max(amount) FILTER (WHERE amount < 0)"}, "NULL in every"),
        ({"entity": "clients"}, "no table 'clients'"),
        ({"events": "products"}, "No key leads from 'products' to 'customers'"),
        ({"window": "120d"}, "too little history"),
        ({"window": "1m"}, "must be a span"),
        ({"window": None}, "Give --window"),
        ({"at": "2001-01-01"}, "No row .* before the present"),
        ({"at": "soon"}, "--at must be a date"),
        ({"folds": 3}, "no option 'folds'"),
        ({"edges": "a.csv"}, "takes --database"),
    ],
)
def test_one_clear_error(options, message):
    with pytest.raises(vicinal.InputError, match=message):
        fit(**options)


def test_the_outcome_can_reach_no_file(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    with pytest.raises(vicinal.InputError, match="disabled"), outcome._sandbox("") as connection:
        connection.execute("FROM read_csv(?)", [str(tmp_path / "a.csv")])


def test_loading_a_model_evaluates_no_sql(tmp_path, monkeypatch):
    fit(out=tmp_path)
    monkeypatch.setattr(outcome, "_sandbox", None)
    assert repr(vicinal.load(tmp_path / "model.vicinal")).startswith("Predictor(task='future'")


@pytest.fixture(scope="module")
def labels():
    return labelled(fit()).select("id", "time", "split", churn="outcome")


def test_given_labels_keep_their_rows_and_their_split(labels):
    blanked = labels.with_columns(churn=pl.when(pl.col("id") > 3).then("churn")).reverse()
    result = fit(labels=blanked.rename({"id": "customer_id"}), label="churn", model="linear")
    rows = result.predictions
    expected = blanked.select("id", "time", split=pl.when(pl.col("id") > 3).then("split"))
    assert_frame_equal(rows[: len(labels)].select(expected.columns), expected)
    assert set(rows[len(labels) :]["time"]) == {LAST_DAY}


def test_a_training_window_never_overlaps_a_later_part(labels):
    options = {"label": "churn", "model": "linear", "window": "45d"}
    rows = labelled(fit(labels=labels.drop("split"), **options))
    periods = rows.group_by("split", maintain_order=True).agg(
        first=pl.min("time"), last=pl.max("time")
    )
    assert (periods["first"][1:] - periods["last"][:-1] >= timedelta(45)).all()
    assert "reach into a later part" in warnings_of(fit(labels=labels, **options))


def test_given_labels_are_only_compared_with(labels):
    """`predict` has no labels, so no saved model may need them."""
    options = {"labels": labels, "label": "churn"}
    result = fit(**options, model="auto", baselines=True, epochs=2)
    assert "recent_outcomes" in result.metrics["baselines"]
    assert not any("recent" in each["name"] for each in result.metrics["chosen"])
    with pytest.raises(vicinal.InputError, match="needs --outcome"):
        fit(**options, model="recent-outcomes")
