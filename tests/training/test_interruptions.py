"""Interrupts, kills and full disks."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import vicinal
from tests.samples.market import market
from tests.samples.molecules import molecules
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal import InputError
from vicinal.training import loop

NODES, EDGES = towns()
FIT = (
    "fit node --nodes nodes.csv --edges edges.csv --label town --model sage --patience 0 --out run"
)
JOBS = {
    "node": {"nodes": NODES, "edges": EDGES, "label": "town", "norm": "batch", "model": "sage"},
    "edge": {"edges": ratings(), "label": "stars", "bipartite": True, "model": "sage"},
    "link": {"edges": EDGES, "model": "gcn"},
    "link with times": {"edges": market(is_typed=True)[1], "time_column": "day", "model": "gcn"},
    "graph": {
        "graphs": molecules(),
        "label": "polar",
        "folds": 2,
        "baselines": False,
        "model": "gine",
    },
}
pytestmark = pytest.mark.usefixtures("folder")


def contents(folder="run"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.fixture
def ctrl_c(monkeypatch):
    """Arranges for one in the given epoch, counting over all of a job's networks."""

    def arrange(epoch):
        real, left = loop._epoch, iter(range(1, 10**6))

        def run(*arguments):
            if next(left) == epoch:
                signal.raise_signal(signal.SIGINT)
            return real(*arguments)

        monkeypatch.setattr(loop, "_epoch", run)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield arrange
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("job", "epoch"),
    [
        ("node", 3),
        ("node", 6),
        ("node", 8),
        ("edge", 3),
        ("link", 3),
        ("link with times", 3),
        ("graph", 9),
    ],
)
def test_ctrl_c_keeps_a_model_and_resuming_gives_the_same_result(job, epoch, ctrl_c):
    task = job.split()[0]

    def fit(out, **more):
        return vicinal.fit(task, **JOBS[job], epochs=6, hidden=8, out=out, **more)

    expected = fit("whole")
    ctrl_c(epoch)
    with pytest.raises(KeyboardInterrupt):
        fit("run")
    assert json.loads(contents()["metrics.json"])["interrupted"]
    tables = {k: v for k, v in JOBS[job].items() if k in ("nodes", "edges", "graphs")}
    assert len(vicinal.load("run/model.vicinal").predict(**tables)) == len(expected.predictions)

    with pytest.raises(InputError, match="other data or options"):
        fit("run", resume=True, lr=0.5)
    # Only a run that started afresh could reach this epoch.
    ctrl_c((7 if task == "link" else 13) - epoch)
    fit("run", resume=True)
    assert contents().keys() == contents("whole").keys()
    for name in "model.vicinal", "predictions.csv":
        assert contents()[name] == contents("whole")[name]


def test_a_run_with_the_default_label_resumes(ctrl_c):
    job = {"graphs": molecules().rename({"polar": "label"}), "model": "gin", "epochs": 4}
    ctrl_c(2)
    with pytest.raises(KeyboardInterrupt):
        vicinal.fit("graph", **job, baselines=False, out="run")
    assert (
        vicinal.fit("graph", **job, baselines=False, out="run", resume=True).metrics["epochs"] == 4
    )


def test_ctrl_c_leaves_a_finished_run_alone(command, ctrl_c):
    command(f"{FIT} --epochs 2")
    before = contents()
    ctrl_c(2)
    status, _, err = command(f"{FIT} --epochs 9")
    assert (status, "--resume" in err) == (130, True)
    assert before.items() < contents().items()
    assert vicinal.load("run/interrupted/model.vicinal")
    Path("edges.csv").write_text(Path("edges.csv").read_text() + "p000,p001\n")
    assert "other data" in command(f"{FIT} --epochs 9 --resume")[2]


def test_a_killed_run_resumes(command):
    line = f"{FIT} --epochs 400 --no-baselines"
    command(line)
    before = contents()
    code = "import vicinal.training.checkpoint as c, vicinal.cli; c.SECONDS_BETWEEN_SAVES = 0"
    with subprocess.Popen(
        [sys.executable, "-c", f"{code}; vicinal.cli.main()", *line.split()]
    ) as run:
        while run.poll() is None and not Path("run/checkpoint.vicinal").exists():
            time.sleep(0.005)
        run.kill()
    assert run.returncode == (1 if sys.platform == "win32" else -signal.SIGKILL)
    assert before.items() < contents().items()
    assert "Resuming" in command(f"{line} --resume")[2]
    assert contents().keys() == before.keys()
    assert contents()["model.vicinal"] == before["model.vicinal"]


@pytest.mark.parametrize("files_that_fit", range(4))
def test_a_full_disk_leaves_the_earlier_run_whole(command, monkeypatch, files_that_fit):
    room = iter(range(files_that_fit))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(28, "No space left on device")

    command(f"{FIT} --epochs 2")
    before = contents()
    monkeypatch.setattr(os, "fsync", fsync)
    status, _, err = command(f"{FIT} --epochs 3")
    assert (status, err.splitlines()[-1]) == (
        2,
        "Error: Cannot write run: No space left on device.",
    )
    assert contents() == before


def test_divergence_is_reported(command):
    assert "diverged" in command(f"{FIT} --lr 1e30")[2]
    assert "diverged" in command(f"{FIT} --lr 100 --epochs 8")[2]
