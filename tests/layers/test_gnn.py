import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

from tests.graphs import messy_edges
from vicinal import Graph, InputError
from vicinal.models import GNN

OPTIONS = [
    {},
    {"num_layers": 1},
    {"residual": True, "norm": "layer", "input_linear": True, "output_linear": True},
    {"residual": "linear", "norm": "batch", "activation": "elu"},
    {"jumping_knowledge": "cat", "input_dropout": 0.1},
    {"jumping_knowledge": "max"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    "conv", ["gcn", "sage", "gat", "transformer", "gin", "mpnn", "cheb", "mlp"]
)
def test_every_parameter_learns_and_graphs_in_a_batch_stay_apart(conv, options):
    model = GNN(conv, 4, 8, 3, **{"num_layers": 3, "dropout": 0.2, "heads": 2} | options)
    x, graph = torch.randn(23, 4), Graph.from_edge_index(messy_edges(), 23)
    model(x, graph).square().sum().backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    assert all(gradient.isfinite().all() for gradient in gradients.values())
    # Batch normalisation cancels any bias before it, and softmax cancels a bias on all the keys.
    cancelled = ("bias",) if options.get("norm") == "batch" else ("lin_key.bias",)
    still = [name for name, gradient in gradients.items() if gradient.abs().max() < 1e-7]
    assert [name for name in still if not name.endswith(cancelled)] == []

    alone = model.eval()(x, graph)
    assert alone.shape == (23, 3)
    assert_close(model(torch.cat([x + 1, x]), Graph.batch([graph, graph]))[23:], alone)


@pytest.mark.parametrize("options", [{}, {"jumping_knowledge": "cat"}])
def test_matches_pygs_stack(options):
    theirs = pyg.GCN(4, 8, 3, 2, dropout=0.5, jk=options.get("jumping_knowledge")).eval()
    ours = GNN("gcn", 4, 8, 2, num_layers=3, dropout=0.5, **options).eval()
    weights = theirs.state_dict().items()
    ours.load_state_dict(
        {k.replace("lin.", "output.") if k[0] == "l" else k: v for k, v in weights}
    )
    x, edges = torch.randn(23, 4), messy_edges()
    assert_close(ours(x, edges), theirs(x, edges))


def test_residual_and_norm_come_in_the_documented_order():
    model = GNN("gcn", 8, 8, 2, residual=True, norm="layer")
    x, edges = torch.randn(23, 8), messy_edges()
    first, last = model.convs
    assert_close(model(x, edges), last(model.norms[0](first(x, edges) + x).relu(), edges))


def test_mistakes_are_named():
    with pytest.raises(InputError, match="Unknown conv 'gnc'"):
        GNN("gnc", 4, 8, 2)
    with pytest.raises(InputError, match="among 3 heads"):
        GNN("gat", 4, 8, 2, heads=3)
    with pytest.raises(InputError, match="take edge_attr, not edge_weight"):
        GNN("gat", 4, 8, 2)(torch.ones(23, 4), messy_edges(), torch.ones(125))
