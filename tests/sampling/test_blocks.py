"""Networks on blocks, against the same networks on the whole graph."""

import gc
import weakref

import pytest
import torch
from torch.testing import assert_close

from tests.graphs import messy_edges, output_and_gradients
from vicinal import Graph, InputError, nn, scratch
from vicinal.graph.block import block_arcs
from vicinal.models import GNN, layerwise
from vicinal.models.backbones import BACKBONES, FEATURES
from vicinal.sampling import NeighbourSampler

LAYERS = [
    *(("gcn", {"aggr": form}) for form in ("symmetric", "mean", "sum")),
    *(("sage", {"aggr": form}) for form in ("mean", "sum", "max", "pool", "max-with-self")),
    *((name, {"heads": 2}) for name in ("gat", "gatv2", "transformer")),
    ("gin", {}),
    ("gine", {}),
    ("mpnn", {"aggr": "sum"}),
    ("mlp", {}),
    ("sage", {"residual": "linear", "norm": "layer", "jumping_knowledge": "cat"}),
    ("gcn", {"residual": True, "input_linear": True, "output_linear": True}),
]
SIZES = {"a": 23, "b": 11, "lonely": 2}
RELATIONS = {("a", "x", "a"): (23, 23), ("a", "y", "b"): (23, 11), ("b", "z", "a"): (11, 23)}


def case(conv, options, is_typed, has_values):
    """A network, a graph, features, and the keywords for values on edges."""
    edges = {relation: messy_edges(*shape) for relation, shape in RELATIONS.items()}
    graph = Graph.from_edge_index(edges["a", "x", "a"], 23)
    if is_typed := is_typed and conv != "mlp":
        graph = Graph.from_relations(edges, SIZES)
        options = options | {"relations": list(edges)}
    keyword, values = BACKBONES[conv].edge_input, {}
    if keyword and (has_values or conv == "gine"):
        shape = [3] * (keyword == FEATURES)
        each = {r: torch.rand(arcs.shape[1], *shape) for r, arcs in edges.items()}
        values = {keyword: each if is_typed else each["a", "x", "a"]}
        options = options | ({"edge_dim": 3} if shape else {})
    network = GNN(conv, 4, 4, 4, num_layers=3, **options).eval()
    return network, graph, torch.randn(graph.num_nodes, 4), values


def close(ours, theirs):
    scale = max(float(each.abs().max()) for each in [theirs[0].detach(), *theirs[1]])
    assert_close(ours, theirs, rtol=1e-4, atol=1e-5 * scale)


@pytest.mark.parametrize("has_values", [False, True])
@pytest.mark.parametrize("is_typed", [False, True])
@pytest.mark.parametrize(("conv", "options"), LAYERS, ids=str)
def test_unlimited_fanout_is_full_batch(conv, options, is_typed, has_values, monkeypatch):
    network, graph, x, values = case(conv, options, is_typed, has_values)
    seeds, parameters = torch.tensor([graph.num_nodes - 4, 2, 1, 22, 2]), list(network.parameters())
    weight = values.get("edge_weight")
    sample = NeighbourSampler(graph, [-1] * 3, features=x, edge_weight=weight).sample(seeds)
    for method in network, network.embed:
        close(
            output_and_gradients(
                lambda f=method: f(sample.x, sample.blocks, **values)[sample.index],
                parameters[:2],
            ),
            output_and_gradients(lambda f=method: f(x, graph, **values)[seeds], parameters[:2]),
        )

    monkeypatch.setattr(layerwise, "_CELLS_AT_ONCE", 64 * 100)
    monkeypatch.setattr(scratch, "LARGE_BYTES", 100)
    close((network.infer(x, graph, **values), []), (network(x, graph, **values), []))
    embedded = network.infer(x, graph, **values, embeddings=True)
    close((embedded, []), (network.embed(x, graph, **values), []))


@pytest.mark.parametrize("conv", ["gcn", "sage", "gat", "gin"])
def test_sparse_features(conv):
    x, edges = torch.randn(23, 300) * (torch.rand(23, 300) < 0.05), messy_edges()
    network = GNN(conv, 300, 4, 4, residual="linear").eval()
    sample = NeighbourSampler(edges, [-1, -1], features=x.to_sparse()).sample([3, 2])
    expected = network(x, edges)
    close((network(sample.x, sample.blocks), []), (expected[[3, 2]], []))
    close((network.infer(x.to_sparse(), edges), []), (expected, []))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("make", [nn.GCNConv, lambda *widths: nn.SAGEConv(*widths, "sum")])
def test_sampled_sums_average_to_the_whole_graphs(make, weighted):
    edges, x, layer = messy_edges(), 1 + torch.rand(23, 1), make(1, 1)
    weight = 0.5 + torch.rand(edges.shape[1])
    sampler = NeighbourSampler(edges, [5], features=x, edge_weight=weight, weighted=weighted)

    def estimate(seed):
        sample = sampler.sample([2], seed=seed)
        (block,) = sample.blocks
        return layer(sample.x, block, edge_weight=weight[block.edge_ids])

    mean = torch.cat(list(map(estimate, range(300)))).mean(0)
    assert_close(mean, layer(x, edges, edge_weight=weight)[2], rtol=0.06, atol=0)


@pytest.mark.parametrize(
    "layer",
    [nn.ChebConv(2, 2, 3), nn.FixedPointConv(2, 2), nn.TransformerConv(2, 2, scope="graph")],
    ids=["cheb", "fixed-point", "transformer"],
)
def test_layers_that_reach_further_refuse_a_block(layer):
    sample = NeighbourSampler(messy_edges(), [-1]).sample(torch.arange(23))
    with pytest.raises(InputError, match="needs the whole graph"):
        layer(torch.ones(23, 2), sample.blocks[0])


@pytest.mark.parametrize("conv", ["gcn", "sage", "gat", "gin"])
def test_a_used_block_is_freed_at_once(conv):
    sample = NeighbourSampler(messy_edges(), [3, 3], features=torch.ones(23, 2)).sample([2])
    GNN(conv, 2, 2, 2)(sample.x, sample.blocks).sum().backward()
    (arcs,) = map(weakref.ref, block_arcs(sample.blocks[1]).values())
    gc.disable()
    try:
        del sample
        assert arcs() is None
    finally:
        gc.enable()


def test_values_on_edges_are_the_whole_graphs():
    sample = NeighbourSampler(messy_edges(), [2], features=torch.ones(23, 2)).sample([2])
    network = GNN("gcn", 2, 2, 2, num_layers=1)
    with pytest.raises(InputError, match="the whole graph's 125 edges"):
        network(sample.x, sample.blocks, torch.ones(2))
    with pytest.raises(InputError, match="give the sampler edge_weight"):
        network(sample.x, sample.blocks, torch.ones(125))
