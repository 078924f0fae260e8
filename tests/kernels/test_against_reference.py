"""Every CPU kernel gives what the reference gives."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from tests.graphs import messy_edges
from vicinal.graph import Adjacency
from vicinal.kernels import cpu, reference

SOURCES, DESTINATIONS = 300, 200
# (heads, channels, dtype): one lane, a ragged tile, several tiles, and several heads in a tile.
SHAPES = [
    (1, 1, torch.float32),
    (1, 7, torch.float64),
    (1, 150, torch.float32),
    (3, 5, torch.float32),
    (4, 32, torch.float32),
    (2, 4, torch.float64),
]


@pytest.fixture
def arcs():
    """Enough arcs for several chunks."""
    return Adjacency.checked(*messy_edges(SOURCES, DESTINATIONS, 9000), (DESTINATIONS, SOURCES))


def check(name, *arguments):
    def run(backend):
        copies = [each.clone() if torch.is_tensor(each) else each for each in arguments]
        return getattr(backend, name)(*copies)

    expected = run(reference)
    is_double = any(getattr(each, "dtype", None) == torch.float64 for each in arguments)
    tolerance = 1e-11 if is_double else 5e-4
    assert_close(run(cpu), expected, rtol=tolerance, atol=tolerance)
    return expected


def arrays(arcs, heads, channels, dtype):
    x, grad = (torch.randn(rows, heads * channels, dtype=dtype) for rows in (SOURCES, DESTINATIONS))
    return x, grad, torch.randn(arcs.num_arcs, heads, dtype=dtype)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sum_and_dot(arcs, shape):
    x, grad, weight = arrays(arcs, *shape)
    check("weighted_sum", arcs.by_destination, None, x, None)
    check("weighted_sum", *arcs.by_destination.lay_out(weight), x, grad)
    check("weighted_sum_backward", arcs.by_source, weight, x, grad)
    check("edge_dot", arcs.by_destination, grad, x, shape[0])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES[1:4], ids=str)
def test_max(arcs, shape, weighted):
    x, grad, weight = arrays(arcs, *shape)
    x, weight = x.round(), weight.round() if weighted else None  # many ties
    out, ties = check("weighted_max", arcs.by_destination, weight, x)
    check("weighted_max_backward", arcs.by_source, weight, x, out, grad / ties)


@pytest.mark.parametrize("shape", SHAPES[:2] + SHAPES[3:5], ids=str)
def test_softmax(arcs, shape):
    heads, _, dtype = shape
    source, destination, scores = arrays(arcs, heads, 1, dtype)
    csr, grad = arcs.by_destination, torch.randn_like(scores)
    check("softmax_backward", csr, check("softmax", csr, 30 * scores), grad)
    for edge in None, scores:
        alpha = check("additive_softmax", csr, source, destination, edge, 0.2)
        check("additive_softmax_backward", csr, source, destination, edge, 0.2, alpha, grad)


@pytest.mark.parametrize("lifted", [False, True])
@pytest.mark.parametrize("shape", SHAPES[1:4], ids=str)
def test_rectified_messages(arcs, shape, lifted):
    x, at_destination, grad = arrays(arcs, *shape)
    edge = torch.randn(arcs.num_arcs, 3 if lifted else x.shape[1], dtype=x.dtype)
    # Quarters add exactly, so that both sides of a comparison fall on the same side of 0.
    x, at_destination, edge = ((4 * each).round() / 4 for each in (x, at_destination, edge))
    lift, weight = (x[:3], None) if lifted else (None, grad[:, :1])
    check("rectified_sum", arcs.by_destination, weight, x, edge, lift)
    check("rectified_sum_backward", arcs.by_source, weight, x, edge, lift, at_destination)
    terms = x, at_destination, edge, lift, torch.randn(shape[:2], dtype=x.dtype), 0.2
    check("rectified_dot", arcs.by_destination, *terms)
    check("rectified_dot_backward", arcs.by_destination, arcs.by_source, *terms, grad)


@pytest.mark.parametrize(("relu", "rate"), [(True, 0.0), (True, 0.3), (False, 0.6), (False, 1.0)])
@pytest.mark.parametrize("shape", SHAPES[:3], ids=str)
def test_activation(arcs, shape, relu, rate):
    x, _, _ = arrays(arcs, *shape)
    for bias in None, x[0]:
        out = check("activate", x, bias, relu, rate, 12345, torch.empty_like(x))
        check("activate_backward", out, relu, rate, 12345, torch.randn_like(x))


@given(st.lists(st.integers(0, 9), max_size=40))
def test_group_by(index):
    check("group_by", torch.tensor(index, dtype=torch.int32), 10)


def test_compress():
    matrix = torch.randn(300, 77) * (torch.rand(300, 77) < 0.1)
    (ours, values), (expected, expected_values) = cpu.compress(matrix), reference.compress(matrix)
    assert_close(
        (ours.offsets, ours.neighbours, values),
        (expected.offsets, expected.neighbours, expected_values),
    )


@given(width=st.integers(0, 40), edges=st.lists(st.tuples(*[st.integers(0, 5)] * 2), max_size=20))
def test_any_width_on_any_small_graph(width, edges):
    arcs = Adjacency.checked(*torch.tensor(edges, dtype=torch.long).view(-1, 2).T, (6, 6))
    check("weighted_sum", arcs.by_destination, None, torch.randn(6, width), None)
