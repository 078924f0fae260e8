import logging

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import vicinal
from vicinal import InputError
from vicinal.sklearn import NodeClassifier, NodeEmbedder, NodeRegressor

QUICK = {"model": "label-propagation"}


def test_cross_validation_learns_from_the_graph_without_warnings(graph, people, caplog):
    with caplog.at_level(logging.WARNING, "vicinal"):
        model = NodeClassifier(**graph, epochs=30)
        scores = cross_val_score(model, people["id"], people["town"], cv=2)
    assert scores.min() > 0.7
    assert caplog.messages == []


def test_a_search_sets_parameters_and_options(graph, people):
    grid = {"lr": [0, 0.02], "options__activation": ["elu"]}
    search = GridSearchCV(NodeRegressor(**graph, model="gcn", epochs=10), grid, cv=2)
    search.fit(people["id"].to_numpy(), people["rent"].to_numpy())
    assert search.best_estimator_.options == {"activation": "elu"}
    assert search.best_params_["lr"] == 0.02
    assert search.best_score_ > 0.2


def test_every_given_label_is_learnt(graph, people):
    ids = people["id"][:40]
    y = np.arange(40.0) ** 2
    model = NodeRegressor(**graph, model="constant").fit(ids, y)
    assert model.predict(["p149"]) == pytest.approx(y.mean())


@pytest.mark.parametrize("model", [QUICK, {"epochs": 3, "options": {"label_inputs": True}}])
def test_labels_in_the_table_are_never_seen(model, graph, people):
    def probabilities(**tables):
        classifier = NodeClassifier(**graph | tables, **model)
        return classifier.fit(people["id"][:60], people["town"][:60]).predict_proba(people["id"])

    names = ["town", "given_town", "y"]
    with_labels = graph["nodes"].with_columns(people["town"].alias(name) for name in names)
    assert np.array_equal(probabilities(nodes=with_labels, ignore=names), probabilities())


@pytest.mark.parametrize(
    ("kind", "column", "make_y"),
    [
        (NodeClassifier, "town", lambda town: town.to_list()),
        (NodeClassifier, "town", lambda town: town.rank("dense").to_numpy()),
        (NodeClassifier, "town", lambda town: town == "Ayr"),  # Only its name shows its origin.
        (NodeRegressor, "rent", lambda rent: (rent.to_numpy() - 1500) / -400),
        (NodeEmbedder, "town", lambda town: town.to_list()),
    ],
)
def test_a_column_that_is_y_is_refused(kind, column, make_y, graph, people, tmp_path):
    partly_blank = people[column].clone().scatter([1, 2], None)
    graph["nodes"].with_columns(partly_blank).write_csv(tmp_path / "nodes.csv")
    model = kind(edges=graph["edges"], nodes=tmp_path / "nodes.csv")
    with pytest.raises(InputError, match=rf"held-out labels. Give ignore=\['{column}'\]"):
        model.fit(people["id"], make_y(people[column]))


def test_a_column_that_y_was_computed_from_gets_a_warning(graph, people, caplog):
    model = NodeRegressor(edges=graph["edges"], nodes=people["id", "rent"], model="constant")
    model.fit(people["id"], np.log(people["rent"].to_numpy()))
    assert "'rent' alone gives away" in caplog.text


def test_a_match_by_luck_is_no_leak(graph, people):
    nodes = people.select("id", flag=pl.int_range(150) % 2)
    model = NodeClassifier(edges=graph["edges"], nodes=nodes, **QUICK)
    assert model.fit(people["id"][:6], list("ababab")).classes_.tolist() == ["a", "b"]


def test_rows_follow_x_and_agree_with_the_saved_model(graph, people, tmp_path):
    model = NodeClassifier(**graph, **QUICK).fit(people["id"][::-2], people["town"][::-2])
    model.predictor_.save(tmp_path / "model.vicinal")
    order = [8, 3, 8, 149, 0]
    served = vicinal.load(tmp_path / "model.vicinal").predict(**graph)[order]
    assert model.predict(served["id"]).tolist() == served["prediction"].to_list()
    columns = [f"probability_{town}" for town in model.classes_]
    assert model.predict_proba(served["id"]) == pytest.approx(served[columns].to_numpy(), abs=1e-6)
    with pytest.raises(InputError, match="2 ids that the graph lacks: 'nobody', None"):
        model.predict(["p001", "nobody", None, "nobody"])


def test_ids_in_fit_may_repeat_only_with_one_label(graph):
    model = NodeRegressor(**graph, model="constant")
    assert model.fit(["p000", "p001", "p000"], [1, 5, 1]).predict(["p002"]) == pytest.approx(3)
    with pytest.raises(InputError, match="repeats 'p000' with different labels"):
        model.fit(["p000", "p001", "p000"], [1, 5, 2])
    with pytest.raises(InputError, match="the graph lacks: 'p150'"):
        model.fit(["p000", "p150"], [1, 5])


def test_a_graph_with_its_own_nodes_or_with_none():
    club = nx.karate_club_graph()
    y = [club.nodes[node]["club"] for node in club]
    with pytest.raises(InputError, match="reproduced by 'club'"):
        NodeClassifier(edges=club).fit(list(club), y)
    for tables in {"edges": club, "ignore": "club"}, {"edges": list(club.edges)}:
        model = NodeClassifier(**tables, **QUICK).fit(list(club)[::2], y[::2])
        assert model.score(np.arange(1.0, 34, 2), y[1::2]) > 0.8


def test_types_need_a_choice():
    pairs = [(user, film) for user in range(30) for film in range(12) if user % 2 == film % 2]
    edges = {("user", "likes", "film"): pl.DataFrame(pairs, ["user", "film"], orient="row")}
    users = np.arange(30)
    model = NodeClassifier(edges=edges, **QUICK)
    with pytest.raises(InputError, match="node_type: 'user', 'film'"):
        model.fit(users, users % 2)
    model.set_params(node_type="user").fit(users[:20], users[:20] % 2)
    assert model.score(users[20:], users[20:] % 2) == 1

    films = NodeEmbedder(edges=edges, node_type="film", epochs=2).fit([0], [np.nan])
    every = films.predictor_.embed(edges=edges)
    wanted = every.filter(type="film", id=3).drop("id", "type").to_numpy()
    assert np.array_equal(films.transform([3]), wanted)


def test_the_embedder_gives_the_vectors_of_embed(graph, people):
    embedder = NodeEmbedder(**graph, latent=6, epochs=40).set_output(transform="polars")
    pipeline = make_pipeline(embedder, LogisticRegression())
    pipeline.fit(people["id"][:90], people["town"][:90])
    assert pipeline.score(people["id"][90:], people["town"][90:]) > 0.7
    vectors = embedder.transform(people["id"])
    assert vectors.columns == [f"nodeembedder{k}" for k in range(6)]
    assert vectors.rows() == vicinal.embed(**graph, latent=6, epochs=40).drop("id").rows()
