"""Whole networks give the same results whether their steps are fused or separate."""

import copy
import math

import pytest
import torch
from torch.testing import assert_close

from tests.graphs import messy_edges, output_and_gradients
from vicinal import Graph
from vicinal.models import GNN
from vicinal.ops import autograd
from vicinal.sampling import NeighbourSampler

NODES = 60
OPTIONS = [
    {},
    {"residual": "linear"},
    {"residual": "linear", "norm": "batch", "input_linear": True, "output_linear": True},
    {"residual": "linear", "norm": "layer"},
    {"residual": True, "norm": "batch", "attention_dropout": 0.3},
]


def whole(x, graph):
    return x, graph


def constant(x, graph):
    return x.detach(), graph


def sparse(x, graph):
    return x.detach().relu().to_sparse(), graph


def sampled(x, graph):
    sample = NeighbourSampler(graph, [4, 2, 2]).sample(range(6), seed=0)
    return x[sample.nodes], sample.blocks


@pytest.mark.parametrize("inputs", [whole, constant, sparse, sampled])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("conv", ["gcn", "sage", "gat", "gin", "transformer", "mlp"])
def test_outputs_gradients_and_running_statistics(conv, options, inputs, monkeypatch):
    network = GNN(conv, 5, 8, 3, num_layers=3, dropout=0.3, heads=2, **options).double()
    x = torch.randn(NODES, 5).double().requires_grad_()
    graph = Graph.from_edge_index(messy_edges(NODES, NODES, 400), NODES)

    def results(least_fused_rows):
        monkeypatch.setattr(autograd, "_LEAST_FUSED_ROWS", least_fused_rows)
        twin = copy.deepcopy(network)
        torch.manual_seed(1)
        trained = output_and_gradients(lambda: twin(*inputs(x, graph)), [x, *twin.parameters()])
        with torch.no_grad():
            return trained, twin.state_dict(), twin.eval()(*inputs(x, graph))

    assert_close(results(2), results(math.inf))


@pytest.mark.parametrize("norm", ["batch", "layer"])
@pytest.mark.parametrize("conv", ["gcn", "sage", "gat"])
def test_second_derivatives(conv, norm, monkeypatch):
    monkeypatch.setattr(autograd, "_LEAST_FUSED_ROWS", 2)
    network = GNN(conv, 3, 4, 5, num_layers=3, dropout=0.3, heads=2, residual="linear", norm=norm)
    names, parameters = zip(*network.double().named_parameters(), strict=True)
    edges = messy_edges(8, 8, 20)

    def function(x, *weights):
        torch.manual_seed(0)
        given = dict(zip(names, weights, strict=True))
        return torch.func.functional_call(network, given, (x, edges)).sin()

    inputs = [each.detach().double().requires_grad_() for each in (torch.randn(8, 3), *parameters)]
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("conv", ["gcn", "sage", "gat", "gin"])
def test_training_does_not_depend_on_the_number_of_threads(conv, set_threads):
    norm = "layer" if conv == "sage" else "batch"
    residual = True if conv == "gin" else "linear"
    network = GNN(conv, 48, 48, 48, dropout=0.2, heads=4, residual=residual, norm=norm)
    x, edges = torch.randn(3000, 48), messy_edges(3000, 3000, 20_000)

    def results(threads):
        set_threads(threads)
        torch.manual_seed(1)
        return output_and_gradients(lambda: network(x, edges), list(network.parameters()))

    assert_close(results(1), results(2), rtol=0, atol=0)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("conv", ["gin", "gine"])
def test_a_residual_gin_layer_is_one_node_with_the_same_derivatives(conv, order, monkeypatch):
    edges, x = messy_edges(600, 600, 2000), torch.randn(600, 48).requires_grad_()
    given = {"edge_attr": torch.randn(edges.shape[1], 48)} if conv == "gine" else {}
    shape = {"residual": True, "norm": "batch", "output_linear": True}
    network = GNN(conv, 48, 48, 3, num_layers=1, dropout=0.2, **shape)

    def results(least_fused_rows):
        monkeypatch.setattr(autograd, "_LEAST_FUSED_ROWS", least_fused_rows)
        twin = copy.deepcopy(network)
        torch.manual_seed(1)
        h = twin.embed(x, edges, **given)
        assert ("Block" in h.grad_fn.name()) == (least_fused_rows == 2)
        loss = h.sin().mean()
        if order == 2:
            loss = torch.autograd.grad(600 * loss, x, create_graph=True)[0].square().sum()
        inputs = [x, *twin.convs.parameters(), *twin.norms.parameters()]
        gradients = torch.autograd.grad(loss, inputs, materialize_grads=True)
        return h, gradients, twin.state_dict()

    assert_close(results(2), results(math.inf), rtol=1e-3, atol=2e-5)


def test_a_hooked_norm_and_a_users_own_layer_are_called():
    network = GNN("sage", 8, 8, 2, num_layers=3, residual=True, norm="batch")
    x, edges, seen = torch.randn(300, 8), messy_edges(300, 300, 900), []
    expected = network(x, edges)
    network.norms[0].register_forward_hook(lambda _, given, __: seen.extend(given))
    assert_close(network(x, edges), expected)
    assert_close(seen, [network.convs[0](x, edges) + x])

    class Doubling(torch.nn.Module):
        def forward(self, x, graph):
            return 2 * x

    network.convs[0] = Doubling()
    network(x, edges)
    assert_close(seen[1], 3 * x)
