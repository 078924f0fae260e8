"""The CPU's own kernels, against the reference."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from tests.graphs import messy_edges
from tests.kernels.backends import comparing
from vicinal.graph import Adjacency
from vicinal.kernels import cpu, memory, reference

check = comparing(cpu)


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


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gather_rows(dtype):
    check("gather_rows", torch.randn(50, 150).to(dtype), torch.randint(50, (9000,)))


@pytest.mark.parametrize(
    ("rows", "inner", "columns"),
    [(1, 1, 1), (2051, 70, 150), (1100, 128, 64), (13, 40, 7), (0, 3, 3)],
)
def test_dense_products(rows, inner, columns):
    x, w, other = (
        torch.randn(rows, inner),
        torch.randn(columns, inner).T,
        torch.randn(rows, columns),
    )
    check("product", x, w, None)
    check("product", x, w, other)
    check("transposed_product", other, x)


def test_a_buffer_is_reused_only_once_nothing_refers_to_it():
    def fresh():
        return memory.empty(1000, 1000, torch.empty(0))

    first = fresh()
    address, survivor = first.data_ptr(), first[5:].numpy()
    del first
    second = fresh()
    assert second.data_ptr() != address
    del survivor
    assert fresh().data_ptr() == address


@pytest.mark.parametrize("is_single", [False, True])
@pytest.mark.parametrize("shape", [(23, 23), (23, 12), (12, 23)])
def test_grouping_and_self_loops(shape, is_single):
    sources, destinations = messy_edges(*shape).int()

    def results(kernels):
        csr = kernels.grouped(destinations, sources, shape[1])
        looped, origin = kernels.with_loops(csr, min(shape), is_single)
        in_order = kernels.grouped(destinations.sort().values, sources, shape[1])
        layouts = [(each.offsets, each.neighbours, each.arcs) for each in (csr, looped, in_order)]
        return layouts, origin

    torch.testing.assert_close(results(cpu), results(reference))
