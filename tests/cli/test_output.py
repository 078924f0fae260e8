"""What a run prints by default, what --verbose adds, and what the report holds."""

import html
import json
import logging
import shlex
from pathlib import Path

import polars as pl
import pytest

import vicinal
from vicinal.cli.commands import app
from vicinal.cli.next_steps import next_steps
from vicinal.registry import TASKS
from vicinal.report.summary import render_brief

FIT = "fit node --nodes nodes.csv --edges edges.csv --label town --model graph-linear --out run"
QUICK = {"model": "linear", "baselines": False}
DETAIL = "The job needs about"


def test_a_run_prints_what_was_read_and_the_verdict(folder, command):
    Path("edges.csv").write_text(Path("edges.csv").read_text() + "p000,p001\n" * 2)
    status, out, err = command(f"{FIT} --heads 2")
    assert status == 0
    wanted = "ids are in 'id'", "Predicting 'town'", "Split at random", "'age'", "duplicate edge"
    assert all(words in err for words in wanted)
    assert "Training graph-linear..." in err
    assert "Warning: --heads has no effect" in err
    assert DETAIL not in err

    metrics = json.loads(Path("run/metrics.json").read_text())
    lines = out.splitlines()
    assert lines[0] == metrics["verdict"]["sentence"]
    references = {n: each for n, each in metrics["baselines"].items() if n != "label_propagation"}
    best = max(each["test"]["accuracy"] for each in references.values())
    (row,) = (line for line in lines if "(best baseline)" in line)
    assert row.split()[-2] == f"{best:.3f}"
    assert len(lines) <= 13

    _, verbose_out, verbose_err = command(f"{FIT} --heads 2 --verbose")
    assert set(err.splitlines()) < set(verbose_err.splitlines())
    assert DETAIL in verbose_err
    assert "constant guess" in verbose_out
    assert "constant guess" not in out


def test_python_and_the_report_keep_every_note(folder, caplog):
    caplog.set_level(logging.INFO, "vicinal")
    result = vicinal.fit("node", nodes="nodes.csv", edges="edges.csv", label="town", **QUICK)
    result.save("run")
    page = html.unescape(Path("run/report.html").read_text("utf-8"))
    assert any(DETAIL in note for note in result.notes)
    for note in result.notes:
        assert note.removeprefix("Warning: ") in caplog.messages
        assert note.removeprefix("Warning: ") in page


def test_many_notes_on_columns_are_counted(folder, command):
    place = pl.int_range(pl.len())
    nodes = pl.read_csv("nodes.csv").select(
        "id",
        "town",
        split=pl.when(place < 90).then(pl.lit("train")).otherwise(pl.lit("test")),
        **{f"shade_{k}": pl.format("s{}", (place % 2) + 2 * (place == 149)) for k in range(5)},
    )
    nodes.write_csv("nodes.csv")
    line = f"{FIT.replace('graph-linear', 'linear')} --split-column split --no-baselines"
    unseen = "with a value that no training row has"
    err = command(line)[2]
    verbose_err = command(f"{line} --verbose")[2]
    assert (err.count(unseen), verbose_err.count(unseen)) == (3, 5)
    assert "--verbose prints 2 more notes" in err
    assert "--verbose" not in verbose_err


@pytest.mark.parametrize(
    "arguments",
    ["node --nodes nodes.csv --label town --model linear", "link --model adamic-adar"],
)
def test_the_next_step_can_be_pasted(folder, capsys, arguments):
    edges = "Zoë's $edges.csv"
    Path(edges).write_text(Path("edges.csv").read_text() + "é,p001\n", "latin-1")
    more = ["--edges", edges, "--encoding", "latin-1", "--no-baselines", "--out", "my run"]
    app(["fit", *arguments.split(), *more], standalone_mode=False)
    program, *words = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert program == "vicinal"
    app(words, standalone_mode=False)
    assert len(pl.read_csv("my run/new-predictions.csv")) >= 150


@pytest.mark.parametrize(
    ("database", "shown"),
    [
        ("postgresql://ann:s3cret@host/shop", '"$DATABASE_URL"'),
        ("postgresql://host/shop?password=s3cret", '"$DATABASE_URL"'),
        ("mssql+pyodbc:///?odbc_connect=PWD%3Ds3cret", '"$DATABASE_URL"'),
        ("postgresql://ann@host:5432/shop", "postgresql://ann@host:5432/shop"),
        ("my shop.sqlite", "'my shop.sqlite'"),
    ],
)
def test_the_next_step_shows_no_password(database, shown):
    text = next_steps(TASKS["future"], Path("run"), {"database": database})
    assert f"--database {shown} --out" in text
    assert "s3cret" not in text


@pytest.mark.parametrize(
    ("scores", "header", "best"),
    [
        (["rmse", "mae", "r2"], "RMSE MAE", "constant guess"),
        (["accuracy", "macro_f1", "roc_auc"], "accuracy macro F1", "random forest"),
        (
            ["accuracy", "roc_auc", "average_precision", "rare_average_precision"],
            "AP of the flagged class ROC AUC",
            "random forest",
        ),
    ],
)
def test_the_main_scores_and_the_best_baseline(scores, header, best):
    baselines = {"constant": 0.1, "linear": 0.2, "forest": 0.3}
    metrics = {
        "task": "node",
        "model": "gcn",
        "verdict": None,
        "settings": {},
        "rows": {"test": 50},
        "test": dict.fromkeys(scores, 0.5),
        "baselines": {name: {"test": dict.fromkeys(scores, x)} for name, x in baselines.items()},
    }
    _, titles, _, baseline = render_brief(metrics).splitlines()
    assert titles.split() == header.split()
    assert baseline.startswith(f"{best} (best baseline)")

    # The verdict is not against label propagation, so that is shown apart, and only if it is ahead.
    better = 0.0 if "rmse" in scores else 0.9
    metrics["baselines"]["label_propagation"] = {"test": dict.fromkeys(scores, better)}
    *_, ahead, same_baseline = render_brief(metrics).splitlines()
    assert ahead.startswith("label propagation (uses the graph)")
    assert same_baseline.split() == baseline.split()
