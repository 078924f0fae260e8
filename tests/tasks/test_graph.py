"""`vicinal.fit("graph", ...)`: molecules and other whole graphs."""

import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rdkit import Chem

import vicinal
from tests.samples.molecules import molecules
from tests.samples.networks import NETWORKS
from vicinal import InputError
from vicinal.io.collections.compounds import scaffold
from vicinal.io.collections.molecules import from_smiles
from vicinal.tasks import graph

MOLECULES = molecules()
SHAPES = [make(n) for n in range(4, 34) for make in (nx.cycle_graph, nx.path_graph)]
IS_PATH = [0, 1] * 30
QUICK = {"epochs": 15, "hidden": 16, "layers": 2, "batch_size": 16, "lr": 0.01, "baselines": False}


def fit(graphs=MOLECULES, label="polar", **options):
    model = "gine" if isinstance(graphs, pl.DataFrame) and "SMILES" in graphs.columns else "gin"
    return vicinal.fit("graph", graphs=graphs, label=label, **QUICK | {"model": model} | options)


@pytest.fixture(scope="module")
def result():
    return fit(label="score", baselines=True, epochs=30)


@pytest.mark.parametrize("model", [*NETWORKS["graph"], "wl"])
def test_each_model_learns_and_ignores_its_companions(model, tmp_path):
    options = {"lr": 0.003, "epochs": 30} if model == "patchy-san" else {"epochs": 8}
    result = fit(model=model, **options)
    assert result.metrics["test"]["roc_auc"] > 0.85
    result.predictor.save(tmp_path / "m")
    again = vicinal.load(tmp_path / "m").predict(graphs=MOLECULES[::-40]).drop("row")
    assert_frame_equal(again, result.predictions[::-40].drop("row", "split"), abs_tol=2e-3)


def test_molecules(result):
    scores = result.metrics, *map(result.metrics["baselines"].get, ["forest", "constant"])
    ours, forest, constant = (each["test"]["rmse"] for each in scores)
    assert max(ours, forest) < constant / 2
    spellings = ["C[C@H](N)C(=O)O", "OC(=O)[C@@H](N)C"]
    assert np.ptp(result.predictor.predict(graphs=spellings)["prediction"].to_numpy()) < 1e-4
    assert result.predictor.embed(graphs=spellings).shape == (2, 1 + 16 + 2)


def test_bad_rows_keep_their_place_with_a_reason(result, tmp_path):
    (tmp_path / "m.csv").write_text("smiles\nCCO\nC1CC\n\nc1ccccc1\nC(C)(C)(C)(C)C\n")
    rows = result.predictor.predict(graphs=tmp_path / "m.csv")
    assert rows["prediction"].is_null().to_list() == [False, True, True, False, True]
    assert rows["problem"].to_list()[:4] == [None, "not valid SMILES", "no SMILES", None]
    assert "valence" in rows["problem"][4]
    assert result.predictor.predict(graphs=["C1CC"])["prediction"].to_list() == [None]


def test_odd_molecules_are_predicted(result):
    odd = ["Cl[Pt@SP1](Cl)([NH3])[NH3]", "[Na+].[Cl-]", "C", "[He]", "[2H][2H]", "*C"]
    assert result.predictor.predict(graphs=odd)["prediction"].is_finite().sum() == 6


@pytest.mark.parametrize("name", ["in.csv", "in.parquet", "in.smi", "in.sdf"])
def test_molecules_stream_in_order(result, folder, command, monkeypatch, name):
    MOLECULES.with_columns(note=pl.lit('two\n"lines"')).write_csv("in.csv")
    MOLECULES.write_parquet("in.parquet")
    Path("in.smi").write_text("".join(f"{smiles} name\n" for smiles in MOLECULES["SMILES"]))
    blocks = (Chem.MolToMolBlock(Chem.MolFromSmiles(smiles)) for smiles in MOLECULES["SMILES"])
    Path("in.sdf").write_text("".join(f"{block}$$$$\n" for block in blocks))
    monkeypatch.setattr(graph, "_MOLECULES_AT_ONCE", 50)
    assert max(map(len, result.predictor.stream(graphs=name))) <= 50
    result.predictor.save("m")
    for out, read in ("out.csv", pl.read_csv), ("out.parquet", pl.read_parquet):
        assert command(f"predict m --graphs {name} --out {out}")[0] == 0
        assert_frame_equal(read(out)[:, :2], result.predictions[:, :2], abs_tol=1e-4)


def test_other_columns_are_features_only_on_request():
    noise = np.random.default_rng(0).random(len(MOLECULES)) < 0.5
    table = MOLECULES.with_columns(polar=noise, leak=1.0 * noise)
    without, given = (fit(table, test_fraction=0.5, feature=f).metrics for f in ([], ["leak"]))
    assert without["test"]["roc_auc"] == pytest.approx(0.5, abs=0.15)
    assert given["test"]["roc_auc"] > 0.9


