"""A user's layer or network goes through fit, save, load and predict."""

import numpy as np
import polars as pl
import pytest
import torch
import torch_geometric.nn as pyg
from polars.testing import assert_frame_equal
from torch import nn

import vicinal
from vicinal import InputError
from vicinal.models.own_network import OwnNetwork
from vicinal.ops import aggregate, segment_reduce
from vicinal.registry import MODELS
from vicinal.sampling import NeighbourSampler

QUICK = {"epochs": 2, "hidden": 8, "baselines": False}


class Summing(nn.Module):
    def __init__(self, in_channels, out_channels, edge_dim=None):
        super().__init__()
        self.message = nn.Linear(in_channels + (edge_dim or 0), out_channels)
        self.own = nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index, edge_attr=None):
        sources, destinations = edge_index
        sent = x[sources] if edge_attr is None else torch.cat([x[sources], edge_attr], dim=1)
        return self.own(x).index_add(0, destinations, self.message(sent))


class Stack(nn.Module):
    def __init__(self, in_channels, out_channels, hidden_channels, edge_dim=None):
        super().__init__()
        self.first = Summing(in_channels, hidden_channels, edge_dim)
        self.second = Summing(hidden_channels, out_channels, edge_dim)

    def forward(self, x, edge_index, edge_attr=None):
        return self.second(self.first(x, edge_index, edge_attr).relu(), edge_index, edge_attr)


class Centred(nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x - x.mean(0))


class CentredByGraph(nn.Linear):
    def forward(self, x, edge_index, batch):
        return super().forward(x - segment_reduce(x, batch, "mean")[batch])


@pytest.fixture(autouse=True)
def registered():
    before = dict(MODELS)
    vicinal.register_layer("summing", Summing)
    vicinal.register_network("stack", Stack)
    yield
    MODELS.clear()
    MODELS.update(before)


def tables():
    """A node's label is in its neighbours' features, and not in its own."""
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    sources, targets = random.integers(200, size=(2, 500))
    heard = np.bincount(sources, x[targets], 200) + np.bincount(targets, x[sources], 200)
    nodes = pl.DataFrame({"id": range(200), "x": x, "y": heard > 0})
    edges = pl.DataFrame({"source": sources, "target": targets, "z": random.normal(size=500)})
    return {"nodes": nodes, "edges": edges}


MOLECULES = pl.DataFrame(
    {"smiles": ["C" * k + end for k in range(1, 11) for end in "ON"], "y": np.arange(20) / 3}
)


def reloaded(result, folder):
    result.predictor.save(folder / "model.vicinal")
    return vicinal.load(folder / "model.vicinal")


@pytest.mark.parametrize("fanout", ["off", "3,3"])
@pytest.mark.parametrize("model", ["summing", "stack"])
def test_it_learns_and_its_file_predicts_the_same(model, fanout, tmp_path):
    options = {"epochs": 40, "hidden": 16, "dropout": 0.0, "baselines": False}
    result = vicinal.fit("node", **tables(), label="y", model=model, fanout=fanout, **options)
    assert result.metrics["test"]["roc_auc"] > 0.85
    again = reloaded(result, tmp_path).predict(**tables())
    assert_frame_equal(again, result.predictions.select(again.columns), abs_tol=1e-4)


def with_times():
    edges = tables()["edges"].with_columns(time=pl.int_range(500))
    return {"edges": edges}, {"time_column": "time"}


def with_types():
    edges = tables()["edges"]
    return {"edges": {"user:rated:film": edges, "user:knows:user": edges[:99, :2]}}, {}


@pytest.mark.parametrize("model", ["summing", "stack"])
@pytest.mark.parametrize(
    ("task", "data", "options"),
    [
        ("edge", lambda: (tables(), {}), {"label": "z", "layers": 2, "fanout": "2,2"}),
        ("edge", with_times, {"label": "z", "layers": 2}),
        ("link", with_types, {"relation": "user:rated:film", "fanout": "2,2"}),
        ("graph", lambda: ({"graphs": MOLECULES}, {}), {"label": "y"}),
    ],
)
def test_every_task_takes_it(task, data, options, model, tmp_path):
    sources, more = data()
    result = vicinal.fit(task, **sources, model=model, **options, **more, **QUICK)
    expected = result.predictor.predict(**sources)
    assert_frame_equal(reloaded(result, tmp_path).predict(**sources), expected)


def test_a_network_on_a_sample_gives_what_it_does_on_the_whole_graph():
    network = OwnNetwork(None, Stack(3, 2, 4), None, width=2, hops=2, input_dropout=0).eval()
    graph = vicinal.Graph.from_edge_index(torch.randint(60, (2, 300)), 60)
    x = torch.randn(60, 3)
    torch.testing.assert_close(network.infer(x, graph), network(x, graph))

    # Where every node has the same features and degree, any sample stands for the whole graph.
    regular = torch.stack([torch.randint(60, (300,)), torch.arange(60).repeat(5)])
    graph = vicinal.Graph.from_edge_index(regular, 60)
    sample = NeighbourSampler(graph, [2, 3]).sample(torch.tensor([4, 9]), seed=0)
    x = torch.ones(60, 3)
    torch.testing.assert_close(network(x[sample.nodes], sample.blocks), network(x, graph)[:2])


