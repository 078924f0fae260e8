"""Knowledge graphs: `fit link --relation-column`, and what its model can be asked."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.viewers import triples
from vicinal import InputError

TRIPLES = triples()
ENTITIES = pl.concat([TRIPLES["head"], TRIPLES["tail"]]).unique()


def fit(**options):
    quick = {"model": "complex", "hidden": 32, "epochs": 60, "lr": 0.05, "refit": False}
    return vicinal.fit("link", **{"edges": TRIPLES, "relation_column": "kind"} | quick | options)


@pytest.fixture(scope="module")
def result():
    return fit()


def test_the_filtered_ranks_are_those_of_the_scores_of_single_triples(result):
    known = set(TRIPLES.rows())
    ranks = []
    for triple in TRIPLES.filter(result.predictions["split"] == "test").rows():
        for end in 0, 2:
            rivals = [(*triple[:end], entity, *triple[end + 1 :]) for entity in ENTITIES]
            rows = [triple, *(each for each in rivals if each not in known)]
            pairs = pl.DataFrame(rows, TRIPLES.columns, orient="row")
            scores = result.predictor.predict(edges=TRIPLES, pairs=pairs)["probability"]
            ranks.append(1 + (scores > scores[0]).sum())
    scores = result.metrics["test"]
    assert scores["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert scores["hits_at_3"] == pytest.approx(np.mean(np.array(ranks) <= 3))
    assert scores["mrr"] > result.metrics["baselines"]["popularity"]["test"]["mrr"] + 0.15


@pytest.mark.parametrize("model", ["complex", "compgcn"])
def test_a_new_entity_is_completed_from_its_triples_after_saving(model, tmp_path):
    fit(model=model).predictor.save(tmp_path / "m")
    rows = [("new", "born_in", "city1"), ("new", "knows", "person5"), ("person1", "knows", "new")]
    edges = pl.concat([TRIPLES, pl.DataFrame(rows, TRIPLES.columns, orient="row")])
    top = vicinal.load(tmp_path / "m").predict(edges=edges, top=1, ids=[("new", "works_for")])
    assert top.select("source", "relation", "target").rows() == [("new", "works_for", "firm1")]


def test_top_completes_each_relation_of_a_head_with_new_tails(result):
    top = result.predictor.predict(edges=TRIPLES, top=2)
    assert set(top[:, :2].rows()) == set(TRIPLES[:, :2].rows())
    assert not set(top[:, :3].rows()) & set(TRIPLES.rows())
    assert (top["source"] != top["target"]).all()
    chosen = result.predictor.predict(edges=TRIPLES, top=2, ids=["person3"])
    assert_frame_equal(chosen, top.filter(source="person3"))
    assert result.predictor.predict(edges=TRIPLES, top=1, ids=["city0"]).height == 3


def test_an_unknown_relation_keeps_its_row_and_is_named(result, caplog):
    pairs = pl.DataFrame({"head": "person1", "kind": ["likes", "born_in"], "tail": "city1"})
    rows = result.predictor.predict(edges=TRIPLES, pairs=pairs)
    assert rows["problem"].to_list() == ["no training triple has the relation 'likes'", None]
    assert rows["probability"].is_null().to_list() == [True, False]
    assert "'likes'" in caplog.text
    top = result.predictor.predict(edges=TRIPLES, top=2, ids=pairs.drop("tail"))
    assert top.select("relation", "rank").rows() == [
        ("likes", None),
        ("born_in", 1),
        ("born_in", 2),
    ]
    assert top["target"].is_null().to_list() == [True, False, False]


def test_a_pair_without_a_relation_gets_its_likeliest(result):
    pairs = pl.DataFrame({"head": "person1", "tail": ["city1", "firm1"]})
    rows = result.predictor.predict(edges=TRIPLES, pairs=pairs)
    assert rows["relation"].to_list() == ["born_in", "works_for"]
    explanation = result.predictor.explain(edges=TRIPLES, pair=("person1", "firm1"))
    assert explanation.to_dict()["subject"] == "person1 → works_for → firm1"


def test_a_file_with_no_header_is_recognised(result, tmp_path):
    path = tmp_path / "train.txt"
    TRIPLES.write_csv(path, separator="\t", include_header=False)
    bare = fit(edges=path, relation_column=None)
    assert_frame_equal(bare.predictions, result.predictions)
    asked = tmp_path / "asked.txt"
    asked.write_text("person1\tborn_in\tcity2\n")
    for predictor in bare.predictor, result.predictor:
        rows = predictor.predict(edges=path, pairs=asked)
        assert rows[:, :3].rows() == [("person1", "born_in", "city2")]
    asked.write_text("person1\tknows\n")
    top = bare.predictor.predict(edges=path, top=1, ids=asked)
    assert top[:, :2].rows() == [("person1", "knows")]


def test_triples_between_two_entities_stay_together_unless_the_split_is_given():
    inverses = TRIPLES.select(head="tail", kind=pl.col("kind") + "_of", tail="head")
    edges = pl.concat([TRIPLES, inverses])
    parts = fit(edges=edges, epochs=1).predictions["split"]
    assert parts[: len(TRIPLES)].equals(parts[len(TRIPLES) :])
    given = pl.Series(["train"] * (len(edges) - 40) + ["test"] * 40)
    leaky = fit(edges=edges.with_columns(part=given), split_column="part", epochs=1)
    assert leaky.predictions["split"].null_count() == 0
    assert any("runs the other way" in note for note in leaky.notes)


def test_auto_chooses_among_the_models_of_triples_and_refits():
    result = fit(model="auto", refit=None, epochs=12, time_budget=1000)
    assert {"complex", "compgcn"} <= {row["name"] for row in result.metrics["leaderboard"]}
    assert result.metrics["refit"]["rows"] == len(TRIPLES)
    assert "filtered MRR" in repr(result)


def test_with_times_later_triples_change_no_prediction():
    edges = TRIPLES.sample(fraction=1, shuffle=True, seed=0).with_row_index("day")
    result = fit(edges=edges, time_column="day", model="auto", epochs=5, time_budget=1000)
    early = edges.filter(pl.col("day") < 300)
    assert_frame_equal(
        result.predictor.predict(edges=early), result.predictor.predict(edges=edges)[:300]
    )


def test_another_network_gives_way_to_the_relational_encoder():
    result = fit(model="sage", epochs=1)
    assert result.metrics["settings"]["model"] == "compgcn"
    assert any("takes its place" in note for note in result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relation_column": "knid"}, "Did you mean 'kind'"),
        ({"relation_column": None}, "Give --relation-column"),
        ({"model": "ease"}, "cannot tell relations apart"),
        ({"bipartite": True}, "one set of ids"),
        ({"directed": False}, "--no-directed"),
        ({"metric": "ndcg_at_10"}, "hits_at_1"),
        (
            {"edges": TRIPLES.with_columns(TRIPLES["kind"].clone().scatter(3, None))},
            "not a relation",
        ),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)


def test_a_table_of_tails_asks_for_their_heads(result, tmp_path):
    asked = tmp_path / "asked.csv"
    asked.write_text("kind,tail\nworks_for,firm1\nlikes,firm1\n")
    nodes = pl.DataFrame({"id": ENTITIES, "title": ENTITIES.str.to_uppercase()})
    top = result.predictor.predict(edges=TRIPLES, nodes=nodes, top=3, ids=asked, keep="title")
    answers, unknown = top[:3], top[3:]
    assert unknown.select("source", "relation", "target").rows() == [(None, "likes", "firm1")]
    assert answers["source_title"].equals(answers["source"].str.to_uppercase())

    every = pl.DataFrame({"head": ENTITIES, "kind": "works_for", "tail": "firm1"})
    new = every.join(TRIPLES, every.columns, "anti").filter(pl.col("head") != "firm1")
    best = result.predictor.predict(edges=TRIPLES, pairs=new).top_k(3, by="probability")
    assert_frame_equal(answers.select(best.columns), best.sort("probability", descending=True))

    of_any_relation = result.predictor.predict(edges=TRIPLES, top=1, ids=every[:1, ["tail"]])
    assert of_any_relation.select("relation", "target").rows() == [("works_for", "firm1")]
