"""A saved model is a weighted sum of its members' outputs."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from vicinal import scratch
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.kernels.memory import as_tensor
from vicinal.modelfile import SavedModel
from vicinal.options import BASELINES, Architecture

Member = TypeVar("Member")


class Share(NamedTuple):
    weight: float
    factors: Tensor  # for each output: the weight, over the member's own temperature


class Blend(Generic[Member]):
    """The first member is the lead: the one that embeds, and needs no remembered label if any
    can do without. Its weight may be 0.
    """

    def __init__(self, saved: SavedModel, build: Callable[[SavedModel], Member]) -> None:
        self.targets = Targets.from_data(saved.manifest["targets"])
        self.offset = saved.tensors["offset"]
        self.members, self.shares = [], []
        for number, manifest in enumerate(saved.manifest["members"]):
            tensors = within(saved.tensors, f"{number}/")
            self.shares.append(Share(float(manifest["weight"]), tensors.pop("factors")))
            self.members.append(build(SavedModel(manifest, tensors)))
        self.lead = self.members[0]

    def __iter__(self) -> Iterator[Member]:
        return iter(self.members)

    def outputs(self, run: Callable[[Member], Tensor]) -> Tensor:
        pairs = zip(self.members, self.shares, strict=True)
        used = [(member, share) for member, share in pairs if share.weight]
        used = used or [(self.lead, self.shares[0])]  # a constant still needs its rows
        return weighted_sum(self.offset, [(run(m).cpu(), share.factors) for m, share in used])


def require_network(options: Architecture) -> None:
    if options.model in (*BASELINES, "wl"):
        raise InputError(f"A {options.model} model has no embeddings. Fit a network.")


def weighted_sum(offset: Tensor, parts: list[tuple[Tensor, Tensor]]) -> Tensor:
    def total(rows: slice) -> Any:
        terms = torch.stack([outputs[rows] * factors for outputs, factors in parts])
        return (offset + terms.sum(0)).numpy(force=True)

    return as_tensor(scratch.stacked(map(total, scratch.slices(*parts[0][0].shape))))


def within(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): t for k, t in tensors.items() if k.startswith(prefix)}
