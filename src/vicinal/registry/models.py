"""The models, each with its estimators, its defaults and what it can do."""

from dataclasses import replace
from typing import Any

from vicinal.options import Architecture
from vicinal.registry.specs import FEATURES, WEIGHTS, ModelSpec, always
from vicinal.registry.tasks import TASKS

MODELS: dict[str, ModelSpec] = {}


def register_model(spec: ModelSpec) -> None:
    MODELS[spec.name] = spec


def models_for(family: str) -> list[str]:
    """List the values of `--model` that a family of tasks takes."""
    has_triples = TASKS[family].build_for_triples is not None

    def suits(spec: ModelSpec) -> bool:
        return family in spec.estimators or (has_triples and spec.estimator_of_triples is not None)

    return [AUTO.name, *(name for name, spec in MODELS.items() if suits(spec))]


# The search is no estimator. This stands for it until its candidates are known.
AUTO = ModelSpec(
    name="auto",
    estimators={},
    uses_graph=True,
    edge_inputs=always({WEIGHTS, FEATURES}),
    is_network=True,
    floats_per_arc=lambda options: 2 * options.heads,
)

_INPUT_OPTIONS = "row_normalize", "label_inputs", "diffusion", "fanout"
_HEAD_OPTIONS = "decoder", "pair_features", "pool"
_STACK_OPTIONS = (
    *("hidden", "layers", "activation", "residual", "norm"),
    *("input_linear", "output_linear", "jumping_knowledge"),
)
# These options shape what comes before and after a user's whole network.
AROUND_A_NETWORK = (*_INPUT_OPTIONS, *_HEAD_OPTIONS, "input_linear", "output_linear")
OPTIMISER_OPTIONS = "epochs", "patience", "lr", "weight_decay", "averaging", "precision"
_TRAINING_OPTIONS = (*OPTIMISER_OPTIONS, "batch_size", "dropout", "tempered", "consistency")
_FEATURE_OPTIONS = "input_dropout", "structure", "cycles", "id_embeddings", "bins", "descriptors"
_NETWORK_FITTING = (*_TRAINING_OPTIONS, *_FEATURE_OPTIONS, "reverse_messages")

_NETWORK = ModelSpec(
    name="",
    fitting_options=_NETWORK_FITTING,
    estimators={
        "node": "vicinal.estimators.node_network:NodeNetwork",
        "edge": "vicinal.estimators.edge_network:EdgeNetwork",
        "link": "vicinal.estimators.link_network:LinkNetwork",
        "graph": "vicinal.estimators.graph_network:GraphNetwork",
    },
    estimators_with_time={
        "node": "vicinal.estimators.temporal_network:TemporalNetwork",
        "edge": "vicinal.estimators.temporal_pairs:TemporalEdgeNetwork",
        "link": "vicinal.estimators.temporal_pairs:TemporalLinkNetwork",
    },
    stand_in_with_triples={"model": "compgcn"},
    uses_graph=True,
    edge_inputs=always({WEIGHTS}),
    is_network=True,
    is_relational=True,
    hops=lambda options: options.layers,
)


def network_spec(name: str, own_options: tuple[str, ...] = (), **differences: Any) -> ModelSpec:
    """Describe a network by how it differs from a stack of one-hop layers."""
    options = (*_INPUT_OPTIONS, *_HEAD_OPTIONS, *_STACK_OPTIONS, *own_options)
    return replace(replace(_NETWORK, name=name, options=options), **differences)


def _register_network(name: str, own_options: tuple[str, ...] = (), **differences: Any) -> None:
    register_model(network_spec(name, own_options, **differences))


def _attends_to_all(options: Architecture) -> bool:
    return options.scope == "graph"


_ATTENTION: dict[str, Any] = {
    "edge_inputs": always({FEATURES}),
    "fitting_options": (*_NETWORK_FITTING, "attention_dropout"),
    "floats_per_arc": lambda options: 2 * options.heads,
}
# Sums grow with the degree, so they are normalised.
_FOR_SUMS = {"norm": "batch", "output_linear": True}

