"""`vicinal.fit("link", ...)`: its splits, features and predictor."""

import itertools
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.networks import NETWORKS
from tests.samples.towns import towns
from vicinal import InputError, scratch
from vicinal.settings import Request, Sources
from vicinal.tasks import recommending
from vicinal.tasks.link import LinkTask
from vicinal.training import Run

NODES, EDGES = towns()


def frame(pairs):
    return pl.DataFrame(list(pairs), ["source", "target"], orient="row")


def split(edges, **options):
    """The training rows, and the held-out links and non-links, as pairs of ids."""
    nodes = pl.DataFrame(
        {"id": range(max(options.pop("nodes", 0), edges[:, :2].to_numpy().max() + 1))}
    )
    request = Request.of("link", Sources(nodes, edges), None, options)
    problems = LinkTask.problems(request.with_given({"refit": False}), Run())
    problem = problems.build(*problems.splits, Run())

    def links_and_non_links(examples):
        pairs = [examples.seeds[:, examples.y[:, 0] == is_link] for is_link in (1, 0)]
        return [list(map(tuple, each.T.tolist())) for each in pairs]

    held_out = map(links_and_non_links, (problem.validation, problem.test))
    return edges[problem.split.train, :2].rows(), *held_out


@pytest.mark.parametrize("directed", [False, True])
def test_reversed_and_repeated_rows_stay_together(directed):
    ring = [(k, (k + 1) % 10) for k in range(10)]
    edges = frame([*ring, *(pair[::-1] for pair in ring), *ring[:4]])
    for seed in range(5):
        train, _, (test, _) = split(edges, test_fraction=0.2, seed=seed, directed=directed)
        assert len(test) == 2 * (1 + directed)
        assert not set(map(frozenset, test)) & set(map(frozenset, train))


def test_non_links_are_true_and_disjoint():
    for seed in range(20):
        shares = {"val_fraction": 0.4, "test_fraction": 0.4, "seed": seed}
        _, (_, first), (_, second) = split(frame([(0, 1), (1, 2), (2, 3)]), **shares)
        assert len({*first, *second}) == len(first + second) == 2
        assert {*first, *second} < {(0, 2), (0, 3), (1, 3)}
        arcs = [(0, 1), (1, 2), (2, 0)]
        _, (_, first), (_, second) = split(frame(arcs), nodes=4, directed=True, **shares)
        assert {*first, *second} < set(itertools.permutations(range(4), 2)) - set(arcs)


def test_a_complete_graph_is_refused():
    with pytest.raises(InputError, match="no non-links"):
        split(frame(itertools.combinations(range(4), 2)))


def test_a_split_by_time_holds_out_the_latest_rows_whatever_their_pairs():
    days = [f"2024-01-{day:02}" for day in [*range(1, 10), 28]]
    edges = frame([*((k, k + 1) for k in range(9)), (1, 0)]).with_columns(when=pl.Series(days))
    train, (validation, _), (test, _) = split(edges, time_column="when", val_fraction=0.1)
    assert train == [(k, k + 1) for k in range(8)]
    assert (validation, test) == ([(8, 9)], [(1, 0)])


@pytest.mark.parametrize("model", sorted(set(NETWORKS["link"]) - {"mlp"}))
def test_each_model_finds_the_towns_and_survives_saving(model, tmp_path):
    edges = EDGES.with_columns(weight=np.linspace(1, 2, len(EDGES)))
    options = {"model": model, "epochs": 15, "hidden": 32, "baselines": model == "gcn"}
    result = vicinal.fit("link", nodes=NODES, edges=edges, **options)
    assert result.metrics["test"]["roc_auc"] > 0.65
    result.predictor.save(tmp_path / "m")
    seen = edges.filter(result.predictions["split"] == "train")
    again = vicinal.load(tmp_path / "m").predict(nodes=NODES, edges=seen, pairs=edges)
    assert_frame_equal(again, result.predictions.drop("split"), abs_tol=1e-4)


@pytest.mark.parametrize("options", [{}, {"model": "gae", "sampled": True}, {"directed": True}])
def test_random_links_score_at_chance(options):
    edges = frame(np.random.default_rng(0).integers(400, size=(2500, 2)).tolist())
    options = {"model": "gcn", "baselines": False} | options
    scores = vicinal.fit("link", edges=edges, epochs=30, test_fraction=0.2, **options).metrics
    assert scores["test"]["roc_auc"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    "options", [{}, {"model": "gae"}, {"decoder": "dot", "directed": True}, {"bipartite": True}]
)
def test_recommendations_are_the_best_of_the_missing_links(options, monkeypatch):
    monkeypatch.setattr(scratch, "CELLS_AT_ONCE", 5000)
    quick = {"model": "gcn", "epochs": 5, "baselines": False}
    predictor = vicinal.fit("link", edges=EDGES, **quick | options).predictor
    top = predictor.predict(edges=EDGES, top=3)

    linked, targets = set(EDGES.rows()), NODES["id"]
    if "bipartite" in options:
        targets = EDGES["target"].unique()
    else:
        linked |= {(each, each) for each in targets}
        linked |= set() if "directed" in options else {pair[::-1] for pair in linked}
    missing = frame(set(itertools.product(NODES["id"], targets)) - linked)
    scored = predictor.predict(edges=EDGES, pairs=missing).sort("probability", descending=True)
    expected = scored.group_by("source").head(3).sort("source", "probability")["probability"]
    assert set(top[:, :2].rows()) <= set(missing.rows())
    assert top.sort("source", "probability")["probability"].to_list() == pytest.approx(
        expected, 1e-4
    )

    monkeypatch.setattr(recommending, "_MAX_SCORED_PAIRS", 0)
    shortlisted = predictor.predict(edges=EDGES, top=3)
    assert len(set(shortlisted[:, :2].rows()) & set(top[:, :2].rows())) > 0.9 * len(top)


def test_the_commands(folder, command):
    line = "fit link --edges edges.csv --model gcn --epochs 3 --out run --verbose"
    status, out, _ = command(line)
    assert status == 0
    assert all(word in out for word in ["Adamic-Adar", "popularity", "Hits@20", "MRR"])
    Path("pairs.csv").write_text("p001,p004\np002,stranger\n")
    _, _, err = command("predict run/model.vicinal --edges edges.csv --pairs pairs.csv --out p.csv")
    assert "1 node with no row" in err
    assert pl.read_csv("p.csv").columns == ["source", "target", "prediction", "probability"]
    assert pl.read_csv("p.csv")["target"].to_list() == ["p004", "stranger"]
    for model, width in ("run/model.vicinal", 64), ("--dimensions 8 --epochs 50", 8):
        assert command(f"embed {model} --edges edges.csv --out z.csv")[0] == 0
        assert pl.read_csv("z.csv").shape == (150, 1 + width)
    z = torch.tensor(pl.read_csv("z.csv").sort("id").drop("id").to_numpy())
    nearest = torch.cdist(z, z).argsort()[:, 1]
    assert (nearest % 3 == torch.arange(150) % 3).float().mean() > 0.9
