"""Forks, and what macOS and Windows need, as far as any system can show it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import vicinal
from vicinal import scratch

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")

IN_A_FORK = """
import multiprocessing

def in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    print(child.exitcode)
    child.kill()
"""
THREADED = """
import torch, vicinal

torch.set_num_threads(2)
x, edges = torch.randn(10_000, 64), torch.randint(10_000, (2, 100_000))
expected = vicinal.ops.aggregate(x.abs(), edges)
"""


def run(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if "THREADING" not in name}
    environment = inherited | {"NUMBA_NUM_THREADS": "2"} | environment
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@needs_fork
def test_layers_work_in_a_fork_after_threaded_kernels():
    work = """
def work():
    assert torch.equal(vicinal.ops.aggregate(x.abs(), edges), expected)

in_a_fork(work)
"""
    assert run(IN_A_FORK + THREADED + work).stdout == "0\n"


@needs_fork
def test_a_fork_predicts_or_names_the_remedy(folder):
    tables = {"nodes": "nodes.csv", "edges": "edges.csv"}
    vicinal.fit("node", **tables, label="town", model="sage", epochs=1, baselines=False, out="run")
    serve = f"""
import vicinal

model = vicinal.load("run/model.vicinal")

def work():
    model.predict(**{tables})

in_a_fork(work)
work()
in_a_fork(work)
"""
    done = run(IN_A_FORK + serve)
    assert done.stdout.split() == ["0", "1"]
    assert "spawn start method" in done.stderr


@pytest.mark.parametrize(
    ("environment", "layer"),
    [({}, "workqueue"), ({"NUMBA_THREADING_LAYER": "forksafe"}, "forksafe")],
)
def test_macos_avoids_openmp_unless_the_user_chose(environment, layer):
    on_macos = """
import types, numba
from vicinal.kernels.cpu import threads

threads.sys = types.SimpleNamespace(platform="darwin")
threads._compiled_loop()
print(numba.config.THREADING_LAYER)
"""
    assert run(on_macos, **environment).stdout == f"{layer}\n"


def test_a_temporary_file_is_reopened_as_windows_requires(monkeypatch):
    if sys.platform != "win32":  # any flag whose effect can be seen will stand in
        monkeypatch.setattr(os, "O_TEMPORARY", os.O_NONBLOCK, raising=False)
    with scratch.own_file(named=True) as first:
        first.write(b"shared")
        first.flush()
        second = scratch.reopened(first.name, is_writable=False)
    with second:
        assert second.read() == b"shared"
        assert sys.platform == "win32" or not os.get_blocking(second.fileno())
    assert not Path(first.name).exists()
