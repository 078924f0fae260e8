"""Graph neural networks, from tables to predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vicinal.errors import InputError

if TYPE_CHECKING:
    from vicinal import models, nn, ops
    from vicinal.api import Predictor, Result, fit, load
    from vicinal.graph import Graph

__all__ = ["Graph", "InputError", "Predictor", "Result", "fit", "load", "models", "nn", "ops"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` need not wait for PyTorch, nor layers for Polars."""
    if name in ("models", "nn", "ops"):
        return import_module(f"vicinal.{name}")
    if name in __all__:
        return getattr(import_module("vicinal.graph" if name == "Graph" else "vicinal.api"), name)
    raise AttributeError(f"module 'vicinal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
