"""The jobs, as `vicinal.fit`, `vicinal.load` and so on."""

from vicinal.api.batches import Batch
from vicinal.api.comparing import Comparison, compare
from vicinal.api.converting import GraphTables
from vicinal.api.explanation import Explanation
from vicinal.api.fitting import Result, embed, fit
from vicinal.api.graph_dataset import GraphDataset
from vicinal.api.inspecting import inspect
from vicinal.api.links import LinkSplit, sample_negatives
from vicinal.api.predictor import Predictor, load
from vicinal.api.preparing import prepare
from vicinal.api.ranking import rank
from vicinal.api.reading import read
from vicinal.api.registering import register_layer, register_network

__all__ = [
    "Batch",
    "Comparison",
    "Explanation",
    "GraphDataset",
    "GraphTables",
    "LinkSplit",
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
    "register_layer",
    "register_network",
    "sample_negatives",
]
