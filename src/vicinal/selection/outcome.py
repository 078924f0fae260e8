"""What a job ends with."""

from typing import Any, NamedTuple

import polars as pl

from vicinal.arrays import Array
from vicinal.data.targets import Target
from vicinal.modelfile import SavedModel
from vicinal.training import History


class Mistake(NamedTuple):
    name: str
    truth: Any
    prediction: Any
    probability: float | None
    smiles: str | None


class Findings(NamedTuple):
    """For the report: the first target, on the labelled rows that were held out furthest."""

    part: str
    target: Target
    truth: Array
    estimate: Array
    degrees: Array
    mistakes: list[Mistake]
    embedding: Array | None  # of the first rows
    histories: dict[str, History]


class Outcome(NamedTuple):
    model: SavedModel
    predictions: pl.DataFrame
    metrics: dict[str, Any]
    findings: Findings