_register_network(
    "sage",
    ("aggr",),
    averages_neighbours=lambda options: options.aggr in (None, "mean"),
    is_lean=True,
)
_register_network("gcn", ("aggr",), normalises_by_degree=True, is_lean=True)
_register_network(
    "gat",
    ("heads",),
    **_ATTENTION | {"fitting_options": (*_ATTENTION["fitting_options"], "value_dropout")},
)
_register_network("gatv2", ("heads",), **_ATTENTION)
_register_network(
    "transformer",
    ("heads", "scope"),
    fitting_options=_ATTENTION["fitting_options"],
    edge_inputs=lambda options: set() if _attends_to_all(options) else {FEATURES},
    hops=lambda options: None if _attends_to_all(options) else options.layers,
    requires_full_graph=lambda options: "--scope graph" if _attends_to_all(options) else None,
    floats_per_arc=_ATTENTION["floats_per_arc"],
)
_register_network("gin", defaults=_FOR_SUMS)
_register_network(
    "gine",
    defaults=_FOR_SUMS | {"input_linear": True},
    edge_inputs=always({FEATURES}),
    needs_edge_features=True,
)
_register_network(
    "mpnn",
    ("aggr",),
    defaults={"input_linear": True, "output_linear": True},  # These keep the messages narrow.
    edge_inputs=always({FEATURES}),
    floats_per_arc=lambda options: 4 * options.hidden,
)
_register_network(
    "cheb",
    ("order",),
    # Each feature has a weight for every order, which few labels cannot support.
    defaults_if_sparse={"weight_decay": 5e-3, "dropout": 0.7},
    normalises_by_degree=True,
    hops=lambda options: options.layers * options.order,
    requires_full_graph=always("--model cheb"),
)
_register_network(
    "fixed-point",
    options=(*_INPUT_OPTIONS, *_HEAD_OPTIONS, "hidden", "modulus", "unroll"),
    options_with_time=("layers", "input_linear"),
    backbone="vicinal.estimators.backbones:build_fixed_point",
    defaults={"hidden": 32},
    edge_inputs=always({WEIGHTS, FEATURES}),
    is_relational=False,
    hops=always(None),
    requires_full_graph=always("--model fixed-point"),
)
_WITHOUT_ARCS: dict[str, Any] = {
    "fitting_options": (*_TRAINING_OPTIONS, *_FEATURE_OPTIONS),
    "stand_in_with_triples": None,
    "uses_graph": False,
    "is_reference": True,
    "edge_inputs": always(set()),
    "is_relational": False,
    "hops": always(0),
    "is_lean": True,
}
_register_network("mlp", **_WITHOUT_ARCS)
_register_network(
    "no-graph",
    **_WITHOUT_ARCS,
    estimators={
        "edge": "vicinal.estimators.edge_network:EdgeNetworkWithoutGraph",
        "link": _NETWORK.estimators["link"],
    },
    title="a network without the graph",
    backbone="vicinal.estimators.backbones:build_perceptron",
    defaults={"id_embeddings": "none", "pair_features": False},
    sees_other_rows=False,
)
_register_network(
    "spectral",
    ("knots",),
    fitting_options=(*_NETWORK_FITTING, "frequencies"),
    estimators={"node": "vicinal.estimators.spectral_network:SpectralNetwork"},
    stand_in_with_time={"model": "cheb"},
    # Gains for every feature would be too many, and the residual keeps the high frequencies.
    defaults={"input_linear": True, "output_linear": True, "residual": "plain"},
    is_relational=False,
    hops=always(None),
    requires_full_graph=always("--model spectral"),
)
for _name, _estimator in ("gae", "Autoencoder"), ("vgae", "VariationalAutoencoder"):
    _register_network(
        _name,
        options=("hidden", "latent", "loss", "row_normalize"),
        fitting_options=(*_TRAINING_OPTIONS, "id_embeddings", "sampled"),
        estimators={"link": f"vicinal.estimators.autoencoders:{_estimator}"},
        stand_in_with_time={"model": "gcn", "decoder": "dot", "pair_features": False},
        stand_in_with_triples=None,
        # These are the settings of Kipf and Welling (2016).
        defaults={
            "hidden": 32,
            "dropout": 0.0,
            "weight_decay": 0.0,
            "averaging": 0.0,
            "epochs": 200,
            "patience": 0,
        },
        is_relational=False,
        requires_full_graph=always(f"--model {_name}"),
    )
_register_network(
    "lightgcn",
    options=("hidden", "layers", "row_normalize"),
    fitting_options=(*OPTIMISER_OPTIONS, "id_embeddings"),
    estimators={"link": "vicinal.estimators.lightgcn:LightGCNModel"},
    stand_in_with_time={"model": "gcn", "decoder": "dot", "pair_features": False},
    title="LightGCN",
    defaults={
        "layers": 3,
        "id_embeddings": "all",
        "lr": 0.05,
        "weight_decay": 2e-5,
        "epochs": 400,
    },
    is_relational=False,
    is_lean=True,
    requires_full_graph=always("--model lightgcn"),
)
_register_network(
    "dmpnn",
    options=("hidden", "layers", "pool"),
    fitting_options=(*_TRAINING_OPTIONS, "cycles", "descriptors"),
    estimators={"graph": _NETWORK.estimators["graph"]},
    backbone="vicinal.estimators.backbones:build_dmpnn",
    defaults={"hidden": 128, "layers": 3},
    edge_inputs=always({FEATURES}),
)
_register_network(
    "patchy-san",
    options=("hidden", "field_size", "labelling"),
    fitting_options=(*_TRAINING_OPTIONS, "cycles"),
    estimators={"graph": "vicinal.estimators.patchy_san:PatchySanNetwork"},
    defaults={"hidden": 32, "dropout": 0.5, "lr": 0.001, "weight_decay": 5e-4},
    edge_inputs=always({FEATURES}),
    takes_graph_features=False,
)

