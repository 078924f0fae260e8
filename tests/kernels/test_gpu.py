"""The GPU back end as a whole. `test_against_reference.py` has its kernels one by one."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from tests.graphs import messy_edges, output_and_gradients
from tests.kernels.backends import DEVICE, gpu
from vicinal import Graph, kernels, ops
from vicinal.kernels import reference
from vicinal.kernels.gpu import checked
from vicinal.models import GNN

pytestmark = pytest.mark.filterwarnings("error:The Triton kernel")


@pytest.fixture
def use_the_gpu(monkeypatch):
    """After it is called, even tensors on the CPU go to the GPU's back end."""
    gpu()
    return lambda: monkeypatch.setattr(kernels, "_cpu", lambda: checked)


@pytest.mark.parametrize("conv", ["gcn", "sage", "gat", "gatv2", "transformer", "gine"])
def test_networks_match_the_cpu_and_repeat(conv, use_the_gpu):
    edges, x = messy_edges(), torch.randn(23, 8)
    attr = torch.randn(edges.shape[1], 3) if conv in ("gat", "gatv2", "gine") else None
    options = {"edge_dim": None if attr is None else 3, "aggr": "max" if conv == "sage" else None}
    network = GNN(conv, 8, 8, 4, heads=2, dropout=0.5, **options)

    def run(device):
        torch.manual_seed(1)
        own, graph = copy.deepcopy(network).to(device), Graph.from_edge_index(edges.to(device), 23)
        values = None if attr is None else attr.to(device)
        return output_and_gradients(
            lambda: ops.segment_reduce(own(x.to(device), graph, edge_attr=values), graph).cpu(),
            list(own.parameters()),
        )

    expected = run("cpu")
    use_the_gpu()
    found = run(DEVICE)
    assert checked.works_on(torch.device(DEVICE))
    assert_close(found, expected, rtol=1e-3, atol=1e-3, check_device=False)
    if DEVICE != "cpu":
        assert_close(run(DEVICE), found, rtol=0, atol=0)


@pytest.mark.parametrize("fault", [lambda *given: 2 * reference.weighted_sum(*given), lambda: 0])
def test_a_faulty_kernel_gives_way_with_one_warning(fault, use_the_gpu, monkeypatch):
    use_the_gpu()
    monkeypatch.setattr(checked, "_verdicts", {})
    monkeypatch.setattr(gpu(), "weighted_sum", fault)
    x, edges = torch.ones(2, 1, device=DEVICE), torch.tensor([[0, 1], [1, 1]], device=DEVICE)
    with pytest.warns(RuntimeWarning, match="weighted_sum in torch.float32 failed"):
        assert ops.aggregate(x, edges).tolist() == [[0], [2]]
    assert ops.aggregate(x, edges).tolist() == [[0], [2]]
    assert not checked.works_on(x.device)


def test_the_kernels_compile_for_sm_90():
    gpu()
    run = subprocess.run(
        [sys.executable, "-m", "tests.kernels.compile_for_gpu"],
        env=os.environ | {"TRITON_INTERPRET": "0"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    from vicinal.kernels.gpu import messages

    public = {
        name for name, each in vars(messages).items() if hasattr(each, "fn") and name[0] != "_"
    }
    assert public - {"at_row"} | {"_activate"} <= set(run.stdout.split())
