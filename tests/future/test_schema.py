"""Keys, times, and columns that were written later."""

import json
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import vicinal
from tests.future.shop import fit, shop, warnings_of

RANDOM = np.random.default_rng(0)


def inspect(tables, **options):
    frames = {name: pl.DataFrame(columns) for name, columns in tables.items()}
    return vicinal.inspect(database=frames, **options)


def times_of(facts):
    return {each["name"]: each["time"] or each["time_from"] for each in facts["tables"]}


def ids(count):
    return np.arange(1, count + 1)


def drawn(values, size=200):
    return RANDOM.choice(values, size)


def days(size=200):
    return np.datetime64("2024-01-01") + RANDOM.integers(300, size=size)


def test_formula_1(more_data):
    facts = vicinal.inspect(database=more_data / "f1")
    parents = {"race": "races", "driver": "drivers", "constructor": "constructors"}
    parents |= {"status": "status", "circuit": "circuits"}
    children = {
        "constructor_results": "race constructor",
        "constructor_standings": "race constructor",
        "driver_standings": "race driver",
        "pit_stops": "race driver",
        "qualifying": "race driver constructor",
        "results": "race driver constructor status",
        "sprint_results": "race driver constructor status",
        "races": "circuit",
    }
    expected = {f"{c}.{n}Id={parents[n]}.{n}Id" for c in children for n in children[c].split()}
    assert set(facts["keys"]) == expected | {"races.year=seasons.year"}
    times = times_of(facts)
    assert (times["races"], times["results"], times["drivers"]) == ("date+time", "races", None)


def test_chinook_without_its_declarations(more_data, tmp_path):
    declared = more_data / "chinook/chinook.sqlite"
    facts = vicinal.inspect(database=declared)
    with closing(sqlite3.connect(tmp_path / "bare.db")) as connection:
        connection.execute("ATTACH ? AS whole", [str(declared)])
        for table in facts["tables"]:
            connection.execute("CREATE TABLE {name} AS SELECT * FROM whole.{name}".format(**table))
    assert len(facts["keys"]) == 11
    assert vicinal.inspect(database=tmp_path / "bare.db")["keys"] == facts["keys"]


CODES = [f"K{number:03}" for number in range(30)]
SPARSE = RANDOM.choice(10**7, 40, replace=False)
PEOPLE = {"id": ids(50)}
GRID = {"store": np.repeat(ids(5), 4), "week": np.tile(ids(4), 5), "price": drawn(99, 20)}


@pytest.mark.parametrize(
    ("tables", "keys"),
    [
        ({"users": PEOPLE, "sales": {"id": ids(200), "quantity": drawn(ids(50))}}, []),
        ({"users": PEOPLE, "sales": {"id": ids(200), "store_id": drawn(ids(50))}}, []),
        ({"users": PEOPLE, "shops": PEOPLE}, []),
        ({"users": PEOPLE, "sales": {"user_id": 1000 + drawn(ids(50))}}, []),
        ({"companies": PEOPLE, "t": {"CompanyID": drawn(ids(50))}}, ["t.CompanyID=companies.id"]),
        ({"dim_user": PEOPLE, "t": {"user": drawn(ids(50)) * 1.0}}, ["t.user=dim_user.id"]),
        ({"customers": PEOPLE, "t": {"cust_id": drawn(ids(50))}}, ["t.cust_id=customers.id"]),
        (
            {"teams": PEOPLE, "t": {"home_team_id": drawn(ids(50)), "away_team": drawn(ids(50))}},
            ["t.away_team=teams.id", "t.home_team_id=teams.id"],
        ),
        (
            {"users": PEOPLE, "items": PEOPLE, "t": {"sender_id": drawn(ids(50))}},
            ["t.sender_id=users.id"],
        ),
        ({"posts": PEOPLE | {"parent_id": drawn(ids(9), 50)}}, ["posts.parent_id=posts.id"]),
        ({"ports": {"faa": CODES}, "t": {"hub": drawn(CODES)}}, ["t.hub=ports.faa"]),
        ({"kunden": {"nr": SPARSE}, "t": {"wer": drawn(SPARSE)}}, ["t.wer=kunden.nr"]),
        (
            {"customer": {"c_custkey": ids(50)}, "t": {"o_custkey": drawn(ids(50))}},
            ["t.o_custkey=customer.c_custkey"],
        ),
        (
            {"movies": {"movieId": ids(50)}, "links": {"movieId": ids(50)}},
            ["links.movieId=movies.movieId"],
        ),
        (
            {"my_orders": {"order_id": CODES}, "my_order_items": {"order_id": CODES}},
            ["my_order_items.order_id=my_orders.order_id"],
        ),
        (
            {"prices": GRID, "t": {"week": drawn(ids(4)), "store": drawn(ids(5))}},
            ["t.store+week=prices.store+week"],
        ),
    ],
)
def test_inferred_keys(tables, keys):
    assert inspect(tables)["keys"] == keys


