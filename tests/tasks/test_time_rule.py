"""No example's prediction depends on anything dated after it."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.market import DAYS, market, with_another_future

LABELS = {"node": "risky", "edge": "disputed", "link": None}
BASELINES = {
    "node": ["trees", "label-propagation", "mlp", "graph-linear"],
    "edge": ["trees", "biases", "mlp", "graph-linear"],
    "link": ["adamic-adar", "popularity", "mlp", "graph-linear"],
}
NETWORKS = [
    {"model": "sage", "fanout": "3,2", "layers": 2},
    {"model": "gcn", "fanout": "off", "layers": 2},
    {"model": "gat", "fanout": "off"},
]
OTHER_NETWORKS = [
    ("node", {"model": "gin", "structure": "degrees"}),
    ("node", {"model": "cheb", "diffusion": 2}),
    ("node", {"model": "spectral"}),
    ("node", {"model": "transformer", "scope": "graph"}),
    ("edge", {"model": "fixed-point"}),
    ("edge", {"model": "gine", "bins": 4}),
    ("edge", {"model": "no-graph"}),
    ("edge", {"model": "graph-trees"}),
    ("edge", {"model": "sage", "id_embeddings": "all"}),
    ("link", {"model": "gcn", "id_embeddings": "all"}),
    ("link", {"model": "vgae"}),
    ("link", {"model": "mpnn"}),
]
USUAL_MODELS = [
    (task, options)
    for task in LABELS
    for options in NETWORKS + [{"model": name} for name in BASELINES[task]]
]
CASES = [(task, False, options) for task, options in OTHER_NETWORKS]
CASES += [("link", False, {"model": "reranker"}), ("link", True, {"model": "reranker"})]
CASES += [("link", False, {"model": "ease"}), ("link", True, {"model": "low-pass"})]


def each_case(first_typed):
    """Every other usual model gets a typed graph. The two tests take opposite turns."""
    usual = [
        (task, number % 2 == first_typed, options)
        for number, (task, options) in enumerate(USUAL_MODELS)
    ]
    return pytest.mark.parametrize(("task", "is_typed", "options"), usual + CASES, ids=str)


def fit(task, nodes, edges, **options):
    label = {"label": LABELS[task]} if LABELS[task] else {}
    quick = {"epochs": 2, "hidden": 8, "baselines": False}
    return vicinal.fit(
        task, nodes=nodes, edges=edges, time_column="day", **label, **quick | options
    )


def predicted_table(task, nodes, edges):
    return next(iter((nodes if task == "node" else edges).values()))


def rows_until(day, predictions, task, nodes, edges):
    asked = predicted_table(task, nodes, edges)
    return predictions[: len(asked)].filter(asked["day"] <= day)


def with_futures(tables, day, random, **options):
    return {
        name: with_another_future(table, day, random, **options) for name, table in tables.items()
    }


@each_case(first_typed=0)
def test_later_rows_do_not_change_a_prediction(task, is_typed, options):
    nodes, edges = market(is_typed)
    predictor = fit(task, nodes, edges, **options, directed=is_typed).predictor
    predictions = predictor.predict(nodes=nodes, edges=edges)

    @settings(max_examples=3)
    @given(st.integers(0, 2**32))
    def check(seed):
        random = np.random.default_rng(seed)
        day = random.integers(DAYS // 4, DAYS - 10)
        before = rows_until(day, predictions, task, nodes, edges)
        changed = {
            "nodes": with_futures(nodes, day, random),
            "edges": with_futures(edges, day, random),
        }
        after = rows_until(day, predictor.predict(**changed), task, **changed)
        assert before.select(pl.selectors.float())[:, -1].n_unique() > 1
        assert_frame_equal(after, before, abs_tol=1e-5)

    check()


@each_case(first_typed=1)
def test_rows_after_validation_do_not_change_the_model(task, is_typed, options):
    last_day = 47
    parts = np.repeat(["train", "validation", "test"], [36, last_day - 35, DAYS])
    nodes, edges = market(is_typed)
    tables = nodes if task == "node" else edges
    name = next(iter(tables))
    tables[name] = tables[name].with_columns(part=parts[tables[name]["day"]])
    random = np.random.default_rng(1)
    changed = [with_futures(each, last_day, random) for each in (nodes, edges)]

    first, second = (
        fit(task, *each, **options, split_column="part", directed=not is_typed)
        for each in ((nodes, edges), changed)
    )
    assert first.metrics["validation"] == second.metrics["validation"]
    assert_frame_equal(
        first.predictor.predict(nodes=nodes, edges=edges),
        second.predictor.predict(nodes=nodes, edges=edges),
        check_exact=True,
    )


@pytest.mark.parametrize("task", LABELS)
def test_auto_and_its_baselines_choose_from_the_past_alone(task):
    nodes, edges = market(is_typed=True)
    options = {"model": "auto", "baselines": True, "time_budget": 1000, "epochs": 1, "refit": False}
    first = fit(task, nodes, edges, **options)
    days = predicted_table(task, nodes, edges)["day"]
    last_day = days.filter(first.predictions["split"][: len(days)] == "validation").max()
    random = np.random.default_rng(2)
    changed = [with_futures(each, last_day, random, keep_rows=True) for each in (nodes, edges)]
    second = fit(task, *changed, **options)

    assert first.metrics["test"] != second.metrics["test"]
    for name, baseline in first.metrics["baselines"].items():
        assert baseline["validation"] == second.metrics["baselines"][name]["validation"]
    assert_frame_equal(
        first.predictor.predict(nodes=nodes, edges=edges),
        second.predictor.predict(nodes=nodes, edges=edges),
        check_exact=True,
    )
