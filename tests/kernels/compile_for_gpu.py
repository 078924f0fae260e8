"""Compiles every launch of the first-use trials for an H100, which needs no GPU."""

import torch
import triton
from triton.backends.compiler import GPUTarget

from vicinal.kernels.gpu import activation, checked, functions, launch


class AbsentGpu:
    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, _device):
        return 0


def compile_only(kernel, grid, _out, *arguments):
    compiled = kernel.warmup(*map(launch._contiguous, arguments), grid=grid)
    assert "sm_90" in compiled.asm["ptx"]
    assert "atom." not in compiled.asm["ptx"]
    assert compiled.asm["cubin"]
    print(kernel.__name__, getattr(arguments[0], "__name__", ""))


if __name__ == "__main__":
    triton.runtime.driver.set_active(AbsentGpu())
    launch.run = activation.run = compile_only
    for dtype in torch.float32, torch.bfloat16:
        for name, arguments in checked.trials(dtype, torch.device("cpu")):
            if dtype == torch.float32 or not name.endswith("backward"):
                getattr(functions, name)(*arguments)
