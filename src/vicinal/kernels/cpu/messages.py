"""Messages with a rectifier inside, which no matrix product gives. See `kernels.reference`."""

import torch
from torch import Tensor

from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import (
    ahead,
    arc_of,
    entries,
    launch_on,
    per_arc,
    prefetch_arc,
    weighted,
)
from vicinal.kernels.cpu.vector import (
    Array,
    Tile,
    Vector,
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


@helper
def _plus_edge(z: Vector, edge: Array, lift: Array, arc: int, tile: Tile) -> Vector:
    if lift is not None:
        for feature in range(len(lift)):
            z += edge[arc, feature] * load(lift, feature, tile)
    elif edge is not None:
        z += load(edge, arc, tile)
    return z


@helper
def _credit_edge(
    grad: Vector, edge: Array, lift: Array, arc: int, tile: Tile, chunk: int, out: Array
) -> None:
    """Record the gradient for `_plus_edge`: an arc's own, or a chunk's share of that for `lift`."""
    if out is not None:
        if lift is None:
            store(out, arc, tile, grad)
        else:
            for feature in range(len(lift)):
                row = chunk * len(lift) + feature
                store(out, row, tile, load(out, row, tile) + edge[arc, feature] * grad)


@helper
def _chunk_at(chunks: Array, start: int) -> int:
    chunk = 0
    while chunk < len(chunks) - 2 and chunks[chunk + 1] <= start:
        chunk += 1
    return chunk


def _edge_buffer(csr: Csr, edge: Tensor | None, lift: Tensor | None) -> Tensor | None:
    if lift is None:
        return None if edge is None else empty_like(edge)
    return lift.new_zeros((len(csr.chunks) - 1) * len(lift), lift.shape[1])


def _edge_gradient(csr: Csr, buffer: Tensor | None, lift: Tensor | None) -> Tensor | None:
    if buffer is None or lift is None:
        return buffer
    return buffer.view(len(csr.chunks) - 1, *lift.shape).sum(0)


def rectified_sum(
    csr: Csr, weight: Tensor | None, x: Tensor, edge: Tensor, lift: Tensor | None
) -> Tensor:
    out = empty(csr.num_rows, x.shape[1], x)
    launch_on(csr, _sum, x, 1, weight, x, edge, lift, out)
    return out


@helper
def _sum(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    weight: Array, x: Array, edge: Array, lift: Array, out: Array,
) -> None:
    for row in range(start, stop):
        total = fill(tile, 0)
        for entry in entries(offsets, row):
            prefetch(x, ahead(neighbours, entry), tile)
            arc = arc_of(arcs, entry)
            z = _plus_edge(load(x, neighbours[entry], tile), edge, lift, arc, tile)
            total += weighted(weight, arc, tile, where(z < 0, 0, z))
        store(out, row, tile, total)


def rectified_sum_backward(
    transpose: Csr, weight: Tensor | None, x: Tensor, edge: Tensor, lift: Tensor | None,
    grad: Tensor,
) -> tuple[Tensor | None, Tensor, Tensor | None]:
    grad_weight = None if weight is None else per_arc(transpose, 1, x)
    grad_x, grad_edge = empty_like(x), _edge_buffer(transpose, edge, lift)
    inputs = torch.from_numpy(transpose.chunks), weight, x, edge, lift, grad
    launch_on(transpose, _sum_backward, x, 1, *inputs, grad_weight, grad_x, grad_edge)
    return grad_weight, grad_x, _edge_gradient(transpose, grad_edge, lift)


@helper
def _sum_backward(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    chunks: Array, weight: Array, x: Array, edge: Array, lift: Array, grad: Array,
    grad_weight: Array, grad_x: Array, grad_edge: Array,
) -> None:
    chunk = _chunk_at(chunks, start)
    for row in range(start, stop):
        own, total = load(x, row, tile), fill(tile, 0)
        for entry in entries(offsets, row):
            prefetch(grad, ahead(neighbours, entry), tile)
            arc = arc_of(arcs, entry)
            z = _plus_edge(own, edge, lift, arc, tile)
            upstream = where(z > 0, load(grad, neighbours[entry], tile), 0)
            if grad_weight is not None:
                sum_into_heads(grad_weight, arc, tile, z * upstream)
            upstream = weighted(weight, arc, tile, upstream)
            _credit_edge(upstream, edge, lift, arc, tile, chunk, grad_edge)
            total += upstream
        store(grad_x, row, tile, total)


def rectified_dot(
    csr: Csr, source: Tensor, destination: Tensor, edge: Tensor | None, lift: Tensor | None,
    attention: Tensor, slope: float,
) -> Tensor:
    out, flat = per_arc(csr, len(attention), source), attention.reshape(1, -1)
    launch_on(csr, _dot, source, len(attention), source, destination, edge, lift, flat, slope, out)
    return out


@helper
def _dot(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    source: Array, destination: Array, edge: Array, lift: Array, attention: Array, slope: float,
    out: Array,
) -> None:
    a = load(attention, 0, tile)
    for row in range(start, stop):
        own = load(destination, row, tile)
        for entry in entries(offsets, row):
            prefetch(source, ahead(neighbours, entry), tile)
            arc = arc_of(arcs, entry)
            z = _plus_edge(load(source, neighbours[entry], tile) + own, edge, lift, arc, tile)
            sum_into_heads(out, arc, tile, a * where(z > 0, z, slope * z))


def rectified_dot_backward(
    csr: Csr, transpose: Csr, source: Tensor, destination: Tensor, edge: Tensor | None,
    lift: Tensor | None, attention: Tensor, slope: float, grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    def walk(by: Csr, at_row: Tensor, at_neighbour: Tensor, *extra: Tensor | None) -> Tensor:
        terms = at_row, at_neighbour, edge, lift, attention.reshape(1, -1), slope
        out, chunks = empty_like(at_row), torch.from_numpy(by.chunks)
        launch_on(by, _dot_backward, source, len(attention), chunks, *terms, grad, out, *extra)
        return out

    grad_edge = _edge_buffer(csr, edge, lift)
    grad_attention = attention.new_zeros(len(csr.chunks) - 1, source.shape[1])
    return (
        walk(transpose, source, destination, None, None),
        walk(csr, destination, source, grad_edge, grad_attention),
        _edge_gradient(csr, grad_edge, lift),
        grad_attention.sum(0).view(attention.shape),
    )


@helper
def _dot_backward(
    start: int, stop: int, tile: Tile, offsets: Array, neighbours: Array, arcs: Array,
    chunks: Array, at_row: Array, at_neighbour: Array, edge: Array, lift: Array, attention: Array,
    slope: float, grad: Array, grad_row: Array, grad_edge: Array, grad_attention: Array,
) -> None:
    chunk, a, for_attention = _chunk_at(chunks, start), load(attention, 0, tile), fill(tile, 0)
    for row in range(start, stop):
        own, total = load(at_row, row, tile), fill(tile, 0)
        for entry in entries(offsets, row):
            prefetch(at_neighbour, ahead(neighbours, entry), tile)
            prefetch_arc(grad, arcs, entry, tile)
            arc = arc_of(arcs, entry)
            z = _plus_edge(load(at_neighbour, neighbours[entry], tile) + own, edge, lift, arc, tile)
            upstream = load_heads(grad, arc, tile)
            upstream = where(z > 0, upstream, slope * upstream)
            _credit_edge(a * upstream, edge, lift, arc, tile, chunk, grad_edge)
            total += upstream
            for_attention += upstream * z
        store(grad_row, row, tile, a * total)
    if grad_attention is not None:  # noqa: SIM102 (Numba prunes one test at a time)
        if start < stop:
            store(grad_attention, chunk, tile, for_attention)
