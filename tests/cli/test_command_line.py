import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

TABLES = "--nodes nodes.csv --edges edges.csv"
FIT = f"fit node {TABLES} --label town --model sage --epochs 5 --out run"


def test_a_new_process_repeats_the_predictions(folder, command):
    status, out, err = command(f"{FIT} --verbose")
    assert status == 0
    assert "without the graph" in out
    assert "ids are in 'id'" in err
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert {"task", "model", "validation", "test", "baselines"} <= metrics.keys()
    predict = f"predict run/model.vicinal {TABLES} --out again.csv"
    subprocess.run([sys.executable, "-m", "vicinal", *predict.split()], check=True)
    assert pl.read_csv("again.csv").equals(pl.read_csv("run/predictions.csv").drop("split"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIT.replace("edges.csv", "absent.csv"), "Cannot read absent.csv"),
        (FIT.replace("town", "city"), "nodes.csv has no column 'city'"),
        (FIT.replace("--out run", "--out nodes.csv"), "not a writable folder"),
        (FIT.replace("5", "0"), "--epochs must be"),
        (f"predict nodes.csv {TABLES} --out run/again.csv", "not a model file"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(folder, command, line, message):
    status, out, err = command(line)
    assert status == 2
    assert out == ""
    assert message in err.splitlines()[-1]
    assert sorted(path.name for path in folder.iterdir()) == ["edges.csv", "nodes.csv"]


def test_demo(folder, command):
    status, out, _ = command("demo --time-budget 6")
    assert status == 0
    assert out.startswith("$ vicinal fit node")
    assert json.loads(Path("vicinal-demo/run/metrics.json").read_text())["test"]["accuracy"] > 0.9
