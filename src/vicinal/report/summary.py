"""Summarises a run: the verdict, the scores of the model and the baselines, and what was chosen."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from vicinal.data.criteria import CRITERIA
from vicinal.data.rankings import RANKING_MEASURES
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
    "ndcg_at_10": "nDCG@10",
    "recall_at_10": "recall@10",
    "source_mrr": "MRR by source",
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
    "rare_average_precision": "AP of the flagged class",
    "hits_at_20": "Hits@20",
    "mrr": "MRR",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
_SHOWN_OF_TRIPLES = {
    **{name: RANKING_MEASURES[name].title for name in ("mrr", "hits_at_1", "hits_at_3")},
    "hits_at_10": "Hits@10",
    "roc_auc": "ROC AUC",
}
_OF_A_WINDOW = "score", "baseline_score"
_BRIEF_SCORES = 2


class ScoreTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def score_table(metrics: dict[str, Any], *, is_brief: bool = False) -> ScoreTable:
    """With several seeds, each cell has a mean and a standard deviation.

    A brief table has only the scores that matter most, and only the best baselines.
    """
    part = "test" if metrics["test"] else "validation"
    judged_by = (metrics["verdict"] or {}).get("metric") or metrics["settings"].get("metric")
    titles = dict(_SHOWN_OF_TRIPLES if "hits_at_1" in metrics[part] else _SHOWN)
    if judged_by:
        titles.setdefault(judged_by, (CRITERIA.get(judged_by) or RANKING_MEASURES[judged_by]).title)
    names = [name for name in titles if name in metrics[part]]
    if "rare_average_precision" in names:
        names.remove("average_precision")
    if not names:
        return ScoreTable("There were too few labelled rows to score the model.", [], [])
    seeds = metrics.get("seeds")
    summaries = [seeds["mean"], seeds["std"]] if seeds else [metrics]
    baselines = {name: short_title(name) for name in metrics["baselines"]}
    if is_brief:
        names = _main_scores(names, judged_by)
    if is_brief and baselines:
        baselines = _best_baselines(summaries[0]["baselines"], part, names[0])
    models = {metrics["model"]: summaries}
    for name, title in baselines.items():
        models[title] = [each["baselines"][name] for each in summaries]
    rows = [
        [model, *(" ± ".join(render_figure(each[part][name]) for each in own) for name in names)]
        for model, own in models.items()
    ]
    return ScoreTable(_table_title(metrics, part), ["", *(titles[name] for name in names)], rows)


def _main_scores(names: list[str], judged_by: str | None) -> list[str]:
    """Put the score that the verdict judges by first, and keep one more."""
    preferred = [judged_by, *names]
    if "rare_average_precision" in names:  # Accuracy says little when a class is rare.
        preferred = [judged_by, "rare_average_precision", "roc_auc", *names]
    return sorted(names, key=preferred.index)[:_BRIEF_SCORES]


def _best_baselines(baselines: dict[str, Any], part: str, score: str) -> dict[str, str]:
    """Title the best one that the verdict is against, and any better one that is a graph model."""
    choose = min if score in CRITERIA and CRITERIA[score].is_error else max

    def best_of(names: Iterable[str]) -> str:
        return choose(names, key=lambda name: baselines[name][part][score])

    specs = {name: MODELS.get(name.replace("_", "-")) for name in baselines}
    references = [name for name, spec in specs.items() if spec is None or spec.is_reference]
    best = best_of(references or baselines)
    of_all = best_of([best, *baselines])
    return {of_all: f"{short_title(of_all)} (uses the graph)"} | {
        best: f"{short_title(best)} (best baseline)"
    }


def window_table(metrics: dict[str, Any]) -> ScoreTable:
    """List the score of each held-out window. There are no rows unless the task has windows."""
    windows = metrics.get("windows", [])
    measure = CRITERIA[windows[0]["metric"]].title if windows else ""
    rows = [
        [each["time"], each["part"], f"{each['rows']:,}", *(_cell(each[n]) for n in _OF_A_WINDOW)]
        for each in windows
    ]
    header = ["from", "part", "examples", metrics["model"], "baselines"]
    return ScoreTable(f"Window by window: {measure}", header, rows)


def _cell(score: float | None) -> str:
    return "" if score is None else render_figure(score)


def _table_title(metrics: dict[str, Any], part: str) -> str:
    wording = TASKS[metrics["task"]].wording
    if "seeds" in metrics:
        seeds = count(len(metrics["seeds"]["runs"]), "seed")
        return f"Means and standard deviations of the {part} scores, over {seeds}"
    if "folds" in metrics and metrics["settings"]["folds"]:
        return f"Mean scores over {len(metrics['folds'])} {part} folds"
    scored = count(metrics["rows"][part], f"{part} {wording.scored_unit}")
    in_folds = f", in {len(metrics['folds'])} folds" if "folds" in metrics else ""
    return f"Scores on {scored}{wording.scored_remark}{in_folds}"


def statement(metrics: dict[str, Any]) -> list[str]:
    """List the sentences that open the summary: the verdict, the coverage and the flag."""
    return [*_verdict_sentences(metrics), *_coverage_sentences(metrics), *_flag_sentences(metrics)]


def _verdict_sentences(metrics: dict[str, Any]) -> list[str]:
    verdict = metrics["verdict"]
    sentences = [verdict["sentence"]] if verdict else []
    if verdict and "seeds" in metrics:
        outcomes = Counter(
            run["verdict"]["outcome"] for run in metrics["seeds"]["runs"] if run["verdict"]
        )
        runs = outcomes.total()
        tally = ", ".join(f'"{outcome}" in {times}' for outcome, times in outcomes.most_common())
        sentences.append(f"That is the first of {runs} runs. Their verdicts are {tally}.")
    return sentences


def _coverage_sentences(metrics: dict[str, Any]) -> list[str]:
    test = metrics["test"]
    if "coverage" not in test:
        return []
    ranges = "intervals" if "rmse" in test else "label sets"
    wanted = f"{100 * metrics['settings']['coverage']:g}%"
    return [f"The {wanted} {ranges} hold the truth for {test['coverage']:.0%} of the test rows."]


def _flag_sentences(metrics: dict[str, Any]) -> list[str]:
    test = metrics["test"]
    of_first_label = next(iter(test.get("targets", {}).values()), test)
    if "threshold" not in metrics or "precision" not in of_first_label:
        return []
    outcome = "No test row of that class is flagged."
    if recall := of_first_label["recall"]:
        precision = of_first_label["precision"]
        outcome = f"On the test rows, precision is {precision:.3f} and recall is {recall:.3f}."
    flagged = f"{metrics['positive']!r} is flagged above a probability of"
    if len(test.get("targets", {})) > 1:
        flagged = f"For {next(iter(test['targets']))!r}, {flagged}"
    return [f"{flagged} {metrics['threshold']:.3g}. {outcome}"]


def saved_members(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """List the saved model's members, each with the settings that it was last fitted with."""
    refit = metrics["refit"]
    scored = {each["name"]: each["settings"] for each in metrics["chosen"]}
    members = [
        each for each in (refit["members"] if refit else metrics["chosen"]) if each["weight"]
    ]
    members.sort(key=lambda each: -each["weight"])
    return [each | {"settings": each["settings"] or scored[each["name"]]} for each in members]


