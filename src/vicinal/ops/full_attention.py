"""Attention among all the nodes of each graph."""

import math

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from vicinal.errors import InputError

_MAX_HELD_SCORES = 1 << 28


def full_attention(q: Tensor, k: Tensor, v: Tensor, sizes: Tensor, dropout: float) -> Tensor:
    """softmax(q kᵀ / √channels) v within runs of `sizes` rows. All are [nodes, heads, channels]."""
    if dropout and q.is_cpu and int(sizes.square().sum()) * q.shape[1] > _MAX_HELD_SCORES:
        raise InputError("Dropout would hold a score for each pair of nodes, too many here.")
    sizes = sizes.to(q.device)
    starts = sizes.cumsum(0) - sizes
    out = torch.zeros_like(v)
    # Graphs are padded only to others within a factor of two.
    size_class = sizes.float().log2().ceil()
    for chosen in (size_class == each for each in size_class[sizes > 0].unique()):
        places = torch.arange(int(sizes[chosen].max()), device=q.device)
        is_node = places < sizes[chosen, None]
        rows = starts[chosen, None] + places * is_node
        padded = (t.index_select(0, rows.flatten()).unflatten(0, rows.shape) for t in (q, k, v))
        query, key, value = (t.transpose(1, 2) for t in padded)
        mask = None if bool(is_node.all()) else is_node[:, None, None]
        h = scaled_dot_product_attention(query, key, value, mask, dropout)
        out.index_copy_(0, rows[is_node], h.transpose(1, 2)[is_node])
    return out


def full_attention_weights(q: Tensor, k: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """List every pair of nodes within each run of `sizes` rows, by destination, with its weights.

    The results are `[2, pairs]` and `[pairs, heads]`.
    """
    pairs = int(sizes.square().sum())
    if pairs * q.shape[1] > _MAX_HELD_SCORES:
        raise InputError(f"{pairs:,} pairs of nodes attend to each other, too many to list.")
    runs = sizes.tolist()
    every_node = torch.arange(len(q), device=q.device)
    ends = []
    weights = []
    for nodes, query, key in zip(every_node.split(runs), q.split(runs), k.split(runs), strict=True):
        scores = torch.einsum("ihc,jhc->ijh", query, key) / math.sqrt(q.shape[2])
        weights.append(scores.softmax(1).flatten(0, 1))
        ends.append(torch.stack([nodes.repeat(len(nodes)), nodes.repeat_interleave(len(nodes))]))
    return torch.cat(ends, dim=1), torch.cat(weights)
