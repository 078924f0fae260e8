"""Attention weights from a layer, a stack and a fitted model, and what a VGAE can be asked."""

import numpy as np
import polars as pl
import pytest
import torch

import vicinal
from vicinal import Graph, InputError
from vicinal.models import GAE, GNN, VGAE
from vicinal.nn import TransformerConv

EDGES = torch.tensor([[0, 1, 1, 2, 3, 4, 4], [1, 0, 2, 1, 4, 3, 2]])


def as_matrix(edge_index, alpha, nodes):
    """Return [destinations, sources, heads]."""
    zeros = torch.zeros(nodes, nodes, alpha.shape[1])
    return zeros.index_put((edge_index[1], edge_index[0]), alpha, accumulate=True)


def test_the_weights_over_whole_graphs_rebuild_the_output():
    graph = Graph.from_edge_index(EDGES[:, :6], batch=torch.tensor([0, 0, 0, 1, 1]))
    x = torch.randn(5, 3)
    conv = TransformerConv(3, 4, heads=2, root_weight=False, scope="graph")
    h, (pairs, alpha) = conv(x, graph, return_attention_weights=True)
    assert alpha.shape == (3**2 + 2**2, 2)
    values = conv.lin_value(x).view(5, 2, 4)
    rebuilt = torch.einsum("ijh,jhc->ihc", as_matrix(pairs, alpha, 5), values)
    torch.testing.assert_close(h, rebuilt.flatten(1))


@pytest.mark.parametrize("conv", ["gat", "gatv2", "transformer"])
def test_a_stack_gives_the_weights_that_its_layers_use(conv):
    model = GNN(conv, 3, 8, 2, heads=2, norm="layer", residual="linear").eval()
    x = torch.randn(5, 3)
    (_, first), (_, last) = model.attention(x, EDGES)
    assert (first.shape[1], last.shape[1]) == (2, 1)
    _, (_, expected) = model.convs[1](model.embed(x, EDGES), EDGES, return_attention_weights=True)
    torch.testing.assert_close(last, expected)


def test_typed_weights_number_the_nodes_as_the_rows_of_x():
    rates = ("user", "rates", "film")
    graph = Graph.from_relations({rates: torch.tensor([[0, 1], [2, 2]])}, {"film": 3, "user": 2})
    model = GNN("gat", 3, 4, 4, num_layers=1, relations=[rates]).eval()
    x = torch.randn(5, 3)
    (by_relation,) = model.attention(x, graph)
    alpha = as_matrix(*by_relation[rates], 5)[:, :, 0]
    assert alpha[2].nonzero().flatten().tolist() == [2, 3, 4]
    torch.testing.assert_close(alpha @ model.convs[0].convs[0].lin(x), model(x, graph))


def test_a_stack_without_attention_says_so():
    with pytest.raises(InputError, match="'gcn' layers have no attention weights"):
        GNN("gcn", 3, 4, 2).attention(torch.randn(5, 3), EDGES)


QUICK = {"epochs": 2, "hidden": 8, "baselines": False}


def ring():
    ids = [f"n{k}" for k in range(60)]
    random = np.random.default_rng(0)
    nodes = pl.DataFrame({"id": ids, "x": random.normal(size=60), "y": ["a", "b"] * 30})
    edges = pl.DataFrame({"source": ids, "target": ids[1:] + ids[:1], "z": random.normal(size=60)})
    return {"nodes": nodes, "edges": edges}


@pytest.mark.parametrize(("task", "label"), [("node", "y"), ("edge", "z"), ("link", None)])
def test_a_fitted_model_gives_its_weights_by_id(task, label):
    predictor = vicinal.fit(task, **ring(), label=label, model="gat", heads=2, **QUICK).predictor
    rows = predictor.attention(**ring())
    assert rows.columns == ["layer", "head", "source", "target", "attention"]
    assert sorted(rows.filter(layer=0, head=0, target="n7")["source"]) == ["n6", "n7", "n8"]
    sums = rows.group_by("layer", "head", "target").agg(pl.sum("attention"))
    assert np.allclose(sums["attention"], 1)


def test_a_model_of_molecules_gives_its_weights_by_atom():
    smiles = ["C" * k + end for k in range(1, 11) for end in "ON"]
    molecules = pl.DataFrame({"smiles": smiles, "y": np.arange(20) / 3})
    predictor = vicinal.fit("graph", graphs=molecules, label="y", model="gatv2", **QUICK).predictor
    rows = predictor.attention(graphs=molecules).filter(layer=0, head=0, graph="CCO")
    assert sorted(rows.filter(target=2)["source"]) == [1, 2]


def test_a_fitted_model_without_attention_says_so():
    predictor = vicinal.fit("node", **ring(), label="y", model="sage", **QUICK).predictor
    with pytest.raises(InputError, match=r"\(sage\) has no attention weights"):
        predictor.attention(**ring())


@pytest.mark.parametrize("self_loops", [True, False])
def test_the_squared_loss_reconstructs_either_target(self_loops):
    model = GAE(3, loss="squared", self_loops=self_loops)
    x = torch.randn(5, 3)
    target = as_matrix(EDGES, torch.ones(7, 1), 5)[:, :, 0] + self_loops * torch.eye(5)
    z = model(x, EDGES)
    expected = ((z @ z.T).sigmoid() - target).square().mean()
    torch.testing.assert_close(model.loss(x, EDGES), expected)


def test_the_posterior_is_the_one_that_the_loss_draws_from():
    model = VGAE(3, loss="squared", self_loops=False)
    x = torch.randn(5, 3)
    q = model.posterior(x, EDGES)
    torch.manual_seed(0)
    z = q.rsample()
    error = (z @ z.T).sigmoid() - as_matrix(EDGES, torch.ones(7, 1), 5)[:, :, 0]
    kl = torch.distributions.kl_divergence(q, torch.distributions.Normal(0, 1)).sum()
    torch.manual_seed(0)
    torch.testing.assert_close(model.loss(x, EDGES), error.square().mean() + kl / 25)
