"""A backbone that takes the known labels of edges, with a head that predicts the unknown ones."""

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


class LabelledEdges(NamedTuple):
    """An arc for each known label, from one end of its edge to the other."""

    arcs: Adjacency
    residuals: Tensor  # Each is the label, less what the biases expect.
    degrees: Tensor  # Each destination has this many labels in the whole graph.


class LabelEvidence(NamedTuple):
    """What the known labels say about the nodes of all types."""

    directions: list[LabelledEdges]  # The arcs run to the sources, and then to the targets.
    node_biases: Tensor  # These are each node's biases and log counts, as a source and a target.

    @property
    def graph(self) -> Graph:
        relations = {
            Relation("node", str(number), "node"): edges.arcs
            for number, edges in enumerate(self.directions)
        }
        return typed_graph({"node": len(self.node_biases)}, relations)

    def within(self, block: Block, sources: Tensor, device: torch.device) -> "LabelEvidence":
        """Keep what concerns the destinations of a block of `graph`, whose `sources` are given."""
        nodes = sources[: block.num_destinations]
        directions = []
        for arcs, whole in zip(block_arcs(block).values(), self.directions, strict=True):
            residuals = whole.residuals[arcs.ids].to(device)
            degrees = whole.degrees[nodes].to(device)
            directions.append(LabelledEdges(arcs, residuals, degrees))
        return LabelEvidence(directions, self.node_biases[nodes].to(device))


class EdgeLabeller(nn.Module):
    """Learns a correction to what the source's and the target's biases predict.

    A node's state starts as z_v + W Σ_u [1, residual_uv] ⊗ z_u / √degree, as in SVD++ (Koren,
    2008), so a node that training never saw is placed by its known labels. The backbone adds to
    that state.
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
        bias_channels = 2 * (out_channels + 1)
        label_channels = min(out_channels, _MAX_LABEL_CHANNELS)
        self.input = Linear(in_channels, width)
        self.from_biases = Linear(bias_channels, width)
        self.summary = None
        if label_channels < out_channels:
            self.summary = Linear(out_channels, label_channels)
        self.from_labels = nn.ModuleList(
            Linear((1 + label_channels) * width, width, bias=False)
            for _ in range(1 if symmetric else 2)
        )
        self.head = EdgeHead(
            width,
            out_channels,
            edge_dim=pair_channels + out_channels + 2 * bias_channels,
            symmetric=symmetric,
            hidden_channels=width,
            dropout=dropout,
        )
        self.product = Linear(width, out_channels, bias=False)
        for parameter in self.head.f.output.parameters():
            nn.init.zeros_(parameter)

    def initial_states(self, evidence: LabelEvidence, x: Features) -> Tensor:
        z = self.input(drop(x, self._input_dropout if self.training else 0))
        h = z[: len(evidence.node_biases)] + self.from_biases(evidence.node_biases)
        for edges, from_labels in zip(evidence.directions, self.from_labels, strict=True):
            arcs, residuals, degrees = edges
            if self.summary is not None:
                residuals = self.summary(residuals)
            signals = torch.cat([residuals.new_ones(len(residuals), 1), residuals], dim=1)
            scale = gather(degrees.clamp(min=1).rsqrt()[:, None], arcs, "destination")
            weights = SparseMatrix(arcs, arcs.estimating(scale * signals))
            h = h + from_labels(weights @ z.repeat(1, signals.shape[1]))
        return Activation(dropout=self._dropout if self.training else 0)(h)

    def decode(
        self, states: list[Tensor], biases: list[Tensor], expected: Tensor, features: Tensor
    ) -> Tensor:
        """`states` and `biases` are those of the pairs' sources, and then of their targets."""
        source, target = states
        if self._symmetric:
            biases = [torch.minimum(*biases), torch.maximum(*biases)]
        extras = torch.cat([features, expected, *biases], dim=1)
        return expected + self.product(source * target) + self.head._of_ends(source, target, extras)
