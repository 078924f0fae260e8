"""Hooks, pruning and parametrisations reach every linear map, as they do in PyG."""

import pytest
import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_hook
from torch.nn.utils import parametrizations, parametrize, prune
from torch.testing import assert_close

import vicinal
from tests.graphs import messy_edges, output_and_gradients
from tests.layers.test_pyg_parity import EDGES, NODES, features, pair_of, perceptron
from vicinal import Graph, models
from vicinal.models.backbones import BACKBONES, FEATURES
from vicinal.nn.linear import Linear
from vicinal.sampling import NeighbourSampler

pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm", "ignore:Full backward hook")


def linear_maps(module):
    return {name: m for name, m in module.named_modules() if isinstance(m, Linear | nn.Linear)}


def by_row(h):
    """A change that commutes with no aggregation, and with no other order of the rows."""
    return h.tanh() * torch.linspace(1, 2, len(h))[:, None]


CHANGES = {
    "hook": lambda m: m.register_forward_hook(lambda _, __, out: by_row(out)),
    "pre-hook": lambda m: m.register_forward_pre_hook(lambda _, given: by_row(*given)),
    "backward hook": lambda m: m.register_full_backward_pre_hook(lambda _, g: (by_row(*g),)),
    "spectral_norm": nn.utils.spectral_norm,
    "weight_norm": nn.utils.weight_norm,
    "pruning": lambda m: [
        prune.l1_unstructured(m, n, 0.5) for n in list(dict(m.named_parameters()))
    ],
    "parametrised spectral_norm": parametrizations.spectral_norm,
    "parametrize": lambda m: parametrize.register_parametrization(m, "weight", nn.Tanh()),
}
WITH_PYG = [
    ("GCNConv", (6, 3), {}),
    ("SAGEConv", (6, 3), {"project": True}),
    ("SAGEConv", ((6, 5), 8), {"aggr": ["max", "sum"], "normalize": True}),
    ("GATConv", (6, 2, 2), {"edge_dim": 3, "residual": True}),
    ("GATConv", ((6, 5), 4, 2), {}),
    ("GATv2Conv", (6, 4, 2), {"edge_dim": 3, "residual": True}),
    ("GATv2Conv", (6, 4, 2), {"share_weights": True}),
    ("TransformerConv", (6, 4, 2), {"edge_dim": 3}),
    ("TransformerConv", (6, 4, 2), {"beta": True}),
    ("GINConv", (perceptron(nn.ReLU),), {}),
    ("GINEConv", (perceptron(nn.ReLU),), {"edge_dim": 3}),
    ("ChebConv", (6, 3, 2), {}),  # PyG skips the hooks of any later map
]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize(("name", "arguments", "options"), WITH_PYG, ids=[n for n, *_ in WITH_PYG])
def test_each_map_changes_as_in_pyg(name, arguments, options, change):
    leaves = [features(NODES, 6), features(NODES, 5)]
    x = tuple(leaves) if isinstance(arguments[0], tuple) else leaves[0]
    inputs = x, messy_edges(), *[features(EDGES, 3)] * ("edge_dim" in options)

    def run(layer, path):
        torch.manual_seed(1)
        change(layer.get_submodule(path))
        parameters = [parameter for _, parameter in sorted(layer.named_parameters())]
        return output_and_gradients(lambda: layer(*inputs), leaves + parameters)

    for path in linear_maps(pair_of(name, *arguments, **options)[0]):
        ours, theirs = pair_of(name, *arguments, **options)
        assert_close(run(ours, path), run(theirs, path), msg=lambda text, p=path: f"{p}: {text}")


def stack(conv, is_sampled=False, **options):
    def build(x, graph):
        edge_attr = torch.randn(EDGES, 3) if BACKBONES[conv].edge_input == FEATURES else None
        edge_dim = None if edge_attr is None else 3
        network = models.GNN(conv, 6, 8, 3, heads=2, edge_dim=edge_dim, **options)
        if is_sampled:
            sample = NeighbourSampler(graph, [3, 3], features=x).sample([2, 5])
            x, graph = sample.x, sample.blocks
        return network, lambda: network(x, graph, edge_attr=edge_attr)

    return build


def called(make, *more, is_dense=False, method="__call__"):
    def build(x, graph):
        module = make()
        x = x.to_dense() if is_dense else x
        return module, lambda: getattr(module, method)(x, graph, *more)

    return build


def shared_weights_on_a_block(x, graph):
    sample = NeighbourSampler(graph, [3], features=x).sample([2, 5])
    layer = vicinal.nn.GATv2Conv(6, 4, share_weights=True)
    return layer, lambda: layer(sample.x, sample.blocks[0])


ATTR = torch.linspace(-1, 1, 3 * EDGES).view(EDGES, 3)
MODELS = {
    **{conv: stack(conv) for conv in BACKBONES if conv != "spectral"},
    **{f"sampled {conv}": stack(conv, True) for conv in ("gcn", "sage", "gat", "gine", "mlp")},
    "shared weights": shared_weights_on_a_block,
    "extras": stack("sage", aggr="pool", residual="linear", input_linear=True, output_linear=True),
    "typed": stack("sage", relations=[("node", "edge", "node")]),
    "fixed point": called(lambda: vicinal.nn.FixedPointConv(6, 4, edge_dim=3), ATTR),
    "fixed-point network": called(lambda: models.FixedPointGNN(6, 4, 3)),
    "vgae": called(lambda: models.VGAE(6), method="loss"),
    "patchy-san": called(lambda: models.PatchySan(6, 3, width=4, size=3)),
    "edge head": called(lambda: vicinal.nn.EdgeHead(6, 3, hidden_channels=8), is_dense=True),
    "graph head": called(lambda: vicinal.nn.GraphHead(6, 3, pool="attention"), is_dense=True),
}


@pytest.mark.parametrize("is_global", [False, True])
@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_a_hook_sees_each_map_once_and_changes_nothing(build, is_global):
    module, run = build(torch.randn(NODES, 6).to_sparse(), Graph.from_edge_index(messy_edges(), 23))

    def results():
        torch.manual_seed(1)
        return output_and_gradients(run, list(module.parameters()))

    expected = results()
    for path, lin in linear_maps(module).items():
        seen = []

        def hook(called, given, out, lin=lin, seen=seen):
            if called is lin:
                seen.append((given, out))

        with (register_module_forward_hook if is_global else lin.register_forward_hook)(hook):
            assert_close(results(), expected, rtol=1e-3, atol=1e-4)
        assert len(seen) == 1, path
        (((x,), out),) = seen
        assert_close(out, nn.functional.linear(x, lin.weight, lin.bias))


def test_a_hook_on_a_stacked_layer_sees_its_output_before_the_activation():
    x, edges, network, seen = torch.randn(NODES, 6), messy_edges(), models.GNN("gcn", 6, 8, 3), []
    expected = network.convs[0](x, edges)
    network.convs[0].register_forward_hook(lambda _, __, out: seen.append(out))
    network(x, edges)
    assert_close(seen, [expected])


def test_a_hooked_map_can_defer_its_width():
    layer = vicinal.nn.GATConv(-1, 3, edge_dim=-1)
    for lin in linear_maps(layer).values():
        lin.register_forward_hook(lambda *_: None)
    assert layer(torch.randn(NODES, 6), messy_edges(), ATTR).shape == (NODES, 3)
