"""Dropout's mask, as a pure function of (seed, row, column).

No mask is stored, threads need no generator, and every back end drops the same cells.
"""

import torch
from torch import Tensor

ROW_STEP = 0x2545F491
COLUMN_STEP = 0x61C88647
# MurmurHash3's 32-bit finaliser, as (right shift, multiplier). Its last shift leaves the high
# bits, the only ones we use, unchanged.
MIXING_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35))
UNIFORM_BITS = 24
_LOW_32 = 0xFFFFFFFF


def scale(rate: float) -> float:
    """What kept cells are multiplied by, so that the expectation is unchanged."""
    return 1 / (1 - rate) if rate < 1 else 0.0


def kept(like: Tensor, rate: float, seed: int) -> Tensor:
    """Which cells of a matrix survive."""
    rows, columns = (torch.arange(size, device=like.device) for size in like.shape)
    bits = _mix(_mix(rows * ROW_STEP + seed)[:, None] + columns * COLUMN_STEP)
    uniform = (bits >> (32 - UNIFORM_BITS)).float() / 2**UNIFORM_BITS
    return uniform.to(torch.promote_types(like.dtype, torch.float32)) >= rate


def _mix(bits: Tensor) -> Tensor:
    bits = bits & _LOW_32
    for shift, multiplier in MIXING_ROUNDS:
        bits = ((bits ^ (bits >> shift)) * multiplier) & _LOW_32
    return bits
