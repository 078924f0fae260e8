"""A backbone that hears the known labels of edges, with a head for the unknown ones."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vicinal.graph import Adjacency, Graph
from vicinal.graph.block import Block, block_arcs
from vicinal.graph.graph import Relation, typed_graph
from vicinal.nn import EdgeHead
from vicinal.nn.linear import Linear
from vicinal.ops.activation import Activation
from vicinal.ops.features import Features, drop
from vicinal.ops.operators import gather
from vicinal.ops.sparse import SparseMatrix

_MAX_LABEL_CHANNELS = 4


class Heard(NamedTuple):
    """An arc for each known label, from one end of its edge to the other."""

    arcs: Adjacency
    surprise: Tensor  # each label, less what the biases expect
    labels: Tensor  # how many each destination has


class Evidence(NamedTuple):
    """What the known labels say, over nodes of all types."""

    heard: list[Heard]  # by sources, then by targets
    habits: Tensor  # each node's biases and log counts, as a source and as a target

    @property
    def graph(self) -> Graph:
        relations = {
            Relation("node", str(k), "node"): each.arcs for k, each in enumerate(self.heard)
        }
        return typed_graph({"node": len(self.habits)}, relations)

    def within(self, block: Block, sources: Tensor, device: torch.device) -> "Evidence":
        """For the destinations of a block of `graph`, given which nodes its sources are."""
        nodes = sources[: block.num_destinations]
        pairs = zip(block_arcs(block).values(), self.heard, strict=True)
        heard = [
            Heard(arcs, whole.surprise[arcs.ids].to(device), whole.labels[nodes].to(device))
            for arcs, whole in pairs
        ]
        return Evidence(heard, self.habits[nodes].to(device))


class EdgeNetwork(nn.Module):
    """Adds to the biases' guess, and starts by adding nothing.

    A state starts as z_v + W Σ_u [1, surprise_uv] ⊗ z_u / √degree, as in SVD++ (Koren, 2008),
    so a node that training never saw is placed by its known labels. The backbone adds to that.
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
        self.backbone = backbone
        self._symmetric = symmetric
        self._dropout = dropout
        self._input_dropout = input_dropout
        habits = 2 * (out_channels + 1)
        channels = min(out_channels, _MAX_LABEL_CHANNELS)
        self.input = Linear(in_channels, width)
        self.from_habits = Linear(habits, width)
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

    def start(self, evidence: Evidence, x: Features) -> Tensor:
        z = self.input(drop(x, self._input_dropout * self.training))
        h = z[: len(evidence.habits)] + self.from_habits(evidence.habits)
        for (arcs, surprise, labels), heard in zip(evidence.heard, self.heard, strict=False):
            surprise = surprise if self.summary is None else self.summary(surprise)
            signals = torch.cat([surprise.new_ones(len(surprise), 1), surprise], dim=1)
            scale = gather(labels.clamp(min=1).rsqrt()[:, None], arcs, "destination")
            weights = SparseMatrix(arcs, arcs.estimating(scale * signals))
            h = h + heard(weights @ z.repeat(1, signals.shape[1]))
        return Activation(dropout=self._dropout * self.training)(h)

    def decode(
        self, states: list[Tensor], habits: list[Tensor], guess: Tensor, features: Tensor
    ) -> Tensor:
        """`states` and `habits` are those of the pairs' sources, and of their targets."""
        u, v = states
        a, b = habits
        habits = [a.minimum(b), a.maximum(b)] if self._symmetric else habits
        extras = torch.cat([features, guess, *habits], dim=1)
        return guess + self.product(u * v) + self.head._of_ends(u, v, extras)
