"""Explanations find what was planted, under the user's names."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import vicinal
from tests.samples.molecules import molecules
from tests.samples.planted import motifs
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal.explaining.occlusion import effects


def test_groups_find_a_few_parts_among_many():
    sizes, calls = np.zeros(2000), []
    sizes[[5, 777, 1999]] = 1, -3, 2
    found = effects(2000, lambda group: calls.append(1) or sizes[group].sum(), 90)
    assert (list(found.items())[:3], len(calls) <= 91) == ([(777, -3), (1999, 2), (5, 1)], True)


def test_a_motifs_edges_rank_first():
    tables, scores = motifs(), []
    options = {"label": "y", "model": "gin", "cycles": True, "baselines": False, "batch_size": 16}
    predictor = vicinal.fit("graph", **tables, **options, epochs=15, hidden=32).predictor
    for row in range(0, 12, 2):
        edges = predictor.explain(**tables, row=row).to_dict()["edges"]
        in_motif = [max(int(edge["source"]), int(edge["target"])) < 5 for edge in edges]
        scores.append(roc_auc_score(in_motif, [abs(edge["effect"]) for edge in edges]))
    assert np.mean(scores) >= 0.9


def test_a_node_is_explained_by_the_neighbour_and_column_that_made_its_label(folder, command):
    random = np.random.default_rng(0)
    ids, sick = np.array([f"${k}$" for k in range(400)]), random.random(400) < 0.12
    a, b = random.integers(400, size=(2, 800))
    contacts = np.bincount(np.r_[a, b], sick[np.r_[b, a]], 400)
    columns = {"id": ids, "age": random.normal(size=400), "sick": sick, "exposed": contacts > 0}
    pl.DataFrame(columns).write_csv("nodes.csv")
    pl.DataFrame({"source": ids[a], "target": ids[b]}).write_csv("edges.csv")
    tables = "--nodes nodes.csv --edges edges.csv"
    model = "--model sage --aggr max --layers 1 --no-baselines --lr 0.1"
    command(f"fit node {tables} --label exposed {model} --out run")

    line = f"explain run/model.vicinal {tables} --node {ids[(contacts == 1).argmax()]}"
    status, out, _ = command(f"{line} --json --picture why.png")
    reasons = json.loads(out)
    assert (status, reasons["prediction"], reasons["columns"][0]["name"]) == (0, "true", "sick")
    assert reasons["neighbours"][0]["name"] in ids[sick]
    assert command(f"{line} --json")[1] == out
    assert reasons["neighbours"][0]["name"] in command(line)[1]
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")
    assert "no node 'x'" in command(f"explain run/model.vicinal {tables} --node x")[2]
    assert "explains one --node" in command(f"explain run/model.vicinal {tables} --row 1")[2]


@pytest.mark.parametrize("model", ["gine", "forest"])
def test_a_molecule_is_explained_by_its_atoms(model, tmp_path):
    table = molecules().with_columns(chlorinated=pl.col("SMILES").str.contains("Cl"))
    options = {"model": model, "epochs": 10, "batch_size": 16, "baselines": False}
    predictor = vicinal.fit("graph", graphs=table, label="chlorinated", **options).predictor
    explanation = predictor.explain(graphs=["C1", "c1ccccc1CCCl"], row=1)
    assert explanation.to_dict()["atoms"][0]["name"] == "Cl8"
    explanation.draw(tmp_path / "why.svg")
    for row, message in (0, "cannot be read"), (2, "no row 2"):
        with pytest.raises(vicinal.InputError, match=message):
            predictor.explain(graphs=["C1", "CC"], row=row)


def test_a_link_is_explained_by_its_common_neighbours():
    cliques = [(u, v) for u in range(60) for v in range(u) if u // 6 == v // 6]
    edges = pl.DataFrame(cliques, ["source", "target"], orient="row")
    predictor = vicinal.fit("link", edges=edges, model="adamic-adar").predictor
    new = pl.DataFrame({"source": list("aacab"), "target": list("cxbyz")})
    neighbours = predictor.explain(edges=new, pair=("a", "b")).to_dict()["neighbours"]
    assert {each["name"] for each in neighbours if each["effect"] > 0} == {"c"}


def test_an_edge_is_explained_as_it_is_predicted():
    edges = ratings().drop("verdict")
    result = vicinal.fit(
        "edge", edges=edges, label="stars", bipartite=True, model="sage", epochs=20
    )
    row = result.predictor.predict(edges=edges).filter(edges["evening"]).row(0, named=True)
    reasons = result.predictor.explain(edges=edges, pair=(row["source"], row["target"])).to_dict()
    assert reasons["prediction"] == pytest.approx(row["prediction"], abs=1e-4)
    assert (reasons["columns"][0]["name"], reasons["columns"][0]["effect"] > 0) == ("evening", True)
    assert any(each["effect"] for each in reasons["neighbours"])


def test_an_edge_is_explained_by_earlier_edges_with_their_direction_label_and_date():
    random = np.random.default_rng(0)
    sources, targets = random.integers(40, size=(2, 600))
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 8, 22), eager=True)
    stars = 3.0 + 2 * (targets % 2) - 1
    edges = pl.DataFrame({"source": sources, "target": targets, "day": days, "stars": stars})
    options = {"label": "stars", "label_type": "number", "time_column": "day", "directed": True}
    predictor = vicinal.fit("edge", edges=edges, **options, model="biases").predictor
    low = edges.filter(stars=2).row(-1, named=True)
    explanation = predictor.explain(edges=edges, pair=(low["source"], low["target"]))
    reasons = explanation.to_dict()

    (model,) = reasons["models"]
    assert sum(model["biases"].values()) == pytest.approx(reasons["prediction"], abs=1e-4)
    assert model["biases"]["target"] < -0.5
    for edge in reasons["edges"][:5]:
        rows = edges.filter(source=int(edge["source"]), target=int(edge["target"]))
        assert (edge["time"], edge["label"]) in [
            (str(d), s) for d, s in rows["day", "stars"].rows()
        ]

    lines = str(explanation).splitlines()
    listed = lines[lines.index("Neighbours") + 1 :]
    falls = [float(line.split()[0]) for line in listed[: listed.index("")]]
    assert falls == sorted(falls)  # The prediction is low, so what lowers it comes first.
    assert re.search(r"\(\d+ → \d+, stars 2, at 202\d-\d\d-\d\d", listed[0])
    assert "the target's of -" in lines[-1]


def test_a_neighbour_is_named_with_its_label_unless_that_was_hidden():
    nodes, edges = towns()
    tables = {"nodes": nodes.select("id", "town"), "edges": edges}
    predictor = vicinal.fit(
        "node", **tables, label="town", model="graph-linear", baselines=False
    ).predictor
    neighbours = predictor.explain(**tables, node="p000").to_dict()["neighbours"]
    town_of = dict(tables["nodes"].rows())
    labelled = [each for each in neighbours if "label" in each]
    assert 0 < len(labelled) < len(neighbours)
    assert all(each["label"] == town_of[each["name"]] for each in labelled)
