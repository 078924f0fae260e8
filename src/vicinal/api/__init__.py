"""The jobs, as `vicinal.fit`, `vicinal.load` and so on."""

from vicinal.api.comparing import Comparison, compare
from vicinal.api.converting import GraphTables, read
from vicinal.api.explanation import Explanation
from vicinal.api.fitting import Result, embed, fit
from vicinal.api.inspecting import inspect
from vicinal.api.predictor import Predictor, load
from vicinal.api.preparing import prepare
from vicinal.api.ranking import rank

__all__ = [
    "Comparison",
    "Explanation",
    "GraphTables",
    "Predictor",
    "Result",
    "compare",
    "embed",
    "fit",
    "inspect",
    "load",
    "prepare",
    "rank",
    "read",
]
