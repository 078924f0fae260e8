"""Gathers each example's time-limited neighbourhood, with the most recent rows first."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from vicinal.arrays import Array, ranges
from vicinal.data.database.schema import Key
from vicinal.data.examples import Examples
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.scaling import log_ages
from vicinal.models.typed import Nodes
from vicinal.store.database_records import BranchRecord

AGE_CHANNELS = 4

_MOST_BRANCHES = 48
_MOST_KEYS_UP = 2
_EXPANDED_ROWS = 3  # Only this many of an owner's latest rows lead on to children of their own.
_ALL_ROWS = 2**31 - 1


@dataclass
class Branch:
    """A key that is followed down to the latest `rows` children, or for 0, up to the parent."""

    key: Key
    rows: int
    branches: list["Branch"] = field(default_factory=list)

    @property
    def table(self) -> str:
        return self.key.table if self.rows else self.key.parent


def plan_branches(data: EncodedDatabase, fanout: Sequence[int]) -> list[Branch]:
    """Unfold the schema from the entities' table, nearest first.

    Each hop down to children takes one count of the fan-out. Hops up to parents take none.
    """
    schema = data.database.schema
    top: list[Branch] = []
    waiting: deque[list[Branch]] = deque([[]])
    room = _MOST_BRANCHES
    while waiting:
        way = waiting.popleft()
        table = way[-1].table if way else data.goal.entity
        hops = sum(each.rows > 0 for each in way)
        found = []
        if hops < len(fanout) and not _leads_to_own_rows(data, way):
            rows = fanout[hops] if fanout[hops] > 0 else _ALL_ROWS
            found += [Branch(k, rows) for k in schema.keys_to(table) if data.can_list(k.table)]
        if _may_go_up(way):
            came_by = way[-1].key if way and way[-1].rows else None
            found += [Branch(key, 0) for key in schema.keys_from(table) if key != came_by]
        for branch in found[:room]:
            (way[-1].branches if way else top).append(branch)
            waiting.append([*way, branch])
        room -= len(found[:room])
    return _without_empty_parents(data, top)


def _leads_to_own_rows(data: EncodedDatabase, way: list[Branch]) -> bool:
    """The other children of a parent that dates its rows, or of a grandparent, say little."""
    if len(way) < 2 or way[-1].rows:
        return False
    key = way[-1].key
    return not way[-2].rows or data.database.schema.inherited_times.get(key.table) == key


def _may_go_up(way: list[Branch]) -> bool:
    ups = [place for place, each in enumerate(way) if not each.rows]
    is_at_a_sibling = bool(ups) and ups[-1] < len(way) - 1
    return len(ups) < _MOST_KEYS_UP and not is_at_a_sibling


def _without_empty_parents(data: EncodedDatabase, branches: list[Branch]) -> list[Branch]:
    for each in branches:
        each.branches = _without_empty_parents(data, each.branches)
    return [
        each for each in branches if each.rows or each.branches or data.values[each.table].width
    ]


def branch_records(branches: list[Branch], depth: int = 0) -> Iterator[BranchRecord]:
    for each in branches:
        yield {"depth": depth, "key": each.key.state(), "rows": each.rows}
        yield from branch_records(each.branches, depth + 1)


def load_branches(records: list[BranchRecord]) -> list[Branch]:
    levels: list[list[Branch]] = [[]]
    for record in records:
        branch = Branch(Key.load(record["key"]), record["rows"])
        del levels[record["depth"] + 1 :]
        levels[-1].append(branch)
        levels.append(branch.branches)
    return levels[0]


def neighbourhoods(
    data: EncodedDatabase, branches: list[Branch], examples: Examples, device: torch.device
) -> Nodes:
    database = data.database
    window = data.window

    def nodes(table: str, rows: Array, times: Array, receivers: Array, ranks: Array) -> Nodes:
        ages = database.ages(table, rows, times)
        fading = np.exp(-np.nan_to_num(ages / window, nan=np.inf)[:, None] / [1, 8])
        of_age = np.column_stack([log_ages(ages, window) / 4 - 1, fading, 1 / (1 + ranks)])
        x = np.hstack([of_age, data.values[table].inputs(rows, times, window)], dtype=np.float32)
        tensors = (torch.from_numpy(each).to(device) for each in (x, receivers, ranks))
        return Nodes(next(tensors), next(tensors), next(tensors), [])

    def follow(branch: Branch, rows: Array, times: Array, expands: Array) -> Nodes:
        if branch.rows:
            stream = database.stream((branch.key,))
            owners = np.where(expands, rows, -1)
            ends = stream.ends(owners, times)
            counts = np.minimum(ends - stream.starts(owners), branch.rows)
            receivers = np.repeat(np.arange(len(rows)), counts)
            ranks = ranges(np.zeros_like(counts), counts)
            found = stream.rows[ends[receivers] - 1 - ranks]
        else:
            own = database.visible(branch.key.table, rows, times)
            parents = database.ancestors((branch.key,), own, times)
            receivers = np.flatnonzero(parents >= 0)
            ranks = np.zeros_like(receivers)
            found = parents[receivers]
        times = times[receivers]
        expands = expands[receivers] & (ranks < _EXPANDED_ROWS)
        senders = nodes(branch.table, found, times, receivers, ranks)
        return senders._replace(
            branches=[follow(b, found, times, expands) for b in branch.branches]
        )

    times = data.times(examples)
    places = np.arange(len(examples))
    top = nodes(data.goal.entity, data.own_rows(examples), times, places, np.zeros_like(places))
    everyone = np.ones(len(examples), bool)
    return top._replace(
        branches=[follow(b, data.owners(examples), times, everyone) for b in branches]
    )
