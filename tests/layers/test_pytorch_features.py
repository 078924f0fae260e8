"""Second derivatives, autocast, bfloat16 and `torch.compile`."""

import copy

import pytest
import torch
from torch.testing import assert_close

from tests.graphs import messy_edges, output_and_gradients, path
from vicinal import Graph, InputError, nn, ops
from vicinal.models import GAE, GNN, FixedPointGNN
from vicinal.ops import autograd

CONVS = ["gcn", "sage", "gat", "gatv2", "transformer", "gin", "gine", "mpnn", "cheb"]


def case(conv, dtype=torch.float32, **options):
    edges = messy_edges(8, 8, 20) if dtype == torch.float64 else messy_edges()
    nodes = 8 if dtype == torch.float64 else 23
    has_attr = conv in ("gat", "gatv2", "gine")
    values = {"edge_attr": torch.randn(edges.shape[1], 2, dtype=dtype)} if has_attr else {}
    options |= {"aggr": "pool"} if conv == "sage" else {}
    network = GNN(conv, 4, 4, 4, heads=2, edge_dim=2 if has_attr else None, **options).to(dtype)
    return network, torch.randn(nodes, 4, dtype=dtype), Graph.from_edge_index(edges, nodes), values


@pytest.fixture
def every_product_is_large(monkeypatch):
    monkeypatch.setattr(autograd, "_LEAST_FUSED_ROWS", 2)


@pytest.mark.usefixtures("every_product_is_large")
@pytest.mark.parametrize("conv", CONVS)
def test_second_derivatives(conv):
    network, x, graph, values = case(conv, torch.float64, dropout=0.3)
    names, parameters = zip(*network.named_parameters(), strict=True)

    def function(x, *weights):
        torch.manual_seed(0)
        given = dict(zip(names, weights, strict=True))
        return torch.func.functional_call(network, given, (x, graph), values).sin()

    inputs = [each.detach().clone().requires_grad_() for each in (x, *parameters)]
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


def test_a_gradient_penalty_on_edge_weights():
    edges, x = messy_edges(8, 8, 20), torch.randn(8, 3).double().requires_grad_()
    weight = torch.rand(edges.shape[1]).double().requires_grad_()
    layer = nn.GCNConv(3, 2).double()
    assert torch.autograd.gradgradcheck(
        lambda x, w: layer(x, edges, w), (x, weight), fast_mode=True
    )


def test_where_there_is_no_second_derivative_it_says_so():
    x = torch.randn(5, 3, requires_grad=True)
    for loss in GAE(3).loss(x, path(5)), FixedPointGNN(3, 4, 2)(x, path(5)).sum():
        with pytest.raises(InputError, match="no second derivative"):
            torch.autograd.grad(loss, x, create_graph=True)


def error(found, expected):
    ours, theirs = (
        torch.cat([each.flatten().float() for each in side]) for side in (found, expected)
    )
    return float((ours - theirs).norm() / theirs.norm())


@pytest.mark.usefixtures("every_product_is_large")
@pytest.mark.parametrize("conv", CONVS)
def test_sixteen_bits(conv):
    network, x, graph, values = case(conv, residual="linear")
    parameters = list(network.parameters())
    out, grads = output_and_gradients(lambda: network(x, graph, **values), parameters)
    for dtype in torch.bfloat16, torch.float16:
        forward = torch.autocast("cpu", dtype)(lambda: network(x, graph, **values))
        low, low_grads = output_and_gradients(forward, parameters)
        assert low.dtype == dtype
        assert error([low.detach()], [out.detach()]) < 0.03
        assert error(low_grads, grads) < 0.2
    narrow = {name: each.bfloat16() for name, each in values.items()}
    low = copy.deepcopy(network).bfloat16()(x.bfloat16(), graph, **narrow)
    assert low.dtype == torch.bfloat16
    assert error([low.detach()], [out.detach()]) < 0.05


def test_bfloat16_sums_in_float32():
    star = torch.stack([torch.arange(1025), torch.zeros(1025, dtype=torch.long)])
    ones = torch.ones(1025, 3, dtype=torch.bfloat16)
    assert ops.aggregate(ones, star)[0].tolist() == [1024] * 3  # 16 bits would stick at 256
    assert ops.aggregate(ones, star, "mean")[0].tolist() == [1] * 3


def test_other_models_under_autocast():
    x = torch.randn(5, 3)
    for function in (
        lambda: GAE(3).loss(x, path(5)),
        lambda: FixedPointGNN(3, 4, 2)(x, path(5)).sum(),
    ):
        torch.manual_seed(0)
        expected = function()
        torch.manual_seed(0)
        (found := torch.autocast("cpu")(function)()).backward()
        assert_close(found.float(), expected, rtol=0.05, atol=0.02)


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.GCNConv(4, 4), nn.GATConv(4, 2, heads=2)
        self.third = GNN("sage", 4, 4, 4)

    def forward(self, x, graph):
        h = torch.nn.functional.gelu(self.second(self.first(x, graph).tanh(), graph))
        h = ops.aggregate(h, graph, edge_weight=ops.edge_softmax(ops.edge_dot(h, h, graph), graph))
        return self.third(ops.Activation(relu=True)(h), graph).square()


def test_compile():
    network, x, traced = Mixed(), torch.randn(23, 4), []

    def backend(graph, inputs):
        traced.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled, parameters = torch.compile(network, backend=backend), list(network.parameters())
    for graph in messy_edges(), Graph.from_edge_index(messy_edges(), 23), messy_edges(arcs=50):
        assert_close(
            *(
                output_and_gradients(lambda f=f, g=graph: f(x, g), parameters)
                for f in (compiled, network)
            )
        )
    assert traced
