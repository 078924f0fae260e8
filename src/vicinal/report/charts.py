"""Chooses the data for the report's charts and for its confusion matrix."""

from typing import Any, NamedTuple

import numpy as np

from vicinal.arrays import Array
from vicinal.data.criteria import CRITERIA, NUMBER, TWO_CLASSES
from vicinal.data.metrics import Ranking
from vicinal.registry import Wording
from vicinal.report.layout import COLOURS, Chart, Series
from vicinal.selection import Findings

_MAX_POINTS = 1000
_MAX_CLASSES = 12
_ROWS_PER_BIN = 20
_MAX_BINS = 10
_SIZE_BANDS = 6
_NAMED_WINDOWS = 4
_MAX_EMBEDDING_CHANNELS = 256


class ConfusionMatrix(NamedTuple):
    classes: list[str]
    counts: Array  # It has a row for each true class, and a column for each predicted one.


def charts_of(findings: Findings, wording: Wording) -> list[Chart]:
    kind = findings.target.kind
    charts = [
        _predicted_against_true(findings) if kind == NUMBER else _calibration(findings),
        _residuals(findings) if kind == NUMBER else None,
        _precision_against_recall(findings) if kind == TWO_CLASSES else None,
        _learning_curves(findings),
        _errors_by_size(findings, wording),
        _embedding_map(findings),
    ]
    return [chart for chart in charts if chart is not None]


