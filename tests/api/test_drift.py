"""`predict` says when its input is unlike training's, and otherwise says nothing of it."""

import numpy as np
import polars as pl
import pytest

import vicinal
from tests.samples.street import street
from vicinal.cli.demo import DEMOS

NODES, EDGES = street()
QUICK = {"baselines": False, "refit": False}


@pytest.fixture
def warnings_of(caplog):
    def predict(predictor, **tables):
        caplog.clear()
        predictor.predict(**tables)
        return [each.message for each in caplog.records if each.levelname == "WARNING"]

    return predict


@pytest.fixture(scope="module")
def of_nodes(tmp_path_factory):
    path = tmp_path_factory.mktemp("drift") / "model.vicinal"
    options = {"label": "kind", "model": "gine", "epochs": 1, "ignore": ["day"], **QUICK}
    vicinal.fit("node", nodes=NODES, edges=EDGES, **options).predictor.save(path)
    return vicinal.load(path)


@pytest.mark.parametrize("seed", range(4))
def test_another_draw_of_the_same_tables_is_not_drift(of_nodes, warnings_of, seed):
    nodes, edges = street(houses=[240, 240, 60, 15][seed], seed=seed)
    assert warnings_of(of_nodes, nodes=nodes, edges=edges) == []


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"size": pl.col("size") + 1}, "the numbers in 'size' are higher than in training"),
        ({"size": pl.col("size") * 100}, "'size' is outside the range of training"),
        ({"size": pl.when(pl.col("day") < 120).then("size")}, "'size' is blank in 50% of the rows"),
        ({"colour": pl.col("colour").replace("red", "rouge")}, "'colour' has values that training"),
        ({"colour": pl.col("colour").str.to_uppercase()}, None),
        ({"day": pl.col("day") + 1000}, None),  # The model does not read it.
    ],
)
def test_columns(of_nodes, warnings_of, change, finding):
    found = warnings_of(of_nodes, nodes=NODES.with_columns(**change), edges=EDGES)
    assert [finding in each for each in found] == ([True] if finding else [])


def test_the_graph(of_nodes, warnings_of):
    (sparser,) = warnings_of(of_nodes, nodes=NODES, edges=EDGES[::4])
    assert "much sparser than in training: 0.75 edges a node, not 3." in sparser
    (shifted,) = warnings_of(of_nodes, nodes=NODES, edges=EDGES.with_columns(pl.col("toll") - 3))
    assert "'toll' are lower" in shifted
    renamed = (
        NODES.with_columns(pl.col("id") + "x"),
        EDGES.with_columns(pl.col("source", "target") + "x"),
    )
    (unseen,) = warnings_of(of_nodes, nodes=renamed[0], edges=renamed[1])
    assert "nodes of type 'node' were not in training" in unseen


def test_pairs_and_weights(warnings_of):
    options = {"label": "toll", "model": "linear", "ignore": ["day"], **QUICK}
    predictor = vicinal.fit("edge", edges=EDGES, **options).predictor
    pairs = EDGES[:60].drop("toll", "day")
    heavy = pairs.with_columns(pl.col("weight") * 1000)
    for asked, tables in (predictor, {"edges": EDGES}), (predictor.hold(edges=EDGES), {}):
        assert warnings_of(asked, **tables, pairs=pairs) == []
        (found,) = warnings_of(asked, **tables, pairs=heavy)
        assert "'weight' are higher" in found


def test_molecules(warnings_of):
    smiles = [f"{'C' * length}{end}" for length in range(1, 16) for end in ("O", "N", "C(=O)O")]
    graphs = pl.DataFrame({"smiles": smiles, "heat": np.arange(len(smiles)) / 3})
    predictor = vicinal.fit("graph", graphs=graphs, label="heat", model="linear", **QUICK).predictor
    assert warnings_of(predictor, graphs=graphs) == []
    others = [f"Brc1ccccc1{'[Si](Br)(Br)' * length}F" for length in range(4, 24)]
    found = " ".join(warnings_of(predictor, graphs=others))
    assert "100% of the molecules are unlike any in training" in found
    assert "'number of nodes' are higher" in found


def test_the_latest_rows_of_a_database(tmp_path, warnings_of):
    folder = DEMOS["future"](tmp_path)[1]
    tables = {path.stem: pl.read_csv(path) for path in folder.iterdir()}
    question = {
        "entity": "customers",
        "events": "orders",
        "outcome": "count(*) = 0",
        "window": "90d",
    }
    predictor = vicinal.fit(
        "future", database=tables, **question, model="graph-linear", **QUICK
    ).predictor
    assert warnings_of(predictor, database=tables) == []
    orders = tables["orders"]
    is_late = pl.col("placed_at") > orders["placed_at"].sort()[int(0.85 * len(orders))]
    in_cents = orders.with_columns(pl.col("amount") * pl.when(is_late).then(100).otherwise(1))
    (found,) = warnings_of(predictor, database=tables | {"orders": in_cents})
    assert "'amount' are higher" in found
