"""The processes that `torchrun` starts for one command. Outside `joined` there is only this one.

Every rank runs the same program, and so reaches each call here in the same order. Whatever could
make their paths differ, such as the time, goes through `agreed`.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any, TypeVar

from vicinal.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

_PATIENCE = timedelta(hours=2)  # with a rank that is slow; torchrun notices one that is dead
_FEWEST_ROWS = 2  # that batch normalisation can take


@dataclass
class _Place:
    rank: int = 0
    count: int = 1


_place = _Place()


def rank() -> int:
    return _place.rank


def count() -> int:
    return _place.count


def local_rank() -> int:
    """Among the ranks of this host."""
    return int(os.environ.get("LOCAL_RANK", 0)) if count() > 1 else 0


def launched_rank() -> int:
    """The rank that torchrun gave this process, joined or not."""
    return int(os.environ["RANK"]) if "TORCHELASTIC_RUN_ID" in os.environ else 0


def leave_to_rank_0() -> None:
    """For work that cannot be shared. The other ranks exit, and rank 0 will join none."""
    if launched_rank():
        raise SystemExit(0)
    os.environ.pop("TORCHELASTIC_RUN_ID", None)


def restarts() -> int:
    return int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0))


@contextmanager
def joined() -> Iterator[None]:
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["WORLD_SIZE"] == "1":
        yield
        return
    import torch
    from torch import distributed
    from torch.distributed.rendezvous import rendezvous

    store, own, total = next(rendezvous("env://", timeout=_PATIENCE))
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo",
        # The store outlives a restart, with the dead ranks' addresses in it.
        store=distributed.PrefixStore(f"attempt {restarts()}", store),  # type: ignore[attr-defined]
        rank=own,
        world_size=total,
        timeout=_PATIENCE,
    )
    try:
        with _placed(_Place(own, total)):
            yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def _placed(place: _Place) -> Iterator[None]:
    global _place
    before, _place = _place, place
    try:
        yield
    finally:
        _place = before


def gathered(value: Value) -> list[Value]:
    """Every rank's value, in order."""
    if count() == 1:
        return [value]
    from torch import distributed

    values: list[Any] = [None] * count()
    distributed.all_gather_object(values, value)
    return values


def agreed(value: Value) -> Value:
    """Rank 0's value."""
    return gathered(value)[0]


def shares(batch: Any) -> list[Any]:
    """Each rank's rows of a batch. All take one that is too small, so that none has nothing."""
    if len(batch) < _FEWEST_ROWS * count():
        return [batch] * count()
    return [batch[each :: count()] for each in range(count())]


def spread(function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """`map`, with the calls dealt out among the ranks. All of them get every result."""
    if count() == 1:
        yield from map(function, items)
        return
    items = iter(items)
    while turn := list(islice(items, count())):
        own, results = turn[rank() : rank() + 1], list[Any]()
        with _placed(_Place()):  # the others are busy with their own
            try:
                results += map(function, own)
            except InputError as error:
                results.append(error)
        for (result,) in gathered(results)[: len(turn)]:
            if isinstance(result, InputError):
                raise result
            yield result
