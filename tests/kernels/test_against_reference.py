"""Every kernel of every back end gives what the reference gives."""

import pytest
import torch

from tests.graphs import messy_edges
from tests.kernels.backends import DEVICE, comparing, gpu
from vicinal.graph import Adjacency
from vicinal.kernels import cpu
from vicinal.kernels.precision import wide, wide_dtype

# (heads, channels, dtype): one lane, a ragged tile, several tiles, and several heads in a tile.
SHAPES = [
    (1, 1, torch.float32),
    (1, 7, torch.float64),
    (1, 150, torch.float32),
    (3, 5, torch.float32),
    (4, 32, torch.float32),
    (2, 4, torch.float64),
    (2, 20, torch.bfloat16),
]
DEFAULT_SHAPE = 1, 64, torch.float32  # One exact tile covers it.


@pytest.fixture(params=["cpu", "gpu"])
def backend(request):
    return request.param


@pytest.fixture
def check(backend):
    return comparing(cpu) if backend == "cpu" else comparing(gpu(), DEVICE, torch.float32)


@pytest.fixture
def arcs(backend):
    """Enough arcs for several chunks or programs, and a hub. The interpreter needs fewer."""
    torch.manual_seed(0)
    is_interpreted = backend == "gpu" and DEVICE == "cpu"
    sources, destinations, count = (140, 130, 600) if is_interpreted else (300, 200, 9000)
    return Adjacency.checked(*messy_edges(sources, destinations, count), (destinations, sources))


def arrays(arcs, heads, channels, dtype):
    sizes = arcs.by_source.num_rows, arcs.by_destination.num_rows
    x, grad = (torch.randn(rows, heads * channels, dtype=dtype) for rows in sizes)
    return x, grad, torch.randn(arcs.num_arcs, heads, dtype=wide_dtype(dtype))


@pytest.mark.parametrize("shape", [*SHAPES, DEFAULT_SHAPE], ids=str)
def test_sum_and_dot(check, arcs, shape):
    x, grad, weight = arrays(arcs, *shape)
    check("weighted_sum", arcs.by_destination, None, x, None)
    check("weighted_sum", *arcs.by_destination.lay_out(weight), x, grad)
    check("weighted_sum_backward", arcs.by_source, weight, x, grad)
    check("edge_dot", arcs.by_destination, grad, x, shape[0])


@pytest.mark.parametrize(
    ("shape", "weighted"),
    [(SHAPES[1], False), (SHAPES[2], True), (SHAPES[3], True), (DEFAULT_SHAPE, False)],
    ids=str,
)
def test_max(check, arcs, shape, weighted):
    x, grad, weight = arrays(arcs, *shape)
    x, weight = x.round(), weight.round() if weighted else None  # many ties
    out, ties = check("weighted_max", arcs.by_destination, weight, x)
    check("weighted_max_backward", arcs.by_source, weight, x, out, grad / ties)


@pytest.mark.parametrize("shape", SHAPES[:2] + SHAPES[3:5], ids=str)
def test_softmax(check, arcs, shape):
    heads, _, dtype = shape
    source, destination, scores = arrays(arcs, heads, 1, dtype)
    csr, grad = arcs.by_destination, torch.randn_like(scores)
    check("softmax_backward", csr, check("softmax", csr, 30 * scores), grad)
    for edge in None, scores:
        alpha = check("additive_softmax", csr, source, destination, edge, 0.2)
        check("additive_softmax_backward", csr, source, destination, edge, 0.2, alpha, grad)


@pytest.mark.parametrize(
    ("shape", "lifted"),
    [
        (SHAPES[1], False),
        (SHAPES[2], True),
        (SHAPES[3], False),
        (SHAPES[-1], False),
        (SHAPES[-1], True),
    ],
    ids=str,
)
def test_rectified_messages(check, arcs, shape, lifted):
    x, at_destination, grad = arrays(arcs, *shape)
    edge = torch.randn(arcs.num_arcs, 3 if lifted else x.shape[1], dtype=grad.dtype)
    # Quarters add exactly, so that both sides of a comparison fall on the same side of 0.
    x, at_destination, edge = ((4 * each).round() / 4 for each in (x, at_destination, edge))
    lift, weight = (wide(x[:3]), None) if lifted else (None, grad[:, :1])
    check("rectified_sum", arcs.by_destination, weight, x, edge, lift)
    check("rectified_sum_backward", arcs.by_source, weight, x, edge, lift, at_destination)
    terms = x, at_destination, edge, lift, torch.randn(shape[:2], dtype=grad.dtype), 0.2
    check("rectified_dot", arcs.by_destination, *terms)
    check("rectified_dot_backward", arcs.by_destination, arcs.by_source, *terms, grad)


@pytest.mark.parametrize(("relu", "rate"), [(True, 0.0), (True, 0.3), (False, 0.6), (False, 1.0)])
@pytest.mark.parametrize("shape", [*SHAPES[:3], SHAPES[-1]], ids=str)
def test_activation(check, arcs, shape, relu, rate):
    x, _, _ = arrays(arcs, *shape)
    for bias in None, wide(x[0]):
        out = check("activate", x, bias, relu, rate, 12345, torch.empty_like(x))
        check("activate_backward", out, relu, rate, 12345, torch.randn_like(x))


@pytest.mark.parametrize(("edges", "width"), [(0, 3), (5, 0), (20_000, 2)])
def test_no_arcs_no_channels_and_one_huge_row(check, edges, width):
    star = Adjacency.checked(torch.arange(edges) % 6, torch.zeros(edges, dtype=torch.long), (6, 6))
    x = torch.randn(6, width).round()
    check("weighted_sum", star.by_destination, None, x, x)
    check("weighted_max", star.by_destination, None, x)
    check("edge_dot", star.by_destination, x, x, 1)


def test_nan_and_infinity(check, arcs):
    x, _, scores = arrays(arcs, 1, 1, torch.float32)
    x[7], scores[arcs.destinations < 4] = torch.nan, -torch.inf
    check("weighted_sum", arcs.by_destination, None, x, None)
    check("softmax", arcs.by_destination, scores)
    check("activate", x, None, True, 0.0, 0, torch.empty_like(x))