def test_flags_correct_the_keys_and_the_times():
    sales = {"who": drawn(ids(50)), "user_id": drawn(ids(50)), "day": days(), "seen": days()}
    tables = {"users": PEOPLE | {"created": np.datetime64("2023-01-01") + ids(50)}, "sales": sales}
    corrections = {"key": ["SALES.who=users.id", "sales.user_id=none"]}
    facts = inspect(tables, **corrections, time=["sales.seen", "users=none"])
    assert (facts["keys"], times_of(facts)) == (
        ["sales.who=users.id"],
        {"sales": "seen", "users": None},
    )
    assert times_of(inspect(tables, time="sales.user_id"))["sales"] == "users"
    assert inspect(tables, ignore="sales.user_id")["keys"] == []
    for options, message in [
        ({"key": "sales.who"}, "--key takes TABLE.COLUMN=TABLE.COLUMN"),
        ({"key": "users.id=sales.who"}, "the values on the right repeat"),
        ({"key": "sale.who=users.id"}, "no table 'sale' .* Did you mean 'sales'"),
        ({"time": "sales.dya"}, "no column 'dya'"),
        ({"ignore": "nothing"}, "no table 'nothing'"),
    ]:
        with pytest.raises(vicinal.InputError, match=message):
            inspect(tables, **options)


@pytest.mark.parametrize(
    ("columns", "time", "first"),
    [
        ({"when": ["31/01/2024", "01/02/2024"]}, "when", "2024-01-31"),
        ({"ts": [1706659200, 1706745600]}, "ts", "2024-01-31"),
        ({"event_time": [1706659200000, 1706745600000]}, "event_time", "2024-01-31"),
        ({"date_key": [20240131, 20240201]}, "date_key", "2024-01-31"),
        ({"month": ["2024-01", "2024-02"]}, "month", "2024-01-31"),
        ({"yearID": [2023, 2024]}, "yearID", "2023-12-31"),
        ({"year": [2024, 2024], "month": [1, 2], "day": [31, 1]}, "year+month+day", "2024-01-31"),
        (
            {"date": ["2024-01-31"] * 2, "time": ["9:30", "14:00"]},
            "date+time",
            "2024-01-31 09:30:00",
        ),
        ({"signup_date": ["2024-01-31"] * 2}, "signup_date", "2024-01-31"),
        ({"disch": ["2024-02-05"] * 2, "admit": ["2024-01-31"] * 2}, "admit", "2024-01-31"),
        ({"member": ["2019-02-05"] * 2, "visit": ["2024-01-31"] * 2}, "visit", "2024-01-31"),
        ({"step": [7, 8]}, "step", "7"),
        ({"shipped": ["2024-02-02"] * 2, "ordered": ["2024-01-31"] * 2}, "ordered", "2024-01-31"),
        ({"birth_date": ["1990-01-31"] * 2, "phone": [1706659200] * 2}, None, None),
    ],
)
def test_ways_to_write_a_time(columns, time, first):
    (table,) = inspect({"t": columns})["tables"]
    assert (table["time"], (table["period"] or [None])[0]) == (time, first)


def test_a_row_inherits_the_time_of_its_latest_parent():
    tables = {
        "products": PEOPLE | {"created": np.datetime64("2020-01-01") + ids(50)},
        "orders": {"id": ids(200), "day": days()},
        "lines": {"id": ids(200), "product_id": drawn(ids(50)), "order_id": drawn(ids(210))},
        "taxes": {"line_id": drawn(ids(200))},
    }
    facts = inspect(tables)
    assert (times_of(facts)["lines"], times_of(facts)["taxes"]) == ("orders", "lines")
    orphans = (tables["lines"]["order_id"] > 200).sum()
    assert f"lines.order_id names no row of orders in {orphans} rows" in str(facts)
    assert f"lines has {orphans} rows with no time. Such rows are unused." in facts["warnings"]


