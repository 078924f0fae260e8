"""Finds out what a user's layer or network depends on, by running copies of it on small graphs."""

import copy
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from vicinal.graph import Graph
from vicinal.graph.block import on_arcs
from vicinal.nn.signatures import keywords_for, signature_of
from vicinal.sampling import NeighbourSampler
from vicinal.sampling.sampler import draw

_NODES_PER_LEVEL = 6
_FAR_DEGREE = 5
# Double precision shows even a faint influence, but not every module runs in it.
_TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4}


class Behaviour(NamedTuple):
    # This says why it cannot be given a sample's edge list, as in "looks further than 1 hop".
    obstacle: str | None
    # Despite that, it may be right on a block, if it only hands the graph to Vicinal's layers.
    takes_blocks: bool = False
    # If it sums or counts neighbours, a sampled arc stands for others by a weight or by repeats.
    needs: Literal["weights", "repeats"] | None = None
    mixes_graphs: bool = False
    remembers_graph: bool = False

    @property
    def can_be_sampled(self) -> bool:
        return self.obstacle is None or self.takes_blocks


def behaviour_of(module: nn.Module, width: int, like: Mapping[str, Tensor], hops: int) -> Behaviour:
    """`width` is that of its input, and its values on edges have rows `like` these."""
    with torch.inference_mode(False), torch.no_grad(), torch.autocast("cpu", enabled=False):
        for dtype in _TOLERANCES:
            try:
                return _Probe(module, width, like, hops, dtype).behaviour()
            except Exception as error:  # The module is the user's, so it may raise anything.
                failure = f"{type(error).__name__}: {error}"
    return Behaviour(f"fails on a small test graph ({failure})")


class _Case(NamedTuple):
    x: Tensor
    edge_index: Tensor
    values: dict[str, Tensor]
    batch: Tensor

    def with_arcs(self, arcs: Tensor) -> "_Case":
        values = {name: each[arcs] for name, each in self.values.items()}
        return self._replace(edge_index=self.edge_index[:, arcs], values=values)


