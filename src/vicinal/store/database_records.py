"""The keys of a model file that belong to `fit future`. The rules of `records` hold here too."""

from typing import Literal, NotRequired, TypeAlias

from torch import Tensor
from typing_extensions import TypedDict

from vicinal.store.records import DateOrder, EncoderRecord

TimeKind: TypeAlias = Literal[
    "date",
    "year",
    "month",
    "digits",
    "seconds",
    "milliseconds",
    "microseconds",
    "nanoseconds",
    "days",
    "steps",
]
SpanRecord: TypeAlias = tuple[int, float]  # It is some months, or else some microseconds.
ChannelKind: TypeAlias = Literal[
    "column", "negative", "rows", "gap", "new day", "new parent", "delay"
]


class TimeFormatRecord(TypedDict):
    kind: TimeKind
    order: DateOrder
    first_year: int


class KeyRecord(TypedDict):
    table: str
    columns: list[str]
    parent: str
    parent_columns: list[str]


class TableSchemaRecord(TypedDict):
    name: str
    primary_key: list[str]
    time_columns: list[str]
    time_format: TimeFormatRecord | None
    delay: SpanRecord


class SchemaRecord(TypedDict):
    tables: list[TableSchemaRecord]
    keys: list[KeyRecord]
    inherited_times: list[KeyRecord]
    derived: list[str]


class ScalingRecord(TypedDict):
    knee: Tensor
    centre: Tensor
    scale: Tensor


class CodedColumnRecord(TypedDict):
    column: str
    encoders: list[EncoderRecord]
    basis: Tensor | None


class TableEncoderRecord(TypedDict):
    table: str
    numbers: list[str]
    decimal_commas: list[str]
    signed: list[str]
    scaling: ScalingRecord
    dates: list[tuple[str, TimeFormatRecord]]
    coded: list[CodedColumnRecord]
    embedded: NotRequired[list[CodedColumnRecord]]


class GoalRecord(TypedDict):
    entity: str
    events: list[KeyRecord]
    outcome: str | None
    window: SpanRecord
    active: SpanRecord | None
    time_format: TimeFormatRecord


class FutureTaskRecord(TypedDict):
    schema: SchemaRecord
    goal: GoalRecord
    encoders: list[TableEncoderRecord]


class ChannelRecord(TypedDict):
    kind: ChannelKind
    statistics: list[str]
    path: list[KeyRecord]
    column: str
    part: int


class RouteRecord(TypedDict):
    stream: list[KeyRecord]
    date: str | None
    latest: list[KeyRecord]
    up: list[KeyRecord]
    channels: list[ChannelRecord]


class DescriptionRecord(TypedDict):
    paths: list[list[KeyRecord]]
    periods: list[float]
    kept: Tensor
    routes: list[RouteRecord]
    has_outcomes: bool
    scaling: ScalingRecord


class BranchRecord(TypedDict):
    """Branches are listed depth first, each with its depth."""

    depth: int
    key: KeyRecord
    rows: int  # This is 0 for a branch that leads up to a parent.


class TypedNetworkRecord(TypedDict):
    entity: str
    branches: list[BranchRecord]
    context: DescriptionRecord
    widths: list[tuple[str, int]]
    context_width: int
    weights: dict[str, Tensor]
