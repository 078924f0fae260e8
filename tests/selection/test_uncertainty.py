"""Calibration, conformal coverage, rare classes and the bootstrap."""

import numpy as np
import polars as pl
import pytest
import torch
from sklearn import metrics

import vicinal
from vicinal.data.target import Target
from vicinal.data.targets import Targets
from vicinal.options import Decisions
from vicinal.selection.calibration import calibrated, tempered
from vicinal.selection.comparing import LabelSides
from vicinal.selection.verdict import Doubts, Words, judge

RANDOM = np.random.default_rng


def verdict_on(metric, y, ours, theirs, **cut_short):
    target = Target("y", None if ours.ndim == 1 else list(range(ours.shape[1])))
    predicted = ([target.predicted(each, np.zeros(len(y)))] for each in (ours, theirs))
    comparison = LabelSides([target], y[:, None] * 1.0, *predicted).compare(metric)
    return judge(metric, comparison, Words("it", "that"), Doubts(**cut_short))


def test_overconfidence_is_undone():
    logits = torch.randn(6000, 3)
    y = torch.multinomial(logits.softmax(1), 1)[:, 0].double().numpy()
    (target,) = tempered(Targets([Target("y", [0, 1, 2])]), 4 * logits, y[:, None]).each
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
    "metric", ["accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision"]
)
def test_the_interval_is_that_of_a_plain_paired_bootstrap(metric):
    random = RANDOM(0)
    y = random.random(400) < 0.3
    a, b = ((y * gap + random.normal(0.3, 0.2, 400)).clip(0, 1).round(1) for gap in (0.4, 0.2))

    def score(p, rows):
        return getattr(metrics, f"{metric}_score")(
            y[rows], (p > 0.5 if "acc" in metric or metric == "f1" else p)[rows]
        )

    verdict = verdict_on(metric, y, np.c_[1 - a, a], np.c_[1 - b, b])
    gains = [score(a, rows) - score(b, rows) for rows in random.integers(400, size=(200, 400))]
    assert verdict["score"] == pytest.approx(score(a, slice(None)))
    assert verdict["interval"] == pytest.approx(np.quantile(gains, [0.025, 0.975]), abs=0.025)
    assert verdict["sentence"].startswith("It helped")


@pytest.mark.parametrize(
    ("rows", "outcome"), [(10, "too few rows"), (40, "too few rows"), (5000, "did not help")]
)
def test_equally_good_models(rows, outcome):
    y, a = RANDOM(1).normal(size=(2, rows))
    assert verdict_on("rmse", y, y + a, y + RANDOM(0).permutation(a))["outcome"] == outcome


def test_one_rare_row_settles_nothing():
    y, p = np.arange(200) == 3, np.linspace(1, 0, 200)
    verdict = verdict_on("average_precision", y, np.c_[1 - p, p], np.ones((200, 2)))
    assert verdict["outcome"] == "too few rows"


@pytest.mark.parametrize(
    ("our_noise", "cut_short", "outcome"),
    [
        (0.5, "is_ours_cut_short", "helped"),
        (0.5, "is_theirs_cut_short", "too little time"),
        (2.0, "is_ours_cut_short", "too little time"),
        (2.0, "is_theirs_cut_short", "did not help"),
    ],
)
def test_a_side_that_lost_for_want_of_time_has_not_lost(our_noise, cut_short, outcome):
    y, a, b = RANDOM(1).normal(size=(3, 500))
    assert verdict_on("mae", y, y + our_noise * a, y + b, **{cut_short: True})["outcome"] == outcome


def test_a_sample_of_very_many_rows_gives_the_interval_of_them_all(monkeypatch):
    y, a, b = RANDOM(1).normal(size=(3, 8000))
    whole = verdict_on("rmse", y, y + 0.9 * a, y + b)["interval"]
    monkeypatch.setattr("vicinal.selection.comparing._MOST_RESAMPLED_ROWS", 1000)
    assert verdict_on("rmse", y, y + 0.9 * a, y + b)["interval"] == pytest.approx(whole, abs=0.004)


def test_intervals_are_wider_where_the_members_differ():
    random = RANDOM(0)
    spread = random.choice([0.05, 0.5], size=(6000, 1))
    estimate = random.normal(size=6000)
    y = estimate + spread[:, 0] * random.normal(size=6000)
    fitted = calibrated(
        Targets([Target("y", None)]),
        [estimate[:3000]],
        spread[:3000],
        y[:3000, None],
        0.9,
        Decisions(),
    )
    radius = fitted.each[0].predicted(estimate[3000:], spread[3000:, 0]).radius
    is_covered = np.abs(y - estimate)[3000:] <= radius
    is_wide = spread[3000:, 0] > 0.1
    assert radius[is_wide].mean() > 3 * radius[~is_wide].mean()
    assert is_covered.mean() == pytest.approx(0.9, abs=0.02)
    assert is_covered[is_wide].mean() > 0.8
