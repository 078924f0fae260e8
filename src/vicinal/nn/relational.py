"""Any layer on a graph with several kinds of node and edge (Schlichtkrull et al., 2018)."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import Adjacency, Graph, resolve
from vicinal.graph.block import Block, SampledArcs, block_arcs, block_sizes
from vicinal.graph.graph import Relation, node_counts, relations_of
from vicinal.nn.foreign import attention_of, call_layer
from vicinal.nn.gin import GINConv
from vicinal.nn.linear import reset_all
from vicinal.nn.sage import SAGEConv
from vicinal.nn.transformer import TransformerConv
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import to_dense

Triple = tuple[str, str, str]


class RelationalConv(nn.Module):
    """A layer for each relation of a typed graph, as in Schlichtkrull et al. (2018).

    It computes h_i = Σ_r conv_r(x, arcs of r)_i over the relations r that lead to i. A type that no
    relation leads to gets zeros.

    Between two types, Vicinal's SAGE, GIN, GINE and transformer layers are called with the pair of
    their features. Any other layer sees the two types as one graph, with the arcs both ways, so
    both types need one width.

    Args:
        convs: A layer for each (source type, name, destination type). They may be Vicinal's, PyG's
            or your own, and must all give one width.
    """

    def __init__(self, convs: Mapping[Triple, nn.Module]) -> None:
        super().__init__()
        if not convs:
            raise InputError("RelationalConv needs at least one relation.")
        self._relations = [Relation(*each) for each in convs]
        self.convs = nn.ModuleList(convs.values())

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(
        self,
        x: Mapping[str, Tensor] | Tensor,
        graph: Graph | Block,
        *,
        edge_weight: Mapping[Triple, Tensor] | None = None,
        edge_attr: Mapping[Triple, Tensor] | None = None,
        activation: Activation = IDENTITY,
    ) -> Any:
        """Sum the relations' outputs at each node.

        Args:
            x: A dictionary of each type's `[nodes, channels]` features, or one matrix that stacks
                the types in the graph's order.
            graph: A graph from `Graph.from_relations`, or a `Block` of one.
            edge_weight: The `[edges]` weights of any relations that have them, by relation.
            edge_attr: The `[edges, edge_dim]` features of any relations that have them, by
                relation.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            Each type's `[nodes, out_channels]` outputs, in a dictionary or stacked, as `x` was.
        """
        _, outputs, _ = _topology(graph)
        sums: dict[str, Tensor] = {}
        for relation, conv, call in self._calls(x, graph, edge_weight, edge_attr):
            h = call_layer(conv, call.x, call.arcs, call.values)
            h = h if call.first_output is None else h[call.first_output :]
            sums[relation.destination] = h + sums.get(relation.destination, 0)
        out = {t: sums[t] if t in sums else h.new_zeros(n, h.shape[1]) for t, n in outputs.items()}
        if isinstance(x, Mapping):
            return {name: activation(h) for name, h in out.items()}
        return activation(torch.cat(list(out.values())))

    def _calls(
        self,
        x: Mapping[str, Tensor] | Tensor,
        graph: Graph | Block,
        edge_weight: Mapping[Triple, Tensor] | None,
        edge_attr: Mapping[Triple, Tensor] | None,
    ) -> list[tuple[Relation, nn.Module, "_Call"]]:
        """List each relation with its layer and that layer's arguments."""
        counts, _, relations = _topology(graph)
        by_type = x if isinstance(x, Mapping) else _unstacked(to_dense(x), counts)
        if missing := counts.keys() - by_type.keys():
            raise InputError(f"There are no features for the node type {missing.pop()!r}.")
        given = {"edge_weight": _by_relation(edge_weight), "edge_attr": _by_relation(edge_attr)}
        calls = []
        for relation, conv in zip(self._relations, self.convs, strict=True):
            values = {name: each[relation] for name, each in given.items() if relation in each}
            if relation not in relations:
                raise InputError(f"The graph has no relation {tuple(relation)}.")
            call = _call_of(conv, by_type, relation, relations[relation], values)
            calls.append((relation, conv, call))
        return calls


class _Call(NamedTuple):
    """The arguments of one relation's layer."""

    x: Tensor | tuple[Tensor, Tensor]
    arcs: Adjacency
    values: dict[str, Tensor]
    first_output: int | None = None  # Any earlier rows of the output are the sources'.