class _Probe:
    """Its graphs have levels of nodes. Level 0's outputs may need level `hops`, but no later."""

    def __init__(
        self,
        module: nn.Module,
        width: int,
        like: Mapping[str, Tensor],
        hops: int,
        dtype: torch.dtype,
    ) -> None:
        self._width = width
        self._like = like
        self._hops = hops
        self._dtype = dtype
        self._random = torch.Generator().manual_seed(0)
        self._module = copy.deepcopy(module).to("cpu", dtype).eval()
        for parameter in self._module.parameters():
            if not is_lazy(parameter) and not parameter.any():  # Zeros could hide a whole branch.
                parameter.uniform_(0.1, 0.5, generator=self._random)
        self._case = self._random_case()
        self._expected = self._run(self._case)

    def behaviour(self) -> Behaviour:
        if self._remembers_graph():
            return Behaviour("remembers the first graph that it is given", remembers_graph=True)
        obstacle = self._obstacle()
        if obstacle is None:
            return Behaviour(None, needs=self._needs())
        return Behaviour(obstacle, self._takes_blocks(), mixes_graphs=self._mixes_graphs())

    def _remembers_graph(self) -> bool:
        used = copy.deepcopy(self._module)
        self._run(self._random_case(), used)
        return not self._is_expected(self._run(self._case, used))

    def _obstacle(self) -> str | None:
        """Cut away all that a sample would lack, and renumber the rest as a sample would."""
        x, edge_index, _, batch = self._case
        nodes = (self._hops + 1) * _NODES_PER_LEVEL
        near = self._case.with_arcs(edge_index[1] < self._hops * _NODES_PER_LEVEL)
        backwards = _Case(
            x[:nodes].flip(0), nodes - 1 - near.edge_index, near.values, batch[:nodes]
        )
        outputs = self._run(backwards).flip(0)
        if not outputs.isfinite().all():
            return "gives NaN or infinity for a node that no edge leads to"
        if self._is_expected(outputs[:_NODES_PER_LEVEL]):
            return None
        if self._hops == 1:
            return "uses more than a node's incoming edges and its neighbours' features"
        return f"looks further than {self._hops} hops"

    def _needs(self) -> Literal["weights", "repeats"] | None:
        case = self._case
        counts = torch.randint(2, 6, (len(case.x),), generator=self._random)[case.edge_index[1]]
        repeated = self._run(case.with_arcs(torch.repeat_interleave(counts)))
        if self._is_expected(repeated):
            return None
        if "edge_weight" in signature_of(self._module).names:
            weight = case.values.get("edge_weight", case.x.new_ones(len(counts)))
            values = case.values | {"edge_weight": torch.einsum("e,e...->e...", counts, weight)}
            if self._is_close(self._run(case._replace(values=values)), repeated):
                return "weights"
        return "repeats"

    def _mixes_graphs(self) -> bool:
        first = self._case
        second = self._random_case()
        both = _Case(
            torch.cat([first.x, second.x]),
            torch.cat([first.edge_index, second.edge_index + len(first.x)], dim=1),
            {name: torch.cat([each, second.values[name]]) for name, each in first.values.items()},
            torch.cat([first.batch, second.batch + 1]),
        )
        return not self._is_expected(self._run(both)[: len(first.x)])

    def _takes_blocks(self) -> bool:
        x, edge_index, values, _ = self._case
        graph = Graph.from_edge_index(edge_index, len(x))
        seeds = torch.arange(_NODES_PER_LEVEL).numpy()[None]
        try:
            sampler = NeighbourSampler(graph, [-1], edge_weight=values.get("edge_weight"))
            sample = draw(sampler, seeds, seed=0)
            (block,) = sample.blocks
            values = {name: on_arcs(block, each, x.device) for name, each in values.items()}
            outputs = self._called(
                copy.deepcopy(self._module), x[sample.nodes], block, values, None
            )
            return len(outputs) == _NODES_PER_LEVEL and self._is_expected(outputs)
        except Exception:  # Most layers know nothing of blocks.
            return False

    def _random_case(self) -> _Case:
        near = self._hops * _NODES_PER_LEVEL
        nodes = near + 2 * _NODES_PER_LEVEL
        random = self._random
        # A near node hears from the next level, and from some nodes that are no further than that.
        chain = torch.arange(near)
        others = torch.randint(near, (2 * near,), generator=random)
        limits = (others // _NODES_PER_LEVEL + 2) * _NODES_PER_LEVEL
        their_sources = (torch.rand(len(others), generator=random) * limits).long()
        far = torch.arange(near, nodes).repeat(_FAR_DEGREE)
        anywhere = torch.randint(nodes, (len(far),), generator=random)
        sources = torch.cat([chain + _NODES_PER_LEVEL, their_sources, anywhere])
        destinations, order = torch.cat([chain, others, far]).sort(stable=True)

        def like(values: Tensor) -> Tensor:
            shape = len(order), *values.shape[1:]
            if not values.is_floating_point():
                return torch.zeros(shape, dtype=values.dtype)
            return 0.5 + torch.rand(shape, generator=random, dtype=self._dtype)

        return _Case(
            torch.randn(nodes, self._width, generator=random, dtype=self._dtype),
            torch.stack([sources[order], destinations]),
            {name: like(values) for name, values in self._like.items()},
            torch.zeros(nodes, dtype=torch.long),
        )

    def _run(self, case: _Case, module: nn.Module | None = None) -> Tensor:
        module = copy.deepcopy(self._module) if module is None else module
        if signature_of(module).is_ours:
            graph = Graph.from_edge_index(case.edge_index, batch=case.batch)
            return self._called(module, case.x, graph, case.values, None)
        return self._called(module, case.x, case.edge_index, case.values, case.batch)

    def _called(
        self, module: nn.Module, x: Tensor, graph: Any, values: dict[str, Any], batch: Tensor | None
    ) -> Tensor:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # Lazy weights are then the same in each copy.
            return module(x.clone(), graph, **keywords_for(module, values, batch))

    def _is_expected(self, first_rows: Tensor) -> bool:
        return self._is_close(first_rows, self._expected[: len(first_rows)])

    def _is_close(self, a: Tensor, b: Tensor) -> bool:
        tolerance = _TOLERANCES[self._dtype] * float(b.nan_to_num(0, 0, 0).abs().max())
        return torch.allclose(a, b, rtol=0, atol=tolerance, equal_nan=True)
