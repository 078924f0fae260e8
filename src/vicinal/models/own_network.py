"""Gives a user's whole network the methods that `fit` expects of a `GNN`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import scratch
from vicinal.graph.block import Block, SampledArcs, block_arcs, on_arcs
from vicinal.kernels.memory import as_tensor
from vicinal.nn.foreign import Edges, call_layer, on_edge_list, sampled_behaviour, standing_for_all
from vicinal.nn.linear import Linear
from vicinal.nn.signatures import check_width
from vicinal.ops.features import Features, as_features, drop, moved, take_rows, to_dense
from vicinal.sampling import NeighbourSampler
from vicinal.sampling.sampler import draw

_NODES_AT_ONCE = 2048
_ALL_NEIGHBOURS = -1


class OwnNetwork(nn.Module):
    """output(network(input(x), graph)), where both linear maps are optional.

    `network` gives `width` channels, and looks at most `hops` away if it is sampled.
    """

    def __init__(
        self,
        before: Linear | None,
        network: nn.Module,
        after: Linear | None,
        *,
        width: int,
        hops: int,
        input_dropout: float,
    ) -> None:
        super().__init__()
        self.input = before
        self.network = network
        self.output = after
        self._width = width
        self._hops = hops
        self._input_dropout = input_dropout

    def forward(
        self, x: Features, graph: Any, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> Tensor:
        h = self.embed(x, graph, edge_weight, edge_attr=edge_attr)
        return h if self.output is None else self.output(h)

    def embed(
        self, x: Features, graph: Any, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> Tensor:
        offered = {"edge_weight": edge_weight, "edge_attr": edge_attr}
        values = {name: each for name, each in offered.items() if each is not None}
        x = drop(as_features(x), self._input_dropout if self.training else 0)
        h = to_dense(x) if self.input is None else self.input(x)
        if isinstance(graph, list):
            h = self._on_sample(h, graph, values)
        else:
            h = call_layer(self.network, h, graph, values)
        check_width(self.network, h, self._width)
        return h

    @torch.no_grad()
    def infer(
        self,
        x: Features,
        graph: Any,
        edge_weight: Any = None,
        *,
        edge_attr: Any = None,
        embeddings: bool = False,
    ) -> Tensor:
        """Compute every node's exact output, from the whole neighbourhoods of a few at a time."""
        device = next(self.parameters()).device
        sampler = NeighbourSampler(graph, [_ALL_NEIGHBOURS] * self._hops, edge_weight=edge_weight)
        function = self.embed if embeddings else self
        num_nodes = x.shape[0]

        def part(start: int) -> Any:
            seeds = np.arange(start, min(start + _NODES_AT_ONCE, num_nodes))
            sample = draw(sampler, seeds[np.newaxis], seed=0)
            rows = moved(take_rows(x, sample.nodes), device)
            blocks = [block.to(device) for block in sample.blocks]
            return function(rows, blocks, edge_weight, edge_attr=edge_attr).numpy(force=True)

        parts = scratch.map_parts(part, range(0, num_nodes, _NODES_AT_ONCE))
        return as_tensor(scratch.stacked(parts))

    def _on_sample(self, x: Tensor, blocks: Sequence[Block], values: dict[str, Tensor]) -> Tensor:
        """Join the blocks into one graph. A node gets its arcs from the last block that has it."""
        behaviour = sampled_behaviour(self.network, x, values, self._hops)
        if behaviour.takes_blocks:  # It has one layer, which is Vicinal's.
            (block,) = blocks
            on_block = {name: on_arcs(block, each, x.device) for name, each in values.items()}
            return call_layer(self.network, x, block, on_block)
        parts = []
        taken = 0
        for block in reversed(blocks):
            (arcs,) = block_arcs(block).values()
            own = _arcs_from(arcs, taken)
            on_own = {name: on_arcs(block, each, x.device)[own] for name, each in values.items()}
            scale = x.new_ones(arcs.num_arcs) if arcs.scale is None else arcs.scale
            edges = Edges(arcs.edge_index()[:, own], on_own)
            parts.append(standing_for_all(edges, scale[own], behaviour))
            taken = block.num_destinations
        joined = Edges(
            torch.cat([each.edge_index for each in parts], dim=1),
            {name: torch.cat([each.values[name] for each in parts]) for name in parts[0].values},
        )
        return on_edge_list(self.network, x, joined)[: blocks[-1].num_destinations]


def _arcs_from(arcs: SampledArcs, first_destination: int) -> slice:
    return slice(int(arcs.by_destination.offsets[first_destination]), None)