def test_a_time_is_not_inherited_from_a_parent_that_came_later():
    agents = pl.DataFrame({"id": [1, 2], "hired": [date(2020, 1, 1), date(2024, 9, 1)]})
    customers = shop()["customers"].select("id", agent_id=1 + (pl.col("id") % 9 == 0))
    facts = vicinal.inspect(database=shop(agents=agents, customers=customers))
    assert times_of(facts)["customers"] is None


@pytest.fixture(scope="module")
def with_hindsight():
    later = (
        shop()["orders"]
        .group_by(id="customer_id")
        .agg(
            a=pl.len(),
            b=pl.col("amount").sum(),
            c=pl.col("placed_at").max(),
            last_order_id=pl.max("id"),
        )
    )
    customers = shop()["customers"].join(later, "id", "left", maintain_order="left")
    status = drawn(["open", "closed"], len(customers))
    return shop(customers=customers.with_columns(status=status, updated_at=date(2024, 1, 1)))


@pytest.mark.parametrize("at", [None, "2024-08-31"])
def test_columns_written_later_are_named_and_left_out(with_hindsight, at):
    result = fit(with_hindsight, model="graph-linear", at=at, ignore="customers.status")
    for column in "a", "b", "c", "last_order_id", "updated_at":
        assert f"customers.{column} looks written after" in warnings_of(result)
    assert result.predictions.equals(fit(model="graph-linear", at=at).predictions)


def test_a_doubtful_column_is_used_with_a_warning(with_hindsight):
    result = fit(with_hindsight, model="linear", feature="customers.a")
    assert "customers.status looks written after" in warnings_of(result)
    assert "customers.a " not in warnings_of(result)
    explanation = result.predictor.explain(database=with_hindsight, node=1).to_dict()
    assert {"customers.a", "customers.status"} <= {c["name"] for c in explanation["columns"]}


def test_columns_that_are_written_with_a_later_date():
    is_gone = pl.col("id") % 3 == 0
    customers = shop()["customers"].with_columns(
        left_on=pl.when(is_gone).then(pl.col("joined_at") + timedelta(40)),
        reason=pl.when(is_gone).then(pl.col("id").cast(str)),
        state=is_gone,
    )
    assert inspect({"customers": customers})["tables"][0]["left_out"] == ["reason", "state"]


def test_a_monthly_total_can_be_delayed():
    month = pl.col("placed_at").dt.truncate("1mo").alias("month")
    totals = shop()["orders"].group_by("customer_id", month).agg(pl.sum("amount"))
    assert "give --time totals.month+1mo" in warnings_of(fit(shop(totals=totals)))
    delayed = fit(
        shop(totals=totals), time="totals.month+1mo", at="2024-10-26", model="graph-linear"
    )
    assert warnings_of(delayed) == ""
    unfinished = pl.col("month") == date(2024, 8, 1)
    rows = [
        delayed.predictor.predict(database=shop(totals=each), at="2024-08-31")
        for each in (totals, totals.filter(~unfinished))
    ]
    assert rows[0].equals(rows[1])


def test_a_sale_is_dated_by_its_order_and_not_its_shipping():
    calendar = {"date_sk": ids(300), "day": np.datetime64("2024-01-01") + ids(300)}
    ordered = drawn(ids(200))
    sales = {"ship_date_sk": ordered + 5, "order_date_sk": ordered}
    assert "time from dim_date by order_date_sk" in str(
        inspect({"dim_date": calendar, "sales": sales})
    )


def test_honest_columns_get_no_warning():
    orders = shop()["orders"].with_columns(due=pl.col("placed_at") + timedelta(30))
    first = orders.group_by(id="customer_id").agg(first_order=pl.col("placed_at").min())
    tables = shop(orders=orders, customers=shop()["customers"].join(first, "id", "left"))
    assert vicinal.inspect(database=tables)["warnings"] == []


def test_inspect_prints_and_draws(tmp_path, command):
    for name, frame in shop().items():
        frame.write_csv(tmp_path / f"{name}.csv")
    _, out, _ = command(f"inspect --database {tmp_path} --picture {tmp_path}/schema.svg")
    assert "├─ customer_id → customers" in out
    assert "--key TABLE.COLUMN=TABLE.COLUMN" in out
    assert "time in placed_at" in (tmp_path / "schema.svg").read_text()
    _, out, _ = command(f"inspect --database {tmp_path} --json --key reviews.order_id=none")
    assert json.loads(out)["keys"] == [
        "orders.customer_id=customers.id",
        "orders.product_id=products.id",
    ]
