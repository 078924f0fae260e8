"""Repeated flags, closed pipes, old consoles, and users' text in pictures."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import vicinal

pytestmark = pytest.mark.usefixtures("folder")
FIT = "fit node --nodes nodes.csv --edges edges.csv --label town --model constant --out run"


def start(line, **options):
    return subprocess.Popen([sys.executable, "-m", "vicinal", *line.split()], **options)


@pytest.mark.parametrize(
    ("more", "warning"),
    [
        ("--seed 1 --seed=2", "--seed takes one value, so '2' is used, and '1' has no effect."),
        ("--directed --no-directed", "'--no-directed' is used"),
        ("--seed 1 --seed 1 --ignore age --ignore hobby", None),
    ],
)
def test_a_repeated_flag_is_named(command, more, warning):
    status, _, err = command(f"{FIT} {more}")
    assert status == 0
    assert warning in err if warning else "takes one value" not in err


@pytest.mark.parametrize("line", ["rank --edges edges.csv", FIT])
def test_a_closed_pipe_ends_nothing(line):
    reader, writer = os.pipe()
    os.close(reader)
    assert start(line, stdout=writer, stderr=writer).wait() == 0
    os.close(writer)
    assert Path("run/model.vicinal").exists() == (line == FIT)


def test_a_console_without_unicode():
    edges = pl.read_csv("edges.csv").select(pl.all().str.replace("p000", "Łódź"))
    edges.write_csv("edges.csv")
    vicinal.fit("link", edges=edges, model="adamic-adar", out="run")
    line = f"explain run/model.vicinal --edges edges.csv --pair {edges[0, 1]} {edges[1, 1]}"
    process = start(line, stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    text = process.communicate()[0].decode("cp1252")
    assert (process.returncode, " -> " in text, "\\u0141ód" in text) == (0, True, True)


def test_dollar_signs_in_a_picture_stay_text():
    prices = {"Ayr": "$", "Bath": "$$", "Cork": "$$$"}
    nodes = (
        pl.read_csv("nodes.csv").with_columns(pl.col("town").replace(prices)).rename({"age": "$^$"})
    )
    tables = {"nodes": nodes, "edges": "edges.csv"}
    job = {"label": "town", "model": "sage", "epochs": 30, "baselines": False}
    explanation = vicinal.fit("node", **tables, **job).predictor.explain(**tables, node="p001")
    explanation.draw("why.svg")
    assert "is '$$'" in Path("why.svg").read_text("utf-8")