def short_title(candidate: str) -> str:
    """Return a candidate's title without its article, for a row of a table."""
    return title_of(candidate).removeprefix("a ")


def render_brief(metrics: dict[str, Any]) -> str:
    """Write the verdict and the main scores. The command line prints this without --verbose."""
    opening = _verdict_sentences(metrics)
    if metrics.get("threshold") != 0.5:  # The user would not expect any other threshold.
        opening += _flag_sentences(metrics)
    lines = [*opening, ""] if opening else []
    return "\n".join([*lines, *_table_lines(score_table(metrics, is_brief=True))])


def render_summary(metrics: dict[str, Any]) -> str:
    opening = statement(metrics)
    lines = [*opening, ""] if opening else []
    lines += _table_lines(score_table(metrics))
    ceiling = metrics["wl_ceiling"]
    if ceiling and "with_cycles" in ceiling:
        lines += ["", ceiling_sentence(ceiling)]
    if "text_model" in metrics:
        lines += ["", text_model_sentence(metrics["text_model"])]
    if metrics["model"] == AUTO.name or metrics["refit"] or "folds" in metrics:
        lines += ["", chosen_sentence(metrics)]
    if metrics["model"] == AUTO.name:
        for each in saved_members(metrics):
            flags = flags_of(each["settings"], metrics["task"])
            lines.append(f"{each['weight']:6.0%}  {each['name']}  {flags}")
        lines.append("To train exactly this again, add --repeat with this run's metrics.json.")
    return "\n".join(lines)


def text_model_sentence(facts: dict[str, Any]) -> str:
    work = f"Loading {facts['name']}"
    if facts["texts_encoded"]:
        work += f" and encoding {count(facts['texts_encoded'], 'text')}"
    cached = "" if facts["texts_encoded"] else " Every text's vector was already in the cache."
    return (
        f"{work} took {facts['seconds']:.1f} seconds, which the time budget does not count.{cached}"
    )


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
    """Say what is saved, which rows it learnt from, and which rows were scored."""
    members = saved_members(metrics)
    sentence = f"The model is {members[0]['name']}."
    if metrics["model"] == AUTO.name and metrics["leaderboard"]:
        saved = f"a blend of {len(members)} models"
        if len(members) == 1:
            saved = title_of(members[0]["name"])
        sentence = f"Validation chose, and what is saved is {saved}."
    refitted = metrics["refit"]["members"] if metrics["refit"] else []
    are_refitted = [bool(each["settings"]) for each in refitted if each["weight"]]
    if any(are_refitted):
        wording = TASKS[metrics["task"]].wording
        rows = count(metrics["refit"]["rows"], f"labelled {wording.scored_unit}")
        what = "it" if all(are_refitted) else "part of it"
        sentence += f" After scoring, {what} was refitted on all {rows}."
    elif "folds" in metrics:
        sentence += " It is that of the first fold."
    if metrics["test"] and (metrics["refit"] or "folds" in metrics):
        sentence += (
            " The scores are those of the rows whose split is test, which are predicted by a model "
            "that they neither trained nor chose."
        )
    return sentence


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
    if settings.get("text_features"):
        shown.add("text_model")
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
