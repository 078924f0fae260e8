"""The models of links and of triples that are not a stack of graph layers."""

from dataclasses import replace
from typing import Any

from vicinal.registry.models import OPTIMISER_OPTIONS, register_model
from vicinal.registry.specs import ModelSpec, always


def _register_for_links(name: str, estimator: str, title: str, **differences: Any) -> None:
    """Register a model that needs no other class for --time-column."""
    estimators = {"link": f"vicinal.estimators.{estimator}"}
    spec = ModelSpec(
        name=name,
        estimators=estimators,
        estimators_with_time=estimators,
        title=title,
        uses_graph=True,
    )
    register_model(replace(spec, **differences))


_register_for_links("adamic-adar", "heuristics:AdamicAdar", "Adamic-Adar", is_reference=True)
_register_for_links(
    "popularity",
    "heuristics:Popularity",
    "popularity",
    estimator_of_triples="vicinal.estimators.triple_counts:RelationPopularity",
    is_reference=True,
)
_CLOSED_FORM: dict[str, Any] = {"holds_links": True, "time_share": 0.5}
_register_for_links(
    "ease",
    "closed_form:Ease",
    "EASE",
    **_CLOSED_FORM,
    fitting_options=("penalty",),
    is_reference=True,
)
_register_for_links(
    "item-neighbours",
    "closed_form:ItemNeighbours",
    "item neighbours",
    **_CLOSED_FORM,
    is_reference=True,
)
_register_for_links("low-pass", "closed_form:LowPass", "a low-pass filter", **_CLOSED_FORM)
_register_for_links(
    "reranker",
    "reranker:Reranker",
    "a reranker",
    holds_links=True,
    time_share=0.7,
    options=("hidden",),
    fitting_options=(*OPTIMISER_OPTIONS, "dropout"),
    defaults={
        "hidden": 64,
        "epochs": 40,
        "patience": 8,
        "lr": 0.005,
        "dropout": 0.1,
        "weight_decay": 2e-4,
        "averaging": 0.7,
    },
)
for _name, _estimator, _title in (
    ("complex", "ComplExModel", "ComplEx"),
    ("compgcn", "CompGCNModel", "CompGCN"),
):
    register_model(
        ModelSpec(
            name=_name,
            estimators={},
            estimator_of_triples=f"vicinal.estimators.triples:{_estimator}",
            stand_in_with_time=None if _name == "complex" else {"model": "complex"},
            title=_title,
            options=("hidden",),
            fitting_options=(*OPTIMISER_OPTIONS, "batch_size", "dropout", "penalty"),
            defaults={
                "hidden": 256,
                "penalty": 0.01,
                "dropout": 0.0,
                "weight_decay": 0.0,
                "epochs": 200,
                "patience": 15,
            },
            uses_graph=True,
            holds_links=True,
            is_network=True,
            requires_full_graph=always(f"--model {_name}"),
        )
    )
