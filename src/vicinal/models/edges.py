"""A backbone that hears the known labels of edges, with a head for the unknown ones."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vicinal.graph import Adjacency
from vicinal.nn import EdgeHead
from vicinal.nn.linear import Linear
from vicinal.ops.activation import Activation
from vicinal.ops.features import Features, drop
from vicinal.ops.operators import gather
from vicinal.ops.sparse import SparseMatrix

_MAX_LABEL_CHANNELS = 4


class Evidence(NamedTuple):
    """What the known labels say, over nodes of all types."""

    to_sources: Adjacency  # an arc for each known label, from its edge's target
    to_targets: Adjacency
    surprise: Tensor  # each label, less what the biases expect
    habits: Tensor  # each node's biases and log counts, as a source and as a target


class EdgeNetwork(nn.Module):
    """Adds to the biases' guess, and starts by adding nothing.

    A state starts as z_v + W Σ_u [1, surprise_uv] ⊗ z_u / √degree, as in SVD++ (Koren, 2008),
    so a node that training never saw is placed by its known labels.
    """

    def __init__(
        self,
        backbone: nn.Module,
        in_channels: int,
        width: int,
        out_channels: int,
        pair_channels: int,
        *,
        symmetric: bool,
        dropout: float,
        input_dropout: float,
    ) -> None:
        super().__init__()
        self.backbone, self._symmetric = backbone, symmetric
        self._dropout, self._input_dropout = dropout, input_dropout
        habits, channels = 2 * (out_channels + 1), min(out_channels, _MAX_LABEL_CHANNELS)
        self.input, self.from_habits = Linear(in_channels, width), Linear(habits, width)
        self.summary = Linear(out_channels, channels) if channels < out_channels else None
        self.heard = nn.ModuleList(
            Linear((1 + channels) * width, width, bias=False) for _ in range(2 - symmetric)
        )
        extras = pair_channels + out_channels + 2 * habits
        self.head = EdgeHead(
            width,
            out_channels,
            edge_dim=extras,
            symmetric=symmetric,
            hidden_channels=width,
            dropout=dropout,
        )
        self.product = Linear(width, out_channels, bias=False)
        for parameter in self.head.f.output.parameters():
            nn.init.zeros_(parameter)

    def embed(self, evidence: Evidence, x: Features, *graph: Any, **edges: Any) -> Tensor:
        z = self.input(drop(x, self._input_dropout * self.training))
        surprise = evidence.surprise if self.summary is None else self.summary(evidence.surprise)
        signals = torch.cat([surprise.new_ones(len(surprise), 1), surprise], dim=1)
        h, repeated = z + self.from_habits(evidence.habits), z.repeat(1, signals.shape[1])
        for arcs, heard in zip(evidence[:2], self.heard, strict=False):
            scale = gather(arcs.in_degree.clamp(min=1).rsqrt()[:, None], arcs, "destination")
            h = h + heard(SparseMatrix(arcs, scale * signals) @ repeated)
        h = Activation(dropout=self._dropout * self.training)(h)
        return h + self.backbone(h, *graph, **edges)

    def decode(
        self, h: Tensor, evidence: Evidence, pairs: Adjacency, guess: Tensor, features: Tensor
    ) -> Tensor:
        u, v = (gather(evidence.habits, pairs, end) for end in ("source", "destination"))
        habits = [u.minimum(v), u.maximum(v)] if self._symmetric else [u, v]
        product = gather(h, pairs, "source") * gather(h, pairs, "destination")
        extras = torch.cat([features, guess, *habits], dim=1)
        return guess + self.product(product) + self.head(h, pairs, extras)
