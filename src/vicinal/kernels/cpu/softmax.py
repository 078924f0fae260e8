"""Softmax over each row's arcs. `kernels.reference` specifies each function.

A tile's lanes are the attention heads, so all heads of an arc share one vector exponential.
"""

import math

from torch import Tensor

from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import arc_of, entries, launch_on
from vicinal.kernels.cpu.vector import Array, Tile, Vector, exp, fill, load, store, where
from vicinal.kernels.csr import Csr
from vicinal.kernels.memory import empty, empty_like

# fmt: off
# Kernels share their first six parameters, so each signature keeps them on one line.


@helper
def _normalise(row: int, tile: Tile, offsets: Array, arcs: Array, peak: Vector, out: Array) -> None:
    """Turn one row's scores, of which `peak` is the largest, into their softmax."""
    peak, total = where(peak == -math.inf, 0, peak), fill(tile, 0)
    for entry in entries(offsets, row):
        exponential = exp(load(out, arc_of(arcs, entry), tile) - peak)
        store(out, arc_of(arcs, entry), tile, exponential)
        total += exponential
    scale = 1 / where(total < 1, 1, total)
    for entry in entries(offsets, row):
        store(out, arc_of(arcs, entry), tile, scale * load(out, arc_of(arcs, entry), tile))


@helper
def _expectation(
    row: int, tile: Tile, offsets: Array, arcs: Array, alpha: Array, values: Array
) -> Vector:
    total = fill(tile, 0)
    for entry in entries(offsets, row):
        total += load(alpha, arc_of(arcs, entry), tile) * load(values, arc_of(arcs, entry), tile)
    return total


def softmax(csr: Csr, scores: Tensor) -> Tensor:
    out = empty_like(scores)
    launch_on(csr, _softmax, scores, 1, scores, out)
    return out


@helper
def _softmax(
    start: int, stop: int, tile: Tile, offsets: Array, _neighbours: Array, arcs: Array,
    scores: Array, out: Array,
) -> None:
    for row in range(start, stop):
        peak = fill(tile, -math.inf)
        for entry in entries(offsets, row):
            score = load(scores, arc_of(arcs, entry), tile)
            store(out, arc_of(arcs, entry), tile, score)
            peak = where(score > peak, score, peak)
        _normalise(row, tile, offsets, arcs, peak, out)


def softmax_backward(csr: Csr, alpha: Tensor, grad: Tensor) -> Tensor:
    out = empty_like(alpha)
    launch_on(csr, _softmax_backward, alpha, 1, alpha, grad, out)
    return out


@helper
def _softmax_backward(
    start: int, stop: int, tile: Tile, offsets: Array, _neighbours: Array, arcs: Array,
    alpha: Array, grad: Array, out: Array,
) -> None:
    for row in range(start, stop):
        expected = _expectation(row, tile, offsets, arcs, alpha, grad)
        for entry in entries(offsets, row):
            arc = arc_of(arcs, entry)
            store(out, arc, tile, load(alpha, arc, tile) * (load(grad, arc, tile) - expected))


@helper
def _plus_edge(score: Vector, edge: Array, arc: int, tile: Tile) -> Vector:
    return score if edge is None else score + load(edge, arc, tile)


def additive_softmax(
    csr: Csr, source: Tensor, destination: Tensor, edge: Tensor | None, slope: float
) -> Tensor:
    out = empty(csr.num_arcs, source.shape[1], source)
    launch_on(csr, _additive, source, 1, source, destination, edge, slope, out)
    return out


@helper
def _additive(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    source: Array, destination: Array, edge: Array, slope: float, out: Array,
) -> None:
    for row in range(start, stop):
        own, peak = load(destination, row, tile), fill(tile, -math.inf)
        for entry in entries(offsets, row):
            arc = arc_of(arcs, entry)
            score = _plus_edge(load(source, neighbours[entry], tile) + own, edge, arc, tile)
            score = where(score > 0, score, slope * score)
            store(out, arc, tile, score)
            peak = where(score > peak, score, peak)
        _normalise(row, tile, offsets, arcs, peak, out)


def additive_softmax_backward(
    csr: Csr, source: Tensor, destination: Tensor, edge: Tensor | None, slope: float,
    alpha: Tensor, grad: Tensor,
) -> tuple[Tensor, Tensor]:
    grads = empty_like(alpha), empty_like(destination)
    scores = source, destination, edge, slope
    launch_on(csr, _additive_backward, alpha, 1, *scores, alpha, grad, *grads)
    return grads


@helper
def _additive_backward(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    source: Array, destination: Array, edge: Array, slope: float, alpha: Array, grad: Array,
    grad_edge: Array, grad_destination: Array,
) -> None:
    for row in range(start, stop):
        expected = _expectation(row, tile, offsets, arcs, alpha, grad)
        own, total = load(destination, row, tile), fill(tile, 0)
        for entry in entries(offsets, row):
            arc = arc_of(arcs, entry)
            score = _plus_edge(load(source, neighbours[entry], tile) + own, edge, arc, tile)
            upstream = load(alpha, arc, tile) * (load(grad, arc, tile) - expected)
            upstream = where(score > 0, upstream, slope * upstream)
            store(grad_edge, arc, tile, upstream)
            total += upstream
        store(grad_destination, row, tile, total)
