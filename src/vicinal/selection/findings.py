"""What the report shows of the held-out rows."""

from typing import Any, NamedTuple

import numpy as np
import torch

from vicinal.arrays import Array
from vicinal.data.bounds import sides_of
from vicinal.data.examples import Examples
from vicinal.data.target import Predicted, Target
from vicinal.selection.choice import Choice
from vicinal.training import History

_MISTAKES = 12
_MAPPED = 1000
_SIGNS = {1: ">", -1: "<"}


class Mistake(NamedTuple):
    name: str
    truth: Any
    sign: str  # If the truth is a bound, this is < or >.
    prediction: Any
    probability: float | None
    smiles: str | None


class Findings(NamedTuple):
    """These concern the first target, on the test rows or else the nearest part that has labels."""

    part: str
    target: Target
    truth: Array
    predicted: Predicted
    sizes: Array
    mistakes: list[Mistake]
    embedding: Array | None  # It has a row for each of the first examples.
    histories: dict[str, History]
    stopping_measure: str


class _Sample(NamedTuple):
    """One fold's labelled examples of a part, in a random order."""

    choice: Choice
    data: Any
    examples: Examples
    predicted: Predicted


@torch.no_grad()
def findings_of(choices: list[Choice]) -> Findings:
    first = choices[0]
    target = first.targets.each[0]
    part = next(
        name
        for name in ("test", "validation", "train")
        if not np.isnan(getattr(first.problem, name).truth[:, 0]).all()
    )
    samples = [_sample(choice, part) for choice in choices]
    sizes = [each.choice.problem.task.sizes(each.data, each.examples) for each in samples]
    mistakes = [mistake for each in samples for mistake in _worst_mistakes(each)]
    mistakes.sort(key=lambda each: -each[0])

    lead = first.lead
    mapped = samples[0].examples.take(slice(_MAPPED))
    embedding = lead.estimator.embed_examples(samples[0].data, mapped, lead.run)
    return Findings(
        part=part,
        target=target,
        truth=np.concatenate([each.examples.truth[:, 0] for each in samples]),
        predicted=Predicted.joined([each.predicted for each in samples]),
        sizes=np.concatenate(sizes),
        mistakes=[mistake for _, mistake in mistakes[:_MISTAKES]],
        embedding=None if embedding is None else embedding.cpu().numpy(),
        histories={
            name: each.history
            for name, each in first.candidates.items()
            if each.history.training and (name in first.weights or each is lead)
        },
        stopping_measure=lead.estimator.stopping_measure,
    )


def _sample(choice: Choice, part: str) -> _Sample:
    problem = choice.problem
    examples = getattr(problem, part)
    rows = np.random.default_rng(0).permutation(len(examples))
    rows = rows[~np.isnan(examples.truth[rows, 0])]
    data = problem.scoring_data if part == "test" else problem.data
    if part == "train":
        outputs = choice.ensemble.predict(data, examples, choice.lead.run)
        outputs = outputs._replace(novelty=problem.task.novelty(data, examples))
    else:
        outputs = choice.outputs(choice.weights, "test" if part == "test" else "validation")
    predicted = choice.targets.predicted(outputs.take(rows))[0]
    return _Sample(choice, data, examples.take(rows), predicted)


def _worst_mistakes(sample: _Sample) -> list[tuple[float, Mistake]]:
    """List the worst mistakes, each with the size of its error."""
    task = sample.choice.problem.task
    target = sample.choice.targets.each[0]
    truth = sample.examples.truth[:, 0]
    estimate, decided, _ = sample.predicted
    errors = target.errors(estimate, truth)
    rows = np.argsort(-errors, kind="stable")
    rows = rows[decided[rows] != truth[rows]][:_MISTAKES]
    worst = sample.examples.take(rows)
    names = task.names(sample.data, worst)
    smiles = task.smiles(sample.data, worst)

    sides = sides_of(truth) * target.has_bounds

    def shown(value: float) -> Any:
        return float(value) if target.classes is None else target.classes[int(value)]

    def mistake(place: int, row: int) -> Mistake:
        return Mistake(
            name=names[place],
            truth=shown(truth[row]),
            sign=_SIGNS.get(sides[row], ""),
            prediction=shown(decided[row]),
            probability=float(estimate[row, decided[row]]) if target.classes else None,
            smiles=smiles[place] if smiles else None,
        )

    return [(float(errors[row]), mistake(place, row)) for place, row in enumerate(rows)]
