"""Every key of the stored formats, as this release writes them.

Classes save themselves by filling in these records, so renaming a class or an attribute cannot
change a file. A key must keep its name and its meaning. To change one, raise the format's version
and add a migration.
"""

from typing import Any, Literal, NotRequired, TypeAlias

from torch import Tensor
from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from vicinal.store.profile_records import ProfileRecord

# The record of a task, an estimator or a column encoder. The class that wrote it checks it.
State: TypeAlias = Any
OptionValues: TypeAlias = dict[str, bool | int | float | str | None]
DateOrder: TypeAlias = Literal["ymd", "dmy", "mdy", "short ymd"]
RelationName: TypeAlias = tuple[str, str, str]


# Column encoders


class NumbersRecord(TypedDict):
    columns: list[str]
    fill: list[float]
    knee: list[float]
    centre: list[float]
    scale: list[float]
    marks_blanks: list[bool]
    # Format 1 lacks the next three keys.
    decimal_commas: NotRequired[list[str]]
    percentages: NotRequired[list[str] | None]
    units: NotRequired[list[tuple[str, str]]]  # Each is a column and its unit.


class CategoryRecord(TypedDict):
    column: str
    values: list[str]


class TextRecord(TypedDict):
    column: str
    words: list[str]
    idf: list[float]


class EmbeddingRecord(TypedDict):
    column: str
    centre: Tensor
    scale: float
    basis: Tensor | None


class DateRecord(TypedDict):
    column: str
    order: DateOrder
    # Two-digit years are this one or in the next 99. Format 1 has no such key, and means 2000.
    first_year: NotRequired[int]
    centre: float
    scale: float


class EncoderRecord(TypedDict):
    kind: str
    state: State


# Features from the graph


class CyclesRecord(TypedDict):
    centre: list[float]
    scale: list[float]


class StructureRecord(TypedDict):
    centre: list[float]
    scale: list[float]
    has_positions: bool


class BinsRecord(TypedDict):
    columns: Tensor
    starts: Tensor
    widths: Tensor


class CompressionRecord(TypedDict):
    node_type: str
    kept: Tensor
    basis: Tensor
    continuous: int


class NodeEncoderRecord(TypedDict):
    name: str
    structure: StructureRecord | None
    ids: list[str] | None
    bins: NotRequired[BinsRecord | None]


class RelationEncoderRecord(TypedDict):
    relation: RelationName
    has_reverse: bool
    weight_scale: float
    columns: list[EncoderRecord]


class GraphEncoderRecord(TypedDict):
    node_types: list[NodeEncoderRecord]
    relations: list[RelationEncoderRecord]
    cycles: CyclesRecord | None
    example_bins: NotRequired[BinsRecord | None]
    hub_degree: NotRequired[int]


class ExampleFeaturesRecord(TypedDict):
    graph: GraphEncoderRecord | None
    of_own_columns: list[CompressionRecord] | None
    of_neighbours: list[CompressionRecord]
    mean_label: Tensor


class CollectionEncoderRecord(TypedDict):
    nodes: list[EncoderRecord]
    edges: list[EncoderRecord]
    descriptors: list[EncoderRecord]
    features: list[EncoderRecord]
    of_molecules: bool
    by_degree: bool
    weight_scale: float | None
    cycles: CyclesRecord | None
    # These are for trees and linear models. Without the first, they take plain counts.
    takes_log_counts: NotRequired[bool]
    takes_stereo: NotRequired[bool]
    full_descriptors: NotRequired[list[str]]


# Estimators


class Shape(TypedDict):
    """What a network needs to be built again, beside its options."""

    in_channels: int
    # In a typed graph, each relation's three names and the width of its edge features.
    edge_channels: int | list[tuple[str, str, str, int | None]] | None
    out_channels: NotRequired[int]
    pair_channels: NotRequired[int]
    extra_channels: NotRequired[int]
    history_channels: NotRequired[int]
    id_count: NotRequired[int]
    symmetric: NotRequired[bool]
    ordered: NotRequired[bool]
    samples: NotRequired[int | None]
    mean_size: NotRequired[float]
    most_size: NotRequired[float]


class NetworkRecord(TypedDict):
    encoder: State
    shape: Shape
    weights: dict[str, Tensor]
    shrinkage: NotRequired[float]


class TreeArraysRecord(TypedDict):
    base: Tensor
    roots: Tensor
    first_outputs: Tensor
    features: Tensor
    thresholds: Tensor
    children: Tensor
    values: Tensor
    are_shares: Tensor


class TreesRecord(TypedDict):
    """Boosted trees on an example's plain columns may instead be a bare `TreeArraysRecord`."""

    encoder: State
    trees: TreeArraysRecord


class LinearRecord(TypedDict):
    encoder: State
    weights: Tensor
    intercept: Tensor


class KernelMachineRecord(TypedDict):
    encoder: CollectionEncoderRecord
    edge_index: Tensor
    graph_of_node: Tensor
    node_labels: Tensor
    edge_labels: Tensor
    coefficients: Tensor
    intercept: Tensor
    rounds: Tensor


class PropagationRecord(TypedDict):
    encoder: GraphEncoderRecord
    restart: float
    steps: NotRequired[int]
    prior: NotRequired[Tensor]


class BiasesRecord(TypedDict):
    shrinkage: float
    mean: NotRequired[Tensor]


