"""A backbone with a decoder that scores pairs of nodes."""

import math

import torch
from torch import Tensor, nn

from vicinal.graph import Adjacency
from vicinal.nn import NodeHead
from vicinal.nn.linear import Linear
from vicinal.ops import edge_dot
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
