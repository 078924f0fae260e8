"""Summarises a run: the verdict, the scores of the model and the baselines, and what was chosen."""

from typing import Any, NamedTuple

from vicinal.notes import count
from vicinal.options import (
    GROUPS,
    SplitOptions,
    fields_for,
    flag,
    format_fanout,
    option_names,
    take,
)
from vicinal.registry import AUTO, MODELS, TASKS
from vicinal.selection.verdict import title_of
from vicinal.settings import Settings

# These scores are shown, in this order.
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


class ScoreTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def score_table(metrics: dict[str, Any]) -> ScoreTable:
    part = "test" if metrics["test"] else "validation"
    names = [name for name in _SHOWN if name in metrics[part]]
    if "rare_average_precision" in names:
        names.remove("average_precision")
    if not names:
        return ScoreTable("There were too few labelled rows to score the model.", [], [])
    models = {metrics["model"]: metrics}
    models |= {short_title(name): scores for name, scores in metrics["baselines"].items()}
    rows = [
        [model, *(render_figure(scores[part][name]) for name in names)]
        for model, scores in models.items()
    ]
    wording = TASKS[metrics["task"]].wording
    scored = count(metrics["rows"][part], f"{part} {wording.scored_unit}")
    title = f"Scores on {scored}{wording.scored_remark}"
    if "folds" in metrics:
        title = f"Mean scores over {len(metrics['folds'])} {part} folds"
    return ScoreTable(title, ["", *(_SHOWN[name] for name in names)], rows)


def short_title(candidate: str) -> str:
    """Return a candidate's title without its article, for a row of a table."""
    return title_of(candidate).removeprefix("a ")


def render_summary(metrics: dict[str, Any]) -> str:
    lines = [metrics["verdict"]["sentence"], ""] if metrics["verdict"] else []
    lines += _table_lines(score_table(metrics))
    ceiling = metrics["wl_ceiling"]
    if ceiling and "with_cycles" in ceiling:
        lines += ["", ceiling_sentence(ceiling)]
    if metrics["model"] == AUTO.name:
        lines += ["", chosen_sentence(metrics)]
        for each in metrics["chosen"]:
            if each["weight"]:
                flags = flags_of(each["settings"], metrics["task"])
                lines.append(f"{each['weight']:6.0%}  {each['name']}  {flags}")
        lines.append("To train exactly this again, add --repeat with this run's metrics.json.")
    return "\n".join(lines)


def _table_lines(table: ScoreTable) -> list[str]:
    rows = [table.header, *table.rows] if table.rows else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [table.title]
    for name, *figures in rows:
        name_width, *figure_widths = widths
        cells = [name.ljust(name_width), *map(str.rjust, figures, figure_widths)]
        lines.append("  ".join(cells))
    return lines


def chosen_sentence(metrics: dict[str, Any]) -> str:
    chosen = [each for each in metrics["chosen"] if each["weight"]]
    if metrics["model"] != AUTO.name or not metrics["leaderboard"]:
        return f"The model is {chosen[0]['name']}."
    names = " and ".join(title_of(each["name"]) for each in chosen)
    if len(chosen) > 1:
        names = f"a blend of {names}"
    if all(each["is_baseline"] for each in chosen):
        return f"No graph network beat the baselines on validation, so what is saved is {names}."
    choice = names if len(chosen) == 1 else f"a blend of {len(chosen)} models"
    return f"On validation, auto chose {choice}."


def flags_of(settings: dict[str, Any], task: str) -> str:
    """Write the settings that differ from the model's defaults as flags.

    A member's own seed is left out, since as a flag it would change the split.
    """
    defaults = {
        **{each.name: each.default for group in GROUPS for each in fields_for(None, group)},
        **TASKS[task].defaults,
        **MODELS[settings["model"]].defaults,
        "structure": "none",
    }
    has_time = bool(settings.get("time_column"))
    resolved = take(Settings, settings, family=TASKS[task].family, has_time=has_time)
    shown = {"model", *resolved.effective_options, *option_names(SplitOptions)}
    if settings.get("fanout") not in (None, "off"):
        settings = settings | {"fanout": format_fanout(resolved.fanout_by_layer)}
    flags = []
    for name, value in settings.items():
        if name not in shown or value in (None, defaults[name]) or name.endswith("_column"):
            continue
        if isinstance(value, bool):
            flags.append(flag(name if value else f"no_{name}"))
        else:
            flags.append(f"{flag(name)} {value}")
    return " ".join(flags)


def ceiling_sentence(ceiling: dict[str, Any]) -> str:
    """State the WL ceiling, which is the best score that message passing could reach."""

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
    with_cycles = ceiling.get("with_cycles")
    if with_cycles is not None:
        sentence += f" With --cycles it is {score(with_cycles)}."
    return sentence


def render_figure(value: float) -> str:
    """Write three decimals, or three significant digits for a very small or very large value."""
    is_moderate = value == 0 or 0.01 <= abs(value) < 1e6
    return f"{value:.3f}" if is_moderate else f"{value:.3g}"
