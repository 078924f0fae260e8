"""What is said about the data."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vicinal
from tests.samples.towns import towns

NODES, EDGES = towns()


def test_counts(folder, command):
    Path("e.csv").write_text("from,to\na,b\nb,a\na,b\nb,c\nd,d\n")
    Path("n.csv").write_text("id,age,kind\na,1,x\nb,,x\nc,3,y\nd,4,\ne,5,x\n")
    status, out, _ = command("inspect --edges e.csv --nodes n.csv --label kind --json")
    facts = json.loads(out)
    expected = {"nodes": 5, "edges": 3, "duplicate_edges": 1, "self_loops": 1, "isolated_nodes": 1}
    expected |= {"components": 3, "listed_both_ways": 1, "homophily": 0.5}
    assert (status, {name: facts[name] for name in expected}) == (0, expected)
    assert facts["labels"]["kind"]["classes"] == {"x": 3, "y": 1}
    assert facts["columns"][1] == {
        "table": "n.csv",
        "name": "age",
        "role": "feature",
        "type": "number",
        "blanks": 1,
    }
    assert facts["warnings"] == ["1 class of 'kind' with one member: 'y'."]
    assert json.loads(command("inspect --edges e.csv --directed --json")[1])["edges"] == 4
    assert "75.0%  'x' (3)" in command("inspect --edges e.csv --nodes n.csv --label kind")[1]


def test_whole_graphs():
    facts = vicinal.inspect(graphs=["C1CCC2CCCCC2C1", "C1CCC2CCCCC2C1", "CCO", "OCC", "CCN", "C1"])
    assert (facts["graphs"], facts["wl_classes"], facts["unreadable"]) == (6, 3, 1)


@pytest.mark.parametrize(
    ("label", "leak"), [("town", "'rent'"), ("coastal", "'town'"), ("rent", "'town'")]
)
def test_giveaways_and_identifiers_are_named(label, leak):
    nodes = NODES.with_columns(account_id=np.random.default_rng(0).permutation(9000)[:150], one=1)
    tables = {"nodes": nodes.sort(label), "edges": EDGES, "label": label}
    for said in (
        vicinal.inspect(**tables)["warnings"],
        vicinal.fit("node", **tables, model="gcn", epochs=1).notes,
    ):
        assert any(
            leak in line.partition("alone gives away")[0] for line in said if "gives" in line
        )
        assert any("left out 'account_id', as identifiers" in line for line in said)


def test_lists_as_labels_and_new_columns_at_prediction(caplog):
    tags = pl.concat_str(
        "town", pl.when("coastal").then(pl.lit("sea")), separator="|", ignore_nulls=True
    )
    nodes = NODES.select("id", "hobby", "age", tags=tags)
    result = vicinal.fit("node", nodes=nodes, edges=EDGES, label="tags", model="sage", epochs=40)
    assert (result.predictions["prediction_tags_sea"] == NODES["coastal"]).mean() > 0.8
    caplog.set_level("INFO", "vicinal")
    result.predictor.predict(nodes=nodes.with_columns(fresh=1), edges=EDGES)
    assert "takes no feature from 'fresh'." in caplog.text
