"""Graph neural networks, from tables to predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vicinal import forks  # noqa: F401 (it must be watching before any fork)
from vicinal.errors import ConvergenceError, InputError

if TYPE_CHECKING:
    from vicinal import builders, models, nn, ops, plot, sampling, sklearn, spectral, wl
    from vicinal.api import (
        Batch,
        Comparison,
        Explanation,
        GraphDataset,
        GraphTables,
        LinkSplit,
        Predictor,
        Result,
        compare,
        embed,
        fit,
        inspect,
        load,
        prepare,
        rank,
        read,
        register_layer,
        register_network,
        sample_negatives,
    )
    from vicinal.graph import Graph

__all__ = [
    "Batch",
    "Comparison",
    "ConvergenceError",
    "Explanation",
    "Graph",
    "GraphDataset",
    "GraphTables",
    "InputError",
    "LinkSplit",
    "Predictor",
    "Result",
    "builders",
    "compare",
    "embed",
    "fit",
    "inspect",
    "load",
    "models",
    "nn",
    "ops",
    "plot",
    "prepare",
    "rank",
    "read",
    "register_layer",
    "register_network",
    "sample_negatives",
    "sampling",
    "sklearn",
    "spectral",
    "wl",
]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` need not wait for PyTorch, nor layers for Polars."""
    if name in ("builders", "models", "nn", "ops", "plot", "sampling", "sklearn", "spectral", "wl"):
        return import_module(f"vicinal.{name}")
    if name in __all__:
        return getattr(import_module("vicinal.graph" if name == "Graph" else "vicinal.api"), name)
    raise AttributeError(f"module 'vicinal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
