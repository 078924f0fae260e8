"""The GPU's functions, each of which must first match the reference on a small graph.

One that does not, or that Triton cannot compile, gives a warning and leaves its work to that.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
from torch import Tensor

from vicinal.kernels import reference
from vicinal.kernels.csr import Csr
from vicinal.kernels.precision import NARROW

_NODES, _ARCS, _HEADS, _CHANNELS = 50, 600, 2, 5
_verdicts: dict[tuple[str, torch.dtype, torch.device], bool] = {}


def __getattr__(name: str) -> Callable[..., Any]:
    return _guarded(name) if name in _names() else getattr(reference, name)


def works_on(device: torch.device) -> bool:
    """Whether Triton runs here at all. It needs a C compiler, for one thing."""
    name, arguments = next(trials(torch.float32, device))
    out = _guarded(name)(*arguments)
    return _verdicts[name, torch.float32, out.device]


@cache
def _names() -> set[str]:
    return {name for name, _ in trials(torch.float32, torch.device("cpu"))}


@cache
def _guarded(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        dtype = next((each.dtype for each in tensors if each.dtype in NARROW), torch.float32)
        key = name, dtype, tensors[0].device
        if _verdicts.get(key, True):
            try:
                from vicinal.kernels.gpu import functions

                if key not in _verdicts:
                    _compare(getattr(functions, name), *key)
                    _verdicts[key] = True
                return getattr(functions, name)(*arguments)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # Triton's errors have no common class
                _verdicts[key], reason = False, str(error).strip().partition("\n")[0]
                warnings.warn(
                    f"The Triton kernel for {name} in {dtype} failed ({reason}), so plain PyTorch "
                    "does its work, more slowly and in more memory.",
                    RuntimeWarning,
                    stacklevel=2,
                )
        return getattr(reference, name)(*arguments)

    return call


def _compare(kernel: Any, name: str, dtype: torch.dtype, device: torch.device) -> None:
    def results(function: Any) -> list[Any]:
        return [function(*given) for own, given in trials(dtype, device) if own == name]

    tolerance = 0.03 if dtype in NARROW else 0.003  # TF32 may be on
    with torch.autocast(device.type, enabled=False):
        expected = results(getattr(reference, name))
        torch.testing.assert_close(results(kernel), expected, rtol=tolerance, atol=10 * tolerance)


def trials(dtype: torch.dtype, device: torch.device) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Calls of each function, on a graph with a hub and an empty row."""
    generator, width = torch.Generator().manual_seed(0), _HEADS * _CHANNELS

    def drawn(low: int, high: int, *shape: int) -> Tensor:
        return torch.randint(low, high, shape, generator=generator, device="cpu").to(device)

    def quarters(*shape: int) -> Tensor:  # they add exactly, so comparisons cannot differ
        return drawn(-8, 9, *shape).float() / 4

    def grouped(rows: Tensor, neighbours: Tensor) -> Csr:
        offsets, order = reference.group_by(rows, _NODES)
        return Csr(offsets, neighbours[order].int(), order)

    a, b = drawn(1, 2 * _NODES, 2, _ARCS).clamp(max=_NODES - 1)
    csr, transpose = grouped(b, a), grouped(a, b)
    x, y = quarters(2, _NODES, width).to(dtype)
    weight, upstream = quarters(2, _ARCS, _HEADS)
    yield "weighted_sum", (csr, weight, x, y)
    yield "weighted_sum_backward", (transpose, weight, x, y)
    yield "edge_dot", (csr, x, y, _HEADS)
    yield "activate", (x, quarters(width), True, 0.5, 7, torch.empty_like(x))
    yield "activate_backward", (x, True, 0.5, 7, y)
    for term in (quarters(_ARCS, width), None), (quarters(_ARCS, 3), quarters(3, width)):
        yield "rectified_sum", (csr, weight[:, :1], x, *term)
        yield "rectified_sum_backward", (transpose, weight[:, :1], x, *term, y)
        terms = x, y, *term, quarters(_HEADS, _CHANNELS), 0.25
        yield "rectified_dot", (csr, *terms)
        yield "rectified_dot_backward", (csr, transpose, *terms, upstream)
    if dtype not in NARROW:
        yield "weighted_max", (csr, weight, x)
        largest, _ = reference.weighted_max(csr, weight, x)
        yield "weighted_max_backward", (transpose, weight, x, largest, y)
        scores, alpha = (x[:, :_HEADS], y[:, :_HEADS], weight, 0.25), reference.softmax(csr, weight)
        yield "softmax", (csr, weight)
        yield "softmax_backward", (csr, alpha, upstream)
        yield "additive_softmax", (csr, *scores)
        yield "additive_softmax_backward", (csr, *scores, alpha, upstream)
