"""Tells the user how training went, and what the saved model decides by."""

from functools import partial
from typing import Any

from vicinal.data.criteria import TWO_CLASSES
from vicinal.data.targets import Targets
from vicinal.features.ceiling import ceiling
from vicinal.io.text_model import TextModel
from vicinal.notes import Notes, count
from vicinal.options import TFIDF, no_effect
from vicinal.selection.calibration import FEWEST_RARE_ROWS
from vicinal.selection.choice import Choice
from vicinal.selection.scoring import pooled, pooled_truth
from vicinal.settings import Request
from vicinal.training import Run

_DIVERGED = 3  # Training has diverged if it ends with this many times its first loss.


def wl_ceiling(choice: Choice) -> dict[str, Any] | None:
    problem = choice.problem
    spec = choice.lead.settings.spec
    if not spec.is_network and (spec.is_reference or choice.lead.estimator.uses_labels):
        return None
    data = problem.scoring_data
    return ceiling(
        partial(problem.task.wl_classes, data),
        choice.lead.estimator.wl_rounds,
        problem.targets.each[0].as_label(problem.rows.truth[:, 0]),
        lambda rows: problem.task.names(data, problem.rows.take(rows)),
    )


def describe_training(choice: Choice, is_refit_cut_short: bool, run: Run) -> None:
    notes = run.notes
    request = choice.problem.request
    lead = choice.lead
    history = lead.history
    losses = history.training
    if losses and not request.is_auto:
        epochs = count(len(losses), "epoch")
        notes.say(f"Trained {lead.name} for {epochs}, and kept epoch {history.best_epoch}.")
        if history.validation and history.best_epoch == lead.settings.epochs > 1:
            notes.say("Validation was still improving. More --epochs may help.")
    if len(losses) > 1 and min(losses[1:][-5:]) > _DIVERGED * losses[0]:
        notes.warn("Training diverged: its loss ended far above its start. Lower --lr.")
    if run.checkpoint.stopped_early:
        notes.warn("Interrupted, so this is the best model so far.")
    elif (
        is_refit_cut_short
        or choice.left_out
        or any(c.history.out_of_time for c in choice.candidates.values())
    ):
        tell = notes.detail if request.is_auto else notes.warn
        tell("The time budget cut training short, so a rerun may differ (see --repeat).")
    if choice.left_out:
        names = dict.fromkeys(each.name for each in choice.left_out)
        notes.detail(f"There was no time for {', '.join(names)}.")
    if better := choice.better_but_too_slow:
        notes.warn(
            f"There was no time for {' or '.join(better)} to predict every "
            "row, so a model that did worse on validation was saved. Give a longer --time-budget."
        )
    for remark in lead.estimator.remarks():
        notes.detail(remark)


def describe_decisions(targets: Targets, choices: list[Choice], notes: Notes) -> None:
    request = choices[0].problem.request
    decisions = request.decisions
    is_by_default = (decisions.threshold, decisions.min_precision, decisions.metric) == (None,) * 3
    for target in targets.each:
        if target.classes and target.threshold != 0.5:
            reason = (
                f"A class of {target.column!r} is rare, so"
                if is_by_default
                else f"For {target.column!r},"
            )
            notes.detail(
                f"{reason} {target.classes[target.flagged]!r} is predicted above a probability of "
                f"{target.flag_threshold:.3g}."
            )
        if target.radius is None and request.settings.coverage:
            notes.say(f"{target.column!r} has too few validation rows for --coverage.")
    if decisions.min_precision is not None:
        _warn_of_missed_precision(choices, decisions.min_precision, notes)


def _warn_of_missed_precision(choices: list[Choice], wanted: float, notes: Notes) -> None:
    predicted = pooled(choices, lambda each: each.weights, "validation")
    truth = pooled_truth(choices, "validation")
    for target, own, y in zip(choices[0].targets.each, predicted, truth.T, strict=True):
        if target.kind != TWO_CLASSES:
            continue
        is_positive = y == target.flagged
        if min(is_positive.sum(), (y == 1 - target.flagged).sum()) < FEWEST_RARE_ROWS:
            notes.warn(
                f"{target.column!r} has too few validation rows of a class to measure precision, "
                f"so rows are flagged above a probability of {wanted:g}."
            )
        elif not (is_positive & (own.decision == target.flagged)).any():
            notes.warn(
                f"No threshold for {target.column!r} reaches a precision of {wanted:g} on "
                "validation, so few rows or none are flagged. Lower --min-precision."
            )


def used_text_model(request: Request, run: Run) -> TextModel | None:
    """Return the text model if it encodes any column, and warn if it was given in vain."""
    if run.text_model is None:
        return None
    if request.text_form == TFIDF:
        run.notes.warn(no_effect("text_model", "with --text-features tfidf"))
    elif not run.text_model.has_columns:
        run.notes.warn(no_effect("text_model", "here, since no model takes a column of text"))
    else:
        return run.text_model
    return None


def text_model_facts(model: TextModel) -> dict[str, Any]:
    return {
        "name": model.record["name"],
        "revision": model.record["revision"],
        "texts_encoded": model.texts_encoded,
        "seconds": round(model.seconds, 1),
    }


def flag_of(targets: Targets, request: Request) -> dict[str, Any]:
    """Return the class of the first label that is flagged and its threshold, if it has two."""
    target = targets.each[0]
    if target.kind != TWO_CLASSES or not target.classes or not request.task.takes_label:
        return {}
    return {"positive": target.classes[target.flagged], "threshold": target.flag_threshold}
