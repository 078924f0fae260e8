"""The labels of one split."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from vicinal.tasks.labels import Label
from vicinal.tasks.metrics import Array, Scores
from vicinal.tasks.splits import Split
from vicinal.tasks.targets import Targets


@dataclass(frozen=True)
class Supervision:
    targets: Targets
    truth: Array
    split: Split
    _standardised: Tensor

    @classmethod
    def of(cls, labels: list[Label], split: Split) -> "Supervision":
        targets, truth = (
            Targets.fit(labels, split.train),
            np.column_stack([y.values for y in labels]),
        )
        return cls(targets, truth, split, targets.standardised(truth))

    def loss(self, outputs: Tensor, rows: Array) -> Tensor:
        """`outputs` are those of `rows`."""
        return self.targets.loss(outputs, self._standardised[rows].to(outputs.device))

    def scores(self, outputs: Tensor) -> dict[str, Scores]:
        """`outputs` are those of every row."""
        parts = self.split.held_out.items()
        return {name: self.targets.scores(outputs[rows], self.truth[rows]) for name, rows in parts}

    def summary(self, outputs: Tensor, baselines: dict[str, Tensor]) -> Scores:
        constant = self.targets.constant_outputs(self.truth[self.split.train])
        baselines = baselines | {"constant": constant.expand(len(outputs), -1)}
        others = {name: self.scores(each) for name, each in baselines.items()}
        return self.scores(outputs) | {"baselines": others, "rows": self.split.sizes}
