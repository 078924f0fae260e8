"""Every kernel in plain PyTorch: the specification, the test oracle, and the path for any device.

Node arrays are [nodes, heads * channels], head-major. Per-arc arrays are [arcs, heads], in the
order that `Csr.arcs` points into; a `weight` of None is 1 on every arc. Backward kernels that take
`transpose` walk the arcs by source. `precision` says which arrays may have 16 bits; the maxima
and the softmaxes take none.
"""

import torch
from torch import Tensor

from vicinal.kernels import dropout
from vicinal.kernels.csr import Csr, index_dtype
from vicinal.kernels.memory import empty
from vicinal.kernels.precision import wide


def group_by(index: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Offsets of the groups 0 to size - 1, and the stable order that sorts `index`."""
    counts = torch.bincount(index, minlength=size)
    offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
    return offsets, index.argsort(stable=True).to(index_dtype(len(index)))


def fingerprint(tensor: Tensor) -> object:
    """A value that differs once the tensor has been written to."""
    if tensor.is_inference():
        return object()  # such tensors count no versions, so they never look unchanged
    return tensor.data_ptr(), tensor._version


def compress(matrix: Tensor) -> tuple[Csr, Tensor]:
    """Where a dense matrix is not zero, row by row, and its values there."""
    rows, columns = matrix.nonzero().unbind(1)
    offsets, _ = group_by(rows, len(matrix))
    return Csr(offsets, columns.to(index_dtype(matrix.shape[1])), None), matrix[rows, columns]


def gather_rows(x: Tensor, rows: Tensor) -> Tensor:
    """out[k] = x[rows[k]]."""
    return x.index_select(0, rows)


def product(x: Tensor, w: Tensor, plus: Tensor | None) -> Tensor:
    """x @ w, added into `plus` if there is one."""
    if plus is not None:
        return plus.addmm_(x, w)
    return x @ w if torch.is_grad_enabled() else torch.mm(x, w, out=empty(len(x), w.shape[1], x))


def activated_product(
    x: Tensor,
    w: Tensor,
    plus: Tensor | None,
    bias: Tensor | None,
    relu: bool,
    rate: float,
    seed: int,
) -> Tensor:
    """`product`, and then `activate` in place."""
    out = product(x, w, plus)
    return activate(out, bias, relu, rate, seed, out)


def transposed(x: Tensor) -> Tensor:
    return x.T.contiguous()


def column_sums(x: Tensor) -> Tensor:
    return wide(x).sum(0)


def transposed_product(a: Tensor, b: Tensor) -> Tensor:
    return a.T @ b


def weighted_sum(csr: Csr, weight: Tensor | None, x: Tensor, plus: Tensor | None) -> Tensor:
    """out[i] = plus[i] + Σ weight[arc] · x[j], over the arcs between row i and neighbour j."""
    rows, neighbours = _ends(csr)
    total = _sum_rows(csr, rows, _per_channel(weight, x) * wide(x)[neighbours])
    return (total if plus is None else total + plus).to(x.dtype)


def weighted_sum_backward(
    transpose: Csr, weight: Tensor, x: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    """Gradients for `x` and `weight`."""
    grad_x = weighted_sum(transpose, weight, grad, None)
    return grad_x, edge_dot(transpose, x, grad, weight.shape[1])


def weighted_max(csr: Csr, weight: Tensor | None, x: Tensor) -> tuple[Tensor, Tensor]:
    """out[i] = max of weight[arc] · x[j], or 0 in an empty row; and how many arcs tie for it."""
    rows, neighbours = _ends(csr)
    messages = _per_channel(weight, x) * x[neighbours]
    out = _max_rows(csr, rows, messages)
    return out, _sum_rows(csr, rows, (messages == out[rows]).to(x.dtype)).clamp(min=1)


def weighted_max_backward(
    transpose: Csr, weight: Tensor | None, x: Tensor, out: Tensor, share: Tensor
) -> tuple[Tensor, Tensor | None]:
    """Gradients for `x` and `weight`, where each arc that attains `out` receives `share`."""
    sources, destinations = _ends(transpose)
    scale = _per_channel(weight, x)
    owed = torch.where(scale * x[sources] == out[destinations], share[destinations], 0)
    grad_x = _sum_rows(transpose, sources, scale * owed)
    return grad_x, None if weight is None else _sum_channels(owed * x[sources], weight.shape[1])


def edge_dot(csr: Csr, at_row: Tensor, at_neighbour: Tensor, heads: int) -> Tensor:
    """out[arc, head] = at_row[i, head] · at_neighbour[j, head]."""
    rows, neighbours = _ends(csr)
    return _sum_channels(wide(at_row)[rows] * at_neighbour[neighbours], heads)


def softmax(csr: Csr, scores: Tensor) -> Tensor:
    """The softmax of `scores` within each row. A row of nothing but -inf gets zeros."""
    rows, _ = _ends(csr)
    peak = _max_rows(csr, rows, scores).clamp(min=torch.finfo(scores.dtype).min)
    exponentials = (scores - peak[rows]).exp()
    return exponentials / _sum_rows(csr, rows, exponentials).clamp(min=1)[rows]


def softmax_backward(csr: Csr, alpha: Tensor, grad: Tensor) -> Tensor:
    """The gradient for the scores, from that for their softmax `alpha`."""
    rows, _ = _ends(csr)
    return alpha * (grad - _sum_rows(csr, rows, alpha * grad)[rows])


def additive_softmax(
    csr: Csr, source: Tensor, destination: Tensor, edge: Tensor | None, slope: float
) -> Tensor:
    """The softmax within each row of leaky_relu(source[j] + destination[i] + edge[arc])."""
    scores = _additive_scores(csr, source, destination, edge)
    return softmax(csr, torch.where(scores > 0, scores, slope * scores))


def additive_softmax_backward(
    csr: Csr,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    slope: float,
    alpha: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """Gradients for `edge` and `destination`."""
    grad = softmax_backward(csr, alpha, grad)
    grad = torch.where(_additive_scores(csr, source, destination, edge) > 0, grad, slope * grad)
    return grad, _sum_rows(csr, _ends(csr)[0], grad)


def attend(
    csr: Csr, x: Tensor, attention: Tensor, slope: float, rate: float, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """out[i] = Σ dropout(α_ij) x[j], where α is the `additive_softmax` of x's own scores.

    `attention` is [2, heads, channels], for sources and then destinations, which are the first rows
    of `x`. The arcs come in the order of their entries. The other results serve the backward pass:
    the sources' scores; each destination's score, peak, 1 / Σ exp(score - peak) and Σ α · slope.
    """
    source, destination = _node_scores(x, attention, csr.num_rows)
    rows, _ = _ends(csr)
    scores = _additive_scores(csr, source, destination, None)
    slopes = torch.full_like(scores, slope).masked_fill(scores > 0, 1)
    peak = _max_rows(csr, rows, slopes * scores)
    scale = 1 / _sum_rows(csr, rows, (slopes * scores - peak[rows]).exp()).clamp(min=1)
    alpha = softmax(csr, slopes * scores)
    out = weighted_sum(csr, _drop(alpha, rate, seed), x, None)
    mean_slope = _sum_rows(csr, rows, alpha * slopes)
    return out, source, torch.cat([destination, peak, scale, mean_slope], 1)


def attend_backward(
    csr: Csr,
    transpose: Csr,
    x: Tensor,
    attention: Tensor,
    slope: float,
    rate: float,
    seed: int,
    _source_scores: Tensor,
    _statistics: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """Gradients for `x` and `attention`."""
    scores = *_node_scores(x, attention, csr.num_rows), None, slope
    alpha = additive_softmax(csr, *scores)
    grad_x, grad_kept = weighted_sum_backward(
        transpose, _drop(alpha, rate, seed), wide(x), wide(grad)
    )
    grad_arcs, grad_destination = additive_softmax_backward(
        csr, *scores, alpha, _drop(grad_kept, rate, seed)
    )
    grad_source = _sum_rows(transpose, _ends(csr)[1], grad_arcs)
    others = grad_source.new_zeros(len(x) - csr.num_rows, grad_source.shape[1])
    grad_scores = torch.stack([grad_source, torch.cat([grad_destination, others])])[..., None]
    grad_x = grad_x + (grad_scores * attention[:, None]).sum(0).flatten(1)
    grad_attention = (grad_scores * wide(x).unflatten(1, attention.shape[1:])).sum(1)
    return grad_x.to(x.dtype), grad_attention


def rectified_sum(
    csr: Csr, weight: Tensor | None, x: Tensor, edge: Tensor, lift: Tensor | None
) -> Tensor:
    """out[i] = Σ weight[arc] · relu(x[j] + edge[arc] @ lift). A `lift` of None is the identity."""
    rows, neighbours = _ends(csr)
    z = _plus_edge(wide(x)[neighbours], edge, lift)
    return _sum_rows(csr, rows, _per_channel(weight, x) * z.relu()).to(x.dtype)


def rectified_sum_backward(
    transpose: Csr,
    weight: Tensor | None,
    x: Tensor,
    edge: Tensor,
    lift: Tensor | None,
    grad: Tensor,
) -> tuple[Tensor | None, Tensor, Tensor | None]:
    """Gradients for `weight`, for `x`, and for `lift` or, if there is none, `edge`."""
    sources, destinations = _ends(transpose)
    z = _plus_edge(wide(x)[sources], edge, lift)
    upstream = torch.where(z > 0, wide(grad)[destinations], 0)
    grad_z = _per_channel(weight, x) * upstream
    grad_weight = None if weight is None else _sum_channels(z * upstream, 1)
    grad_x = _sum_rows(transpose, sources, grad_z).to(x.dtype)
    return grad_weight, grad_x, _edge_gradient(grad_z, edge, lift)


def rectified_dot(
    csr: Csr,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    lift: Tensor | None,
    attention: Tensor,
    slope: float,
) -> Tensor:
    """out[arc, head] = attention[head] · leaky_relu(source[j] + destination[i] + edge @ lift)."""
    rows, neighbours = _ends(csr)
    z = _plus_edge(wide(source)[neighbours] + destination[rows], edge, lift)
    return _sum_channels(attention.flatten() * torch.where(z > 0, z, slope * z), len(attention))


def rectified_dot_backward(
    csr: Csr,
    transpose: Csr,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    lift: Tensor | None,
    attention: Tensor,
    slope: float,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    """Gradients for `source`, `destination`, `lift` or else `edge`, and `attention`."""
    rows, neighbours = _ends(csr)
    z = _plus_edge(wide(source)[neighbours] + destination[rows], edge, lift)
    upstream = _per_channel(grad, source)
    upstream = torch.where(z > 0, upstream, slope * upstream)
    grad_z = attention.flatten() * upstream
    return (
        _sum_rows(transpose, neighbours, grad_z).to(source.dtype),
        _sum_rows(csr, rows, grad_z).to(source.dtype),
        _edge_gradient(grad_z, edge, lift),
        (upstream * z).sum(0).view(attention.shape),
    )


def activate(
    x: Tensor, bias: Tensor | None, relu: bool, rate: float, seed: int, out: Tensor
) -> Tensor:
    """out = dropout(relu(x + bias)), each step optional. `out` may be `x`."""
    x = wide(x) if bias is None else x + bias
    x = x.relu() if relu else x
    return out.copy_(_drop(x, rate, seed))


def activate_backward(
    out: Tensor, relu: bool, rate: float, seed: int, grad: Tensor
) -> tuple[Tensor, Tensor]:
    """Gradients for `x` and `bias`. `out` is read only under `relu`."""
    kept = _drop(wide(torch.where(out > 0, grad, 0) if relu else grad), rate, seed)
    return kept.to(grad.dtype), kept.sum(0)


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and variance."""
    return wide(x).mean(0), wide(x).var(0, correction=0)


def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
) -> Tensor:
    """dropout(relu(weight · (x - mean) / √(variance + eps) + bias))."""
    standard = (x - mean) * (variance + eps).rsqrt()
    return activate(weight * standard, bias, relu, rate, seed, torch.empty_like(x))


