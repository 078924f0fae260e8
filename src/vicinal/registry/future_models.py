"""The models that only `fit future` takes."""

from dataclasses import replace

from vicinal.registry.models import MODELS, OPTIMISER_OPTIONS, register_model
from vicinal.registry.specs import ModelSpec

register_model(
    ModelSpec(
        name="typed-gnn",
        estimators={"future": "vicinal.estimators.future:DatabaseNetwork"},
        title="a typed network",
        options=("hidden", "layers", "fanout"),
        fitting_options=(*OPTIMISER_OPTIONS, "batch_size", "dropout", "tempered"),
        uses_graph=True,
        is_network=True,
        hops=lambda options: options.layers,
    )
)
register_model(
    replace(
        MODELS["linear"],
        name="recent-outcomes",
        title="recent outcomes",
        estimators={"future": "vicinal.estimators.future:RecentOutcomes"},
    )
)
register_model(
    replace(
        MODELS["trees"],
        name="recent-trees",
        title="boosted trees on recent history",
        estimators={"future": "vicinal.estimators.future:RecentTrees"},
    )
)
