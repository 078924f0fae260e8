"""Threads, repeatability and the disk cache."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest
import torch

import vicinal
from tests.graphs import output_and_gradients

AGGREGATE = """
import logging, torch, vicinal
logging.basicConfig(level=logging.INFO)
print(vicinal.ops.aggregate(torch.ones(2, 3), torch.tensor([[0, 1], [1, 1]])).sum().item())
"""


def star(leaves=10_000):
    spokes = torch.stack([torch.arange(1, leaves + 1), torch.zeros(leaves, dtype=torch.long)])
    return torch.cat([spokes, spokes.flip(0)], dim=1)


def aggregate_in_new_process(prelude="", **environment):
    command = [sys.executable, "-c", prelude + AGGREGATE]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.stdout == "6.0\n", run.stderr
    return run.stderr


@pytest.mark.parametrize("conv", ["gcn", "sage", "gat", "gin"])
def test_training_is_bitwise_repeatable(conv):
    def run():
        torch.manual_seed(3)
        model = vicinal.models.GNN(conv, 8, 8, 8, dropout=0.5, heads=2, attention_dropout=0.5)
        x = torch.randn(10_001, 8, requires_grad=True)
        return output_and_gradients(lambda: model(x, star()), [x, *model.parameters()])

    torch.testing.assert_close(run(), run(), rtol=0, atol=0)


def test_kernels_follow_the_thread_count_and_results_do_not(set_threads):
    x, results = torch.randn(10_001, 8), []
    for threads in 1, 2:
        set_threads(threads)
        results.append(vicinal.ops.aggregate(x, star()))
        assert torch.get_num_threads() == threads
    assert numba.get_num_threads() == min(2, numba.config.NUMBA_NUM_THREADS)
    assert torch.equal(*results)


def test_only_the_first_run_compiles_unless_the_cache_is_damaged(tmp_path):
    assert "Compiling" in aggregate_in_new_process(NUMBA_CACHE_DIR=str(tmp_path))
    code, other_code, *_ = sorted(tmp_path.rglob("*.nbc"))
    *_, index = sorted(tmp_path.rglob("*.nbi"))
    os.truncate(code, 100)
    with other_code.open("r+b") as file:  # this still unpickles, to broken machine code
        file.seek(200)
        file.write(bytes(512))
    index.write_bytes(b"garbage")
    assert "Compiling" in aggregate_in_new_process(NUMBA_CACHE_DIR=str(tmp_path))
    assert "Compiling" not in aggregate_in_new_process(NUMBA_CACHE_DIR=str(tmp_path))


def test_kernels_work_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    messages = aggregate_in_new_process(
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"),
    )
    assert "Compiling" in messages


ON_TWO_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import torch
from tests.graphs import messy_edges
from tests.kernels.backends import comparing
from vicinal.graph import Adjacency
from vicinal.kernels import cpu

torch.set_num_threads(2)
check, x = comparing(cpu), torch.randn(300, 70)
csr = Adjacency(*messy_edges(300, 300, 9000), (300, 300)).by_destination
calls = [("weighted_sum", csr, None, x.bfloat16(), None), ("product", x, x[:70], None)]
calls += [("softmax", csr, torch.randn(csr.num_arcs, 4)), ("edge_dot", csr, x, x, 2)]
with ThreadPoolExecutor(2) as pool:
    list(pool.map(lambda call: check(*call), 5 * calls))
"""
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}


@pytest.mark.parametrize(
    "environment",
    [AVX2, {"NUMBA_CPU_NAME": "generic", "NUMBA_THREADING_LAYER": "workqueue"}],
    ids=["AVX2", "generic code on Numba's own threads"],
)
def test_other_machines(environment):
    if environment is AVX2 and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("needs a processor with AVX2")
    command, root = [sys.executable, "-c", ON_TWO_THREADS], Path(__file__).parents[2]
    run = subprocess.run(command, env=os.environ | environment, cwd=root, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
