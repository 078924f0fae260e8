"""The models of `fit future`, where they differ from those of the other tasks."""

from dataclasses import replace

from vicinal.registry.models import MODELS, OPTIMISER_OPTIONS, register_model
from vicinal.registry.specs import ModelSpec

register_model(
    ModelSpec(
        name="typed-gnn",
        estimators={"future": "vicinal.estimators.typed_network:DatabaseNetwork"},
        title="a typed network",
        options=("hidden", "layers", "fanout"),
        fitting_options=(*OPTIMISER_OPTIONS, "batch_size", "dropout", "tempered"),
        uses_graph=True,
        is_network=True,
        hops=lambda options: options.layers,
    )
)
for _spec in MODELS["trees"], MODELS["graph-trees"]:
    _own = {"future": "vicinal.estimators.future_tabular:SmallTrees"}
    register_model(replace(_spec, estimators={**_spec.estimators, **_own}))
register_model(
    replace(
        MODELS["linear"],
        name="recent-outcomes",
        title="recent outcomes",
        estimators={"future": "vicinal.estimators.future_tabular:RecentOutcomes"},
    )
)
register_model(
    replace(
        MODELS["trees"],
        name="recent-trees",
        title="boosted trees on recent history",
        estimators={"future": "vicinal.estimators.future_tabular:RecentTrees"},
    )
)
