"""Calls a layer that is not Vicinal's, which knows only dense features and a plain edge list."""

import copy
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import Graph, resolve
from vicinal.graph.block import Block, SampledArcs, block_arcs, block_sizes
from vicinal.graph.graph import membership
from vicinal.graph.tracing import is_traced
from vicinal.nn.probing import Behaviour, behaviour_of
from vicinal.nn.signatures import keywords_for, signature_of
from vicinal.ops.features import Features, as_features, to_dense
from vicinal.ops.operators import per_head, require_one_kind

_behaviours: WeakKeyDictionary[nn.Module, Behaviour] = WeakKeyDictionary()


class Edges(NamedTuple):
    edge_index: Tensor
    values: dict[str, Tensor]


def call_layer(layer: nn.Module, x: Any, graph: Any, values: dict[str, Any]) -> Tensor:
    """Run any layer on any form of graph. `values` are those on the edges, by their keywords."""
    if signature_of(layer).is_ours or isinstance(x, tuple):
        return layer(x, graph, **keywords_for(layer, values, None))
    x = _dense(x)
    if not isinstance(graph, Block | SampledArcs):
        return on_edge_list(layer, x, *_of_whole_graph(layer, x, graph, values))
    arcs, _ = resolve(graph, x.shape[0])
    assert isinstance(arcs, SampledArcs)
    require_one_kind(arcs, type(layer).__name__)
    behaviour = sampled_behaviour(layer, x, values, hops=1)
    if behaviour.takes_blocks:
        return layer(x, graph, **keywords_for(layer, values, None))
    edges = standing_for_all(Edges(arcs.edge_index(), values), arcs.scale, behaviour)
    return on_edge_list(layer, x, edges)[: arcs.num_destinations]


def attention_of(
    layer: nn.Module, x: Any, graph: Any, values: dict[str, Any]
) -> tuple[Tensor, Tensor]:
    """Return (edge_index, α) from any layer that has `return_attention_weights`."""
    if not (signature_of(layer).is_ours or isinstance(x, tuple)):
        x = _dense(x)
        (graph, values), batch = _of_whole_graph(layer, x, graph, values)
        values = keywords_for(layer, values, batch)
    _, (edge_index, alpha) = layer(x, graph, **values, return_attention_weights=True)
    return edge_index, per_head(alpha)


def on_edge_list(layer: nn.Module, x: Tensor, edges: Edges, batch: Tensor | None = None) -> Tensor:
    """Without `batch`, all the nodes are of one graph."""
    if batch is None and "batch" in signature_of(layer).names:
        batch = x.new_zeros(x.shape[0], dtype=torch.long)
    h = layer(x, edges.edge_index, **keywords_for(layer, edges.values, batch))
    if not isinstance(h, Tensor) or h.ndim != 2 or h.shape[0] != x.shape[0]:
        found = f"shape {list(h.shape)}" if isinstance(h, Tensor) else f"a {type(h).__name__}"
        raise InputError(
            f"{type(layer).__name__} must return a matrix with a row for each of the "
            f"{x.shape[0]} nodes, not {found}."
        )
    return h


def sampled_behaviour(layer: nn.Module, x: Tensor, values: dict[str, Any], hops: int) -> Behaviour:
    """Test a layer before its first sample, and refuse it if it would be wrong on one."""
    keywords_for(layer, values, None)  # A value that it cannot take has a clearer error.
    if layer not in _behaviours:
        _behaviours[layer] = behaviour_of(layer, x.shape[1], values, hops)
    behaviour = _behaviours[layer]
    if not behaviour.can_be_sampled:
        raise InputError(
            f"{type(layer).__name__} {behaviour.obstacle}, so it needs the whole graph, and not "
            "a sample."
        )
    return behaviour


def standing_for_all(edges: Edges, scale: Tensor | None, behaviour: Behaviour) -> Edges:
    """Make each sampled arc count `scale` times, for a layer that sums or counts its neighbours.

    The arcs are sorted by destination, so that rounding leaves each node its true degree.
    """
    edge_index, values = edges
    if scale is None or behaviour.needs is None:
        return edges
    if behaviour.needs == "weights":
        weight = values.get("edge_weight", torch.ones_like(scale))
        weight = weight * scale.view(-1, *[1] * (weight.ndim - 1))
        return Edges(edge_index, values | {"edge_weight": weight})
    totals = scale.cpu().double().cumsum(0).round().long()
    arcs = torch.repeat_interleave(totals.diff(prepend=totals.new_zeros(1))).to(edge_index.device)
    return Edges(edge_index[:, arcs], {name: each[arcs] for name, each in values.items()})


def as_drawn(block: Block) -> Block:
    """Return a block whose arcs stand only for themselves."""
    relations = {name: copy.copy(arcs) for name, arcs in block_arcs(block).items()}
    for arcs in relations.values():
        arcs.scale = None
    return Block(block_sizes(block), relations)


def _dense(x: Features) -> Tensor:
    is_dense = isinstance(x, Tensor) and x.layout == torch.strided
    return to_dense(x if is_dense else as_features(x))


def _of_whole_graph(
    layer: nn.Module, x: Tensor, graph: Any, values: dict[str, Any]
) -> tuple[Edges, Tensor | None]:
    arcs, weight = resolve(graph, x.shape[0], x.shape[0], values.get("edge_weight"))
    # A sparse matrix has weights of its own, but ones can be left out.
    if weight is not None and "edge_weight" not in values and bool((weight != 1).any()):
        values = values | {"edge_weight": weight}
    batch = None
    if isinstance(graph, Graph) and "batch" in signature_of(layer).names:
        batch = membership(graph).destinations.to(torch.long, copy=True)
    # With the same tensor in every call, any of our operations in the layer keep their caches.
    edge_index = arcs.edge_index() if is_traced() else arcs.derive("edge list", arcs.edge_index)
    return Edges(edge_index, values), batch
