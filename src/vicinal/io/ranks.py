"""The processes that `torchrun` starts for one command. Outside `process_group` there is one.

Every rank runs the same program, and so reaches each call here in the same order. Whatever could
make their paths differ, such as the time, goes through `agreed`.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import IO, Any, TypeVar

from vicinal import scratch
from vicinal.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

_TIMEOUT = timedelta(hours=2)  # This is for a slow rank. torchrun notices a dead one.


@dataclass(frozen=True)
class _Place:
    rank: int = 0
    count: int = 1


_place = _Place()


def rank() -> int:
    return _place.rank


def count() -> int:
    return _place.count


def local_rank() -> int:
    """Return this process's rank among those of its host."""
    return int(os.environ.get("LOCAL_RANK", 0)) if count() > 1 else 0


def gathered(value: Value) -> list[Value]:
    """Return every rank's value, in order."""
    if count() == 1:
        return [value]
    from torch import distributed

    values: list[Any] = [None] * count()
    distributed.all_gather_object(values, value)
    return values


def agreed(value: Value) -> Value:
    """Return rank 0's value."""
    return gathered(value)[0]


@contextmanager
def process_group(attempt: int) -> Iterator[None]:
    import torch
    from torch import distributed
    from torch.distributed.rendezvous import rendezvous

    store, own, total = next(rendezvous("env://", timeout=_TIMEOUT))
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo",
        # The store outlives a restart, with the dead ranks' addresses in it.
        store=distributed.PrefixStore(f"attempt {attempt}", store),  # type: ignore[attr-defined]
        rank=own,
        world_size=total,
        timeout=_TIMEOUT,
    )
    try:
        with _placed(_Place(own, total), _AllRanks()):
            yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def _placed(place: _Place, workers: scratch.Workers) -> Iterator[None]:
    global _place
    before = _place
    _place = place
    try:
        with scratch.using(workers):
            yield
    finally:
        _place = before


class _AllRanks(scratch.Workers):
    def map(self, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        """Deal the calls out among the ranks. All of them get every result."""
        items = iter(items)
        while turn := list(islice(items, count())):
            own_items = turn[rank() : rank() + 1]
            results: list[Any] = []
            with _placed(_Place(), scratch.Workers()):  # The others are busy with their own.
                try:
                    results += map(function, own_items)
                except InputError as error:
                    results.append(error)
            for (result,) in gathered(results)[: len(turn)]:
                if isinstance(result, InputError):
                    raise result
                yield result

    @contextmanager
    def shared_file(self) -> Iterator[IO[bytes]]:
        """Open one file for each host. Only the host's first rank can write to it."""
        is_writer = local_rank() == 0
        with ExitStack() as until_done:
            with ExitStack() as until_opened:
                name = ""
                if is_writer:
                    name = until_opened.enter_context(scratch.own_file(named=True)).name
                name = gathered(name)[rank() - local_rank()]
                file = until_done.enter_context(scratch.reopened(name, is_writable=is_writer))
                self.wait_for_all()
            yield file

    def wait_for_all(self) -> None:
        gathered(None)
