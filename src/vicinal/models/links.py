"""Networks that score pairs of nodes, and their losses."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from vicinal.graph import Adjacency
from vicinal.nn import NodeHead
from vicinal.nn.linear import Linear
from vicinal.ops import Activation, aggregate, edge_dot
from vicinal.ops.features import Features
from vicinal.ops.operators import gather


class LinkDecoder(nn.Module):
    """logit(u → v) = s_u · t_v + f(s_u ⊙ t_v, features of the pair).

    s and t are the backbone's output, or if `ordered` two linear maps of it. f is a perceptron, or
    with the "dot" decoder linear in the pair's features alone.
    """

    def __init__(
        self, backbone: nn.Module, width: int, features: int, decoder: str, ordered: bool
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self._is_dot = decoder == "dot"
        self.roles = nn.ModuleList(Linear(width, width) for _ in range(2 if ordered else 0))
        if self._is_dot:
            self.f = NodeHead(features, 1)
        else:
            self.f = NodeHead(width + features, 1, hidden_channels=width)

    def ends(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """Return s and t for every node."""
        # Scaling both ends by width^-¼ scales their dot product by 1 / √width.
        h = h / math.sqrt(math.sqrt(h.shape[1]))
        if not self.roles:
            return h, h
        as_source, as_target = self.roles
        return as_source(h), as_target(h)

    def decode(self, s: Tensor, t: Tensor, pairs: Adjacency, features: Tensor) -> Tensor:
        if self._is_dot:
            return edge_dot(s, t, pairs) + self.f(features)[:, 0]
        product = gather(s, pairs, "source") * gather(t, pairs, "destination")
        return product.sum(1) + self.f(torch.cat([product, features], dim=1))[:, 0]


class LightGCN(nn.Module):
    """H = mean(E, ÂE, …, Â^L E), with Â = D^-½ A D^-½ (He et al., 2020). logit = h_u · h_v + bias.

    E is a linear map of the features. The paper's features are one-hot ids alone.
    """

    def __init__(self, in_channels: int, width: int, layers: int) -> None:
        super().__init__()
        self.layers = layers
        self.embedding = Linear(in_channels, width, bias=False)
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, x: Features, graph: Adjacency, edge_weight: Tensor | None = None) -> Tensor:
        h = total = self.embedding(x)
        degrees = aggregate(h.new_ones(len(h), 1), graph, edge_weight=edge_weight)
        scale = torch.where(degrees > 0, degrees.rsqrt(), 0)
        for _ in range(self.layers):
            h = scale * aggregate(scale * h, graph, edge_weight=edge_weight)
            total = total + h
        return total / (self.layers + 1)


class SignalRanker(nn.Module):
    """logit = w · z + f(z), with z = ±log(1 + scales |signals|), and f a perceptron."""

    scales: Tensor

    def __init__(self, scales: Tensor, width: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("scales", scales)
        self.linear = Linear(len(scales), 1)
        self.first = Linear(len(scales), width)
        self.rest = NodeHead(width, 1, hidden_channels=max(width // 2, 1), dropout=dropout)

    def forward(self, signals: Tensor) -> Tensor:
        scaled = signals.flatten(0, -2) * self.scales
        z = scaled.sign() * scaled.abs().log1p()
        logits = self.linear(z) + self.rest(self.first(z, Activation(relu=True)))
        return logits.view(signals.shape[:-1])


def sampled_softmax_losses(links: Tensor, rivals: Tensor) -> Tensor:
    """Return −log(e^link / (e^link + Σ e^rival)) for each link. Both have a row for each source.

    A rival that was sampled must have had the logarithm of its expected draws taken off its logit.
    """
    return softplus(rivals.logsumexp(1, keepdim=True) - links)


def binary_loss(links: Tensor, non_links: Tensor) -> Tensor:
    """Return the cross-entropy of these logits, as if there were as many links as non-links."""
    return (softplus(-links).mean() + softplus(non_links).mean()) / 2
