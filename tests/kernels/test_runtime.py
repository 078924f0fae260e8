"""Threads, repeatability and the disk cache."""

import os
import subprocess
import sys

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


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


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


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    assert "Compiling" in aggregate_in_new_process(NUMBA_CACHE_DIR=str(tmp_path))
    assert "Compiling" not in aggregate_in_new_process(NUMBA_CACHE_DIR=str(tmp_path))


def test_kernels_work_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    messages = aggregate_in_new_process(
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"),
    )
    assert "Compiling" in messages