register_model(
    ModelSpec(
        name="wl",
        fitting_options=("rounds",),
        estimators={"graph": "vicinal.estimators.wl_kernel:KernelMachine"},
        uses_graph=True,
        edge_inputs=always({FEATURES}),
        takes_graph_features=False,
    )
)


def _register_tabular(spec: ModelSpec, of_tables: str, of_graphs: str, graph_share: float) -> None:
    """Register a model of an example's own columns, and its twin that adds graph features."""
    families = "node", "edge", "link", "future"
    for_tables = dict.fromkeys(families, f"vicinal.estimators.{of_tables}")
    estimators = for_tables | {"graph": f"vicinal.estimators.{of_graphs}"}
    fitting_options = (*spec.fitting_options, "cycles", "descriptors")
    register_model(
        replace(spec, estimators=estimators, fitting_options=fitting_options, is_reference=True)
    )
    register_model(
        replace(
            spec,
            name=f"graph-{spec.name}",
            title=f"{spec.title} on graph features",
            estimators=for_tables,
            estimators_with_time=for_tables,
            options_with_time=("layers", "fanout"),
            fitting_options=(*spec.fitting_options, "reverse_messages"),
            defaults={**spec.defaults, "reverse_messages": True},
            uses_graph=True,
            time_share=graph_share,
            edge_inputs=always({WEIGHTS, FEATURES}),
            is_relational=True,
            hops=always(None),
        )
    )


_register_tabular(
    ModelSpec(
        name="trees",
        estimators={},
        title="boosted trees",
        fitting_options=("epochs", "patience", "lr", "bags"),
        defaults={
            "epochs": 1000,
            "patience": 20,
            "lr": 0.1,
            "bags": 1,
        },  # An epoch is a boosting round.
        time_share=0.1,
    ),
    of_tables="boosting:BoostedTrees",
    of_graphs="boosting:BoostedTrees",
    graph_share=0.35,
)
_register_tabular(
    ModelSpec(
        name="forest",
        estimators={},
        title="a random forest",
        fitting_options=("epochs",),
        defaults={"epochs": 10},  # An epoch is ten trees.
    ),
    of_tables="forest:ExtraTrees",
    of_graphs="forest:RandomForest",
    graph_share=0.1,
)
for _name, _estimator in ("trees", "DescriptorTrees"), ("forest", "DescriptorForest"):
    register_model(
        replace(
            MODELS[_name],
            name=f"descriptor-{_name}",
            title=f"{MODELS[_name].title} on descriptors",
            estimators={"graph": f"vicinal.estimators.on_descriptors:{_estimator}"},
        )
    )
_register_tabular(
    ModelSpec(
        name="linear",
        estimators={},
        title="a linear model",
        fitting_options=("epochs", "patience"),
        defaults={"epochs": 10, "patience": 2},  # An epoch is one value of the penalty.
    ),
    of_tables="linear:LinearModel",
    of_graphs="linear:LinearModel",
    graph_share=0.1,
)
register_model(
    ModelSpec(
        name="label-propagation",
        estimators={"node": "vicinal.estimators.propagation:LabelPropagation"},
        estimators_with_time={"node": "vicinal.estimators.propagation:TemporalPropagation"},
        title="label propagation",
        options_with_time=("layers", "fanout"),
        uses_graph=True,
        edge_inputs=always({WEIGHTS}),
    )
)
register_model(
    ModelSpec(
        name="biases",
        estimators={"edge": "vicinal.estimators.biases:NodeBiases"},
        estimators_with_time={"edge": "vicinal.estimators.biases:RunningBiases"},
        title="source and target biases",
        uses_graph=True,
        is_reference=True,
    )
)


register_model(
    ModelSpec(
        name="constant",
        estimators=dict.fromkeys(
            ["node", "edge", "graph", "future"], "vicinal.estimators.constant:Constant"
        ),
        title="a constant guess",
        is_instant=True,
        is_reference=True,
    )
)
