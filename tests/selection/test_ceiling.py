"""What message passing cannot tell apart, and the features that can."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import vicinal
from tests.samples.planted import twins
from vicinal.features.cycles import cycle_features, simple_graph


def features(graph):
    return cycle_features(simple_graph(np.array(graph.edges).T, len(graph)))


def test_cycle_features_against_their_definitions():
    graph = nx.gnp_random_graph(40, 0.2, seed=0)
    x, a = features(graph), nx.to_numpy_array(graph)
    squares = np.bincount(np.ravel([c for c in nx.simple_cycles(graph, 4) if len(c) == 4]))
    np.testing.assert_allclose(np.expm1(x[:, 0]) / 2, list(nx.triangles(graph).values()), atol=1e-6)
    np.testing.assert_allclose(np.expm1(x[:, 2]) / 2, squares, atol=1e-6)
    np.testing.assert_allclose(
        x[:, 5], np.linalg.matrix_power(a / a.sum(1), 5).diagonal(), atol=1e-8
    )
    np.testing.assert_allclose(np.exp(x[0, -3:]), nx.laplacian_spectrum(graph)[[1, 2, -1]], 1e-6)
    beside = features(nx.disjoint_union_all([nx.path_graph(50), graph, nx.cycle_graph(4)]))
    np.testing.assert_allclose(beside[50:90], x, atol=1e-8)


def test_twins_defeat_gin_and_not_auto():
    tables = twins() | {"label": "y"}
    ceiling = vicinal.inspect(**tables)["wl_ceiling"]
    assert (ceiling["value"], ceiling["with_cycles"], ceiling["clashing_rows"]) == (0.5, 1, 200)
    assert {item["label"] for item in ceiling["clashes"][0]["items"][:2]} == {"one", "two"}

    small = {
        "epochs": 20,
        "hidden": 32,
        "batch_size": 16,
        "test_fraction": 0.3,
        "time_budget": 1000,
        "refit": False,
    }
    assert (
        vicinal.fit("graph", **tables, **small, model="gin", baselines=False).metrics["test"][
            "accuracy"
        ]
        < 0.6
    )
    result = vicinal.fit("graph", **tables, **small)
    assert result.metrics["test"]["accuracy"] > 0.95
    assert "50.0% accuracy" in str(result)
    assert "With --cycles it is 100.0%" in str(result)
    again = result.predictor.predict(edges=tables["edges"])
    assert again["prediction"].equals(result.predictions["prediction"])


@pytest.mark.parametrize(("layers", "accuracy"), [(1, 7 / 9), (2, 7 / 9), (3, 1)])
def test_the_ceiling_of_nodes_rises_with_depth(layers, accuracy):
    edges = pl.DataFrame({"source": range(8), "target": range(1, 9)})
    nodes = pl.DataFrame({"id": range(9), "y": list("aaabbbaaa")})
    facts = vicinal.inspect(nodes=nodes, edges=edges, label="y", layers=layers)
    assert facts["wl_ceiling"]["value"] == pytest.approx(accuracy if layers > 1 else 6 / 9)


def test_the_ceiling_of_numbers_is_the_spread_within_classes():
    table = pl.DataFrame({"smiles": ["CCO", "OCC", "CCN", "CCC"], "y": [1.5, 3.5, 0.1, 0.2]})
    assert vicinal.inspect(graphs=table, label="y")["wl_ceiling"]["value"] == pytest.approx(
        0.5**0.5
    )