def attention_by_relation(
    layer: RelationalConv,
    x: Tensor,
    graph: Graph,
    edge_weight: Mapping[Triple, Tensor] | None = None,
    edge_attr: Mapping[Triple, Tensor] | None = None,
) -> dict[Triple, tuple[Tensor, Tensor]]:
    """Return each relation's (edge_index, α), with the nodes numbered as the rows of `x`."""
    counts = node_counts(graph)
    starts = dict(zip(counts, accumulate(counts.values(), initial=0), strict=False))
    attention: dict[Triple, tuple[Tensor, Tensor]] = {}
    for relation, conv, call in layer._calls(x, graph, edge_weight, edge_attr):
        ends, alpha = attention_of(conv, call.x, call.arcs, call.values)
        source, name, destination = relation
        rows_of_sources, rows_of_destinations = (
            starts[each] + torch.arange(counts[each], device=ends.device)
            for each in (source, destination)
        )
        if call.first_output is not None:  # The layer saw both types as one graph.
            is_used = ends[1] >= call.first_output
            ends = ends[:, is_used]
            alpha = alpha[is_used]
            both = torch.cat([rows_of_sources, rows_of_destinations])
            rows_of_sources = rows_of_destinations = both
        edge_index = torch.stack([rows_of_sources[ends[0]], rows_of_destinations[ends[1]]])
        attention[source, name, destination] = edge_index, alpha
    return attention


def _by_relation(values: Mapping[Triple, Tensor] | None) -> dict[Relation, Tensor]:
    """Key the values by `Relation`, which the compiler would not match with a plain tuple."""
    items = (values or {}).items()
    return {Relation(*key): each for key, each in items if isinstance(key, tuple) and len(key) == 3}


def _topology(
    graph: Graph | Block,
) -> tuple[dict[str, int], dict[str, int], Mapping[Relation, Adjacency]]:
    """Each type's rows in the input, and in the output; and the arcs."""
    if not isinstance(graph, Block):
        return node_counts(graph), node_counts(graph), relations_of(graph)
    sizes = block_sizes(graph).items()
    return {t: n for t, (n, _) in sizes}, {t: n for t, (_, n) in sizes}, block_arcs(graph)


def _unstacked(x: Tensor, counts: dict[str, int]) -> dict[str, Tensor]:
    if x.shape[0] != (nodes := sum(counts.values())):
        raise InputError(f"The features have {len(x)} rows, but the graph has {nodes} nodes.")
    return dict(zip(counts, x.split(list(counts.values())), strict=True))


def _call_of(
    conv: nn.Module,
    x: Mapping[str, Tensor],
    relation: Relation,
    arcs: Adjacency,
    values: dict[str, Tensor],
) -> _Call:
    arcs, _ = resolve(arcs)
    sources = x[relation.source]
    destinations = x[relation.destination]
    if relation.source == relation.destination:
        return _Call(sources, arcs, values)
    if isinstance(arcs, SampledArcs):
        destinations = destinations[: arcs.num_destinations]
    if _takes_pairs(conv):
        return _Call((sources, destinations), arcs, values)
    if sources.shape[1] != destinations.shape[1]:
        raise InputError(f"{type(conv).__name__} needs one width at both ends of {relation}.")
    if isinstance(arcs, SampledArcs):
        return _Call(torch.cat([destinations, sources]), arcs.nested(), values)
    values = {name: torch.cat([each, each]) for name, each in values.items()}
    both = torch.cat([sources, destinations])
    as_one = arcs.derive("as one graph", lambda: _as_one(arcs))
    return _Call(both, as_one, values, first_output=sources.shape[0])


def _takes_pairs(conv: nn.Module) -> bool:
    if isinstance(conv, SAGEConv):
        return not conv.include_self
    if isinstance(conv, TransformerConv):
        return conv.scope == "neighbours"
    return isinstance(conv, GINConv)


def _as_one(arcs: Adjacency) -> Adjacency:
    a = arcs.sources.long()
    b = arcs.destinations.long() + arcs.num_sources
    nodes = sum(arcs.shape)
    return arcs.with_ends(torch.cat([a, b]), torch.cat([b, a]), (nodes, nodes))