@pytest.mark.parametrize("model", ["gine", "wl"])
def test_several_targets_with_blanks_and_unreadable_rows(model):
    table = MOLECULES.with_columns(
        MOLECULES["score"].clone().scatter(range(0, 160, 3), None),
        MOLECULES["SMILES"].clone().scatter(1, "C1"),
    )
    result = fit(table, ["polar", "score"], model=model, baselines=True)
    assert result.metrics["test"]["targets"]["score"]["r2"] > 0.5
    assert result.predictions.row(1) == (1, *[None] * 8, "not valid SMILES", "C1", None, None)


def test_scaffolds_groups_and_repeats_stay_on_one_side():
    table = pl.concat([MOLECULES, MOLECULES[:30]]).with_columns(lab=pl.int_range(190) % 160 % 9)
    scaffolds = pl.Series(scaffold(from_smiles(smiles)) for smiles in table["SMILES"])
    assert scaffolds.n_unique() == 8
    for options, groups in [
        ({"split": "scaffold"}, scaffolds),
        ({"group_column": "lab"}, table["lab"]),
        ({}, table["SMILES"]),
    ]:
        rows = fit(table, epochs=1, **options).predictions.select("split", group=groups)
        assert rows.n_unique() == groups.n_unique()
        assert rows["split"].n_unique() == 3


def test_cross_validation_tests_each_row_once():
    result = fit(model="wl", folds=4, baselines=False)
    folds, right = result.metrics["folds"], result.predictions["prediction"] == MOLECULES["polar"]
    assert [fold["rows"]["test"] for fold in folds] == [40] * 4
    assert result.metrics["test"]["accuracy"] == pytest.approx(right.mean())
    assert "4 test folds" in repr(result)


def write_tu(last_edge=""):
    union, folder = nx.disjoint_union_all(SHAPES), Path("tu")
    parts = {
        "A": [f"{a + 1}, {b + 1}" for a, b in union.to_directed().edges] + [last_edge],
        "graph_indicator": np.repeat(range(1, 61), list(map(len, SHAPES))),
        "graph_labels": IS_PATH,
    }
    folder.mkdir()
    with zipfile.ZipFile("tu.zip", "w") as archive:
        for name, lines in parts.items():
            (folder / f"S_{name}.txt").write_text(text := "\n".join(map(str, lines)))
            archive.writestr(f"S//S_{name}.txt", text)


def test_every_format_gives_the_same_graphs(folder):
    write_tu()
    Path("s.g6").write_bytes(b"".join(nx.to_graph6_bytes(g, header=False) for g in SHAPES))
    rows = [(f"g{k}", a, b, IS_PATH[k]) for k, g in enumerate(SHAPES) for a, b in g.edges]
    edges = pl.DataFrame(rows, ["graph_id", "from", "to", "label"], orient="row")
    nodes = pl.DataFrame(
        [(f"g{k}", v) for k, g in enumerate(SHAPES) for v in g], ["graph_id", "id"], orient="row"
    )
    graphs = edges.select(id="graph_id", label="label").unique(maintain_order=True)
    expected = fit("tu", ())
    assert expected.metrics["test"]["roc_auc"] == 1
    for given in [
        {"graphs": "tu.zip"},
        {"graphs": "s.g6", "labels": pl.DataFrame({"label": IS_PATH})},
        {"graphs": None, "edges": edges},
        {"graphs": graphs, "edges": edges.drop("label"), "nodes": nodes.reverse()},
    ]:
        assert (
            fit(**given, label="label", epochs=1)
            .predictions["split"]
            .equals(expected.predictions["split"])
        )
        given.pop("labels", None)
        again = expected.predictor.predict(**given)
        assert_frame_equal(again[:, :4], expected.predictions[:, :4], abs_tol=1e-4)


@pytest.mark.parametrize(
    ("edge", "message"), [("4, 5", "joins two graphs"), ("1, 9999", "is not 1 to")]
)
def test_an_index_past_the_end_of_a_graph(folder, edge, message):
    write_tu(edge)
    with pytest.raises(InputError, match=message):
        fit("tu", ())


@pytest.mark.parametrize("task", ["edge", "link", "graph"])
def test_demos(folder, command, task):
    status, out, _ = command(f"demo {task} --time-budget 2")
    assert (status, out.split()[:4]) == (0, ["$", "vicinal", "fit", task])
    assert Path("vicinal-demo/run/report.html").exists()


def test_a_class_that_a_part_lacks_gets_a_warning():
    graphs = molecules()[:30].with_columns(
        part=pl.Series(["train", "test"] * 15), y=pl.Series(["a", "b", "c", "b", "a", "b"] * 5)
    )
    notes = vicinal.fit(
        "graph", graphs=graphs, label="y", split_column="part", model="constant"
    ).notes
    assert "No training row of 'y' has the class 'b'" in " ".join(notes)
    assert "test rows of 'y' have one class" in " ".join(notes)
