"""The back ends under test. Without a GPU, Triton's interpreter runs its kernels."""

import os
from unittest.mock import patch

import pytest
import torch
from torch.testing import assert_close

from vicinal.kernels import Csr, reference
from vicinal.kernels.cpu import launch as cpu_launch
from vicinal.kernels.cpu import norms

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"


def one_tiling():
    """Return a context in which the CPU's kernels cover every width with masked tiles of 16 lanes.

    Each tiling of a kernel takes half a second to compile, and the tests meet hundreds of them.
    """
    own_tiling = cpu_launch._tiling

    def tiling(heads, channels, dtype, tile_bytes):
        if tile_bytes == norms._WHOLE_ROW_BYTES:
            return own_tiling(heads, channels, dtype, tile_bytes)
        return cpu_launch._Tiling(heads=1, lanes=16, is_ragged=True, last_lanes=0)

    return patch.object(cpu_launch, "_tiling", tiling)


def gpu():
    pytest.importorskip("triton")
    from vicinal.kernels.gpu import functions, launch, segments

    if DEVICE == "cpu":  # the interpreter's time goes by the programs and their steps
        launch.CELLS, launch._MOST_ROWS, segments.LONGEST = 1 << 14, 512, 8
    return functions


def comparing(backend, device="cpu", widest=torch.float64):
    """A function that calls a kernel, and returns the reference's result if the two agree."""

    def placed(value, device):
        if isinstance(value, Csr):
            return Csr(
                *(placed(each, device) for each in (value.offsets, value.neighbours, value.arcs))
            )
        if not torch.is_tensor(value):
            return value
        return value.to(device, widest if value.dtype == torch.float64 else value.dtype, copy=True)

    def check(name, *arguments):
        given = [placed(each, "cpu") for each in arguments]
        dtypes = {each.dtype for each in given if torch.is_tensor(each)}
        rtol = atol = 1e-11 if torch.float64 in dtypes else 5e-4
        if torch.bfloat16 in dtypes:  # a last place, in the results and in what is summed again
            rtol, atol = 2**-7, 0.5 if name == "activate_backward" else 2e-3
        expected = getattr(reference, name)(*given)
        found = getattr(backend, name)(*(placed(each, device) for each in arguments))
        assert_close(found, expected, rtol=rtol, atol=atol, check_device=False, equal_nan=True)
        return expected

    return check
