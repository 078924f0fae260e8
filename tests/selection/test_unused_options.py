"""An option gets a warning exactly when it makes no difference."""

import numpy as np
import polars as pl
import pytest

import vicinal
from tests.samples.molecules import molecules
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal.options import Architecture, Training, flag, option_names
from vicinal.registry import MODELS
from vicinal.selection.unused_options import JOB_OPTIONS

NODES, EDGES = towns(45)
TOWNS = {"nodes": NODES.select("id", "age", "hobby", "town"), "edges": EDGES}
JOBS = {
    "node": TOWNS | {"label": "town"},
    "link": TOWNS,
    "edge": {"edges": ratings(each=4).drop("verdict"), "label": "stars", "bipartite": True},
    "graph": {"graphs": molecules()[:30], "label": "score"},
}
OTHER_VALUES = {
    "hidden": 12, "layers": 3, "heads": 2, "activation": "elu", "dropout": 0.7,
    "input_dropout": 0.6, "attention_dropout": 0.6, "value_dropout": 0.6, "residual": "linear",
    "norm": "layer", "jumping_knowledge": "cat", "aggr": "sum", "scope": "graph", "order": 1,
    "frequencies": 5, "knots": 3, "modulus": 0.5, "unroll": 1, "row_normalize": True,
    "structure": "degrees", "cycles": True, "label_inputs": True, "reverse_messages": True,
    "diffusion": 2, "id_embeddings": "all", "decoder": "dot", "pair_features": False, "latent": 3,
    "loss": "squared", "sampled": True, "pool": "max", "field_size": 3, "labelling": "degree",
    "rounds": 0, "lr": 0.05, "weight_decay": 1.0, "batch_size": 4, "fanout": "1",
    "consistency": 5.0, "bins": 4, "bags": 2,
}  # fmt: skip
CASES = [
    ("node", "gin"),
    ("node", "gat"),
    ("node", "fixed-point"),
    ("node", "mlp"),
    ("node", "trees"),
    ("node", "label-propagation"),
    ("node", "graph-linear"),
    ("link", "gae"),
    ("link", "popularity"),
    ("graph", "patchy-san"),
    ("graph", "wl"),
]


def fit(task, **options):
    return vicinal.fit(task, **JOBS[task] | {"epochs": 2, "baselines": False} | options)


@pytest.mark.parametrize(("task", "model"), CASES)
def test_the_warning_and_the_predictions_agree(task, model):
    plain = fit(task, model=model).predictions.select(pl.selectors.float()).to_numpy()
    wrong = []
    for name in OTHER_VALUES.keys() & option_names(Architecture, Training, family=task):
        try:
            result = fit(task, model=model, **{name: OTHER_VALUES[name]})
        except vicinal.InputError:
            continue
        numbers = result.predictions.select(pl.selectors.float()).to_numpy()
        is_warned = any(f"{flag(name)} has no effect" in note for note in result.notes)
        if is_warned != np.array_equal(numbers, plain, equal_nan=True):
            wrong.append((name, is_warned))
    assert wrong == []


def test_every_option_belongs_to_the_job_or_to_some_model():
    claimed = {name for spec in MODELS.values() for name in spec.options + spec.fitting_options}
    claimed.add("text_features")  # Every model stores this, once it is set.
    assert set(option_names(Architecture, Training)) == claimed | set(JOB_OPTIONS)


@pytest.mark.parametrize(
    ("task", "options", "unused"),
    [
        ("node", {"model": "auto", "epochs": 1, "refit": False, "modulus": 0.5}, "modulus"),
        ("node", {"folds": 2, "test_fraction": 0.1}, "test_fraction"),
        ("node", {"encoding": "cp1252"}, "encoding"),
        ("node", {"categorical": "town"}, "categorical"),
        ("edge", {"id": "user"}, "id"),
        ("edge", {"edges": {("user", "rated", "film"): ratings()}}, "bipartite"),
        ("graph", {"directed": True}, "directed"),
        ("graph", {"weight": "score"}, "weight"),
    ],
)
def test_options_of_the_job_and_of_its_tables(task, options, unused):
    notes = fit(task, **{"model": "sage"} | options).notes
    (warning,) = (note for note in notes if "has no effect" in note)
    assert flag(unused) in warning


def test_what_predict_does_not_use_is_named(caplog):
    predictor = fit("link", model="popularity").predictor
    predictor.predict(**TOWNS, pairs=EDGES.with_columns(relation=1), smiles="x")
    assert "does not depend on 'relation'" in caplog.text
    assert "--smiles has no effect" in caplog.text
