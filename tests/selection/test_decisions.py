"""The metric, the flag, several seeds, and columns that are copied into the predictions."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import vicinal
from tests.samples.molecules import molecules
from tests.samples.ratings import ratings
from vicinal.data.criteria import CRITERIA
from vicinal.data.rankings import RANKING_MEASURES
from vicinal.options import METRIC_NAMES

RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(2, 4000))
SCORE = X + 0.7 * NOISE
NODES = pl.DataFrame(
    {
        "id": range(4000),
        "name": [f"00{k}" for k in range(4000)],
        "x": X,
        "status": np.where(SCORE > 1.1, "fraud", "ok"),
        "band": np.digitize(SCORE, [1.2, 2]),
        "cost": X + np.exp(1.2 * NOISE),
    }
)
EDGES = pl.DataFrame({"source": range(99), "target": range(1, 100)})


def fit(label, **options):
    nodes = NODES.select("id", "name", "x", label)
    defaults = {"model": "linear", "baselines": False, "keep": label}
    result = vicinal.fit("node", nodes=nodes, edges=EDGES, label=label, **defaults | options)
    return result, result.predictions.filter(split="test")


def test_every_metric_on_offer_is_defined():
    assert set(METRIC_NAMES) <= {*CRITERIA, *RANKING_MEASURES}
    assert set(METRIC_NAMES) >= set(CRITERIA)


def test_a_threshold_flags_the_smaller_class_and_is_saved(tmp_path):
    result, rows = fit("status", threshold=0.3, out=tmp_path)
    assert ((rows["prediction"] == "fraud") == (rows["probability_fraud"] > 0.3)).all()
    assert (result.metrics["positive"], result.metrics["threshold"]) == ("fraud", 0.3)
    for name in "precision", "recall", "f1":
        expected = getattr(metrics, f"{name}_score")(
            rows["status"], rows["prediction"], pos_label="fraud"
        )
        assert result.metrics["test"][name] == pytest.approx(expected)
    assert "'fraud' is flagged above a probability of 0.3" in str(result)
    assert "Precision and recall" in (tmp_path / "report.html").read_text("utf-8")
    saved = vicinal.load(tmp_path / "model.vicinal").predict(nodes=NODES, edges=EDGES)
    assert saved["prediction"].equals(result.predictions["prediction"])


def test_the_flagged_class_can_be_named():
    _, rows = fit("status", threshold=0.9, positive="OK")
    assert ((rows["prediction"] == "ok") == (rows["probability_ok"] > 0.9)).all()


def test_a_least_precision_is_met_with_as_much_recall_as_it_allows():
    strict, lax = (fit("status", min_precision=p)[0].metrics for p in (0.85, 0.5))
    assert 0.85 <= strict["validation"]["precision"] < 0.9
    assert 0.5 <= lax["validation"]["precision"] < 0.55
    assert strict["test"]["precision"] == pytest.approx(0.85, abs=0.1)
    assert lax["test"]["recall"] > strict["test"]["recall"] + 0.3


def test_a_precision_out_of_reach_flags_next_to_nothing_and_says_so():
    result, rows = fit("status", min_precision=0.95, ignore="x", model="constant")
    assert (rows["prediction"] == "fraud").sum() < 5
    assert any("No threshold" in note for note in result.notes)


@pytest.mark.parametrize(
    ("label", "metric", "options"),
    [
        ("cost", "mae", {}),
        ("cost", "mae", {"model": "trees"}),
        ("cost", "mae", {"model": "mlp", "epochs": 60, "dropout": 0}),
        ("band", "balanced_accuracy", {}),
        ("status", "balanced_accuracy", {}),
    ],
)
def test_a_metric_is_optimised(label, metric, options):
    plain, asked = (
        fit(label, metric=m, **options)[0].metrics["test"][metric] for m in (None, metric)
    )
    assert CRITERIA[metric].error(asked) < 0.96 * CRITERIA[metric].error(plain)


def test_the_verdict_is_by_the_metric_and_agrees_with_the_table(tmp_path):
    result, _ = fit(
        "cost", metric="MAE", model="graph-linear", baselines=True, epochs=5, out=tmp_path
    )
    verdict = result.metrics["verdict"]
    assert (verdict["metric"], verdict["score"]) == (
        "mae",
        pytest.approx(result.metrics["test"]["mae"]),
    )
    assert "90% intervals hold the truth for" in str(result).splitlines()[1]
    assert "Predicted against true" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("cost", {"metric": "roc_auc"}, "holds a number. Choose from: rmse, mae"),
        ("status", {"metric": "mrr"}, "does not suit"),
        ("band", {"threshold": 0.3}, "--threshold needs a label of two classes"),
        ("status", {"positive": "bad"}, "must be one of 'fraud', 'ok'"),
        ("status", {"threshold": 0.3, "min_precision": 0.5}, "Choose one of"),
        ("status", {"keep": "nmae"}, "Did you mean 'name'"),
    ],
)
def test_options_that_do_not_suit_the_label(label, options, message):
    with pytest.raises(vicinal.InputError, match=message):
        fit(label, **options)


def test_seeds_give_the_mean_and_deviation_of_separate_runs(tmp_path):
    result, _ = fit("cost", seeds=3, seed=5, out=tmp_path)
    separate = [fit("cost", seed=seed)[0] for seed in (5, 6, 7)]
    scores = [each.metrics["test"]["rmse"] for each in separate]
    seeds = result.metrics["seeds"]
    assert seeds["mean"]["test"]["rmse"] == pytest.approx(np.mean(scores))
    assert seeds["std"]["test"]["rmse"] == pytest.approx(np.std(scores, ddof=1))
    assert result.predictions.equals(separate[0].predictions)
    assert f"{np.mean(scores):.3f} ± " in str(result)
    again, _ = fit("cost", seeds=3, seed=5, repeat=tmp_path / "metrics.json")
    assert again.metrics["seeds"]["std"] == seeds["std"]


def test_the_split_seed_fixes_the_split_alone():
    network = {"model": "mlp", "epochs": 2}
    a, b, c = (
        fit("cost", **network, seed=seed, split_seed=of_split)[0].predictions
        for seed, of_split in [(0, 9), (1, 9), (0, 8)]
    )
    assert a["split"].equals(b["split"])
    assert not a["prediction"].equals(b["prediction"])
    assert not a["split"].equals(c["split"])


def test_kept_columns_are_copied_as_written_and_change_nothing(folder, command):
    NODES.drop("band", "cost").rename({"x": "prediction"}).write_csv("nodes.csv")
    EDGES.write_csv("edges.csv")
    tables = "--nodes nodes.csv --edges edges.csv"
    keep = "--keep name --keep status --keep prediction"
    job = f"fit node {tables} --label status --model linear --no-baselines --ignore name"
    command(f"{job} --out plain")
    command(f"{job} {keep} --refit --out run")
    command(f"predict run/model.vicinal {tables} {keep} --out again.csv")
    plain, given = (
        pl.read_csv(name, infer_schema=False) for name in ("plain/predictions.csv", "nodes.csv")
    )
    for rows in (
        pl.read_csv(name, infer_schema=False) for name in ("run/predictions.csv", "again.csv")
    ):
        assert rows[:, -3:].columns == ["name", "status", "prediction_kept"]
        assert rows[:, -3:].rows() == given.select("name", "status", "prediction").rows()
    tested = pl.read_csv("run/predictions.csv", infer_schema=False).filter(split="test")
    assert tested[:, :-3].equals(plain.filter(split="test"))


def test_pairs_keep_their_own_columns_and_those_of_their_ends():
    rated = ratings()
    films = pl.DataFrame({"id": range(40), "title": [f"Film {k}" for k in range(40)]})
    tables = {"nodes": {"film": films}, "edges": {("user", "rated", "film"): rated}}
    quick = {"ignore": ["title", "verdict"], "baselines": False}
    result = vicinal.fit(
        "edge", **tables, label="stars", model="biases", keep=["stars", "title"], **quick
    )
    for rows in result.predictions, result.predictor.predict(**tables, keep=["stars", "title"]):
        assert rows["stars"].equals(rated["stars"])
        assert rows["target_title"].to_list() == [f"Film {k}" for k in rated["film"]]
    links = vicinal.fit("link", **tables, model="popularity", **quick).predictor
    top = links.predict(**tables, top=2, keep="title")
    assert top["target_title"].to_list() == [f"Film {k}" for k in top["target"]]


def test_molecules_keep_their_columns():
    table = molecules()[:40]
    result = vicinal.fit(
        "graph", graphs=table, label="score", model="constant", keep="score", baselines=False
    )
    for rows in result.predictions, result.predictor.predict(graphs=table, keep="score"):
        assert rows["score"].equals(table["score"])


def test_a_high_precision_is_reached_on_few_rows_and_explained():
    nodes = NODES[:300].select("id", "x", y=pl.col("x") > 0.5)
    job = {"nodes": nodes, "edges": EDGES, "label": "y", "model": "linear", "baselines": False}
    result = vicinal.fit("node", **job, min_precision=0.99)
    assert result.metrics["validation"]["precision"] == result.metrics["validation"]["recall"] == 1
    assert "against a threshold of" in str(
        result.predictor.explain(nodes=nodes, edges=EDGES, node=0)
    )
    notes = vicinal.fit("node", **job, min_precision=0.99, val_fraction=0).notes
    assert any("too few validation rows of a class" in note for note in notes)


def test_a_metric_judges_the_labels_that_it_suits():
    job = {"nodes": NODES[:400].drop("name", "band"), "edges": EDGES, "label": ["status", "cost"]}
    found = vicinal.fit("node", **job, model="graph-linear", metric="mae", epochs=3).metrics
    assert found["verdict"]["score"] == pytest.approx(found["test"]["targets"]["cost"]["mae"])
