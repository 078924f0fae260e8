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


def wide_as(tensor: Tensor, like: Tensor) -> Tensor:
    return tensor.to(like.device, wide_dtype(like.dtype))
