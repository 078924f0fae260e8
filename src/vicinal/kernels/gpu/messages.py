"""What kernels compute on each arc, as functions of a tile of arcs × columns.

`at` says where the tile is, and a matrix that is None counts as absent. Everything is computed in
float32. In a backward pass, a row may be the source and its neighbour the destination.
"""

import triton
import triton.language as tl


@triton.jit
def _load(matrix: tl.tensor, row: tl.tensor, at: tl.tuple) -> tl.tensor:
    return tl.load(matrix + row * at.width + at.column, at.mask, 0.0).to(tl.float32)


@triton.jit
def at_row(at: tl.tuple, matrix: tl.tensor) -> tl.tensor:
    return _load(matrix, at.row, at)


@triton.jit
def at_neighbour(at: tl.tuple, matrix: tl.tensor) -> tl.tensor:
    return _load(matrix, at.neighbour, at)


@triton.jit
def at_arc(at: tl.tuple, matrix: tl.tensor) -> tl.tensor:
    return _load(matrix, at.arc, at)


@triton.jit
def _weighted(at: tl.tuple, weight: tl.tensor, values: tl.tensor) -> tl.tensor:
    if weight is not None:
        values *= tl.load(weight + at.arc * at.heads + at.head, at.head_mask, 0.0)
    return values


@triton.jit
def _plus_edge(
    at: tl.tuple, z: tl.tensor, edge: tl.tensor, lift: tl.tensor, features: tl.tensor
) -> tl.tensor:
    if lift is not None:
        feature = 0
        while feature < features:
            value = tl.load(edge + at.arc * features + feature, at.is_live, 0.0)
            z += value * tl.load(lift + feature * at.width + at.column, at.is_column, 0.0)
            feature += 1
    elif edge is not None:
        z += at_arc(at, edge)
    return z


@triton.jit
def product(at: tl.tuple, a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return at_row(at, a) * at_neighbour(at, b)


@triton.jit
def weighted(at: tl.tuple, weight: tl.tensor, x: tl.tensor) -> tl.tensor:
    return _weighted(at, weight, at_neighbour(at, x))


@triton.jit
def attains(at: tl.tuple, weight: tl.tensor, x: tl.tensor, out: tl.tensor) -> tl.tensor:
    return (weighted(at, weight, x) == at_row(at, out)).to(tl.float32)


@triton.jit
def _owed(
    at: tl.tuple, weight: tl.tensor, x: tl.tensor, out: tl.tensor, share: tl.tensor
) -> tl.tensor:
    is_largest = _weighted(at, weight, at_row(at, x)) == at_neighbour(at, out)
    return tl.where(is_largest, at_neighbour(at, share), 0.0)


@triton.jit
def max_for_x(
    at: tl.tuple, weight: tl.tensor, x: tl.tensor, out: tl.tensor, share: tl.tensor
) -> tl.tensor:
    return _weighted(at, weight, _owed(at, weight, x, out, share))


@triton.jit
def max_for_weight(
    at: tl.tuple, weight: tl.tensor, x: tl.tensor, out: tl.tensor, share: tl.tensor
) -> tl.tensor:
    return at_row(at, x) * _owed(at, weight, x, out, share)


@triton.jit
def score(
    at: tl.tuple, source: tl.tensor, destination: tl.tensor, edge: tl.tensor, slope: tl.tensor
) -> tl.tensor:
    if source is None:
        z = at_arc(at, edge)
    else:
        z = _plus_edge(at, at_neighbour(at, source) + at_row(at, destination), edge, None, 0)
    return tl.where(z > 0, z, slope * z)


@triton.jit
def attention(
    at: tl.tuple,
    source: tl.tensor,
    destination: tl.tensor,
    edge: tl.tensor,
    slope: tl.tensor,
    peak: tl.tensor,
    total: tl.tensor,
) -> tl.tensor:
    highest = at_row(at, peak)
    highest = tl.where(highest == float("-inf"), 0.0, highest)
    values = tl.exp(score(at, source, destination, edge, slope) - highest)
    if total is not None:
        values /= tl.maximum(at_row(at, total), 1.0)
    return values


@triton.jit
def product_on_arcs(at: tl.tuple, a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return at_arc(at, a) * at_arc(at, b)


@triton.jit
def attention_for_score(
    at: tl.tuple,
    source: tl.tensor,
    destination: tl.tensor,
    edge: tl.tensor,
    slope: tl.tensor,
    alpha: tl.tensor,
    grad: tl.tensor,
    expected: tl.tensor,
) -> tl.tensor:
    values = at_arc(at, alpha) * (at_arc(at, grad) - at_row(at, expected))
    if source is not None:
        values = tl.where(score(at, source, destination, edge, 1.0) > 0, values, slope * values)
    return values


@triton.jit
def rectified(
    at: tl.tuple,
    weight: tl.tensor,
    x: tl.tensor,
    edge: tl.tensor,
    lift: tl.tensor,
    features: tl.tensor,
) -> tl.tensor:
    z = _plus_edge(at, at_neighbour(at, x), edge, lift, features)
    return _weighted(at, weight, tl.where(z < 0, 0.0, z))


@triton.jit
def rectified_for_z(
    at: tl.tuple,
    weight: tl.tensor,
    x: tl.tensor,
    edge: tl.tensor,
    lift: tl.tensor,
    features: tl.tensor,
    grad: tl.tensor,
) -> tl.tensor:
    z = _plus_edge(at, at_row(at, x), edge, lift, features)
    return _weighted(at, weight, tl.where(z > 0, at_neighbour(at, grad), 0.0))


@triton.jit
def rectified_for_weight(
    at: tl.tuple,
    x: tl.tensor,
    edge: tl.tensor,
    lift: tl.tensor,
    features: tl.tensor,
    grad: tl.tensor,
) -> tl.tensor:
    z = _plus_edge(at, at_row(at, x), edge, lift, features)
    return tl.where(z > 0, z * at_neighbour(at, grad), 0.0)


@triton.jit
def leaky(
    at: tl.tuple,
    own: tl.tensor,
    other: tl.tensor,
    edge: tl.tensor,
    lift: tl.tensor,
    features: tl.tensor,
    slope: tl.tensor,
    vector: tl.tensor,
    grad: tl.tensor,
) -> tl.tensor:
    """vector · leaky_relu(z), or grad · leaky_relu(z); or with both, the gradient for z."""
    z = _plus_edge(at, at_neighbour(at, other) + at_row(at, own), edge, lift, features)
    values = tl.where(z > 0, 1.0, slope)
    if vector is not None:
        values *= tl.load(vector + at.column, at.is_column, 0.0)
    if vector is None or grad is None:
        values *= z
    return _weighted(at, grad, values)
