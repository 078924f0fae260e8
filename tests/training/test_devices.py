"""Every task trains on another device, and its file predicts alike on either."""

from contextlib import nullcontext
from dataclasses import replace

import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from torch.testing import assert_close

import vicinal
from tests.graphs import cycle
from tests.samples.market import market
from tests.samples.molecules import molecules
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from tests.training.elsewhere import BACKEND, second_device
from vicinal import builders, spectral
from vicinal.options import Training
from vicinal.sampling import NeighbourSampler
from vicinal.training import Run, planning, seeded, train

NODES, EDGES = towns()
PEOPLE = {"nodes": NODES.drop("rent", "coastal"), "edges": EDGES.with_columns(weight=1.5)}
JOBS = {
    "node": (PEOPLE, {"label": "town", "label_inputs": True, "structure": "positions"}),
    "edge": ({"edges": ratings(each=8)}, {"label": "stars", "bipartite": True}),
    "link": (PEOPLE, {}),
    "graph": ({"graphs": molecules()[:60]}, {"label": "polar"}),
}
CASES = [(task, {"model": "gat"}) for task in JOBS]
CASES += [
    (task, {"model": "gcn", "fanout": "3", "baselines": False}) for task in ("node", "edge", "link")
]
CASES += [("graph", {"model": name, "baselines": False}) for name in ("patchy-san", "wl")]
CASES += [("link", {"model": "vgae", "baselines": False})]
CASES += [("node", {"model": "spectral", "label_inputs": False, "baselines": False})]


@pytest.mark.parametrize(("task", "options"), CASES, ids=str)
def test_training_elsewhere(task, options, tmp_path):
    tables, job = JOBS[task]
    with nullcontext("auto") if torch.cuda.is_available() else second_device() as device:
        vicinal.fit(
            task, **tables, **job | options, epochs=2, hidden=8, device=device, out=tmp_path
        )
        model = vicinal.load(tmp_path / "model.vicinal")
        there = model.predict(**tables, device=device)
        if task == "link":
            assert len(model.predict(**tables, top=1, device=device)) == len(NODES)
    here, numbers = vicinal.load(tmp_path / "model.vicinal").predict(**tables), pl.selectors.float()
    assert_frame_equal(there.select(numbers), here.select(numbers), abs_tol=1e-3)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("node", {"label": "risky", "model": "cheb"}),
        ("edge", {"label": "disputed", "model": "gat", "id_embeddings": "all"}),
        ("link", {"model": "gcn"}),
    ],
)
def test_training_elsewhere_with_times(task, options):
    nodes, edges = market(is_typed=True)
    tables = {"nodes": nodes, "edges": edges}
    quick = {"epochs": 1, "hidden": 8, "baselines": False, "time_column": "day"}
    with nullcontext("auto") if torch.cuda.is_available() else second_device() as device:
        predictor = vicinal.fit(task, **tables, **options, **quick, device=device).predictor
        there = predictor.predict(**tables, device=device)
    numbers = pl.selectors.float()
    here = predictor.predict(**tables)
    assert_frame_equal(there.select(numbers), here.select(numbers), abs_tol=1e-3)


def on_a_block(x, graph, weight):
    sample = NeighbourSampler(graph.to("cpu"), [1], edge_weight=weight.cpu().double()).sample([0])
    sample = sample.to(x.device)
    network = vicinal.models.GNN("gcn", 2, 2, 2, num_layers=1).to(x.device)
    return network(x[sample.nodes], sample.blocks, weight.cpu().double())


def cheb(lambda_max):
    def run(x, graph, weight):
        largest = weight[:1] if lambda_max is None else lambda_max
        return vicinal.nn.ChebConv(2, 2, 3).to(x.device)(x, graph, weight, lambda_max=largest)

    return run


METHODS = {
    "block": on_a_block,
    "exact lambda_max": cheb("exact"),
    "lambda_max as a tensor": cheb(None),
    "pagerank": lambda x, graph, w: spectral.pagerank(graph, w, personalization=x[:, 0]),
    "closed walks": lambda x, graph, w: spectral.closed_walks(graph, 2, w),
    "filter": lambda x, graph, w: spectral.chebyshev_filter(x, graph, torch.cos, w),
    "basis": lambda x, graph, w: spectral.FourierBasis(graph, w).filter(x, torch.cos),
    "nearest neighbours": lambda x, graph, w: builders.nearest_neighbours(x, 2).edge_index,
    "colours": lambda x, graph, w: vicinal.wl.refine(graph)[-1],
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_methods_on_a_device_without_float64(method):
    inputs = torch.rand(6, 2), cycle(6), torch.full((12,), 2.5)
    with seeded(0):
        here = method(*inputs)
    with seeded(0), second_device() as device:
        there = method(*(each.to(device) for each in inputs)).detach().cpu()
    assert_close(there, here, rtol=1e-4, atol=1e-5)


class Noise:
    def training_losses(self, network):
        yield (network.weight * torch.randn_like(network.weight)).sum()

    def validation_loss(self, network):
        return None


def test_the_seed_and_the_checkpoint_cover_the_generator_of_the_device():
    def losses(seed, *pauses):
        run = Run(device=torch.device(device))
        for pause in *pauses, 4:
            torch.rand(1, device=device)
            before = BACKEND.get_rng_state(device)
            with seeded(seed):
                network = torch.nn.Linear(3, 1)
                torch.nn.init.ones_(network.weight)
                history = train(
                    network, Noise(), Training(epochs=4), replace(run, pause_after=pause)
                )
            assert torch.equal(BACKEND.get_rng_state(device), before)
        return history.training

    with second_device() as device:
        assert losses(0) == losses(0) == losses(0, 2) != losses(1)


def test_the_plan_allows_for_messages_where_there_are_no_fast_kernels(monkeypatch, caplog):
    monkeypatch.setattr(planning, "_SURELY_FITS", 0)
    monkeypatch.setattr(planning, "memory_allowance", lambda _: 1_000_000)
    job = {"label": "town", "model": "gcn", "epochs": 1, "hidden": 64, "baselines": False}
    caplog.set_level("INFO", "vicinal")
    vicinal.fit("node", **PEOPLE, **job, device="cpu")
    assert "Training is full-batch" in caplog.text
    with second_device() as device:
        vicinal.fit("node", **PEOPLE, **job, device=device)
    assert "Training is sampled" in caplog.text


@pytest.mark.parametrize("task", JOBS)
def test_bfloat16(task):
    tables, job = JOBS[task]
    job = job | {"model": "sage", "epochs": 5, "baselines": False}
    low, full = (
        vicinal.fit(task, **tables, **job, precision=each).predictions.select(pl.selectors.float())
        for each in ("bfloat16", "float32")
    )
    assert not low.equals(full)
    assert_frame_equal(low, full, abs_tol=0.1)