def test_a_network_of_one_gcn_layer_gets_the_whole_graphs_degrees():
    inner = vicinal.models.GNN("gcn", 3, 4, 2, num_layers=1)
    network = OwnNetwork(None, inner, None, width=2, hops=1, input_dropout=0).eval()
    graph = vicinal.Graph.from_edge_index(torch.randint(60, (2, 300)), 60)
    sample = NeighbourSampler(graph, [-1]).sample(torch.tensor([0, 1]), seed=0)
    x = torch.randn(60, 3)
    torch.testing.assert_close(network(x[sample.nodes], sample.blocks), inner(x, graph)[:2])


@pytest.mark.parametrize(
    ("factory", "whole_graph", "hops"),
    [(Summing, False, 2), (Summing, True, None), (pyg.TAGConv, False, None)],
)
def test_new_rows_are_scored_from_enough_hops(factory, whole_graph, hops):
    vicinal.register_layer("mine", factory, whole_graph=whole_graph)
    nodes, edges = tables().values()
    predictor = vicinal.fit("node", **tables(), label="y", model="mine", **QUICK).predictor
    held = predictor.hold(nodes=nodes, edges=edges)
    assert held.hops == hops
    new_node = pl.DataFrame({"id": [200], "x": [0.5], "y": [True]})
    new_edge = pl.DataFrame({"source": [200], "target": [3], "z": [0.1]})
    whole = {"nodes": pl.concat([nodes, new_node]), "edges": pl.concat([edges, new_edge])}
    expected = predictor.predict(**whole, ids=[200])
    assert_frame_equal(held.predict(nodes=new_node, edges=new_edge), expected, abs_tol=1e-5)


class Dividing(nn.Linear):
    def forward(self, x, edge_index):
        degrees = edge_index[1].bincount(minlength=len(x))
        return super().forward(aggregate(x, edge_index) / degrees[:, None])


@pytest.mark.parametrize(
    ("factory", "options", "message"),
    [
        (pyg.GCNConv, {"fanout": "3,3"}, "mine, which uses more than .* cannot take --fanout"),
        (Dividing, {"fanout": "3,3"}, "mine, which gives NaN .* cannot take --fanout"),
        (lambda i, o: pyg.GCNConv(i, o, cached=True), {}, "remembers the first graph"),
        (lambda _, o: pyg.SAGEConv(-1, o), {}, "leaves the size of .* open"),
    ],
)
def test_what_would_be_wrong_is_refused(factory, options, message):
    vicinal.register_layer("mine", factory)
    with pytest.raises(InputError, match=message):
        vicinal.fit("node", **tables(), label="y", model="mine", **options, **QUICK)


def test_a_network_that_is_deeper_than_its_sample_is_refused():
    with pytest.raises(InputError, match=r"stack, which uses more than .* cannot take --fanout"):
        vicinal.fit("node", **tables(), label="y", model="stack", layers=1, fanout="3", **QUICK)


def test_graphs_of_a_batch_must_stay_apart():
    vicinal.register_layer("mine", Centred)
    with pytest.raises(InputError, match="mixes the graphs of a batch"):
        vicinal.fit("graph", graphs=MOLECULES, label="y", model="mine", **QUICK)
    vicinal.register_layer("mine", CentredByGraph)
    predictor = vicinal.fit("graph", graphs=MOLECULES, label="y", model="mine", **QUICK).predictor
    assert_frame_equal(
        predictor.predict(graphs=MOLECULES[:3]), predictor.predict(graphs=MOLECULES)[:3]
    )


def test_loading_needs_the_same_registration(tmp_path):
    path = tmp_path / "model.vicinal"
    vicinal.fit("node", **tables(), label="y", model="summing", **QUICK).predictor.save(path)
    del MODELS["summing"]
    with pytest.raises(InputError, match=r"Register it first.*register_layer\('summing'"):
        vicinal.load(path)
    vicinal.register_layer("summing", pyg.SAGEConv)
    with pytest.raises(InputError, match=r"'summing' is not the one .*'convs\.0\.message\.bias'"):
        vicinal.load(path)
    vicinal.register_layer("summing", lambda i, o: Summing(i, o, 5))
    with pytest.raises(InputError, match=r"is \[8, 9\] in the file, but \[8, 13\] in the network"):
        vicinal.load(path)


@pytest.mark.parametrize(
    ("name", "factory", "message"),
    [
        ("gcn", Summing, "built-in model"),
        ("auto", Summing, "built-in model"),
        ("graph_trees", Summing, "built-in model"),
        ("two words", Summing, "A model's name is"),
        ("mine", Stack, r"Stack cannot be called with \(in_channels, out_channels"),
    ],
)
def test_a_bad_registration_is_refused(name, factory, message):
    with pytest.raises(InputError, match=message):
        vicinal.register_layer(name, factory)
