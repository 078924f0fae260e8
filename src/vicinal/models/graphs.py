"""Networks that give one row for each graph of a batch."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vicinal.graph import Graph
from vicinal.graph.graph import graph_sizes
from vicinal.models.dmpnn import DMPNN
from vicinal.models.fixed_point import FixedPointGNN
from vicinal.models.gnn import GNN
from vicinal.models.patchy_san import PatchySan
from vicinal.nn import GraphHead, NodeHead
from vicinal.wl.fields import Fields


class GraphBatch(NamedTuple):
    x: Tensor
    graph: Graph
    edge_weight: Tensor | None
    edge_attr: Tensor | None
    extras: Tensor  # These have a row for each graph.
    fields: Fields | None


class GraphReadout(nn.Module):
    """A perceptron on the backbone's pooled output, beside the graph's own features.

    A sum is divided by `mean_size`. That of a graph with more nodes than `most_size` is scaled down
    to so many.
    """

    def __init__(
        self,
        backbone: GNN | FixedPointGNN | DMPNN,
        width: int,
        extra_channels: int,
        out_channels: int,
        *,
        pool: str,
        mean_size: float,
        most_size: float,
        dropout: float,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self._scale = 1 / mean_size if pool == "sum" else 1.0
        self._most_size = most_size if pool == "sum" else math.inf
        # The output map costs less after pooling, so the readout takes its place.
        assert backbone.output is not None
        self.readout = GraphHead(backbone.output.in_channels, width, pool=pool)
        del backbone.output
        inputs = width + extra_channels
        self.head = NodeHead(inputs, out_channels, hidden_channels=2 * width, dropout=dropout)

    def embed(self, batch: GraphBatch) -> Tensor:
        offered = {"edge_weight": batch.edge_weight, "edge_attr": batch.edge_attr}
        edges = {name: values for name, values in offered.items() if values is not None}
        h = self.backbone.embed(batch.x, batch.graph, **edges)
        sizes = graph_sizes(batch.graph)
        if len(h) > self._most_size and int(sizes.max()) > self._most_size:
            shares = (self._most_size / sizes).clamp(max=1).repeat_interleave(sizes)
            h = h * shares[:, None].to(h)
        return self._scale * self.readout(h, batch.graph)

    def forward(self, batch: GraphBatch) -> Tensor:
        return self.head(torch.cat([self.embed(batch), batch.extras], dim=1))


class PatchySanOnFields(PatchySan):
    """PATCHY-SAN on receptive fields that were computed in advance, and come with the batch."""

    def embed(self, batch: GraphBatch) -> Tensor:
        assert batch.fields is not None
        return self._convolve(batch.x, batch.edge_attr, batch.fields)

    def forward(self, batch: GraphBatch) -> Tensor:  # type: ignore[override]
        return self.head(self.embed(batch))
