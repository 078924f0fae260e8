"""A typed network over a tree of rows, whose root is the entity and whose edges are keys."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_DECAYS = 0.7, 0.2, 0.05, 0.01  # At first, each head fades older rows at its own rate.
_HEADS = len(_DECAYS)


class Nodes(NamedTuple):
    """Rows of one table, each of which sends a message to one row of the level above."""

    x: Tensor
    receivers: Tensor
    ranks: Tensor  # A receiver's most recent sender has the rank 0.
    branches: list["Nodes"]


class Shape(NamedTuple):
    """One level of the tree: its table's number, and whether a receiver has many such rows."""

    table: int
    is_many: bool
    branches: Sequence["Shape"]


class TypedNetwork(nn.Module):
    """h_i = ReLU(norm(E_table · x_i + Σ_key W_key · aggr_j h_j)), from the leaves to the root.

    Each table has an encoder E, and each place of a key in the tree has its own W. The root also
    takes a `context` of numbers that describe the whole example.
    """

    def __init__(
        self,
        shape: Shape,
        table_widths: Sequence[int],
        context_width: int,
        hidden: int,
        out_channels: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(nn.Linear(width, hidden) for width in table_widths)
        self.root = _Level(shape, hidden)
        self.context = nn.Linear(context_width, hidden)
        self.mix = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * hidden, 2 * hidden), nn.ReLU())
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * hidden, out_channels))
        self.shortcut = nn.Linear(context_width, out_channels, bias=False)
        nn.init.zeros_(self.shortcut.weight)

    def embed(self, nodes: Nodes, context: Tensor) -> Tensor:
        h = torch.cat([self.root(nodes, self.encoders), self.context(context).relu()], 1)
        return h + self.mix(h)

    def forward(self, nodes: Nodes, context: Tensor) -> Tensor:
        return self.output(self.embed(nodes, context)) + self.shortcut(context)


class _Level(nn.Module):
    def __init__(self, shape: Shape, hidden: int) -> None:
        super().__init__()
        self.table = shape.table
        self.levels = nn.ModuleList(_Level(each, hidden) for each in shape.branches)
        self.messages = nn.ModuleList(
            _FromChildren(hidden) if each.is_many else _FromParent(hidden)
            for each in shape.branches
        )
        self.norm = nn.LayerNorm(hidden) if shape.branches else nn.Identity()

    def forward(self, nodes: Nodes, encoders: nn.ModuleList) -> Tensor:
        h = encoders[self.table](nodes.x)
        for level, message, senders in zip(self.levels, self.messages, nodes.branches, strict=True):
            h = message(h, level(senders, encoders), senders)
        return self.norm(h).relu()


class _FromParent(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.linear = nn.Linear(hidden, hidden, bias=False)
        nn.init.normal_(self.linear.weight, std=0.1 / hidden**0.5)  # A row's own cells come first.

    def forward(self, h_i: Tensor, h_j: Tensor, senders: Nodes) -> Tensor:
        return h_i.index_add(0, senders.receivers, self.linear(h_j))


class _FromChildren(nn.Module):
    """aggr_j h_j = Σ w_j h_j / (¼ + Σ w_j), where w_j = σ(g · h_j) · exp(−λ · rank_j) by head."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.gate = nn.Linear(hidden, _HEADS)
        self.log_decay = nn.Parameter(torch.tensor(_DECAYS).log())
        self.linear = nn.Linear(hidden + _HEADS, hidden, bias=False)
        self.channels_of_head: Tensor
        owns_channel = torch.arange(hidden) % _HEADS == torch.arange(_HEADS)[:, None]
        self.register_buffer("channels_of_head", owns_channel.float(), persistent=False)

    def forward(self, h_i: Tensor, h_j: Tensor, senders: Nodes) -> Tensor:
        def summed(x: Tensor) -> Tensor:
            return x.new_zeros(len(h_i), x.shape[1]).index_add_(0, senders.receivers, x)

        w = self.gate(h_j).sigmoid() * torch.exp(-self.log_decay.exp() * senders.ranks[:, None])
        weights = summed(w)
        means = summed((w @ self.channels_of_head) * h_j) / (0.25 + weights @ self.channels_of_head)
        return h_i + self.linear(torch.cat([means, weights.log1p()], 1))
