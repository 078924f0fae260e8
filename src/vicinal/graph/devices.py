"""Moves values to a device that may have no float64, as Apple's MPS has none."""

import torch
from torch import Tensor

from vicinal.kernels.precision import float64_device


def placed(values: Tensor, device: torch.device | str) -> Tensor:
    """`values` on the device, rounded to float32 only if it cannot hold them as they are."""
    device = torch.device(device)
    if values.dtype == torch.float64 and float64_device(device) != device:
        values = values.float()
    return values.to(device)
