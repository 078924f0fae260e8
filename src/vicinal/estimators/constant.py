"""Predicts the training rows' mean, or their class frequencies, for every example."""

from torch import Tensor

from vicinal.data.examples import Examples
from vicinal.estimators.base import Estimator
from vicinal.features.encoded import Encoded
from vicinal.store.checking import checked
from vicinal.store.records import ConstantRecord, State
from vicinal.training import History, Run


class Constant(Estimator):
    @property
    def passes_for_all_rows(self) -> int:
        return 1

    @property
    def reach(self) -> int | None:
        return 0

    def fit(self, data: Encoded, train: Examples, validation: Examples, run: Run) -> History:
        self._outputs = self.targets.constant_outputs(train.truth)
        return History(is_finished=True)

    def predict(self, data: Encoded, examples: Examples, run: Run) -> Tensor:
        return self._outputs.expand(len(examples), -1)

    def state(self) -> ConstantRecord:
        return {"outputs": self._outputs}

    def load(self, state: State) -> None:
        self._outputs = checked(ConstantRecord, state)["outputs"]
