"""GAT's attention and its weighted sum together. `kernels.reference` specifies each function.

No α is kept for the backward pass, which works it out again from a few numbers for each node while
it waits for the neighbours' rows. So only one array of arcs is ever read out of order.
"""

import math

from torch import Tensor

from vicinal.kernels import dropout
from vicinal.kernels.cpu.activation import activated, chunk_sums, row_chunks
from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import (
    SUM_TILE_BYTES,
    ahead,
    arc_of,
    chunk_number,
    entries,
    launch,
    launch_on,
    prefetch_ahead,
)
from vicinal.kernels.cpu.vector import (
    Array,
    Tile,
    Vector,
    add_to_heads,
    exp,
    fill,
    head_sums,
    load,
    load_heads,
    per_head,
    prefetch_heads,
    spread,
    store,
    sum_into_heads,
    where,
)
from vicinal.kernels.csr import Csr
from vicinal.kernels.memory import empty, empty_like

# A destination has four rows of statistics, side by side in memory.
_SCORE, _PEAK, _SCALE, _MEAN_SLOPE = range(4)
_FAR_AHEAD = 36  # A short loop must fetch from further on.

# fmt: off
# Kernels share their first six parameters, so each signature keeps them on one line.


@helper
def _leaky(score: Vector, values: Vector, slope: float) -> Vector:
    """Multiply by LeakyReLU's slope at the score."""
    return where(score > 0, values, slope * values)


