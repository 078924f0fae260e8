"""The stored keys of a profile, which says what the training tables were like."""

from torch import Tensor
from typing_extensions import TypedDict


class ColumnProfileRecord(TypedDict):
    table: str
    column: str
    rows: int  # So many were sampled.
    usual: dict[str, float]  # Each measure had this mean.
    quantiles: list[float] | None  # A column of numbers has these.
    seen: Tensor | None  # Any other has this set of hashes, as bits.


class NodeProfileRecord(TypedDict):
    type: str
    seen: Tensor  # The ids are a set of hashes too.


class ProfileRecord(TypedDict):
    columns: list[ColumnProfileRecord]
    nodes: list[NodeProfileRecord]
    degrees: list[tuple[str, float]]
