"""What every model must do."""

from abc import ABC, abstractmethod
from typing import Any, Self

from torch import Tensor

from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.features.columns import ColumnEncoders
from vicinal.features.screens import Screen, general_screens
from vicinal.settings import Settings
from vicinal.store.records import State
from vicinal.training import History, Run


class Estimator(ABC):
    """One class fits, predicts, saves and loads.

    `data` is `EncodedTables`, `EncodedGraphs` or `EncodedDatabase`, by the task's family. It holds
    only what the task lets a model see.
    """

    # The report says this of its validation curve, if that is not the training loss.
    stopping_measure = ""
    # If a refit keeps most of what was learnt, `fit` sets this to the time that the rest takes.
    refit_seconds: float | None = None
    # This turns the data into its inputs, if it needs an encoder of its own.
    encoder: Any = None

    def __init__(self, settings: Settings, targets: Targets) -> None:
        self.settings = settings
        self.targets = targets

    @abstractmethod
    def fit(self, data: Any, train: Examples, validation: Examples, run: Run) -> History:
        """Learn from `train`, and choose on `validation`, which may be empty.

        If the history is not finished, a search may call this again to go on.
        """

    @abstractmethod
    def predict(self, data: Any, examples: Examples, run: Run) -> Tensor:
        """Return [examples, targets.width] on the CPU: logits, or standardised numbers."""

    @abstractmethod
    def state(self) -> State:
        """Return what was learnt, as dictionaries and lists of JSON values and tensors."""

    @abstractmethod
    def load(self, state: State) -> None:
        """Take up a `state` in place of fitting."""

    def prepare(self, data: Any, train: Examples, validation: Examples, run: Run) -> None:  # noqa: B027
        """Do the part of `fit` that other models share, so that a search can time it apart."""

    def take_choices(self, earlier: Self) -> None:  # noqa: B027
        """Before a fit that has no validation rows, take over what `earlier` chose on its own."""

    def continue_from(self, earlier: Self) -> None:  # noqa: B027
        """If possible, start from what `earlier` learnt, whose task had the same encoders."""

    def can_be_saved(self, data: Any) -> bool:
        """Say whether `predict` will have its inputs later. If not, it is only compared with."""
        return True

    @property
    def passes_for_all_rows(self) -> int | None:
        """How many times as long it takes to predict every row as a few. None is in proportion."""
        return None

    @property
    def uses_labels(self) -> bool:
        """Whether it takes known labels as inputs, which the model file must then hold."""
        return False

    @property
    def columns_by_table(self) -> dict[str, ColumnEncoders]:
        """Its own encoders of any tables' columns, beside those that its task has."""
        return {}

    @property
    def reach(self) -> int | None:
        """An output depends only on the edges of nodes that are fewer hops away than this.

        It is None if there is no such limit, or none is known.
        """
        return None

    @property
    def wl_rounds(self) -> int | None:
        """The rounds of WL refinement that bound what it can tell apart. None is all of them."""
        return self.settings.wl_rounds

    def embed(self, data: Any, run: Run) -> Tensor:
        """Return a vector for each node by its global number, or for each whole graph."""
        raise InputError(f"--model {self.settings.model} has no embeddings. Fit one such as gcn.")

    @property
    def attends(self) -> bool:
        """Whether it has layers with attention weights."""
        return False

    def attention(self, data: Any, run: Run) -> list[Any]:
        """If it `attends`, return what `GNN.attention` does, with global node numbers."""
        raise InputError(f"--model {self.settings.model} has no attention weights.")

    def embed_examples(self, data: Any, examples: Examples, run: Run) -> Tensor | None:
        """Return a vector for each example, for the report's map, if it has any."""
        return None

    def screens(self, data: Any, run: Run) -> list[Screen]:
        """List the screens that make a link model's shortlists, with the most telling first."""
        return general_screens(data, self.settings.spec.uses_graph)

    def ranks_by_first_screen(self, data: Any) -> bool:
        """Say whether the first screen puts a source's targets in the order that `predict` does."""
        return False

    def bias_terms(self, data: Any, example: Examples) -> Tensor | None:
        """If it starts from biases, return [3, width]: the mean, the source's and the target's."""
        return None

    def remarks(self) -> list[str]:
        """List anything that the user should know about this fitted model."""
        return []
