"""Real processes under torchrun, on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import vicinal
from tests.training.ranked import train_everything

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and a named loopback"),
]


def torchrun(arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    environment = {"PYTHONPATH": str(Path(__file__).parents[2]), "OMP_NUM_THREADS": "1"}
    environment["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    run = subprocess.run(
        [sys.executable, *f"{command} {arguments}".split()],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert run.returncode == 0, run.stderr
    return run


def test_two_ranks_train_as_one_process_does():
    alone = train_everything()
    torchrun("-m tests.training.ranked everything")
    first, second = (torch.load(f"rank-{k}.pt", weights_only=False) for k in range(2))
    for task, (gradients, predictions) in alone.items():
        assert np.abs(gradients).max() > 1e-3
        np.testing.assert_allclose(first[task][0], gradients, rtol=0, atol=1e-5, err_msg=task)
        np.testing.assert_array_equal(first[task][0], second[task][0])
        numbers = pl.selectors.float()
        assert_frame_equal(
            first[task][1].select(numbers), predictions.select(numbers), rel_tol=1e-3, abs_tol=1e-3
        )
    assert len(json.loads(Path("auto/metrics.json").read_text())["leaderboard"]) > 1


def test_a_killed_worker_resumes_and_prediction_is_shared(command):
    vicinal.prepare(nodes="nodes.csv", edges="edges.csv", out="graph")
    job = "fit node --edges graph --label town --model sage --fanout 3,3 --batch-size 32"
    job += " --epochs 6 --dropout 0 --lr 0.001 --no-baselines --out"
    run = torchrun(f"--max-restarts 1 -m tests.training.ranked {job} killed")
    assert "Resuming from" in run.stderr
    assert "attempt 1 epoch 6" in run.stdout
    assert "attempt 1 epoch 3" not in run.stdout
    assert run.stdout.count("Wrote model.vicinal") == 1
    assert command(f"{job} unbroken")[0] == 0
    killed, unbroken = (pl.read_csv(f"{name}/predictions.csv") for name in ("killed", "unbroken"))
    assert_frame_equal(killed, unbroken, abs_tol=1e-4)

    torchrun("-m vicinal predict killed/model.vicinal --edges graph --out again.csv")
    assert_frame_equal(pl.read_csv("again.csv"), killed.drop("split"), abs_tol=1e-6)
