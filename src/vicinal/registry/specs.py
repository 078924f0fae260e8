"""What is declared about a model or a task when it is registered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal, TypeAlias

from vicinal.options import Architecture, Recipe

# A class or function, or its import path, such as "vicinal.tasks.node:NodeTask".
Importable: TypeAlias = str | Callable[..., Any]

WEIGHTS = "weights"
FEATURES = "features"


def imported(thing: Importable) -> Any:
    return resolve_name(thing) if isinstance(thing, str) else thing


def always(value: Any) -> Callable[[Architecture], Any]:
    """Declare a property of a model that no option changes."""
    return lambda _options: value


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """One value of `--model`. The defaults describe a model that ignores the graph."""

    name: str
    # The `Estimator` class for each family of tasks that the model serves.
    estimators: Mapping[str, Importable]
    # Those for --time-column. A model that ignores the graph needs none.
    estimators_with_time: Mapping[str, Importable] = field(default_factory=dict)
    # The nearest recipe that obeys the time rule, if this model cannot.
    stand_in_with_time: Recipe | None = None
    # The class for a knowledge graph, or else the recipe that stands in for this model there.
    estimator_of_triples: Importable | None = None
    stand_in_with_triples: Recipe | None = None
    # It is set for a user's own model, which must be registered again before its file is loaded.
    registered_as: Literal["layer", "network"] | None = None
    # How the verdict refers to it, such as "boosted trees".
    title: str | None = None
    defaults: Recipe = field(default_factory=dict)
    # For nodes whose features are wide and sparse, these replace the defaults of a named model.
    defaults_if_sparse: Recipe = field(default_factory=dict)
    # The options that its predictions depend on. The model file holds only these.
    options: tuple[str, ...] = ()
    options_with_time: tuple[str, ...] = ()  # With --time-column, they depend on these too.
    # The options that bear only on how it is fitted. Any option in neither list gets a warning.
    fitting_options: tuple[str, ...] = ()

    uses_graph: bool = False
    # Whether a pair's inputs include its ends' other edges and labels, even without graph layers.
    sees_other_rows: bool = True
    # Whether it is what a user would do without a graph model, so that the verdict is against it.
    is_reference: bool = False
    # Whether it costs nothing to fit, so that it is a baseline even under --no-baselines.
    is_instant: bool = False
    # Whether it is solved from the training links, so that it is refitted even if it is named.
    holds_links: bool = False
    # Unless it is a network, auto gives it this share of the time that is left.
    time_share: float = 0.06
    # The values on edges that it can take: WEIGHTS, FEATURES, both or neither.
    edge_inputs: Callable[[Architecture], set[str]] = field(default=always(set()))
    needs_edge_features: bool = False
    # Whether it takes the columns of a whole graph, beside those of its nodes and edges.
    takes_graph_features: bool = True

    # The rest is for networks.
    is_network: bool = False
    backbone: Importable = "vicinal.estimators.backbones:build_stack"
    # Whether each relation of a typed graph gets layers of its own.
    is_relational: bool = False
    normalises_by_degree: bool = False
    # Whether edge weights must be scaled, so that its mean becomes a weighted mean.
    averages_neighbours: Callable[[Architecture], bool] = field(default=always(False))
    # How far messages travel. None is without limit.
    hops: Callable[[Architecture], int | None] = field(default=always(0))
    # The option, if any, that keeps it from training on sampled neighbourhoods.
    requires_full_graph: Callable[[Architecture], str | None] = field(default=always(None))
    # For the estimate of memory: whether bias, activation and dropout are its only buffers, and
    # how many numbers each layer keeps for an arc.
    is_lean: bool = False
    floats_per_arc: Callable[[Architecture], int] = field(default=always(0))


@dataclass(frozen=True, kw_only=True)
class Wording:
    """How the summary and the report speak of a task."""

    heading: str
    # Only a baseline that knows nothing of the graph can show that "the graph" helped.
    verdict_subject: str = "the graph model"
    examples: str = "rows"
    scored_unit: str = "row"
    scored_remark: str = ""
    size_title: str = "Error by degree"
    size_axis: str = "edges at the end that has fewer"


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """One subcommand of `fit`."""

    name: str
    build: Importable  # The `Task` class.
    # It takes the options and the models of this family: node, edge, link, graph or future.
    family: str
    summary: str
    wording: Wording
    defaults: Recipe = field(default_factory=dict)
    # Whether it takes many whole graphs, and not one graph's nodes and edges.
    takes_graphs: bool = False
    takes_database: bool = False  # Whether it takes a database in place of any graph.
    takes_label: bool = True
    build_for_triples: Importable | None = None  # This class takes over for a knowledge graph.
