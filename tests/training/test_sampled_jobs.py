"""`fit` on samples, and `predict` in parts."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal import InputError
from vicinal.training import loaders, planning

NODES, EDGES = towns()
TOWNS = {"nodes": NODES.drop("rent", "coastal"), "edges": EDGES}
JOBS = {
    "node": TOWNS | {"label": "town"},
    "edge": {"edges": ratings(), "label": "verdict", "bipartite": True, "ignore": "stars"},
    "link": TOWNS,
}


def fit(task, **options):
    return vicinal.fit(task, **JOBS[task] | {"model": "sage", "baselines": False} | options)


@pytest.mark.parametrize(
    ("task", "options", "metric", "least"),
    [
        ("node", {"batch_size": 16, "epochs": 15}, "accuracy", 0.9),
        ("node", {"model": "gcn", "label_inputs": True, "epochs": 30}, "accuracy", 0.9),
        ("edge", {"batch_size": 64, "epochs": 15, "averaging": 0.0}, "accuracy", 0.9),
        ("link", {"epochs": 3}, "roc_auc", 0.7),
    ],
)
def test_it_learns_and_predicts_exactly(task, options, metric, least, tiny_memory):
    result = fit(task, fanout=[4, 3], **options)
    assert result.metrics["test"][metric] > least
    assert result.metrics["settings"]["fanout"] == "4,3"
    assert any("Training is sampled" in note for note in result.notes)
    label = JOBS[task].get("label", [])
    tables = {
        name: table.drop(label, strict=False)  # Held-out labels would be used.
        for name, table in JOBS[task].items()
        if name in ("nodes", "edges")
    }
    whole = result.predictor.predict(**tables)
    if task != "link":  # whose held-out links are back in the graph
        assert_frame_equal(whole, result.predictions.drop("split"), abs_tol=1e-4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "_SURELY_FITS", 0)
        patch.setattr(planning, "memory_allowance", lambda _: 0)
        assert_frame_equal(result.predictor.predict(**tables), whole, abs_tol=1e-4)


@pytest.mark.parametrize("task", ["node", "edge"])
@pytest.mark.parametrize("model", ["gcn", "gat"])
def test_one_batch_with_every_neighbour_is_full_batch(task, model):
    options = {"model": model, "dropout": 0.0, "epochs": 1, "lr": 0.001}
    whole, sampled = (fit(task, fanout=each, **options).metrics for each in ("off", "all"))
    assert sampled["test"]["log_loss"] == pytest.approx(whole["test"]["log_loss"], abs=1e-4)


def test_memory_decides(monkeypatch):
    assert any("full-batch" in note for note in fit("node", epochs=1).notes)
    monkeypatch.setattr(planning, "_SURELY_FITS", 0)
    monkeypatch.setattr(planning, "memory_allowance", lambda _: 1000)
    assert fit("node", epochs=1).metrics["settings"]["fanout"] == "15,10"
    for options in {"fanout": "off"}, {"model": "cheb"}:
        notes = fit("node", epochs=1, **options).notes
        assert any(note.startswith("Warning") and "whole graph" in note for note in notes)


@pytest.mark.parametrize("task", JOBS)
def test_auto_and_repeat(task, tmp_path):
    options = {"model": "auto", "baselines": True, "folds": 2}
    if task == "link":  # Each of its many candidates ranks every node, so it gets fewer.
        nodes, edges = towns(45)
        options |= {"nodes": nodes.select("id", "age"), "edges": edges}
    first = fit(task, **options, fanout="3", epochs=1, hidden=8, out=tmp_path)
    assert first.metrics["verdict"]
    again = fit(task, **options, repeat=tmp_path / "metrics.json")
    assert_frame_equal(first.predictions, again.predictions, abs_tol=1e-5)


def test_a_batch_of_links_is_not_among_its_own_arcs(monkeypatch):
    leaks, draw = [], loaders.draw

    def checked(sampler, ends, seed, **hidden):
        sample = draw(sampler, ends, seed, **hidden)
        if hidden["hidden"].pairs.size:
            pairs = hidden["hidden"].pairs
            assert np.isin(pairs, ends).all()
            arcs = sample.nodes[sample.blocks[0].edge_index].T.tolist()
            leaks.append(set(map(frozenset, arcs)) & set(map(frozenset, pairs.T.tolist())))
        return sample

    monkeypatch.setattr(loaders, "draw", checked)
    fit("link", fanout="all", epochs=1)
    assert len(leaks) > 5
    assert not any(leaks)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fanout": "ten"}, "counts such as 15,10"),
        ({"fanout": "0,5"}, "counts such as 15,10"),
        ({"fanout": "5,5", "layers": 3}, "2 hops, for 3 --layers"),
        ({"fanout": 5, "model": "cheb"}, "--model cheb needs the whole graph"),
        ({"fanout": 5, "diffusion": 2}, "--diffusion needs the whole graph"),
    ],
)
def test_bad_fanout(options, words):
    with pytest.raises(InputError, match=words):
        fit("node", **options)
