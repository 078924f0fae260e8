"""With times, an example is predicted from all that came before it, and from nothing else."""

import numpy as np
import polars as pl
import pytest

import vicinal

DAYS = 400


def complaints():
    """Each seller is dishonest for one spell of 60 days. Only recent complaints can show it."""
    random = np.random.default_rng(0)
    day = np.sort(random.integers(DAYS, size=4000))
    seller = random.integers(40, size=len(day))
    spell_start = random.integers(-30, DAYS, size=40)[seller]
    is_dishonest = (spell_start <= day) & (day < spell_start + 60)
    return pl.DataFrame(
        {
            "source": [f"b{k}" for k in random.integers(300, size=len(day))],
            "target": [f"s{k}" for k in seller],
            "day": day,
            "bad": (random.random(len(day)) < np.where(is_dishonest, 0.9, 0.03)).astype(int),
        }
    )


EDGES = complaints()


@pytest.fixture(scope="module")
def fitted():
    options = {"model": "sage", "epochs": 6, "hidden": 16, "test_fraction": 0.3}
    return vicinal.fit(
        "edge", edges=EDGES, label="bad", time_column="day", directed=True, **options
    )


def risk(fitted, days_and_labels):
    """Give a new seller these ratings, and predict one more on the last day."""
    rows = [(f"b{k}", "new", day, bad) for k, (day, bad) in enumerate(days_and_labels)]
    rows.append(("b99", "new", DAYS, None))
    edges = pl.concat([EDGES, pl.DataFrame(rows, EDGES.schema, orient="row")])
    return fitted.predictor.predict(edges=edges)["probability_1"][-1]


def test_held_out_rows_see_the_held_out_rows_before_them(fitted):
    assert fitted.metrics["test"]["roc_auc"] > 0.85


def test_recent_labels_count_for_more_than_old_ones(fitted):
    old, recent = range(100, 104), range(DAYS - 4, DAYS)
    lately_bad = risk(fitted, [(day, 0) for day in old] + [(day, 1) for day in recent])
    once_bad = risk(fitted, [(day, 1) for day in old] + [(day, 0) for day in recent])
    assert lately_bad > once_bad + 0.4


def test_labels_of_the_same_moment_are_not_seen(fitted):
    assert risk(fitted, [(DAYS, 1)] * 4) == pytest.approx(risk(fitted, []), abs=1e-6)


def test_an_explanation_names_only_earlier_edges(fitted):
    rows = [("b1", "new", 390, 1), ("b2", "new", 395, None), ("b3", "new", 399, 1)]
    edges = pl.concat([EDGES, pl.DataFrame(rows, EDGES.schema, orient="row")])
    reasons = fitted.predictor.explain(edges=edges, pair=("b2", "new")).to_dict()
    assert {each["name"] for each in reasons["neighbours"] if each["of"] == "new"} == {"b1"}


def test_a_node_hears_nothing_of_edges_that_follow_its_label():
    random = np.random.default_rng(0)
    ids = np.array([f"c{k}" for k in range(600)])
    defaulted = random.integers(2, size=len(ids))
    nodes = pl.DataFrame({"id": ids, "day": np.arange(len(ids)), "defaulted": defaulted})
    scores = {}
    for delay in (0, 1):
        chased = nodes.filter(defaulted == 1)
        edges = chased.select(source="id", target=pl.lit("agency"), day=pl.col("day") + delay)
        options = {"label": "defaulted", "model": "sage", "epochs": 10, "baselines": False}
        result = vicinal.fit("node", nodes=nodes, edges=edges, time_column="day", **options)
        scores[delay] = result.metrics["test"]["roc_auc"]
    assert scores[0] > 0.99
    assert scores[1] < 0.65


def test_links_are_scored_and_recommended_as_of_their_time():
    options = {"model": "sage", "epochs": 1, "hidden": 8, "baselines": False}
    edges = EDGES.drop("bad")
    predictor = vicinal.fit("link", edges=edges, time_column="day", **options).predictor
    pairs = pl.DataFrame({"source": "b1", "target": "s1", "day": [200, None]})
    then, now = predictor.predict(edges=edges, pairs=pairs)["probability"]
    until_then = edges.filter(pl.col("day") < 200)
    assert predictor.predict(edges=until_then, pairs=pairs)["probability"][0] == pytest.approx(then)
    assert then != pytest.approx(now)

    best = predictor.predict(edges=edges, top=1)[:20]
    scored = predictor.predict(edges=edges, pairs=best.select("source", "target"))
    assert scored["probability"].to_list() == pytest.approx(best["probability"], abs=1e-5)
    assert len(predictor.embed(edges=edges)) == 340
