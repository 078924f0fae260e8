"""The verdict, the scores beside the baselines', and what was chosen."""

from typing import Any, NamedTuple

from vicinal.defaults import FOR_MODEL, FOR_TASK
from vicinal.notes import count
from vicinal.options import JOB, fields_for, flag
from vicinal.selection.verdict import TITLES

# In order of preference for the headline.
_SHOWN = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
    "rare_average_precision": "AP of the rare class",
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
    names = [n for n in names if n != "average_precision" or f"rare_{n}" not in names]
    if not names:
        return Comparison("There were too few labelled rows to score the model.", [], [])
    contenders = {metrics["model"]: metrics}
    contenders |= {title_of(k): v for k, v in metrics["baselines"].items()}
    rows = [
        [who, *(render_figure(s[part][name]) for name in names)] for who, s in contenders.items()
    ]
    title = f"Scores on {count(metrics['rows'][part], f'{part} row')}"
    if metrics["task"] == "link":
        title = title.replace(" row", " link") + ", each with a non-link"
    if "folds" in metrics:
        title = f"Mean scores over {len(metrics['folds'])} {part} folds"
    return Comparison(title, ["", *(_SHOWN[name] for name in names)], rows)


def title_of(name: str) -> str:
    return TITLES.get(name, name).removeprefix("a ")


def render_summary(metrics: dict[str, Any]) -> str:
    title, header, rows = compare(metrics)
    table = [header, *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    ]
    lines = (
        [metrics["verdict"]["sentence"], "", title, *lines]
        if metrics["verdict"]
        else [title, *lines]
    )
    if (ceiling := metrics["wl_ceiling"]) and "with_cycles" in ceiling:
        lines += ["", ceiling_sentence(ceiling)]
    if metrics["model"] == "auto":
        lines += ["", chosen_sentence(metrics)]
        for each in metrics["chosen"]:
            flags = flags_of(each["settings"], metrics["task"]) if "settings" in each else ""
            lines += [f"{each['weight']:6.0%}  {each['name']}  {flags}"] * (each["weight"] > 0)
        lines += ["To train exactly this again, add --repeat with this run's metrics.json."]
    return "\n".join(lines)


def chosen_sentence(metrics: dict[str, Any]) -> str:
    chosen = [each for each in metrics["chosen"] if each["weight"]]
    if metrics["model"] != "auto" or not metrics["leaderboard"]:
        return f"The model is {chosen[0]['name']}."
    names = " and ".join(TITLES.get(each["name"], each["name"]) for each in chosen)
    names = f"a blend of {names}" if len(chosen) > 1 else names
    if all(each["is_baseline"] for each in chosen):
        return f"No graph network beat the baselines on validation, so what is saved is {names}."
    choice = names if len(chosen) == 1 else f"a blend of {len(chosen)} models"
    return f"On validation, auto chose {choice}."


def flags_of(settings: dict[str, Any], task: str) -> str:
    """Those that differ from the model's defaults. A member's own seed would change the split."""
    defaults = {each.name: each.default for group in JOB for each in fields_for(task, group)}
    defaults |= FOR_TASK[task] | FOR_MODEL.get(settings["model"], {})
    defaults |= {"input_dropout": 0.0, "structure": "none"}
    return " ".join(
        flag(name if value else f"no_{name}")
        if isinstance(value, bool)
        else f"{flag(name)} {value}"
        for name, value in settings.items()
        if value not in (None, defaults[name]) and not name.endswith(("_column", "seed"))
    )


def ceiling_sentence(ceiling: dict[str, Any]) -> str:
    def score(value: float) -> str:
        return f"{value:.1%} accuracy" if ceiling["metric"] == "accuracy" else f"RMSE {value:.3g}"

    depth = "any depth" if ceiling["rounds"] is None else count(ceiling["rounds"], "round")
    if not ceiling["clashing_rows"]:
        return (
            f"WL ceiling: message passing of {depth} can tell apart all rows whose labels differ."
        )
    sentence = (
        f"WL ceiling: on these columns, message passing of {depth} can at best reach "
        f"{score(ceiling['value'])} on the {ceiling['rows']:,} labelled rows, since "
        f"{ceiling['clashing_rows']:,} look the same as one with another label."
    )
    richer = ceiling.get("with_cycles")
    return sentence if richer is None else f"{sentence} With --cycles it is {score(richer)}."


def render_figure(value: float) -> str:
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e6 else f"{value:.3g}"
