"""Networks that give one row for each graph of a batch."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vicinal.graph import Graph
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
    """A perceptron on the backbone's pooled output, beside the graph's own features."""

    def __init__(
        self,
        backbone: GNN | FixedPointGNN,
        width: int,
        extra_channels: int,
        out_channels: int,
        *,
        pool: str,
        mean_size: float,
        dropout: float,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self._scale = 1 / mean_size if pool == "sum" else 1.0
        # The output map costs less after pooling, so the readout takes its place.
        assert backbone.output is not None
        self.readout = GraphHead(backbone.output.in_channels, width, pool=pool)
        del backbone.output
        inputs = width + extra_channels
        self.head = NodeHead(inputs, out_channels, hidden_channels=2 * width, dropout=dropout)

    def embed(self, batch: GraphBatch) -> Tensor:
        h = self.backbone.embed(batch.x, batch.graph, batch.edge_weight, edge_attr=batch.edge_attr)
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
