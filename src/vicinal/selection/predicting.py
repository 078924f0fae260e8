"""Predicts every row of the user's table, at the end of a fit."""

import numpy as np
import polars as pl
import torch

from vicinal.arrays import Array
from vicinal.estimators import Ensemble
from vicinal.io import launch
from vicinal.io.mapped import stacked_frames
from vicinal.selection.choice import Choice
from vicinal.selection.refitting import Refit
from vicinal.tasks import Problem
from vicinal.tasks.keeping import with_kept
from vicinal.training import Run

_SAVED = -1


@torch.no_grad()
def predictions_of(
    choices: list[Choice], refit: Refit | None, kept: pl.DataFrame, run: Run
) -> pl.DataFrame:
    """A row in the split is predicted by a model that was scored, and any other by the refit.

    With folds, a test row is predicted by the fold that tests it.
    """
    first = choices[0]
    split = first.problem.split.column(len(first.problem.rows))
    for choice in choices:
        split.scatter(choice.problem.split.test, "test")

    def predict(problem: Problem, ensemble: Ensemble, rows: Array | slice) -> pl.DataFrame:
        data = problem.scoring_data
        examples = problem.rows.take(rows)
        outputs = ensemble.predict(data, examples, run)
        frames = problem.task.frames(data, examples, ensemble.targets, outputs, split[rows])
        # Other processes do their share of the work, but have no use for the rows.
        return stacked_frames(part if launch.is_main_process() else part.clear() for part in frames)

    has_split = split.is_not_null().to_numpy()
    if len(choices) == 1 and (refit is None or has_split.all()):
        predictions = predict(first.problem, first.ensemble, slice(None))
    else:
        scored_by = np.where(has_split | (refit is None), 0, _SAVED)
        for fold, choice in enumerate(choices):
            scored_by[choice.problem.split.test] = fold
        models: dict[int, Refit | Choice | None] = {_SAVED: refit, **dict(enumerate(choices))}
        parts = [
            (model.problem, model.ensemble, rows)
            for key, model in models.items()
            if model and len(rows := np.flatnonzero(scored_by == key))
        ]
        predictions = pl.concat([predict(*part) for part in parts], how="diagonal_relaxed")
        if refit and refit.problem.targets.width > first.problem.targets.width:
            # The scored model gave no chance to a class that came after its time.
            predictions = predictions.with_columns(pl.col("^probability_.*$").fill_null(0))
        if launch.is_main_process():
            predictions = predictions[np.concatenate([rows for *_, rows in parts]).argsort()]
    return with_kept(predictions, kept) if launch.is_main_process() else predictions
