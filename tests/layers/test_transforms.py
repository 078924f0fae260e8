"""`torch.func`, whose results must be those of the kernels, and what no tracer can take."""

import pytest
import torch
from torch.func import functional_call, grad, jacfwd, jacrev, stack_module_state, vmap
from torch.testing import assert_close

from tests.graphs import path
from tests.layers.traced_cases import CASES, WIDTH, inputs, is_on_kernels
from vicinal import Graph, InputError, nn, ops, spectral
from vicinal.models import DMPNN, GAE, GNN
from vicinal.sampling import NeighbourSampler

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
every_case = pytest.mark.parametrize("name", CASES)


def assert_near(found, expected):
    assert_close(found, expected, rtol=1e-4, atol=1e-4)


def eager_gradients(loss, inputs):
    return torch.autograd.grad(loss, inputs, materialize_grads=True)


@every_case
@pytest.mark.parametrize("arcs", [60, 0])
def test_grad(name, arcs):
    module = CASES[name]().eval()
    x, edges, weight, attr = inputs(arcs=arcs)
    graph = Graph.from_edge_index(edges, len(x))

    def loss(parameters, x, weight, attr):
        return functional_call(module, parameters, (x, graph, weight, attr)).sin().sum()

    parameters = dict(module.named_parameters())
    of_parameters, *of_inputs = grad(loss, (0, 1, 2, 3))(parameters, x, weight, attr)
    leaves = [each.requires_grad_() for each in (x, weight, attr)]
    eager = loss(parameters, *leaves)
    expected = eager_gradients(eager, [*parameters.values(), *leaves])
    assert_near((*of_parameters.values(), *of_inputs), expected)
    assert is_on_kernels(eager) or name == "mlp network"


@every_case
def test_jacobians(name):
    module = CASES[name]().eval()
    x, *graph = inputs(9, 12)

    def function(x):
        return module(x, *graph)[:3, :2]

    expected = torch.autograd.functional.jacobian(function, x)
    assert_near(jacrev(function)(x), expected)
    assert_near(jacfwd(function)(x), expected)


@every_case
def test_per_sample_gradients_on_different_graphs(name):
    module = CASES[name]().eval()
    parameters = dict(module.named_parameters())
    samples = inputs(), inputs()

    def loss(parameters, sample):
        value = functional_call(module, parameters, sample).sin().sum()
        return value, value

    stacked = tuple(map(torch.stack, zip(*samples, strict=True)))
    found, losses = vmap(grad(loss, has_aux=True), (None, 0))(parameters, stacked)
    for k, sample in enumerate(samples):
        eager, _ = loss(parameters, sample)
        assert_near(losses[k], eager)
        if parameters:
            expected = eager_gradients(eager, list(parameters.values()))
            assert_near(tuple(each[k] for each in found.values()), expected)


@pytest.mark.parametrize("name", [name for name in CASES if name != "primitives"])
def test_an_ensemble_of_stacked_parameters(name):
    modules = [CASES[name]().eval() for _ in range(2)]
    arguments = inputs()
    found = vmap(lambda state: functional_call(modules[0], state, arguments))(
        stack_module_state(modules)
    )
    assert_near(found, torch.stack([module(*arguments) for module in modules]))


@every_case
def test_vmap_over_any_one_input(name):
    module = CASES[name]().eval()
    arguments = inputs()
    for place in 0, 2, 3:

        def function(value, place=place):
            return module(*arguments[:place], value, *arguments[place + 1 :])

        values = torch.rand(2, *arguments[place].shape)
        assert_near(vmap(function)(values), torch.stack([function(each) for each in values]))


def test_tied_maxima_share_their_gradient_even_at_zero():
    edges = torch.tensor([[0, 1], [2, 2]])
    found = grad(lambda x: ops.aggregate(x, edges, "max").sum())(torch.zeros(3, 1))
    assert found.flatten().tolist() == [0.5, 0.5, 0]


