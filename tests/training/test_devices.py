"""Every task trains on another device, and its file predicts alike on either."""

from contextlib import nullcontext

import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.market import market
from tests.samples.molecules import molecules
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from tests.training.elsewhere import second_device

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
