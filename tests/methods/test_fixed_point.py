import pytest
import torch
from torch import nn
from torch.testing import assert_close

from tests.graphs import output_and_gradients, path, weighted_graph
from vicinal import ConvergenceError, Graph
from vicinal.models import GNN, FixedPointGNN
from vicinal.nn import FixedPointConv
from vicinal.ops import fixed_point


def layer(scale=1.0, **options):
    torch.manual_seed(1)
    conv = FixedPointConv(3, 4, **{"modulus": 0.8, "tolerance": 1e-11} | options).double()
    for parameter in conv.parameters():
        nn.init.normal_(parameter, std=scale)
    return conv


@pytest.fixture
def problem():
    return torch.randn(12, 3).double(), weighted_graph(share=0.7)[0]


def distance(a, b):
    return float((a - b).detach().norm(dim=1).max())


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_a_contraction_whatever_the_weights(scale):
    assert torch.linalg.matrix_norm(layer(scale).recurrent_weight(), 2) <= 0.8 + 1e-9


def test_the_state_solves_its_equation_from_any_start(problem):
    (x, graph), conv = problem, layer(edge_dim=2)
    e, (j, i) = torch.randn(graph.num_edges, 2).double(), graph.edge_index
    h = conv(x, graph, e)
    inside = h[j] @ conv.recurrent_weight().T + conv.lin_neighbour(x[j]) + conv.lin_edge(e)
    phi = inside.relu() + conv.lin_own(x[i])
    assert_close(h, torch.stack([phi[i == v].mean(0) for v in range(12)]))
    assert_close(conv.solve(x, graph, e, start=1000 * torch.randn_like(h)).state, h)


def test_the_error_falls_linearly_and_stays_within_its_bound(problem):
    exact, before = layer(0.2)(*problem), torch.inf
    for steps in range(1, 20):
        state, _, bound = layer(0.2, steps=steps).solve(*problem)
        error = distance(state, exact)
        assert 0 < error <= min(bound, 0.8 * before) + 1e-9
        before = error


def test_implicit_and_unrolled_gradients_agree(problem):
    def run(conv):
        return output_and_gradients(lambda: conv(*problem), [problem[0], *conv.parameters()])

    problem[0].requires_grad_()
    assert_close(run(layer(0.3)), run(layer(0.3, gradient="unrolled")))


def test_only_unrolling_saves_more_tensors_with_more_steps(problem):
    def saved(**options):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
            layer(**options)(*problem).sum().backward()
        return len(kept)

    assert saved(steps=200) == saved(steps=20)
    assert saved(steps=200, gradient="unrolled") > 5 * saved(steps=20, gradient="unrolled")


@pytest.mark.parametrize("function", [lambda h: 1 - h, lambda h: h + torch.nan])
def test_not_converging_is_an_error(function):
    with pytest.raises(ConvergenceError):
        fixed_point(function, torch.zeros(2, 1), modulus=0.5)


def chain_accuracy(model, steps):
    """Only the first node of each 50-node chain shows the class. Four chains train, four test."""
    graph, y = Graph.batch([path(50)] * 8), torch.arange(8).repeat_interleave(50) % 2
    x = nn.functional.one_hot(y).float() * (torch.arange(400) % 50 == 0)[:, None]
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x, graph)[:200], y[:200]).backward()
        optimiser.step()
    return (model(x, graph).argmax(1) == y)[200:].float().mean()


def test_a_label_travels_along_a_chain_that_gcn_cannot_cross():
    assert chain_accuracy(FixedPointGNN(2, 16, 2), 40) > 0.95
    assert chain_accuracy(GNN("gcn", 2, 16, 2, num_layers=3), 40) < 0.6


@pytest.mark.parametrize("slope", [-1.0, 1.0, 1.1, 3.0, 1000.0])
def test_a_map_that_does_not_contract_is_blamed(slope):
    with pytest.raises(ConvergenceError, match="not a contraction of modulus") as error:
        fixed_point(lambda h: slope * h + 1, torch.zeros(3, 2), modulus=0.9)
    assert "float32" not in str(error.value)


@pytest.mark.parametrize("steps", [None, 20])
def test_an_understated_modulus_gives_a_warning(steps):
    with pytest.warns(UserWarning, match="7 times as far"):
        fixed_point(lambda h: 0.7 * h + 1, torch.zeros(3, 2), modulus=0.5, steps=steps)


def test_rounding_is_blamed_when_it_is_the_cause():
    def rounded(h):
        return 0.5 * h + 1 + 1e-6 * torch.randn_like(h)

    with pytest.raises(ConvergenceError, match="float32 may be too coarse"):
        fixed_point(rounded, torch.zeros(30, 2), modulus=0.5, tolerance=1e-9)