def test_a_softmax_of_nothing_but_masked_scores_is_zero():
    edges = torch.tensor([[0, 1, 0, 1], [9, 9, 2, 2]])
    scores = torch.tensor([[-torch.inf, -torch.inf, 500, 500]])
    assert vmap(lambda s: ops.edge_softmax(s, edges))(scores).tolist() == [[0, 0, 0.5, 0.5]]


def test_a_replaced_self_loop_has_no_effect_however_high_it_scores():
    layer = nn.GATConv(1, 1, edge_dim=1)
    edges = torch.tensor([[0, 1], [0, 0]])
    x = torch.randn(2, 1)
    attrs = torch.tensor([[[1e6], [1.0]], [[-1e6], [1.0]]])
    found = vmap(lambda attr: layer(x, edges, attr))(attrs)
    assert_close(found, layer(x, edges, attrs[0]).expand(2, -1, -1))


def test_cheb_scales_each_graph_of_a_batch_by_itself():
    graph = Graph.batch([path(2), path(4)])
    edges = graph.edge_index
    batch = torch.tensor([0, 0, 1, 1, 1, 1])
    layer = nn.ChebConv(WIDTH, 2, 3, normalization=None)
    x = torch.randn(6, WIDTH)
    for largest in None, torch.tensor([3.0, 5.0]):
        found = vmap(lambda x, top=largest: layer(x, edges, None, batch, top))(x[None])
        assert_close(found[0], layer(x, graph, lambda_max=largest))


def test_sixteen_bits_are_summed_in_thirty_two():
    star = torch.stack([torch.arange(1025), torch.zeros(1025, dtype=torch.long)])
    ones = torch.ones(1, 1025, 1, dtype=torch.bfloat16)
    found = vmap(lambda x: ops.aggregate(x, star))(ones)
    assert (found.dtype, found[0, 0].item()) == (torch.bfloat16, 1024)


def refusals():
    graph = path(5)
    edges = graph.edge_index
    block = NeighbourSampler(graph, [2]).sample(torch.arange(5)).blocks[0]
    matrix = torch.eye(5).to_sparse()
    gcn = nn.GCNConv(3, 3)
    fixed_point = nn.FixedPointConv(3, 3)
    cheb = nn.ChebConv(3, 3, 2)
    whole = nn.TransformerConv(3, 3, scope="graph")
    lazy = nn.GCNConv(-1, 3)
    fourier = nn.SpectralConv(3, 3, spectral.FourierBasis(graph))
    sparse = torch.eye(5, 3).to_sparse()
    dmpnn = DMPNN(3, 3, 3)
    autoencoder = GAE(3)
    network = GNN("gcn", 3, 3, 3).eval()
    return {
        "A fixed point": lambda x: fixed_point(x, graph),
        "A sampled block": lambda x: gcn(x, block),
        'lambda_max="exact"': lambda x: cheb(x, graph, lambda_max="exact"),
        "Attention over a whole graph": lambda x: whole(x, graph),
        "A layer with in_channels=-1": lambda x: lazy(x, graph),
        "SpectralConv": lambda x: fourier(x, graph),
        "A sparse adjacency": lambda x: gcn(x, matrix),
        "Sparse features": lambda x: gcn(sparse, graph),
        "Building a Graph": lambda x: gcn(x, Graph.from_edge_index(edges)),
        "Counting segments": lambda x: ops.segment_reduce(x, edges[0, :5]),
        "DMPNN": lambda x: dmpnn(x, graph),
        "An autoencoder's loss": lambda x: autoencoder.loss(x, graph),
        "GNN.infer": lambda x: network.infer(x, graph),
    }


def test_what_cannot_be_traced_says_so_and_still_runs_eagerly():
    x = torch.randn(5, 3)
    for what, function in refusals().items():
        with pytest.raises(InputError, match=f"^{what} cannot be exported"):
            vmap(function)(x[None])
        assert function(x).isfinite().all()