def batch_norm_backward(
    x: Tensor,
    _mean: Tensor,
    _variance: Tensor,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gradients for `x`, `weight` and `bias`, where the mean and the variance are x's own."""
    grad_x, *others = _norm_backward(wide(x), 0, weight, bias, eps, relu, rate, seed, grad)
    return grad_x.to(x.dtype), *others


def layer_norm(
    x: Tensor,
    shift: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
) -> Tensor:
    """As `batch_norm` of x + shift, but with each row's own mean and variance."""
    standard, _ = _standardised(wide(x) if shift is None else x + shift, 1, eps)
    return activate(weight * standard, bias, relu, rate, seed, torch.empty_like(x))


def layer_norm_backward(
    x: Tensor,
    shift: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Gradients for `x`, `shift`, `weight` and `bias`."""
    z = wide(x) if shift is None else x + shift
    grad_z, *others = _norm_backward(z, 1, weight, bias, eps, relu, rate, seed, grad)
    return grad_z.to(x.dtype), grad_z.sum(0), *others


def _standardised(x: Tensor, dim: int, eps: float) -> tuple[Tensor, Tensor]:
    """(x - mean) / deviation along a dimension, and 1 / deviation."""
    inverse = (x.var(dim, correction=0, keepdim=True) + eps).rsqrt()
    return (x - x.mean(dim, keepdim=True)) * inverse, inverse


def _norm_backward(
    x: Tensor,
    dim: int,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    standard, inverse = _standardised(x, dim, eps)
    grad, grad_bias = activate_backward(weight * standard + bias, relu, rate, seed, wide(grad))
    g = weight * grad
    grad_x = g - g.mean(dim, keepdim=True) - standard * (g * standard).mean(dim, keepdim=True)
    return inverse * grad_x, (grad * standard).sum(0), grad_bias


def _node_scores(x: Tensor, attention: Tensor, num_destinations: int) -> tuple[Tensor, Tensor]:
    scores = (wide(x).unflatten(1, attention.shape[1:]) * attention[:, None]).sum(3)
    return scores[0], scores[1, :num_destinations]


def _plus_edge(z: Tensor, edge: Tensor | None, lift: Tensor | None) -> Tensor:
    return z if edge is None else z + (edge if lift is None else edge @ lift)


def _edge_gradient(grad: Tensor, edge: Tensor | None, lift: Tensor | None) -> Tensor | None:
    return None if edge is None else grad if lift is None else edge.T @ grad


def _drop(x: Tensor, rate: float, seed: int) -> Tensor:
    if rate == 0:
        return x
    return torch.where(dropout.kept(x, rate, seed), x * dropout.scale(rate), 0)


def _ends(csr: Csr) -> tuple[Tensor, Tensor]:
    """Each arc's row and neighbour."""
    rows = torch.repeat_interleave(csr.offsets.diff(), output_size=csr.num_arcs)
    if csr.arcs is None:
        return rows, csr.neighbours.long()
    entry_of_arc = csr.arcs.argsort()
    return rows[entry_of_arc], csr.neighbours[entry_of_arc].long()


def _additive_scores(csr: Csr, source: Tensor, destination: Tensor, edge: Tensor | None) -> Tensor:
    rows, neighbours = _ends(csr)
    scores = source[neighbours] + destination[rows]
    return scores if edge is None else scores + edge


def _per_channel(weight: Tensor | None, x: Tensor) -> Tensor:
    if weight is None:
        return x.new_ones(())
    heads = weight.shape[1]
    return weight if heads == 1 else weight.repeat_interleave(x.shape[1] // heads, dim=1)


def _sum_channels(values: Tensor, heads: int) -> Tensor:
    return values.unflatten(1, (heads, values.shape[1] // heads)).sum(2)


def _sum_rows(csr: Csr, rows: Tensor, values: Tensor) -> Tensor:
    return values.new_zeros(csr.num_rows, values.shape[1]).index_add_(0, rows, values)


def _max_rows(csr: Csr, rows: Tensor, values: Tensor) -> Tensor:
    out = values.new_zeros(csr.num_rows, values.shape[1])
    index = rows[:, None].expand_as(values)
    return out.scatter_reduce_(0, index, values, "amax", include_self=False)
