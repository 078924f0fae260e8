"""Recommendations: how they are scored, whom they are served to, and how they are explained."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.towns import towns
from tests.samples.viewers import FILMS, genre_of, viewers
from vicinal import InputError
from vicinal.estimators import ranking
from vicinal.estimators.heuristics import Popularity
from vicinal.estimators.link_network import link_outputs

MOVIES, WATCHED = viewers()
TABLES = {"edges": WATCHED, "nodes": MOVIES}
MODELS = ["ease", "item-neighbours", "low-pass", "lightgcn", "reranker"]


def fit(**options):
    quick = {"bipartite": True, "baselines": False, "model": "ease"}
    return vicinal.fit("link", **TABLES | quick | options)


@pytest.fixture(scope="module")
def fitted():
    return {model: fit(model=model, epochs=60 if model == "lightgcn" else None) for model in MODELS}


@pytest.fixture(scope="module")
def auto():
    return fit(model="auto", baselines=True, epochs=6, time_budget=1000, test_fraction=0.2)


def ndcg_of(top, held_out):
    hits = top.join(held_out, left_on=["source", "target"], right_on=held_out.columns)
    gains = dict(hits.group_by("source").agg((1 / (pl.col("rank") + 1).log(2)).sum()).rows())
    ideal = (1 / np.log2(np.arange(2, 12))).cumsum()
    sizes = held_out.group_by(held_out.columns[0]).len().rows()
    return np.mean([gains.get(source, 0) / ideal[min(size, 10) - 1] for source, size in sizes])


@pytest.mark.parametrize("model", ["ease", "reranker", "gcn"])
def test_the_reported_ndcg_is_that_of_the_lists_that_are_served(model):
    result = fit(model=model, refit=False, epochs=None if model == "ease" else 3)
    part = result.predictions["split"]
    top = result.predictor.predict(edges=WATCHED.filter(part == "train"), nodes=MOVIES, top=10)
    served = ndcg_of(top, WATCHED.filter(part == "validation"))
    assert result.metrics["validation"]["ndcg_at_10"] == pytest.approx(served)


def test_a_shortlist_changes_the_scores_little(monkeypatch):
    nodes, edges = towns()
    options = {"nodes": nodes, "edges": edges, "model": "graph-linear", "baselines": False}
    exact = vicinal.fit("link", **options).metrics["test"]
    monkeypatch.setattr(ranking, "_PAIRS_SCORED_IN_FULL", 0)
    monkeypatch.setattr(ranking, "_SHORTLIST", (25, 25))
    listed = vicinal.fit("link", **options).metrics["test"]
    assert listed["source_mrr"] != exact["source_mrr"]
    assert listed["source_mrr"] == pytest.approx(exact["source_mrr"], abs=0.02)


@pytest.mark.parametrize("model", MODELS)
def test_a_new_user_is_placed_by_their_rows_after_saving(model, fitted, tmp_path):
    fitted[model].predictor.save(tmp_path / "m")
    seen = [0, 4, 8, 12, 16]
    edges = pl.concat([pl.DataFrame({"user": "new", "film": seen}), WATCHED])
    asked = {"edges": edges, "nodes": MOVIES, "top": 10, "ids": ["new"], "keep": "genre"}
    top = vicinal.load(tmp_path / "m").predict(**asked)
    assert top["target_genre"].to_list().count("animation") >= 8
    assert not set(top["target"]) & set(seen)
    assert_frame_equal(top, fitted[model].predictor.predict(**asked))


def test_a_new_film_is_placed_by_its_columns(fitted):
    new = pl.DataFrame({"film": range(FILMS, FILMS + 4), "title": "New"})
    new = new.with_columns(genre=pl.Series(map(genre_of, new["film"])))
    pairs = WATCHED.select("user").unique().join(new.select("film"), how="cross")
    nodes = pl.concat([MOVIES, new])
    scored = fitted["reranker"].predictor.predict(edges=WATCHED, nodes=nodes, pairs=pairs)
    best = scored.sort("probability").group_by("source").last()
    assert (best["target"] % 4 == best["source"].str.slice(1).cast(int) % 4).mean() > 0.9


def test_the_saved_model_has_learnt_from_the_held_out_links(fitted):
    everything = fit(val_fraction=0, test_fraction=0, penalty=30)
    refitted = fit(penalty=30)
    ranks = (each.predictor.predict(**TABLES, top=3)[:, :2] for each in (everything, refitted))
    assert_frame_equal(*ranks)
    assert fitted["reranker"].metrics["refit"]["rows"] == len(WATCHED)


def test_a_closed_form_is_solved_again_for_a_graph_of_other_ids(fitted):
    renamed = WATCHED.with_columns(pl.col("film") + 1000)
    nodes = MOVIES.with_columns(pl.col("film") + 1000)
    predictor = fitted["ease"].predictor
    top = predictor.predict(edges=renamed, nodes=nodes, top=3)
    assert (top["target"] - 1000).equals(predictor.predict(**TABLES, top=3)["target"])


def test_auto_is_judged_by_its_ranking_against_ease(auto):
    metrics = auto.metrics
    assert {"ease", "item_neighbours", "popularity"} <= metrics["baselines"].keys()
    assert {"reranker", "low-pass", "lightgcn"} <= {row["name"] for row in metrics["leaderboard"]}
    assert metrics["verdict"]["metric"] == "ndcg_at_10"
    assert metrics["verdict"]["score"] == metrics["test"]["ndcg_at_10"]
    assert (
        metrics["test"]["ndcg_at_10"] > 2 * metrics["baselines"]["popularity"]["test"]["ndcg_at_10"]
    )


@pytest.mark.parametrize("metric", ["recall_at_20", "roc_auc"])
def test_another_metric_can_be_the_judge(metric):
    result = fit(model="low-pass", metric=metric, baselines=True, nodes=None)
    assert result.metrics["verdict"]["score"] == pytest.approx(result.metrics["test"][metric])


@pytest.mark.parametrize(
    "text",
    [
        "user\nu7\nu3\n",
        "u7\nu3\nu7\n",
        "customer\nu7\n\nu3\n",
        "# Exported: today\n# By: us\nuser\nu7\nu3\n",
        "Who to serve\n\nuser\nu7\nu3\n",
        "name,user\nAnn,u7\nBob,u3\n",
        "\ufeffID\r\n u7\r\nu3\r\n\r\n",
    ],
)
def test_chosen_users_get_the_rows_that_they_get_among_all(text, auto, tmp_path):
    path = tmp_path / "users.csv"
    path.write_bytes(text.encode())
    everyone = auto.predictor.predict(**TABLES, top=4)
    expected = pl.concat([everyone.filter(source=user) for user in ("u7", "u3")])
    assert_frame_equal(auto.predictor.predict(**TABLES, top=4, ids=path), expected, abs_tol=1e-5)


@pytest.mark.parametrize("model", ["ease", "low-pass", "reranker"])
def test_an_unknown_user_gets_what_is_popular_and_a_warning(model, tmp_path, caplog):
    hit = WATCHED.select("user", film=pl.lit(77, pl.Int64)).unique(maintain_order=True)[::2]
    tables = {"edges": pl.concat([WATCHED, hit]), "nodes": MOVIES}
    predictor = fit(**tables, model=model, epochs=10 if model == "reranker" else None).predictor
    path = tmp_path / "users.csv"
    path.write_text("u999\nu1\n")
    assert predictor.predict(**tables, top=1, ids=path)[0, :2].row(0) == ("u999", 77)
    assert "1 node with no row and no edge: 'u999'" in caplog.text
    assert predictor.predict(**tables, top=2, ids=[]).height == 0


def test_a_source_that_has_every_target_is_mentioned(fitted, caplog):
    own = {
        "edges": WATCHED[:3],
        "nodes": MOVIES.filter(pl.col("film").is_in(WATCHED[:3, 1].implode())),
    }
    assert fitted["ease"].predictor.predict(**own, top=2).height == 0
    assert "Nothing is left to offer 1 source" in caplog.text


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"ids": ["u1"]}, "go with --top"),
        ({"top": 2, "repeats": True}, "--time-column"),
        ({"top": 2, "ids": pl.DataFrame({"a": ["u1"], "b": ["u2"]})}, "Name the column of ids"),
        ({"top": 2, "ids": pl.DataFrame({"film": [1]})}, "Name the column of ids 'user'"),
        ({"top": 2, "ids": [("u1", "a"), "u2"]}, "every one of the ids"),
        ({"top": 2, "ids": ["u1", None]}, "is not an id"),
    ],
)
def test_a_bad_request_is_refused(asked, message, fitted):
    with pytest.raises(InputError, match=message):
        fitted["ease"].predictor.predict(**TABLES, **asked)


def test_very_sure_links_keep_their_order(monkeypatch):
    predictor = fit(model="popularity").predictor

    def predict(self, data, examples, run):
        return link_outputs(torch.tensor(30.0 + examples.seeds[1]))

    monkeypatch.setattr(Popularity, "predict", predict)
    top = predictor.predict(**TABLES, top=FILMS, ids=["u0"])
    assert (np.diff(top["probability"].cast(pl.Float32)) < 0).all()


def test_repeats_are_ranked_only_if_they_are_allowed():
    random = np.random.default_rng(0)
    rows = WATCHED[random.integers(len(WATCHED), size=3000)].with_row_index("day")
    options = {"edges": rows, "time_column": "day", "model": "reranker", "epochs": 5}
    result = fit(**options, repeats=True)
    assert result.metrics["test"]["recall_at_10"] > 0.8

    def share_of_repeats(**asked):
        top = result.predictor.predict(edges=rows, nodes=MOVIES, top=3, **asked)
        seen = set(rows[:, 1:].rows())
        return np.mean([pair in seen for pair in top[:, :2].rows()])

    assert share_of_repeats() > 0.9
    assert share_of_repeats(repeats=False) == 0
    assert any("--repeats has no effect" in note for note in fit(repeats=True).notes)


def test_the_reranker_follows_what_a_source_did_last():
    rows = []
    for user, first in enumerate(np.random.default_rng(0).integers(FILMS, size=300)):
        rows += [(f"u{user}", int(first + k) % FILMS, 3 * user + k) for k in range(6)]
    edges = pl.DataFrame(rows, ["user", "film", "day"], orient="row")
    result = fit(edges=edges, nodes=None, time_column="day", model="reranker", epochs=10)
    top = result.predictor.predict(edges=edges, top=1)
    last = edges.group_by("user", maintain_order=True).last()["film"]
    assert (top["target"] == (last + 1) % FILMS).mean() > 0.9


def test_an_explanation_names_the_films_behind_a_recommendation(fitted):
    edges = pl.concat([WATCHED, pl.DataFrame({"user": "new", "film": [0, 4, 1, 2]})])
    explanation = fitted["ease"].predictor.explain(edges=edges, nodes=MOVIES, pair=("new", 8))
    assert {part["title"] for part in explanation.to_dict()["because"][:2]} == {"Film 0", "Film 4"}
    assert "because source new had Film " in repr(explanation)


def test_the_command_serves_chosen_users(fitted, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    fitted["ease"].predictor.save("m")
    WATCHED.write_csv("watched.csv")
    MOVIES.write_csv("films.csv")
    Path("users.txt").write_text("u5\n")
    tables = "--edges watched.csv --nodes films.csv"
    assert command(f"predict m {tables} --top 2 --for users.txt --keep title --out t.csv")[0] == 0
    top = pl.read_csv("t.csv")
    assert top["source"].to_list() == ["u5", "u5"]
    assert top["target_title"].to_list() == [f"Film {film}" for film in top["target"]]


def test_a_new_fan_of_pixar_is_offered_animations(data):
    folder = data / "movielens-small"
    films = pl.read_csv(folder / "movies.csv")
    ratings = pl.read_csv(folder / "ratings.csv", columns=["userId", "movieId"])
    result = fit(edges=ratings, nodes=None, penalty=300)
    pixar = films.filter(
        pl.col("title").str.contains(r"^(Toy Story|Finding Nemo|Monsters, Inc.|Up|Cars) \(")
    )
    edges = pl.concat([ratings, pixar.select(userId=pl.lit(0, pl.Int64), movieId="movieId")])
    top = result.predictor.predict(edges=edges, nodes=films, top=10, ids=[0], keep="genres")
    assert top["target_genres"].str.contains("Animation").sum() > 5
