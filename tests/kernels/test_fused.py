"""The CPU's kernels that do several steps at once give what the reference gives."""

import pytest
import torch
from torch.testing import assert_close

from tests.graphs import messy_edges
from tests.kernels.backends import comparing
from vicinal.graph import Adjacency
from vicinal.kernels import cpu
from vicinal.kernels.precision import wide_dtype

check = comparing(cpu)
ACTIVATIONS = [(True, 0.3, 5), (False, 0.0, 0)]
# These give a masked tile, an exact one that is padded, and whole tiles with a narrower last one.
WIDTHS = [(7, torch.float64), (48, torch.float32), (200, torch.float32), (48, torch.bfloat16)]


def norm_arguments(width, dtype):
    x, grad = torch.randn(2, 1100, width).to(dtype)
    return x, grad, *torch.randn(3, width).to(wide_dtype(dtype))


@pytest.mark.parametrize("shape", WIDTHS, ids=str)
def test_batch_norm(shape):
    x, grad, _, weight, bias = norm_arguments(*shape)
    terms = x, *check("moments", x, None, weight, bias, 0.1), weight, bias, 1e-5
    for activation in ACTIVATIONS:
        check("batch_norm", *terms, *activation)
        check("batch_norm_backward", *terms, *activation, grad)


def test_a_large_mean_and_an_outlying_first_row_leave_the_variance_accurate():
    x = 1000 + torch.randn(5000, 48)
    x[0, :24] = 0
    _, variance = cpu.moments(x, None, torch.zeros(48), torch.ones(48), 0.1)
    assert_close(variance, x.double().var(0, correction=0).float(), rtol=1e-4, atol=0)


@pytest.mark.parametrize("shape", [*WIDTHS, (1030, torch.float64)], ids=str)
def test_layer_norm(shape):
    x, grad, shift, weight, bias = norm_arguments(*shape)
    for own_shift, activation in zip([shift, None], ACTIVATIONS, strict=True):
        terms = x, own_shift, weight, bias, 1e-5, *activation
        check("layer_norm", *terms)
        check("layer_norm_backward", *terms, grad)


@pytest.mark.parametrize(
    ("heads", "channels", "dtype"),
    [
        (1, 1, torch.float32),
        (3, 5, torch.float64),
        (4, 12, torch.float32),
        (2, 264, torch.float32),
        (4, 12, torch.bfloat16),
    ],
    ids=str,
)
def test_attention(heads, channels, dtype):
    arcs = Adjacency.checked(*messy_edges(300, 200, 9000), (200, 300)).sorted().adjacency
    # Quarters add exactly, so that both sides of a comparison fall on the same side of 0.
    x = (torch.randint(-4, 5, (300, heads * channels)) / 4).to(dtype)
    attention = (torch.randint(-2, 3, (2, heads, channels)) / 4).to(wide_dtype(dtype))
    grad = torch.randn(200, heads * channels).to(dtype) / 4
    for rate in 0.0, 0.4:
        terms = x, attention, 0.25, rate, 11
        _, *scores = check("attend", arcs.by_destination, *terms)
        check("attend_backward", arcs.by_destination, arcs.by_source, *terms, *scores, grad)


@pytest.mark.parametrize("width", [7, 48, 200])
def test_a_product_with_its_activation(width):
    x, w = torch.randint(-4, 5, (1100, 70)) / 4, (torch.randint(-4, 5, (width, 70)) / 4).T
    plus = torch.randint(-4, 5, (1100, width)) / 4
    for activation in ACTIVATIONS:
        check("activated_product", x, w, plus, plus[0], *activation)
        check("activated_product", x, w, None, None, *activation)
        check("activated_product", x.double(), w.double(), None, plus[0].double(), *activation)
    check("transposed_product", x, plus)
    check("transposed", plus)
    check("column_sums", plus)


@pytest.mark.parametrize("width", [7, 72])
def test_a_residual_perceptron(width):
    x, skip, grad = torch.randn(3, 1100, width)
    first, second = torch.randn(2, width, width) / width**0.5
    bias, shift, weight, last_bias = torch.randn(4, width)
    running = torch.zeros(width), torch.ones(width), 0.1
    hidden, *moments = check("residual_perceptron", x, skip, first, bias, second, shift, *running)
    for x_has_skip, activation in zip([True, False], ACTIVATIONS, strict=True):
        of_norm = *moments, weight, last_bias, 1e-5, *activation, grad
        check("residual_perceptron_backward", x, hidden, first, second, x_has_skip, *of_norm)
