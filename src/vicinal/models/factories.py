"""Builds a user's layer or network from their class or function."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from torch import nn

from vicinal.errors import InputError

Factory: TypeAlias = Callable[..., nn.Module]


def wanted_by(factory: Factory, **offered: Any) -> dict[str, Any]:
    """Keep the arguments that a factory names, unless `functools.partial` has set them."""
    names = inspect.signature(factory).parameters
    fixed = factory.keywords if isinstance(factory, partial) else {}
    return {name: value for name, value in offered.items() if name in names and name not in fixed}


def check_factory(factory: Factory, *arguments: str, **keywords: Any) -> None:
    """Refuse a factory that cannot be called with these `arguments` and `keywords`."""
    if isinstance(factory, nn.Module) or not callable(factory):
        raise InputError(
            "Give a class or a function that builds the module, and not an object of type "
            f"{type(factory).__name__}. Each layer and each fit needs a module of its own."
        )
    try:
        inspect.signature(factory).bind(*arguments, **keywords)
    except TypeError as error:
        name = getattr(factory, "__name__", "The factory")
        shown = ", ".join([*arguments, *(f"{each}=..." for each in keywords)])
        raise InputError(f"{name} cannot be called with ({shown}): {error}.") from error


def check_layer_factory(factory: Factory) -> None:
    keywords = wanted_by(factory, edge_dim=None) if callable(factory) else {}
    check_factory(factory, "in_channels", "out_channels", **keywords)


def build_layer(
    factory: Factory, in_channels: int, out_channels: int, edge_dim: int | None = None
) -> nn.Module:
    return checked_module(
        factory(in_channels, out_channels, **wanted_by(factory, edge_dim=edge_dim))
    )


def checked_module(built: object) -> nn.Module:
    if not isinstance(built, nn.Module):
        raise InputError(f"The factory must return a torch.nn.Module, not {type(built).__name__}.")
    return built
