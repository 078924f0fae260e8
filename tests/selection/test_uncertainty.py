"""Calibration, conformal coverage, rare classes and the bootstrap."""

import numpy as np
import polars as pl
import pytest
import torch
from sklearn import metrics

import vicinal
from vicinal.data.targets import Target, Targets
from vicinal.selection.calibration import calibrated
from vicinal.selection.verdict import Words, judge

WORDS = Words("it", "that", ["y"])
RANDOM = np.random.default_rng


def test_overconfidence_is_undone():
    logits = torch.randn(6000, 3)
    y = torch.multinomial(logits.softmax(1), 1)[:, 0].double().numpy()
    (target,) = calibrated(Targets([Target("y", [0, 1, 2])]), 4 * logits, y[:, None], 0.9).each
    assert target.temperature == pytest.approx(4, 0.2)


def noisy(seed, **options):
    x, noise = RANDOM(seed).normal(size=(2, 3000))
    y = x + 0.6 * noise
    nodes = pl.DataFrame({"id": range(3000), "x": x, "y": y, "rare": y > 2.1})
    nodes = nodes.with_columns(band=np.array(["low", "mid", "top"])[np.digitize(y, [-0.5, 0.5])])
    edges = pl.DataFrame({"source": range(2999), "target": range(1, 3000)})
    result = vicinal.fit(
        "node", nodes=nodes, edges=edges, model="mlp", epochs=40, baselines=False, **options
    )
    return result, nodes.hstack(result.predictions.drop("id")).filter(split="test")


@pytest.mark.parametrize("coverage", [0.9, 0.7])
def test_sets_and_intervals_cover_what_they_promise(coverage):
    runs = [noisy(seed, label=["y", "band"], ignore="rare", coverage=coverage) for seed in range(3)]
    rows = pl.concat(test for _, test in runs)
    within = rows["y"].is_between(rows["lower_y"], rows["upper_y"]).mean()
    listed = rows["label_set_band"].str.split("|").list.contains(rows["band"]).mean()
    assert [within, listed] == pytest.approx([coverage] * 2, abs=0.03)
    reported = np.mean([result.metrics["test"]["coverage"] for result, _ in runs])
    assert reported == pytest.approx((within + listed) / 2)


def test_a_rare_class_gets_a_threshold_that_finds_it():
    result, rows = noisy(0, label="rare", ignore=["y", "band"], test_fraction=0.5)
    f1 = [
        metrics.f1_score(rows["rare"], c)
        for c in (rows["prediction"], rows["probability_True"] > 0.5)
    ]
    assert f1[0] > f1[1]
    assert any("is rare" in note for note in result.notes)


@pytest.mark.parametrize(
    "metric", ["accuracy", "balanced_accuracy", "roc_auc", "average_precision"]
)
def test_the_interval_is_that_of_a_plain_paired_bootstrap(metric):
    random = RANDOM(0)
    y = random.random(400) < 0.3
    a, b = ((y * gap + random.normal(0.3, 0.2, 400)).clip(0, 1).round(1) for gap in (0.4, 0.2))

    def score(p, rows):
        return getattr(metrics, f"{metric}_score")(
            y[rows], (p > 0.5 if "acc" in metric else p)[rows]
        )

    verdict = judge(metric, y[:, None] * 1.0, [np.c_[1 - a, a]], [np.c_[1 - b, b]], WORDS)
    gains = [score(a, rows) - score(b, rows) for rows in random.integers(400, size=(200, 400))]
    assert verdict["score"] == pytest.approx(score(a, slice(None)))
    assert verdict["interval"] == pytest.approx(np.quantile(gains, [0.025, 0.975]), abs=0.025)
    assert verdict["sentence"].startswith("It helped")


@pytest.mark.parametrize(
    ("rows", "outcome"), [(10, "too few rows"), (40, "too few rows"), (5000, "did not help")]
)
def test_equally_good_models(rows, outcome):
    y, a = RANDOM(1).normal(size=(2, rows))
    assert (
        judge("rmse", y[:, None], [y + a], [y + RANDOM(0).permutation(a)], WORDS)["outcome"]
        == outcome
    )


def test_one_rare_row_settles_nothing():
    y, p = np.arange(200) == 3, np.linspace(1, 0, 200)
    verdict = judge(
        "average_precision", y[:, None] * 1.0, [np.c_[1 - p, p]], [np.ones((200, 2))], WORDS
    )
    assert verdict["outcome"] == "too few rows"
