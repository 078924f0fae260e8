"""What every task's training ends with."""

from typing import Any, NamedTuple

import polars as pl

from vicinal.modelfile import SavedModel
from vicinal.training import History


class Outcome(NamedTuple):
    model: SavedModel
    predictions: pl.DataFrame
    metrics: dict[str, Any]
    history: History
