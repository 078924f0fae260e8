"""The model's test scores beside its baselines'."""

from typing import Any, NamedTuple

_BASELINE_NAMES = {
    "no_graph": "without the graph",
    "constant": "constant guess",
    "biases": "source and target biases",
    "adamic_adar": "Adamic-Adar",
    "forest": "random forest",
}
# In order of preference for the headline.
_SHOWN = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
    "hits_at_20": "Hits@20",
    "mrr": "MRR",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


class Comparison(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def compare(metrics: dict[str, Any]) -> Comparison:
    part = "test" if metrics["test"] else "validation"
    names = [name for name in _SHOWN if name in metrics[part]]
    if not names:
        return Comparison("There were too few labelled rows to score the model.", [], [])
    contenders = {metrics["model"]: metrics}
    contenders |= {_BASELINE_NAMES.get(k, k): v for k, v in metrics["baselines"].items()}
    rows = [[who, *(_figure(s[part][name]) for name in names)] for who, s in contenders.items()]
    title = f"Scores on {metrics['rows'][part]:,} {part} rows"
    if "folds" in metrics:
        title = f"Mean scores over {len(metrics['folds'])} {part} folds"
    return Comparison(title, ["", *(_SHOWN[name] for name in names)], rows)


def render_summary(metrics: dict[str, Any]) -> str:
    title, header, rows = compare(metrics)
    table = [header, *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    ]
    return "\n".join([title, *lines])


def _figure(value: float) -> str:
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e6 else f"{value:.3g}"
