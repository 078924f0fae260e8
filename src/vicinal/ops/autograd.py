"""How the operations meet PyTorch's autograd and its compiler."""

import sys
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any, TypeVar

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph.tracing import is_traced
from vicinal.kernels import backend_for, reference

Function = TypeVar("Function", bound=Callable[..., Any])

# With fewer rows, a fused kernel saves too little to pay for compiling it.
_LEAST_FUSED_ROWS = 256


def is_worth_fusing(rows: int, like: Tensor) -> bool:
    """Whether to use the kernels that do several steps at once, which only the CPU has."""
    if is_traced():
        return False
    return rows >= _LEAST_FUSED_ROWS and like.is_cpu and backend_for(like) is not reference


def backward_backend(like: Tensor) -> ModuleType:
    """Under `create_graph`, the reference, which autograd can differentiate again."""
    return reference if torch.is_grad_enabled() else backend_for(like)


def refuse_second_derivatives(of: str, remedy: str) -> None:
    """For a backward pass. `once_differentiable` would often give a wrong one in silence."""
    if torch.is_grad_enabled():
        raise InputError(f"{of} has no second derivative, so it cannot take create_graph. {remedy}")


def uncompiled(function: Function) -> Function:
    """Plain `torch.compile` calls this as it is, so that it keeps the kernels and the caches."""
    # The public `torch.compiler.disable` would import the compiler now, which takes a second.
    disabled = torch._disable_dynamo(function)  # type: ignore[attr-defined]

    def call(*arguments: Any, **keywords: Any) -> Any:
        chosen = disabled if "torch._dynamo" in sys.modules and not is_traced() else function
        return chosen(*arguments, **keywords)

    call.__code__ = call.__code__.replace()  # the compiler counts its attempts by code object
    return wraps(function)(call)  # type: ignore[return-value]
