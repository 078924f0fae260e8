"""A batch of whole graphs, and the way in which PyTorch's `DataLoader` makes one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.data._utils.collate import default_collate_fn_map

from vicinal.errors import InputError
from vicinal.graph import Graph


@dataclass(eq=False, repr=False)
class Batch:
    """One or more graphs side by side, with their features and labels.

    An item of a `GraphDataset` is a batch of one graph. PyTorch's `DataLoader` joins batches into a
    larger one, so it needs no `collate_fn`. The constructor is internal.

    Attributes:
        x: The nodes' features, as `[nodes, channels]`.
        graph: The arcs of all the graphs. It knows each node's graph, so `GraphHead` takes it.
        edge_attr: The arcs' features as `[edges, channels]`, or None if they have none.
        edge_weight: The arcs' weights as `[edges]`, or None if they have none.
        y: The labels as `[graphs]` or `[graphs, labels]`, or None. See `GraphDataset.y`.
    """

    x: Tensor
    graph: Graph
    edge_attr: Tensor | None
    edge_weight: Tensor | None
    y: Tensor | None

    def to(self, device: torch.device | str) -> "Batch":
        """Move the batch to a device.

        Args:
            device: The device, such as `"cuda"`.

        Returns:
            A batch whose graph and tensors are on that device.
        """
        optional = self.edge_attr, self.edge_weight, self.y
        moved = (None if each is None else each.to(device) for each in optional)
        return Batch(self.x.to(device), self.graph.to(device), *moved)

    def __repr__(self) -> str:
        tensors = {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}
        shapes = (f"{name}={list(each.shape)}" for name, each in tensors.items())
        return f"Batch({self.graph}, {', '.join(shapes)})"


class LazyItems(Sequence[Batch]):
    """Some items of a data set. Joining them cuts one batch, which is faster than cutting each."""

    def __init__(self, cut: Callable[[Sequence[int]], Batch], rows: Sequence[int]) -> None:
        self._cut = cut
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazyItems(self._cut, self._rows[index])
        return self._cut([self._rows[index]])

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds the items themselves, and not the whole data set."""
        return list, (list(self),)

    def joined(self) -> Batch:
        return self._cut(self._rows)


def _collate(items: Sequence[Batch], *, collate_fn_map: Any = None) -> Batch:
    if isinstance(items, LazyItems):
        return items.joined()

    def joined(name: str) -> Any:
        parts = [getattr(item, name) for item in items]
        shapes = {None if part is None else part.shape[1:] for part in parts}
        if len(shapes) > 1:
            raise InputError(
                f"The graphs of a batch differ in the width of {name}. "
                "To encode one data set as another, read it with like=."
            )
        return None if parts[0] is None else torch.cat(parts)

    graph = Graph.batch(item.graph for item in items)
    return Batch(joined("x"), graph, joined("edge_attr"), joined("edge_weight"), joined("y"))


# The documentation of `torch.utils.data.default_collate` gives this way to teach it a new type.
default_collate_fn_map[Batch] = _collate
