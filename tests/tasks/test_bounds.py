"""Labels such as >1000 are learnt and scored as bounds."""

import numpy as np
import polars as pl
import pytest

import vicinal
from vicinal import InputError
from vicinal.data.bounds import sides_of
from vicinal.data.labels import read_label, values_of
from vicinal.data.table import Table
from vicinal.notes import Notes

AMOUNTS = [f"{k / 7:.2f}" for k in range(30)]


def label(cells, stated=None):
    table = Table(pl.DataFrame({"y": cells}), "t", is_text=True)
    return table, read_label(table, "y", stated, Notes(quiet=True))


def test_signs_as_people_type_them():
    cells = [">1000", "> 1,000.5", ">=5", "≥ 5", "<0.1", "<= -2", "≤0", "= 1000", None, "NA"]
    table, read = label(cells + AMOUNTS)
    expected = [1000, 1000.5, 5, 5, 0.1, -2, 0, 1000, np.nan, np.nan]
    assert read.values[:10] == pytest.approx(expected, nan_ok=True)
    assert sides_of(read.values).tolist() == [1, 1, 1, 1, -1, -1, -1] + [0] * 33
    assert values_of(table, read, Notes()).tobytes() == read.values.tobytes()


@pytest.mark.parametrize("cells", [["<=50K", ">50K"], ["<18", "18-65", ">65"], ["0", "1", ">1"]])
def test_a_few_classes_keep_their_signs(cells):
    assert label(cells * 20)[1].classes == sorted(cells)


@pytest.mark.parametrize("cell", [">", ">much"])
def test_a_sign_needs_a_number(cell):
    with pytest.raises(InputError, match="row 1"):
        label([cell, ">3", *AMOUNTS], "number")


def test_the_report_keeps_a_bounds_sign_and_a_wide_range_gets_advice(tmp_path):
    cells = ["<0.1", ">1000", *(f"{1.3**k:.2f}" for k in range(8))] * 6
    graphs = pl.DataFrame({"smiles": ["C" * (k + 1) for k in range(60)], "y": cells})
    options = {"model": "constant", "baselines": False, "test_fraction": 0.4}
    result = vicinal.fit("graph", graphs=graphs, label="y", **options, out=tmp_path)
    assert "&gt;1000" in (tmp_path / "report.html").read_text("utf-8")
    assert "Give its logarithm" in " ".join(result.notes)


@pytest.mark.parametrize("model", ["mlp", "linear", "trees", "forest"])
def test_predictions_go_beyond_the_bounds(model):
    random = np.random.default_rng(0)
    x = random.normal(size=600)
    y = 2 * x + 0.2 * random.normal(size=600)
    limits = random.choice([0.0, 1.0, 9.0], 600)
    is_bounded = y > limits
    cells = [f">{b}" if a > b else f"{a:.3f}" for a, b in zip(y, limits, strict=True)]
    nodes = pl.DataFrame({"id": [f"n{k}" for k in range(600)], "x": x, "y": cells})
    edges = pl.DataFrame({"source": ["n0"], "target": ["n1"]})
    options = {"epochs": 80, "dropout": 0} if model == "mlp" else {}
    result = vicinal.fit(
        "node", nodes=nodes, edges=edges, label="y", model=model, baselines=False, **options
    )
    predicted = result.predictions["prediction"].to_numpy()
    assert np.abs(predicted - y)[is_bounded].mean() < 0.5 * (y - limits)[is_bounded].mean()

    is_test = (result.predictions["split"] == "test").to_numpy()
    errors = np.where(is_bounded, (limits - predicted).clip(0), np.abs(predicted - y))
    assert result.metrics["test"]["mae"] == pytest.approx(errors[is_test].mean(), abs=1e-3)
