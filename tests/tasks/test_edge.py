"""`vicinal.fit("edge", ...)`, and typed graphs."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.networks import NETWORKS
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal import InputError
from vicinal.registry import MODELS

RATINGS = ratings()


def fit(edges=RATINGS, label="stars", **options):
    other = "verdict" if label == "stars" else "stars"
    options = {"bipartite": True, "epochs": 40, "hidden": 16, "ignore": other} | options
    options = {"model": "sage", "baselines": False} | options
    return vicinal.fit("edge", edges=edges, label=label, **options)


@pytest.fixture(scope="module")
def result():
    return fit(epochs=80, baselines=True)


@pytest.mark.parametrize("model", [n for n in NETWORKS["edge"] if MODELS[n].sees_other_rows])
def test_each_model_beats_the_biases_and_survives_saving(model, tmp_path):
    result = fit(label="verdict", model=model, baselines=model == "sage")
    assert all(each["test"]["accuracy"] < 0.62 for each in result.metrics["baselines"].values())
    assert result.metrics["test"]["accuracy"] > 0.9
    result.predictor.save(tmp_path / "m")
    again = vicinal.load(tmp_path / "m").predict(edges=RATINGS.drop("verdict").reverse())
    assert_frame_equal(again.reverse(), result.predictions.drop("split"), abs_tol=1e-3)


def test_edge_features_count_and_equal_ids_are_two_nodes(result):
    assert result.predictions.columns == [
        "source",
        "target",
        "prediction",
        "lower",
        "upper",
        "split",
    ]
    flipped = result.predictor.predict(edges=RATINGS.with_columns(~pl.col("evening")))
    change = (result.predictions["prediction"] - flipped["prediction"]).filter(RATINGS["evening"])
    assert 0.2 < change.mean() < 0.7
    fives = result.predictor.embed(edges=RATINGS).filter(id=5)
    assert fives["type"].to_list() == ["source", "target"]


def test_new_nodes_are_placed_by_their_other_labels_and_never_their_own(result):
    newcomer = RATINGS.filter(user=0).with_columns(user=pl.lit(999, pl.Int64))

    def predictions(stars):
        return result.predictor.predict(edges=newcomer.with_columns(stars=stars))["prediction"]

    informed, stars = predictions(newcomer["stars"]), newcomer["stars"]
    assert np.corrcoef(informed, stars)[0, 1] > 0.7
    assert predictions(pl.lit(None, pl.Float64)).is_between(2, 4.5).all()
    changed = predictions(stars.clone().scatter(0, 50))
    assert changed[0] == informed[0]
    assert (changed != informed).any()


@pytest.mark.parametrize(
    "options", [{"model": "gat"}, {"bipartite": False}, {"bipartite": False, "directed": True}]
)
def test_held_out_edges_are_not_in_the_training_graph(options):
    edges = RATINGS.with_columns(
        pl.col("film") + 100, part=np.resize(["train"] * 3 + ["val", "test"], 1200)
    )
    edges = edges.sort(pl.col("part") == "test", maintain_order=True)
    rest = edges.filter(pl.col("part") != "test")
    whole, without = (
        fit(e, split_column="part", epochs=3, **options).predictions for e in (edges, rest)
    )
    assert_frame_equal(whole[: len(rest)], without, abs_tol=1e-4)


def test_copies_and_reverses_fall_on_one_side():
    edges = RATINGS.with_columns(pl.col("film") + 100)
    reverse = edges.with_columns(user="film", film="user")
    rows = fit(pl.concat([edges, edges, reverse]), bipartite=False, directed=True, epochs=1)
    parts = rows.predictions["split"].to_numpy().reshape(3, -1)
    assert (parts == parts[0]).all()
    assert (parts == "test").mean() == pytest.approx(0.1)


def test_shuffled_labels_score_at_chance():
    result = fit(RATINGS.with_columns(pl.col("verdict").shuffle(0)), "verdict", test_fraction=0.4)
    assert result.metrics["test"]["roc_auc"] == pytest.approx(0.5, abs=0.08)


@pytest.fixture
def typed(folder):
    """A user's taste shows only in the genres of the films that they liked."""
    liked = RATINGS.filter(verdict="good").select("film", "user")
    liked.write_csv("liked.csv")
    RATINGS.drop("verdict").write_csv("rated.csv")
    pl.DataFrame({"from": range(59), "to": np.roll(range(59), 7)}).write_csv("knows.csv")
    pl.DataFrame({"user_id": range(60), "taste": np.resize(["a", "b"], 60)}).write_csv("users.csv")
    pl.DataFrame({"film": range(40), "genre": np.resize(["x", "y"], 40)}).write_csv("films.csv")
    return (
        "--nodes user=users.csv --nodes film=films.csv "
        "--edges user:liked:film=liked.csv --edges user:knows:user=knows.csv"
    )


@pytest.mark.parametrize("model", ["sage", "gcn", "gat", "fixed-point", "spectral"])
def test_typed_nodes(typed, command, model):
    options = f"--model {model} --epochs 30" + ("" if model == "sage" else " --no-baselines")
    assert command(f"fit node {typed} --label taste {options} --out run")[0] == 0
    assert command(f"predict run/model.vicinal {typed} --out again.csv")[0] == 0
    rows = pl.read_csv("run/predictions.csv")
    assert (rows["prediction"] == pl.read_csv("users.csv")["taste"]).mean() > 0.9
    assert_frame_equal(pl.read_csv("again.csv"), rows.drop("split"))


@pytest.mark.parametrize(
    ("task", "extra", "rows"),
    [
        ("edge --label stars", "--edges user:rated:film=rated.csv", 1200),
        ("link --relation knows", "", 59),
    ],
)
def test_typed_edges_and_links(typed, command, task, extra, rows):
    assert command(f"fit {task} {typed} {extra} --epochs 3 --no-refit --out run")[0] == 0
    assert command(f"predict run/model.vicinal {extra} {typed} --out again.csv")[0] == 0
    assert len(pl.read_csv("again.csv")) == rows
    status, _, err = command("predict run/model.vicinal --edges liked.csv --out again.csv")
    assert (status, "user:rated:movie=FILE" in err) == (2, True)


def test_one_node_table_finds_its_side():
    films = pl.DataFrame({"film": range(45), "genre": np.resize(["x", "y"], 45)})
    predictor = fit(nodes=films, epochs=1, baselines=True).predictor
    assert len(predictor.embed(nodes=films, edges=RATINGS)) == 105
    with pytest.raises(InputError, match="--nodes source=FILE or --nodes target=FILE"):
        fit(nodes=films.rename({"film": "id"}))
    with pytest.raises(InputError, match="needs a model from `fit link`"):
        fit(epochs=1).predictor.predict(edges=towns()[1], top=3)
