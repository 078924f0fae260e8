"""What every task must do."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.criteria import CRITERIA
from vicinal.data.drift import Drift
from vicinal.data.examples import Examples
from vicinal.data.metrics import RARE, Scores
from vicinal.data.profile import Profile
from vicinal.data.rankings import Lists
from vicinal.data.target import Predicted
from vicinal.data.targets import Outputs, Targets
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.options import ColumnRoles, Recipe
from vicinal.settings import Request, Sources
from vicinal.store.records import State
from vicinal.tasks.forms import Form, HeldSample
from vicinal.tasks.holding import Holder
from vicinal.tasks.keeping import with_kept
from vicinal.tasks.problem import Part, Problem, Problems, Traits
from vicinal.training import Run

Recipes: TypeAlias = dict[str, Recipe]

_OTHER_COLUMNS = 4  # This allows for the ids and ranges beside a row's outputs.
_TASKS_WITH_OPTION = {
    "pairs": "`fit link` or `fit edge`",
    "top": "`fit link`",
    "for": "`fit node`, `fit link` or `fit future`",
    "repeats": "`fit link`",
}


class Query(NamedTuple):
    """One call of `predict`, `embed` or `explain`."""

    sources: Sources
    roles: ColumnRoles
    run: Run
    pairs: Any = None
    top: int | None = None
    keep: tuple[str, ...] = ()
    ids: Any = None  # Only these are predicted, or are the sources that `top` is wanted for.
    repeats: bool | None = None
    at: Any = None  # This is the present, for a database.
    already_read: Any = None  # If the tables are held, this stands in for the `sources`.
    drift: Drift | None = None  # This is shown the tables that are read.


class Question(NamedTuple):
    """New tables, as far as they have been read."""

    data: Any
    examples: Examples
    run: Run  # Only the first part of a file that is read in parts makes notes.
    kept: pl.DataFrame | None = None  # These are the --keep columns of the examples.


class Periods(NamedTuple):
    """The stretches of time that some examples fall in."""

    numbers: Array
    names: list[str]


class Task(ABC):
    """An instance holds what it learnt of the tables, and is saved with the model."""

    # This is the option of `explain` that picks one example.
    example_option: ClassVar[str]
    # It takes these options of `predict`, among those that say what is asked.
    query_options: ClassVar[tuple[str, ...]] = ()
    # Each of auto's candidates first trains for this many full-batch epochs.
    first_rung_epochs: ClassVar[int]
    # This model is any of the task's networks with the graph taken away.
    network_without_graph: ClassVar[str | None] = "mlp"
    # Whether auto spends spare time on the best networks again, with other seeds.
    tries_more_seeds: ClassVar[bool] = True

    # Fitting

    @classmethod
    @abstractmethod
    def problems(cls, request: Request, run: Run) -> Problems:
        """Read the tables, and split their rows."""

    @abstractmethod
    def candidates(self, problem: Problem, budget: float) -> Recipes:
        """List what auto tries, with the likeliest first."""

    @abstractmethod
    def baselines(self, problem: Problem) -> Recipes:
        """List the baselines, apart from the network without the graph."""

    def variants(self, problem: Problem, run: Run) -> Recipes:
        """List the forms of the model that the user named. Validation keeps one."""
        return {problem.request.model: {}}

    def epoch_seconds(self, problem: Problem) -> float:
        """Estimate the least time that a network must train for before it can be stopped."""
        return 0.0

    def text_probe(self, problem: Problem) -> Recipe:
        """Name a quick model, which auto fits on each form of the text to choose among them."""
        return {"model": "linear"}

    def traits_with_text(self, problem: Problem, form: str) -> Traits:
        """Say what the data is like with only this form of its text."""
        return problem.traits

    def with_cycles(self, recipes: Recipes) -> Recipes:
        """List the forms of some candidates that take cycle features."""
        first_two = list(recipes.items())[:2]
        return {f"{name} with cycles": {**recipe, "cycles": True} for name, recipe in first_two}

    def wl_classes(self, data: Any, rounds: int | None, with_cycles: bool) -> Array | None:
        """Number the seeds, so that those which message passing cannot tell apart are equal.

        Return None if that is not known.
        """
        return None

    # Scoring and reporting

    def scores(self, targets: Targets, predicted: list[Predicted], truth: Array) -> Scores:
        return targets.scores(predicted, truth)

    def count(self, examples: Examples) -> int:
        """Count the examples as the user would."""
        return len(examples)

    def offered_metrics(self) -> Collection[str]:
        """List the values of --metric that `scores` can give."""
        return [name for name in CRITERIA if name != "mrr"]

    def lists(self, problem: Problem, part: Part) -> Lists | None:
        """Return the lists that a part's examples are ranked in, if users look at rankings."""
        return None

    def units(self, examples: Examples) -> Array | None:
        """Number the examples so that those of one thing are equal, if a thing has several.

        The blend and the verdict then count whole things, since their examples are alike.
        """
        return None

    def novelty(self, data: Any, examples: Examples) -> Array | None:
        """Say how unlike the training rows each example is, if that is known. See `Outputs`."""
        return None

    def periods(self, examples: Examples) -> Periods | None:
        """Divide the examples by time, if their scores should be shown for each period."""
        return None

    def verdict_metric(self, problem: Problem) -> str:
        """Choose a measure that a constant guess cannot do well on."""
        target = problem.targets.each[0]
        if target.classes is None:
            return "rmse"
        y = problem.train.truth[:, 0]
        y = y[~np.isnan(y)].astype(int)
        majority = np.bincount(y).max() / len(y)
        if target.width == 2:
            return "average_precision" if majority > 1 - RARE else "roc_auc"
        return "balanced_accuracy" if majority > 1 - 2 * RARE else "accuracy"

    def with_edges_shuffled(self, problem: Problem) -> Any:
        """Return the scoring data with a graph that can say nothing, or None if there is none."""
        return None

    @abstractmethod
    def names(self, data: Any, examples: Examples) -> list[str]:
        """Name the examples as the user knows them."""

    @abstractmethod
    def sizes(self, data: Any, examples: Examples) -> Array:
        """Return the degree or the size of each example, which the report plots errors by."""

    def smiles(self, data: Any, examples: Examples) -> list[str] | None:
        """Return the examples' molecules, if they are molecules, for the report to draw."""
        return None

    @abstractmethod
    def columns(
        self,
        data: Any,
        examples: Examples,
        targets: Targets,
        predicted: list[Predicted],
        split: list[pl.Series],
    ) -> list[pl.Series]:
        """Lay out rows of predictions. `split` is their column of that name, if they have one."""

    def frames(
        self,
        data: Any,
        examples: Examples,
        targets: Targets,
        outputs: Outputs,
        split: pl.Series | None = None,
        kept: pl.DataFrame | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Yield the predictions as a table, in parts of bounded memory."""
        outputs = outputs._replace(novelty=self.novelty(data, examples))

        def frame(rows: slice) -> pl.DataFrame:
            own_split = [] if split is None else [split[rows]]
            predicted = targets.predicted(outputs.take(rows))
            columns = self.columns(data, examples.take(rows), targets, predicted, own_split)
            return with_kept(pl.DataFrame(columns), pl.DataFrame() if kept is None else kept[rows])

        return scratch.map_parts(
            frame, scratch.slices(len(examples), targets.width + _OTHER_COLUMNS)
        )

    # Using a saved model

    @abstractmethod
    def read(self, query: Query, ensemble: Ensemble) -> Iterator[Question]:
        """Read new tables as the training tables were read: whole, or a part at a time."""

    @abstractmethod
    def read_example(self, query: Query, ensemble: Ensemble, which: Any) -> Question:
        """Read new tables, for the one example that the value of `example_option` picks."""

    def predict(self, query: Query, ensemble: Ensemble) -> Iterator[pl.DataFrame]:
        for question in self.read(query, ensemble):
            yield from self.answer(question, query, ensemble)

    def answer(
        self, question: Question, query: Query, ensemble: Ensemble
    ) -> Iterator[pl.DataFrame]:
        data, examples, run, kept = question
        suited = ensemble.suited_to(data, run.notes)
        outputs = suited.predict(data, examples, run)
        return self.frames(data, examples, suited.targets, outputs, kept=kept)

    def hold(self, query: Query, ensemble: Ensemble) -> Holder:
        """Read the query's tables, and keep them for later queries."""
        raise InputError("This model has nothing to hold. Give it the graphs with each call.")

    @abstractmethod
    def form(self, ensemble: Ensemble, held: HeldSample | None) -> Form:
        """Describe what the model can be asked, with an example."""

    def check_query(self, query: Query) -> None:
        """Refuse whatever the task has no use for."""
        given = {"pairs": query.pairs, "top": query.top, "for": query.ids, "repeats": query.repeats}
        for name, value in given.items():
            if value is not None and name not in self.query_options:
                raise InputError(f"--{name} needs a model from {_TASKS_WITH_OPTION[name]}.")

    @abstractmethod
    def embed(self, query: Query, ensemble: Ensemble) -> Iterator[pl.DataFrame]:
        """Yield the lead member's vectors as a table, in parts."""

    # Saving

    @abstractmethod
    def profile(self, problem: Problem, ensemble: Ensemble) -> Profile:
        """Describe the tables that fitting saw, so that drift from them can be found."""

    @abstractmethod
    def state(self, ensemble: Ensemble) -> State:
        """Return what this ensemble needs the task to remember."""

    @classmethod
    @abstractmethod
    def load(cls, state: State) -> Self:
        """Rebuild the task from its `state`."""


def embedding_columns(h: Tensor) -> list[pl.Series]:
    return [pl.Series(f"embedding_{k}", column) for k, column in enumerate(h.cpu().numpy().T)]