def by_window(metrics: dict[str, Any]) -> list[Chart]:
    """Chart the score of each held-out window, if the task has any."""
    windows = metrics.get("windows", [])
    series = []
    for colour, name in enumerate(["score", "baseline_score"]):
        places = [place for place, each in enumerate(windows) if each[name] is not None]
        scores = [windows[place][name] for place in places]
        series += [Series(style, colour, places, scores) for style in ("line", "dots") if places]
    if not series:
        return []
    first_test = sum(each["part"] == "validation" for each in windows) - 0.5
    values = np.concatenate([each.y for each in series])
    series.append(Series("guide", 0, [first_test] * 2, [values.min(), values.max()]))
    step = len(windows) // _NAMED_WINDOWS + 1
    names = ["" if k % step else each["time"][:10] for k, each in enumerate(windows[:-1])]
    caption = "Validation is left of the dotted line, and the test is right of it."
    measure = CRITERIA[windows[0]["metric"]].title
    legend = [metrics["model"], "baselines"][: len(series) // 2]
    return [Chart("Score by window", caption, "window", measure, series, legend, names)]


def _learning_curves(findings: Findings) -> Chart | None:
    series = []
    for colour, history in enumerate(findings.histories.values()):
        for style, losses in [("line", history.validation), ("dashed", history.training)]:
            if losses:
                epochs = np.arange(1, len(losses) + 1)
                series.append(Series(style, colour, epochs, np.array(losses)))
    if not series:
        return None
    # The large losses of the first epochs would flatten the rest of each curve.
    highest = np.quantile(np.concatenate([each.y for each in series]), 0.98)
    series = [each._replace(y=each.y.clip(max=highest)) for each in series]
    measure = f", as {findings.stopping_measure}" if findings.stopping_measure else ""
    caption = (
        f"Dashed lines are training, and solid ones validation{measure}. The best epoch is kept."
    )
    return Chart("Learning curves", caption, "epoch", "loss", series, list(findings.histories))


def _predicted_against_true(findings: Findings) -> Chart:
    predicted = findings.predicted.estimate[:_MAX_POINTS]
    truth = findings.truth[:_MAX_POINTS]
    ends = np.array([truth.min(), truth.max()])
    series = [Series("guide", 0, ends, ends), Series("dots", 0, truth, predicted)]
    caption = "A perfect model would have every row on the diagonal."
    return Chart("Predicted against true", caption, "truth", "prediction", series)


def _residuals(findings: Findings) -> Chart:
    predicted, _, radius = (each[:_MAX_POINTS] for each in findings.predicted)
    residuals = findings.truth[:_MAX_POINTS] - predicted
    is_outside = np.abs(residuals) > radius
    ends = np.array([predicted.min(), predicted.max()])
    series = [Series("guide", 0, ends, np.zeros(2))]
    for colour, rows in enumerate([~is_outside, is_outside]):
        series.append(Series("dots", colour, predicted[rows], residuals[rows]))
    legend = [] if np.isnan(radius).all() else ["within its interval", "outside it"]
    caption = "A slope or a funnel shows what the model missed."
    return Chart("Residuals", caption, "prediction", "truth − prediction", series, legend)


def _precision_against_recall(findings: Findings) -> Chart | None:
    target = findings.target
    assert target.classes is not None
    is_positive = findings.truth == target.flagged
    if not is_positive.any():
        return None
    curve = Ranking(is_positive, findings.predicted.estimate[:, target.flagged]).curve()
    shown = np.unique(np.linspace(0, len(curve.levels) - 1, _MAX_POINTS).astype(int))
    found = curve.found[shown]
    series = [
        Series("guide", 0, [0, 1], [is_positive.mean()] * 2),
        Series("line", 0, found / is_positive.sum(), found / curve.flagged[shown]),
    ]
    caption = (
        f"Each threshold for {target.classes[target.flagged]!r} gives a point. Chance is flat."
    )
    is_flagged = findings.predicted.decision == target.flagged
    if is_flagged.any():
        recall = is_flagged[is_positive].mean()
        series.append(Series("dots", 1, [recall], [is_positive[is_flagged].mean()]))
        caption += " The dot is the threshold in use."
    return Chart("Precision and recall", caption, "recall", "precision", series)


def _calibration(findings: Findings) -> Chart:
    probabilities = findings.predicted.estimate
    truth = findings.truth
    is_binary = probabilities.shape[1] == 2
    if is_binary:
        confidence = probabilities[:, 1]
        came_true = truth == 1
    else:
        confidence = probabilities.max(1)
        came_true = probabilities.argmax(1) == truth
    num_bins = int(np.clip(len(truth) // _ROWS_PER_BIN, 1, _MAX_BINS))
    bins = np.array_split(np.argsort(confidence, kind="stable"), num_bins)
    mean_confidence = np.array([confidence[rows].mean() for rows in bins])
    share_true = np.array([came_true[rows].mean() for rows in bins])
    series = [
        Series("guide", 0, [0, 1], [0, 1]),
        Series("line", 0, mean_confidence, share_true),
        Series("dots", 0, mean_confidence, share_true),
    ]
    caption = "On the diagonal, a probability of 0.8 comes true 80% of the time."
    return Chart("Calibration", caption, "predicted probability", "share that came true", series)


def _errors_by_size(findings: Findings, wording: Wording) -> Chart:
    """Chart the mean error in bands of the examples' sizes, such as the nodes' degrees."""
    predicted = findings.predicted.decision
    if findings.target.classes is None:
        errors = np.abs(predicted - findings.truth)
        measure = "mean absolute error"
    else:
        errors = predicted != findings.truth
        measure = "share wrong"

    sizes = findings.sizes
    quantiles = np.arange(1, _SIZE_BANDS) / _SIZE_BANDS
    cuts = np.unique(np.quantile(sizes, quantiles, method="lower"))
    band_of_row = np.searchsorted(cuts, sizes)
    bands = [np.flatnonzero(band_of_row == band) for band in np.unique(band_of_row)]
    names = [_range_name(sizes[rows]) for rows in bands]
    positions = np.arange(len(bands))
    mean_errors = np.array([errors[rows].mean() for rows in bands])
    series = [
        Series("guide", 0, [-0.3, len(bands) - 0.7], [0, 0]),
        Series("line", 0, positions, mean_errors),
        Series("dots", 0, positions, mean_errors),
    ]
    caption = "Each band has about as many rows."
    return Chart(wording.size_title, caption, wording.size_axis, measure, series, x_names=names)


def _range_name(values: Array) -> str:
    lowest = values.min()
    highest = values.max()
    return str(lowest) if lowest == highest else f"{lowest}–{highest}"


def _embedding_map(findings: Findings) -> Chart | None:
    embedding = findings.embedding
    if embedding is None or min(embedding.shape) < 2:
        return None
    x, y = _on_principal_axes(embedding).T
    truth = findings.truth[: len(embedding)]
    classes = findings.target.classes
    if classes is None:
        cuts = np.unique(np.quantile(truth, [1 / 3, 2 / 3]))
        colours = np.searchsorted(cuts, truth)
        legend = [*(f"up to {cut:.3g}" for cut in cuts), "higher"]
    else:
        new_numbers, legend = _merge_rare_classes(truth, classes, COLOURS)
        colours = new_numbers[truth.astype(int)]
    series = [
        Series("dots", colour, x[colours == colour], y[colours == colour])
        for colour in range(len(legend))
    ]
    caption = (
        "The directions of the network's vectors on two principal axes, coloured by the truth."
    )
    return Chart("Embedding map", caption, "", "", series, legend, has_ticks=False)


def _on_principal_axes(embedding: Array) -> Array:
    """Return each row's direction, projected on the first two principal axes."""
    by_variance = np.argsort(-embedding.var(0), kind="stable")
    vectors = embedding[:, by_variance[:_MAX_EMBEDDING_CHANNELS]].astype(float)
    # Without unit lengths, a few long vectors would fill the map.
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    vectors -= vectors.mean(0)
    _, ascending_axes = np.linalg.eigh(vectors.T @ vectors)
    return vectors @ ascending_axes[:, [-1, -2]]


def _merge_rare_classes(truth: Array, classes: list[Any], most: int) -> tuple[Array, list[str]]:
    """Merge the rarest classes into "others", so that no more than `most` are left.

    Return each class's new number, and the name of each new number.
    """
    if len(classes) <= most:
        return np.arange(len(classes)), [str(name) for name in classes]
    sizes = np.bincount(truth.astype(int), minlength=len(classes))
    commonest_first = np.argsort(-sizes, kind="stable")
    kept = np.sort(commonest_first[: most - 1])
    new_numbers = np.full(len(classes), len(kept))
    new_numbers[kept] = np.arange(len(kept))
    return new_numbers, [*(str(classes[number]) for number in kept), "others"]


def confusion_matrix(findings: Findings) -> ConfusionMatrix | None:
    """Return None if the label is a number."""
    classes = findings.target.classes
    if classes is None:
        return None
    new_numbers, names = _merge_rare_classes(findings.truth, classes, _MAX_CLASSES)
    truth = new_numbers[findings.truth.astype(int)]
    predicted = new_numbers[findings.predicted.decision]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (truth, predicted), 1)
    return ConfusionMatrix(names, counts)
