"""Turns labels into the tensors that PyTorch's losses take."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.labels import Label

BLANK_CLASS = -100  # By default, `cross_entropy` ignores this class.


def label_tensor(labels: list[Label], values: Array) -> Tensor:
    """`values` is [rows, labels], with NaN for blanks. One label gives a vector."""
    if len(labels) > 1:
        return torch.from_numpy(values).float()
    if labels[0].classes is None:
        return torch.from_numpy(values[:, 0]).float()
    return torch.from_numpy(np.nan_to_num(values[:, 0], nan=BLANK_CLASS)).long()


def classes_of(labels: list[Label]) -> list[Any] | None:
    """Return the classes of a single label, or None for numbers or for several labels."""
    if len(labels) != 1 or labels[0].classes is None:
        return None
    return list(labels[0].classes)
