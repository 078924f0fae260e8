"""What a layer's `forward` takes, so that it is given only what it asks for."""

import inspect
from functools import cache
from typing import Any, NamedTuple

from torch import Tensor, nn

from vicinal.errors import InputError

EDGE_VALUES = "edge_weight", "edge_attr"


class Signature(NamedTuple):
    is_ours: bool  # Such a layer takes every form of graph and of features, and `activation`.
    names: tuple[str, ...]
    required: tuple[str, ...]
    takes_any_keyword: bool


def signature_of(layer: nn.Module) -> Signature:
    return Signature(*_of_class(type(layer)))


def _of_class(kind: Any) -> tuple[Any, ...]:
    return _inspected(kind)


# This is `torch.compiler.assume_constant_result`, which would import the compiler now.
_of_class._dynamo_marked_constant = True  # type: ignore[attr-defined]


@cache
def _inspected(kind: Any) -> tuple[Any, ...]:
    forward = getattr(kind, "forward", nn.Module.forward)
    if forward is nn.Module.forward:  # A compiled or scripted module has one only as an instance.
        return False, (), (), True
    parameters = inspect.signature(forward).parameters.values()
    return (
        str(forward.__module__).startswith("vicinal."),
        tuple(each.name for each in parameters),
        tuple(each.name for each in parameters if each.default is each.empty),
        any(each.kind is each.VAR_KEYWORD for each in parameters),
    )


def keywords_for(layer: nn.Module, values: dict[str, Any], batch: Tensor | None) -> dict[str, Any]:
    """Refuse values on edges that the layer cannot take, and give None for any that it lacks."""
    signature = signature_of(layer)
    for name in values:
        if name not in signature.names and not signature.takes_any_keyword:
            raise InputError(f"{type(layer).__name__}.forward takes no {name}.")
    keywords = {name: None for name in EDGE_VALUES if name in signature.required} | values
    if "batch" in signature.names and batch is not None:
        return keywords | {"batch": batch}
    return keywords


def check_width(layer: nn.Module, h: Tensor, width: int) -> None:
    if h.shape[1] != width:
        raise InputError(
            f"{type(layer).__name__} was built for {width} output channels, but gave {h.shape[1]}."
        )
