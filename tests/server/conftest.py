from functools import cache

import polars as pl
import pytest
from fastapi.testclient import TestClient

import vicinal
from tests.samples.street import street
from vicinal.cli.demo import DEMOS
from vicinal.server.app import make_app
from vicinal.server.options import Limits, ServiceOptions
from vicinal.server.service import Service

_QUICK = {"baselines": False, "refit": False}


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """Gives the arguments of `vicinal serve` for a small model of each kind, fitted once."""
    folder = tmp_path_factory.mktemp("served")
    nodes, edges = street()
    nodes.write_csv(folder / "nodes.csv")
    edges.write_csv(folder / "edges.csv")
    tables = {"nodes": [str(folder / "nodes.csv")], "edges": [str(folder / "edges.csv")]}
    network = {"model": "sage", "epochs": 2}

    def fit(kind):
        if kind == "future":
            database = str(DEMOS["future"](folder)[1])
            question = {"entity": "customers", "events": "orders", "outcome": "count(*) = 0"}
            options = {"database": database, "window": "90d", "model": "graph-linear"}
            return vicinal.fit(kind, **question, **options, **_QUICK), {"database": database}
        if kind == "graph":
            smiles = [f"{'C' * length}{end}" for length in range(1, 16) for end in ("O", "N", "Cl")]
            heat = [float(len(each)) for each in smiles]
            graphs = (
                nodes[: len(smiles)]
                .select("size")
                .with_columns(smiles=pl.Series(smiles), heat=pl.Series(heat))
            )
            options = {"label": "heat", "feature": ["size"], "model": "gin", "epochs": 2}
            return vicinal.fit(kind, graphs=graphs, **options, **_QUICK), {}
        options = {
            "node": {"label": "kind", "ignore": ["day", "toll"]},
            "edge": {"label": "toll", "time_column": "day"},
            "link": {"ignore": ["day", "toll"]},
        }
        return vicinal.fit(kind, **tables, **options[kind], **network, **_QUICK), tables

    @cache
    def arguments(kind):
        result, held = fit(kind)
        result.predictor.save(folder / f"{kind}.vicinal")
        return {"model": str(folder / f"{kind}.vicinal"), **held}

    return arguments


@pytest.fixture
def client_for(served):
    def start(kind, token=None, is_held=True, **limits):
        arguments = served(kind) if is_held else {"model": served(kind)["model"]}
        service = Service(ServiceOptions(**arguments, limits=Limits(**limits)))
        client = TestClient(make_app(service, token))
        client.service = service
        return client

    return start
