"""Sums, maxima and dot products along arcs. `kernels.reference` specifies each."""

import math

from torch import Tensor

from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import (
    SUM_TILE_BYTES,
    ahead,
    arc_of,
    entries,
    launch_on,
    per_arc,
    prefetch_ahead,
    prefetch_arc,
    weighted,
)
from vicinal.kernels.cpu.vector import (
    Array,
    Tile,
    fill,
    load,
    load_heads,
    prefetch,
    store,
    sum_into_heads,
    where,
)
from vicinal.kernels.csr import Csr
from vicinal.kernels.memory import empty, empty_like

# fmt: off
# Kernels share their first six parameters, so each signature keeps them on one line.


def _heads(weight: Tensor | None) -> int:
    return 1 if weight is None else weight.shape[1]


def weighted_sum(csr: Csr, weight: Tensor | None, x: Tensor, plus: Tensor | None) -> Tensor:
    out = empty(csr.num_rows, x.shape[1], x)
    launch_on(csr, _sum, x, _heads(weight), weight, x, plus, out, tile_bytes=SUM_TILE_BYTES)
    return out


@helper
def _sum(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    weight: Array, x: Array, plus: Array, out: Array,
) -> None:
    for row in range(start, stop):
        total = fill(tile, 0) if plus is None else load(plus, row, tile)
        for entry in entries(offsets, row):
            prefetch_ahead(x, neighbours, entry, tile)
            prefetch_arc(weight, arcs, entry, tile)
            total += weighted(weight, arc_of(arcs, entry), tile, load(x, neighbours[entry], tile))
        store(out, row, tile, total)


def weighted_sum_backward(
    transpose: Csr, weight: Tensor, x: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    grad_x, grad_weight = empty_like(x), per_arc(transpose, weight.shape[1], x)
    launch_on(transpose, _sum_backward, x, weight.shape[1], weight, x, grad, grad_x, grad_weight)
    return grad_x, grad_weight


@helper
def _sum_backward(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    weight: Array, x: Array, grad: Array, grad_x: Array, grad_weight: Array,
) -> None:
    for row in range(start, stop):
        own, total = load(x, row, tile), fill(tile, 0)
        for entry in entries(offsets, row):
            prefetch(grad, ahead(neighbours, entry), tile)
            prefetch_arc(weight, arcs, entry, tile)
            prefetch_arc(grad_weight, arcs, entry, tile)
            arc, upstream = arc_of(arcs, entry), load(grad, neighbours[entry], tile)
            total += load_heads(weight, arc, tile) * upstream
            sum_into_heads(grad_weight, arc, tile, own * upstream)
        store(grad_x, row, tile, total)


def weighted_max(csr: Csr, weight: Tensor | None, x: Tensor) -> tuple[Tensor, Tensor]:
    out, ties = (empty(csr.num_rows, x.shape[1], x) for _ in range(2))
    launch_on(csr, _max, x, _heads(weight), weight, x, out, ties)
    return out, ties


@helper
def _max(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    weight: Array, x: Array, out: Array, ties: Array,
) -> None:
    for row in range(start, stop):
        best = fill(tile, -math.inf if offsets[row] < offsets[row + 1] else 0.0)
        count = fill(tile, 0)
        for entry in entries(offsets, row):
            prefetch(x, ahead(neighbours, entry), tile)
            message = weighted(weight, arc_of(arcs, entry), tile, load(x, neighbours[entry], tile))
            count = where(message > best, 1, where(message == best, count + 1, count))
            is_nan = message != message
            best = where(is_nan, message, where(message > best, message, best))
        store(out, row, tile, best)
        store(ties, row, tile, where(count < 1, 1, count))


def weighted_max_backward(
    transpose: Csr, weight: Tensor | None, x: Tensor, out: Tensor, share: Tensor
) -> tuple[Tensor, Tensor | None]:
    grad_x, heads = empty_like(x), _heads(weight)
    grad_weight = None if weight is None else per_arc(transpose, heads, x)
    launch_on(transpose, _max_backward, x, heads, weight, x, out, share, grad_x, grad_weight)
    return grad_x, grad_weight


@helper
def _max_backward(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    weight: Array, x: Array, out: Array, share: Array, grad_x: Array, grad_weight: Array,
) -> None:
    for row in range(start, stop):
        own, total = load(x, row, tile), fill(tile, 0)
        for entry in entries(offsets, row):
            prefetch(out, ahead(neighbours, entry), tile)
            prefetch(share, ahead(neighbours, entry), tile)
            arc, destination = arc_of(arcs, entry), neighbours[entry]
            attains = weighted(weight, arc, tile, own) == load(out, destination, tile)
            owed = where(attains, load(share, destination, tile), 0)
            total += weighted(weight, arc, tile, owed)
            if grad_weight is not None:
                sum_into_heads(grad_weight, arc, tile, own * owed)
        store(grad_x, row, tile, total)


def edge_dot(csr: Csr, at_row: Tensor, at_neighbour: Tensor, heads: int) -> Tensor:
    out = per_arc(csr, heads, at_row)
    launch_on(csr, _dot, at_row, heads, at_row, at_neighbour, out)
    return out


@helper
def _dot(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    at_row: Array, at_neighbour: Array, out: Array,
) -> None:
    for row in range(start, stop):
        own = load(at_row, row, tile)
        for entry in entries(offsets, row):
            prefetch(at_neighbour, ahead(neighbours, entry), tile)
            products = own * load(at_neighbour, neighbours[entry], tile)
            sum_into_heads(out, arc_of(arcs, entry), tile, products)
