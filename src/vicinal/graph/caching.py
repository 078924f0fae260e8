"""Caches that cannot go stale."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from vicinal.graph.tracing import refuse_tracing
from vicinal.kernels import fingerprint

T = TypeVar("T")


def build_constant(build: Callable[[], T]) -> T:
    """Call `build` so that its tensors suit any later use, even if first needed for inference."""
    refuse_tracing("This operation")  # A cache would keep the tracer's tensors.
    with torch.inference_mode(False), torch.no_grad():
        return build()


class TensorCache:
    """Values derived from tensors, each kept until its tensor changes or is freed.

    A value must not refer to its tensor, or neither would ever be freed.
    """

    def __init__(self) -> None:
        self._entries = WeakIdKeyDictionary()

    def __contains__(self, tensor: Tensor) -> bool:
        return tensor in self._entries

    def get(self, tensor: Tensor, key: Hashable, build: Callable[[], T]) -> T:
        refuse_tracing("This operation")
        current = fingerprint(tensor)
        values: dict[Hashable, Any]
        seen, values = self._entries.get(tensor, (None, {}))
        if seen != current:
            values = {}
            self._entries[tensor] = current, values
        if key not in values:
            values[key] = build_constant(build)
        return values[key]
