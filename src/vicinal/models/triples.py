"""Scores the triples of a knowledge graph. A complex vector holds its real parts first."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vicinal.graph import Adjacency
from vicinal.nn.linear import Linear
from vicinal.ops import aggregate
from vicinal.ops.features import Features


class TripleGraph(NamedTuple):
    """The distinct pairs of a head and a relation's code, and an arc from each to its tails."""

    heads: Tensor
    codes: Tensor
    to_tails: Adjacency


class ComplEx(nn.Module):
    """score(h, r, t) = Re Σ e_h w_r conj(e_t) (Trouillon et al., 2016).

    The code 2r stands for w_r, and 2r + 1 for the inverse relation, conj(w_r). So a triple has one
    score, whichever end is asked for. An entity's e is its own learnt vector, plus a linear map of
    its columns. With `has_encoder`, e_t gains W mean(e_h w_r) over the triples that lead to t, as
    in CompGCN (Vashishth et al., 2020). A new entity, whose id is −1, takes the direction of
    that mean for its own vector. A code of −1 scores 0.
    """

    line: Tensor

    def __init__(
        self, entities: int, relations: int, in_channels: int, width: int, has_encoder: bool
    ) -> None:
        super().__init__()
        width += width % 2
        self.entities = nn.Parameter(0.05 * torch.randn(entities, width))
        self.relations = nn.Parameter(0.2 * torch.randn(relations, width))
        self.columns = Linear(in_channels, width, bias=False) if in_channels else None
        self.messages = Linear(width, width, bias=False) if has_encoder else None
        self.register_buffer("line", torch.tensor([1.0, 0.0]))  # It turns a score into a logit.

    def forward(self, ids: Tensor, x: Features, graph: TripleGraph | None) -> Tensor:
        """Return each entity's e."""
        e = _rows(self.entities, ids)
        if self.columns is not None:
            e = e + 0.1 * self.columns(x)
        is_new = ids < 0
        if graph is not None and not self.training and bool(is_new.any()):
            typical_length = self.entities.norm(dim=1).median()
            e = e + is_new[:, None] * typical_length * normalize(self._mean_messages(e, graph))
        if self.messages is not None and graph is not None:
            e = e + self.messages(self._mean_messages(e, graph))
        return e

    def _mean_messages(self, e: Tensor, graph: TripleGraph) -> Tensor:
        return aggregate(self.queries(e, graph.heads, graph.codes), graph.to_tails, "mean")

    def queries(self, e: Tensor, heads: Tensor, codes: Tensor) -> Tensor:
        """Return e_h w_r, whose dot product with e_t is the score."""
        h_real, h_imaginary = e.index_select(0, heads).chunk(2, dim=1)
        w_real, w_imaginary = self.weights(codes).chunk(2, dim=1)
        real = h_real * w_real - h_imaginary * w_imaginary
        return torch.cat([real, h_real * w_imaginary + h_imaginary * w_real], dim=1)

    def weights(self, codes: Tensor) -> Tensor:
        real, imaginary = self.relations.chunk(2, dim=1)
        conjugates = torch.cat([real, -imaginary], dim=1)
        return _rows(torch.stack([self.relations, conjugates], dim=1).flatten(0, 1), codes)


def cubed_norms(vectors: Tensor) -> Tensor:
    """Return each row's Σ |z|³, which is the N3 penalty of Lacroix et al. (2018)."""
    real, imaginary = vectors.chunk(2, dim=1)
    squares = real.square() + imaginary.square() + 1e-12
    return (squares * squares.sqrt()).sum(1)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    return table.index_select(0, index.clamp(min=0)) * (index >= 0)[:, None]
