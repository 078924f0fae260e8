"""Summaries of each node's neighbours, such as a practitioner builds for boosted trees."""

from typing import NamedTuple

import torch
from torch import Tensor

from vicinal.features.diffusion import diffused
from vicinal.features.graph_inputs import GraphInputs
from vicinal.graph import Adjacency
from vicinal.ops import aggregate

_MOST_RELATIONS = 6  # Any further ones get their degrees alone.
_DAMPING = 0.85
_PAGERANK_STEPS = 12
_DIFFUSION_STEPS = 8
_RESTART = 0.15
_FEW_LABEL_CHANNELS = 2
# A mean of labels is shrunk as if this much more weight had the mean of all labels.
_LABEL_PRIOR = 0.5
_FAR_LABEL_PRIOR = 1e-3


class _Arcs(NamedTuple):
    """Arcs between global node numbers."""

    adjacency: Adjacency
    weight: Tensor | None

    def sums(self, x: Tensor) -> Tensor:
        return aggregate(x, self.adjacency, edge_weight=self.weight)

    def totals(self) -> Tensor:
        return self.sums(torch.ones(self.adjacency.num_sources, 1))

    def means(self, x: Tensor) -> Tensor:
        return self.sums(x) / self.totals().clamp(min=1e-12)

    def highest(self, x: Tensor) -> Tensor:
        return aggregate(x, self.adjacency, "max")

    def pagerank(self) -> Tensor:
        """Return ranks that are 1 on average and, unlike shares, ignore other components."""
        arcs = self.adjacency
        outflow = _Arcs(
            Adjacency(arcs.destinations, arcs.sources, arcs.shape), self.weight
        ).totals()
        ranks = torch.ones_like(outflow)
        for _ in range(_PAGERANK_STEPS):
            ranks = 1 - _DAMPING + _DAMPING * self.sums(ranks / outflow.clamp(min=1e-12))
        return ranks


class Neighbours:
    """Each method returns a row for every node, by its global number."""

    def __init__(self, inputs: GraphInputs) -> None:
        adjacency, weight, self._attr = inputs.as_one_relation()
        self._all = _Arcs(adjacency, weight)
        self._by_relation = []
        if len(inputs.relations) > 1:  # The two directions of a relation count as two.
            for name, each in inputs.relations.items():
                sources, destinations = inputs.global_arcs(name)
                arcs = Adjacency(sources, destinations, adjacency.shape)
                self._by_relation.append(_Arcs(arcs, each.weight))

    def describe(self, x: Tensor, amounts: Tensor) -> Tensor:
        """Give degrees and PageRank, and the means of those and of `x` at one and two hops.

        Degrees and `amounts` also get their extremes, and how far the node is from their mean.
        """
        arcs = self._all
        centrality = self._centrality()
        x = torch.cat([centrality[:, :2], x], dim=1)
        amounts = torch.cat([centrality[:, :1], amounts], dim=1)
        means = arcs.means(x)
        extremes = arcs.highest(torch.cat([amounts, -amounts], dim=1))
        parts = [centrality, means, arcs.means(means), extremes, arcs.highest(extremes)]
        parts.append(amounts - arcs.means(amounts))
        parts += [each.means(x) for each in self._by_relation[:_MOST_RELATIONS]]
        if self._attr is not None:
            incidence = arcs.adjacency.incidence
            parts += [aggregate(self._attr, incidence, name) for name in ("mean", "max", "min")]
        return torch.cat(parts, dim=1)

    def describe_labels(self, labels: Tensor) -> Tensor:
        """Average the known labels at one hop, at two, and by personalised PageRank.

        `labels` are centred, with 0 where unknown. Each is scaled by a weight, its last channel.
        """
        arcs = self._all
        near = [each.sums(labels) for each in (arcs, *self._by_relation[:_MOST_RELATIONS])]
        two_hops = arcs.means(near[0] / arcs.totals().clamp(min=1e-12))
        far = [two_hops, diffused(labels, *arcs, _DIFFUSION_STEPS, _RESTART)]
        parts = [label_means(sums, _LABEL_PRIOR) for sums in near]
        parts += [label_means(sums, _FAR_LABEL_PRIOR) for sums in far]
        if labels.shape[1] <= _FEW_LABEL_CHANNELS + 1:
            y = labels[:, :-1] / labels[:, -1:].clamp(min=1)
            parts.append(arcs.highest(torch.cat([y, -y], dim=1)))
        return torch.cat(parts, dim=1)

    def _centrality(self) -> Tensor:
        """The log degree and the log PageRank over all the arcs come first."""
        every = [self._all, *self._by_relation]
        degrees = [each.adjacency.in_degree[:, None].float() for each in every]
        strengths = [each.totals() for each in every if each.weight is not None]
        ranks = [each.pagerank() for each in every[:2]]
        return torch.cat([degrees[0], *ranks, *degrees[1:], *strengths], dim=1).log1p()


def label_means(sums: Tensor, prior: float = _LABEL_PRIOR) -> Tensor:
    """Divide sums of labels by the weight in their last channel, and keep that weight's log."""
    weight = sums[:, -1:]
    return torch.cat([sums[:, :-1] / (weight + prior), weight.log1p()], dim=1)
