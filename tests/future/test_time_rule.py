"""No example's prediction depends on anything dated after it, and no fit on the test period."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tests.future.shop import fit, shop
from vicinal.data.database.moments import DAY
from vicinal.settings import Request, Sources
from vicinal.tasks.future.task import FutureTask
from vicinal.training import Run

MODELS = {
    "typed-gnn": {"epochs": 2, "hidden": 8},
    "graph-linear": {},
    "graph-trees": {"epochs": 5},
    "recent-outcomes": {},
    "linear": {},
}


def database():
    """Beside the shop's dated tables, there is a timeless parent and a table that inherits."""
    tables = shop()
    random = np.random.default_rng(1)
    orders = tables["orders"]["id"].sample(900, with_replacement=True, seed=0)
    return tables | {
        "customers": tables["customers"].with_columns(store_id=random.integers(1, 12, 150)),
        "stores": pl.DataFrame({"id": range(1, 12), "area": random.random(11)}),
        "extras": pl.DataFrame({"order_id": orders, "cost": random.random(900)}),
    }


def with_another_future(tables, now, seed):
    """Drop, redate and rewrite later rows, redraw later dates, and add a customer and a product."""
    random = np.random.default_rng(seed)

    def later_dates(rows):
        return pl.Series(np.datetime64(now) + random.integers(1, 90, len(rows)))

    def rewritten(rows, is_later, **columns):
        rows = rows.with_columns(
            pl.when(is_later).then(values).otherwise(name).alias(name)
            for name, values in columns.items()
        )
        return rows.filter(~is_later | pl.Series(random.random(len(rows)) < 0.8))

    orders, reviews, extras = (tables[name] for name in ("orders", "reviews", "extras"))
    later_orders = orders.filter(pl.col("placed_at") > now)["id"].implode()
    is_undelivered = (pl.col("delivered_at") > now).fill_null(True)
    orders = orders.with_columns(
        delivered_at=pl.when(is_undelivered).then(later_dates(orders)).otherwise("delivered_at")
    )
    orders = rewritten(
        orders,
        pl.col("placed_at") > now,
        placed_at=later_dates(orders),
        customer_id=pl.col("customer_id").shuffle(seed),
        product_id=pl.lit(41),
        amount=1000 * pl.col("amount"),
    )
    customers = tables["customers"]
    newcomer = customers[-1].with_columns(id=pl.lit(151, pl.Int64), joined_at=now + timedelta(1))
    customers = pl.concat([customers, newcomer]).with_columns(
        region=pl.when(pl.col("joined_at") > now).then(pl.lit("moon")).otherwise("region")
    )
    product = pl.DataFrame({"id": [41], "category": ["new"], "price": [1e6]})
    return tables | {
        "orders": orders,
        "customers": customers,
        "products": pl.concat([tables["products"], product]),
        "reviews": rewritten(reviews, pl.col("written_at") > now, stars=pl.lit(50)),
        "extras": rewritten(extras, pl.col("order_id").is_in(later_orders), cost=pl.lit(-9.0)),
    }


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    options = {"model": request.param, "outcome": "coalesce(sum(amount), 0)"} | MODELS[
        request.param
    ]
    return options, fit(database(), **options)


@settings(max_examples=4)
@given(now=st.dates(date(2024, 2, 1), date(2024, 10, 1)), seed=st.integers(0, 99))
def test_predictions_ignore_the_future(fitted, now, seed):
    """No `at` is given, so it is the features themselves that must keep to each example's time."""
    predictor = fitted[1].predictor
    asked = pl.DataFrame({"id": range(1, 151), "time": now})
    changed = with_another_future(database(), now, seed)
    before = predictor.predict(database=database(), ids=asked)
    assert_frame_equal(predictor.predict(database=changed, ids=asked), before, check_exact=True)
    later = asked.with_columns(time=now + timedelta(20))
    is_changed = not predictor.predict(database=changed, ids=later).equals(
        predictor.predict(database=database(), ids=later)
    )
    assert is_changed or fitted[0]["model"] == "linear"


def test_nothing_after_the_present_is_used(fitted):
    now = date(2024, 8, 15)
    options = fitted[0] | {"at": now, "refit": True}
    changed = fit(with_another_future(database(), now, 0), **options)
    assert_frame_equal(changed.predictions, fit(database(), **options).predictions)


def test_the_test_period_does_not_shape_the_model(fitted):
    options, result = fitted
    rows = result.predictions
    now = rows.filter(split="test")["time"].min()
    changed = fit(with_another_future(database(), now, 0), **options, at=rows["time"].max())
    is_early = pl.col("time") <= now
    columns = "id", "time", "prediction"
    assert_frame_equal(
        changed.predictions.filter(is_early)[columns], rows.filter(is_early)[columns]
    )


def test_a_prediction_does_not_depend_on_its_batch(fitted):
    result = fitted[1]
    rows = result.predictions.sample(7, seed=0)
    again = result.predictor.predict(database=database(), ids=rows.select("id", "time"))
    assert_frame_equal(again, rows.select(again.columns), abs_tol=1e-4)


def test_a_given_label_is_unknown_until_its_window_ends():
    days = [date(2024, 3, 1) + timedelta(10 * step) for step in range(20)]
    labels = pl.DataFrame({"id": 1, "time": days, "y": np.arange(20) + 0.5})
    options = {"entity": "customers", "window": "25d"}
    request = Request.of("future", Sources(labels=labels, database=shop()), "y", options)
    problems = FutureTask.problems(request, Run())
    problem = problems.build(problems.splits[0], Run())
    time = problem.rows.time[10]
    outcomes = problem.data.outcomes
    times = time + DAY * np.array([4, 5])
    assert outcomes.latest(np.array([0, 0]), times, problem.targets)[:, 0, 0].tolist() == [7.5, 8.5]
