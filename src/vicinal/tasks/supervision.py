"""The labels of one split."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.labels import Label
from vicinal.data.metrics import Scores
from vicinal.data.splits import Split
from vicinal.data.targets import Targets
from vicinal.io import ranks


@dataclass(frozen=True)
class Supervision:
    targets: Targets
    truth: Array
    split: Split
    standardised: Tensor

    @classmethod
    def of(cls, labels: list[Label], split: Split) -> "Supervision":
        targets, truth = (
            Targets.fit(labels, split.train),
            np.column_stack([y.values for y in labels]),
        )
        return cls(targets, truth, split, targets.standardised(truth))

    def loss(self, outputs: Tensor, rows: Array) -> Tensor:
        """`outputs` are those of `rows`."""
        return self.targets.loss(outputs, self.standardised[rows].to(outputs.device))

    def shared_loss(self, outputs: Tensor, shares: list[Array]) -> Tensor:
        """From the outputs of this rank's share. The mean over the ranks is the whole batch's."""
        loss = self.loss(outputs, shares[ranks.rank()])
        if len(shares) == 1:
            return loss
        known = [int((~np.isnan(self.truth[rows])).sum()) for rows in shares]
        return loss * (len(shares) * known[ranks.rank()] / max(sum(known), 1))

    def validation_loss(self, outputs: Tensor, tempered: bool, rows: Array | None = None) -> float:
        """`outputs` are those of `rows`, by default the validation rows."""
        rows = self.split.validation if rows is None else rows
        if not tempered:
            return float(self.loss(outputs, rows))
        y = self.standardised[rows].to(outputs.device)
        return float(self.targets.tempered_losses(outputs, y).amin(0).sum() / (~y.isnan()).sum())

    def scores(self, calibrated: Targets, outputs: Tensor) -> dict[str, Scores]:
        """`outputs` are those of every row."""
        parts = self.split.held_out.items()
        return {name: calibrated.scores(outputs[rows], self.truth[rows]) for name, rows in parts}

    @property
    def sizes(self) -> dict[str, int]:
        return self.split.sizes

    def first_label(self) -> Label:
        return Label(
            self.targets.each[0].column, self.targets.each[0].classes, self.truth[:, 0].copy()
        )

    def constant(self) -> Tensor:
        return self.targets.constant_outputs(self.truth[self.split.train]).float()