class HeuristicRecord(TypedDict):
    line: Tensor
    hub_degree: NotRequired[int]


class SparseRowsRecord(TypedDict):
    offsets: Tensor
    columns: Tensor
    values: Tensor | None  # Without these, each is 1.


class LearntLinksRecord(TypedDict):
    """Each matrix has a column for each of the `ids`, and `frequencies` has a row."""

    ids: list[str]
    links: SparseRowsRecord
    traits: SparseRowsRecord | None
    frequencies: Tensor | None


class ClosedFormRecord(TypedDict):
    line: Tensor
    setting: float
    links: LearntLinksRecord


class ColumnAffinityRecord(TypedDict):
    compressions: list[CompressionRecord]
    weights: Tensor


class RerankerRecord(TypedDict):
    links: LearntLinksRecord
    penalty: float
    hub_degree: int
    columns: ColumnAffinityRecord | None
    weights: dict[str, Tensor]


class TripleEncoderRecord(TypedDict):
    entities: list[str]
    relations: list[str]


class ConstantRecord(TypedDict):
    outputs: Tensor


# Tasks


class NodeTableRecord(TypedDict):
    name: str
    id_column: str | None
    columns: list[EncoderRecord]


class EdgeTableRecord(TypedDict):
    relation: RelationName
    source_column: str
    target_column: str
    weight_column: str | None


class ClockRecord(TypedDict):
    column: str
    span: float
    # For each table that had the column: its name, and None for numbers. For dates, it has the
    # `order` and the `first_year` of a `DateRecord`.
    date_formats: list[tuple[str, tuple[DateOrder, int] | None]]
    copies: list[RelationName]  # Their undated rows take the times of the predicted edges.


class StoredLabelsRecord(TypedDict):
    ids: list[list[str]]
    seeds: Tensor
    truth: Tensor
    folds: Tensor
    times: Tensor | None
    landmarks: list[list[str]] | None
    is_from_format_1: bool


class TriplesRecord(TypedDict):
    column: str
    relations: list[str]


class TablesTaskRecord(TypedDict):
    seed_types: list[str]
    relation: RelationName | None
    directed: bool
    node_tables: list[NodeTableRecord]
    edge_tables: list[EdgeTableRecord]
    example_columns: list[EncoderRecord]
    clock: ClockRecord | None
    labels: StoredLabelsRecord | None
    allows_repeats: NotRequired[bool]
    triples: NotRequired[TriplesRecord | None]


class DomainRecord(TypedDict):
    fingerprints: list[Tensor]
    elements: list[int]
    sizes: tuple[int, int]


class GraphTaskRecord(TypedDict):
    directed: bool
    graph_columns: list[str]
    smiles_column: str | None
    graph_id_column: str | None
    more_smiles_columns: NotRequired[list[str]]
    domain: NotRequired[DomainRecord | None]


# Whole files


class TargetRecord(TypedDict):
    column: str
    classes: list[bool] | list[int] | list[float] | list[str] | None
    centre: float
    scale: float
    temperature: float
    threshold: float
    radius: float | None
    item_of: NotRequired[tuple[str, str] | None]
    class_weights: NotRequired[list[float] | None]
    difficulty: NotRequired[list[float] | None]
    has_bounds: NotRequired[bool]


class MemberRecord(TypedDict):
    name: str
    weight: float
    factors: Tensor
    options: OptionValues
    state: State
    registered_as: NotRequired[Literal["layer", "network"]]  # The model is the user's own.


class EnsembleRecord(TypedDict):
    members: list[MemberRecord]
    targets: list[TargetRecord]
    lead_targets: list[TargetRecord] | None


class TextModelRecord(TypedDict):
    name: str  # This is a name on Hugging Face, or a folder.
    revision: str | None
    check: Tensor  # This is the vector of a fixed text.


class ModelRecord(TypedDict):
    task: str
    model: str
    settings: OptionValues
    has_time: bool
    has_triples: NotRequired[bool]
    text_model: NotRequired[TextModelRecord | None]
    profile: NotRequired[ProfileRecord]
    task_state: State
    ensemble: EnsembleRecord


class HistoryRecord(TypedDict):
    training: list[float]
    validation: list[float]
    best_epoch: int
    out_of_time: bool
    is_finished: bool


class ProgressRecord(TypedDict):
    name: str
    history: HistoryRecord
    best: dict[str, Tensor]
    live: dict[str, Tensor]


class CheckpointRecord(TypedDict):
    signature: str
    networks: list[ProgressRecord]
    is_from_format_1: NotRequired[bool]


# Prepared folders


class PreparedNodesRecord(TypedDict):
    type: str
    count: int
    id_column: str | None
    is_text: bool


class PreparedRelationRecord(TypedDict):
    relation: RelationName
    source_column: str
    target_column: str
    weight_column: str | None
    rows: int
    one_way: bool
    is_text: bool
    edges: int
    arcs: int
    duplicates: int
    mirrored: int


class PreparedFileRecord(TypedDict):
    bytes: int
    crc32: int


class PreparedRecord(TypedDict):
    format: str
    format_version: int
    written_by: str
    directed: bool
    nodes: list[PreparedNodesRecord]
    relations: list[PreparedRelationRecord]
    files: dict[str, PreparedFileRecord]
