"""Node arrays may have 16 bits. Sums, parameters and values on arcs never have fewer than 32."""

from typing import TypeVar

import torch
from torch import Tensor

NARROW = torch.bfloat16, torch.float16

MaybeTensor = TypeVar("MaybeTensor", Tensor, Tensor | None)


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in NARROW else dtype


def wide(tensor: MaybeTensor) -> MaybeTensor:
    return tensor.float() if tensor is not None and tensor.dtype in NARROW else tensor


def float64_device(device: torch.device) -> torch.device:
    """This device if it has float64, and otherwise the CPU. Apple's MPS has none."""
    try:
        torch.empty(1, dtype=torch.float64, device=device)
    except (TypeError, RuntimeError):
        return torch.device("cpu")
    return device


def wide_as(tensor: Tensor, like: Tensor) -> Tensor:
    return tensor.to(like.device, wide_dtype(like.dtype))