def attend(
    csr: Csr, x: Tensor, attention: Tensor, slope: float, rate: float, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    heads = attention.shape[1]
    source = empty(len(x), heads, attention)
    statistics = empty(csr.num_rows, 4 * heads, attention)
    by_kind = statistics.view(-1, heads)
    launch(_scores, row_chunks(x), x, heads, x, attention.flatten(1), source, by_kind)
    out = empty(csr.num_rows, x.shape[1], x)
    inputs = x, source, by_kind, slope, rate, dropout.scale(rate), seed
    launch_on(csr, _attend, x, heads, *inputs, out, tile_bytes=SUM_TILE_BYTES)
    return out, source, statistics


@helper
def _scores(
    start: int, stop: int, tile: Tile, x: Array, attention: Array, source: Array, statistics: Array
) -> None:
    as_source, as_destination = load(attention, 0, tile), load(attention, 1, tile)
    for row in range(start, stop):
        own = load(x, row, tile)
        sum_into_heads(source, row, tile, own * as_source)
        if 4 * row < len(statistics):
            sum_into_heads(statistics, 4 * row + _SCORE, tile, own * as_destination)


@helper
def _attend(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, _arcs: Array,
    x: Array, source: Array, statistics: Array, slope: float, rate: float, scale: float, seed: int,
    out: Array,
) -> None:
    heads = per_head(tile)
    for row in range(start, stop):
        own = load(statistics, 4 * row + _SCORE, heads)
        peak = fill(heads, -math.inf if offsets[row] < offsets[row + 1] else 0.0)
        for entry in entries(offsets, row):
            score = load(source, neighbours[entry], heads) + own
            score = _leaky(score, score, slope)
            peak = where(score > peak, score, peak)

        total = fill(tile, 0)
        weights = sloped_weights = fill(heads, 0)
        for entry in entries(offsets, row):
            prefetch_ahead(x, neighbours, entry, tile)
            prefetch_heads(source, ahead(neighbours, entry), tile)
            score = load(source, neighbours[entry], heads) + own
            weight = exp(_leaky(score, score, slope) - peak)
            weights += weight
            sloped_weights += _leaky(score, weight, slope)
            kept = activated(weight, entry, heads, False, rate, scale, seed)
            total += spread(tile, kept) * load(x, neighbours[entry], tile)
        inverse = 1 / where(weights < 1, 1, weights)
        store(out, row, tile, spread(tile, inverse) * total)
        store(statistics, 4 * row + _PEAK, heads, peak)
        store(statistics, 4 * row + _SCALE, heads, inverse)
        store(statistics, 4 * row + _MEAN_SLOPE, heads, inverse * sloped_weights)


def attend_backward(
    csr: Csr, transpose: Csr, x: Tensor, attention: Tensor, slope: float, rate: float, seed: int,
    source: Tensor, statistics: Tensor, grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """With p = α · (gradient for α), an arc's score has the gradient slope · (p - α Σ p)."""
    heads = attention.shape[1]
    scores = source, statistics.view(-1, heads), slope
    grad_x, sloped_p_sums = empty_like(x), empty_like(source)
    # These two are in the order of the transpose.
    p, sloped_alpha = (empty(csr.num_arcs, heads, attention) for _ in range(2))
    inputs = *scores, rate, dropout.scale(rate), seed, x, grad
    outputs = grad_x, p, sloped_alpha, sloped_p_sums
    launch_on(transpose, _messages_backward, x, heads, *inputs, *outputs)

    p_sums, grad_destination = (empty(csr.num_rows, heads, attention) for _ in range(2))
    places = transpose.entries_of_arcs
    launch_on(csr, _destinations_backward, p, 1, *scores, places, p, p_sums, grad_destination)
    grad_source = empty_like(source)
    launch_on(transpose, _sources_backward, p, 1, sloped_alpha, p_sums, sloped_p_sums, grad_source)

    chunks = row_chunks(x)
    parts = chunk_sums(chunks, 2, x)
    of_scores = x, attention.flatten(1), grad_source, grad_destination
    launch(_scores_backward, chunks, x, heads, *of_scores, grad_x, parts)
    return grad_x, parts.view(-1, *attention.shape).sum(0)


@helper
def _messages_backward(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    source: Array, statistics: Array, slope: float, rate: float, scale: float, seed: int,
    x: Array, grad: Array, grad_x: Array, p: Array, sloped_alpha: Array, sloped_p_sums: Array,
) -> None:
    heads = per_head(tile)
    for row in range(start, stop):
        own, own_score = load(x, row, tile), load(source, row, heads)
        total, sloped_p = fill(tile, 0), fill(heads, 0)
        for entry in entries(offsets, row):
            prefetch_ahead(grad, neighbours, entry, tile)
            prefetch_heads(statistics, 4 * ahead(neighbours, entry), tile)
            node = neighbours[entry]
            score = own_score + load(statistics, 4 * node + _SCORE, heads)
            excess = _leaky(score, score, slope) - load(statistics, 4 * node + _PEAK, heads)
            alpha = exp(excess) * load(statistics, 4 * node + _SCALE, heads)
            store(sloped_alpha, entry, heads, _leaky(score, alpha, slope))
            if rate > 0:
                alpha = activated(alpha, arc_of(arcs, entry), heads, False, rate, scale, seed)
            upstream = load(grad, node, tile)
            total += spread(tile, alpha) * upstream
            own_p = alpha * head_sums(tile, own * upstream)
            add_to_heads(p, entry, tile, own_p)
            sloped_p += _leaky(score, own_p, slope)
        store(grad_x, row, tile, total)
        add_to_heads(sloped_p_sums, row, tile, sloped_p)


@helper
def _destinations_backward(
    start: int, stop: int, heads: Tile, offsets: Array, neighbours: Array, _arcs: Array,
    source: Array, statistics: Array, slope: float, places: Array, p: Array,
    p_sums: Array, grad_destination: Array,
) -> None:
    for row in range(start, stop):
        own = load(statistics, 4 * row + _SCORE, heads)
        p_sum = sloped_p = fill(heads, 0)
        for entry in entries(offsets, row):
            prefetch_heads(p, ahead(places, entry + _FAR_AHEAD), heads)
            own_p = load(p, places[entry], heads)
            p_sum += own_p
            sloped_p += _leaky(load(source, neighbours[entry], heads) + own, own_p, slope)
        mean_slope = load(statistics, 4 * row + _MEAN_SLOPE, heads)
        store(grad_destination, row, heads, sloped_p - mean_slope * p_sum)
        store(p_sums, row, heads, p_sum)


@helper
def _sources_backward(
    start: int, stop: int, heads: Tile, offsets: Array, neighbours: Array, _arcs: Array,
    sloped_alpha: Array, p_sums: Array, sloped_p_sums: Array, grad_source: Array,
) -> None:
    for row in range(start, stop):
        total = load(sloped_p_sums, row, heads)
        for entry in entries(offsets, row):
            p_sum = load(p_sums, neighbours[entry], heads)
            total = total - load(sloped_alpha, entry, heads) * p_sum
        store(grad_source, row, heads, total)


@helper
def _scores_backward(
    start: int, stop: int, tile: Tile, x: Array, attention: Array,
    grad_source: Array, grad_destination: Array, grad_x: Array, parts: Array,
) -> None:
    as_source = as_destination = fill(tile, 0)
    for row in range(start, stop):
        own, upstream = load(x, row, tile), load_heads(grad_source, row, tile)
        total = load(grad_x, row, tile) + upstream * load(attention, 0, tile)
        as_source += upstream * own
        if row < len(grad_destination):
            upstream = load_heads(grad_destination, row, tile)
            total += upstream * load(attention, 1, tile)
            as_destination += upstream * own
        store(grad_x, row, tile, total)
    chunk = chunk_number(start, len(parts) // 2, len(x))
    store(parts, 2 * chunk, tile, as_source)
    store(parts, 2 * chunk + 1, tile, as_destination)
