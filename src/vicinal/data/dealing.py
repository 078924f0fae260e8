"""Deals rows, or whole groups of them, into parts of given sizes."""

import numpy as np
from numpy.random import Generator

from vicinal.arrays import Array, distinct
from vicinal.errors import InputError

_MOST_SPREAD_STRATA = 50


def deal_rows(
    rows: Array, strata: Array, representatives: Array, shares: list[float], random: Generator
) -> list[Array]:
    """Return a part for each share, and then the rest. Each is spread evenly over the strata."""
    units = distinct(representatives[rows])
    units = units[np.lexsort([random.random(len(units)), strata[units]])]
    rest = len(shares)
    part_of_unit = np.full(len(units), rest)
    undealt = np.arange(len(units))
    share_left = 1.0
    for part, share in enumerate(shares):
        running_total = np.floor(np.arange(len(undealt) + 1) * min(share / share_left, 1) + 0.5)
        is_taken = np.diff(running_total) > 0
        part_of_unit[undealt[is_taken]] = part
        undealt = undealt[~is_taken]
        share_left -= share
    if share_left > 1e-9:  # The rest is what trains, so it gets one unit of every stratum.
        _, first, stratum = np.unique(strata[units], return_index=True, return_inverse=True)
        is_absent = np.bincount(stratum, part_of_unit == rest) == 0
        part_of_unit[first[is_absent]] = rest
    part_of_row = np.zeros(len(representatives), int)
    part_of_row[units] = part_of_unit
    return [rows[part_of_row[representatives[rows]] == part] for part in range(rest + 1)]


def deal_groups(
    rows: Array, groups: Array, strata: Array | None, shares: list[float], random: Generator
) -> list[Array]:
    """Give whole groups, in random order, each to the part that is furthest from full.

    The large ones go first, so that they land where there is room. With `strata`, each part
    gets a group with each of them if it can.
    """
    _, group, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
    has_rest = sum(shares) < 1 - 1e-9
    if len(sizes) < np.count_nonzero(shares) + has_rest:
        raise InputError(f"There are too few groups to split by: {len(sizes)}.")
    room = np.array([*shares, 1 - sum(shares)]) * len(rows)
    smallest_share = min(share for share in [*shares, 1] if share)
    priority = np.where(sizes > smallest_share * len(rows) / 2, -sizes, 0)
    part_of_group = np.zeros(len(sizes), int)
    for each in np.lexsort([random.random(len(sizes)), priority]):
        part_of_group[each] = room.argmax()
        room[part_of_group[each]] -= sizes[each]
    if strata is not None and len(kinds := distinct(strata[rows])) <= _MOST_SPREAD_STRATA:
        holds = np.zeros((len(sizes), len(kinds)), bool)
        holds[group, np.searchsorted(kinds, strata[rows])] = True
        parts = [len(shares)] * has_rest + np.flatnonzero(shares).tolist()
        _spread_strata(part_of_group, holds, sizes, parts)
    return [rows[part_of_group[group] == part] for part in range(len(room))]


def _spread_strata(part_of_group: Array, holds: Array, sizes: Array, parts: list[int]) -> None:
    """Move small groups until each part has every stratum that it can, the first part first.

    `holds` is [groups, strata]. A group is spare if its part would lose no stratum with it. Only
    the first part may take one that is not, and it gives a spare one of like size in return.
    """
    for stratum in np.argsort(holds.sum(0), kind="stable"):
        for part in parts:
            if holds[part_of_group == part, stratum].any():
                continue
            counts = np.array([holds[part_of_group == k].sum(0) for k in range(max(parts) + 1)])
            is_spare = ~(holds & (counts[part_of_group] == 1)).any(1)
            offered = np.flatnonzero(holds[:, stratum] & is_spare)
            in_return = np.flatnonzero((part_of_group == part) & is_spare)
            if len(offered):
                part_of_group[offered[sizes[offered].argmin()]] = part
            elif part == parts[0] and len(in_return):
                taken = holds[:, stratum].argmax()
                given = in_return[np.abs(sizes[in_return] - sizes[taken]).argmin()]
                part_of_group[[taken, given]] = part, part_of_group[taken]


def deal_largest_first(
    rows: Array, groups: Array, val_fraction: float, test_fraction: float
) -> list[Array]:
    """Fill training, then validation, then test, as MoleculeNet does (Wu et al., 2018).

    The largest groups go first, and of equal ones the last in the table. Each goes to the first
    part that has room for it.
    """
    _, first, group, sizes = np.unique_all(groups[rows])
    train_end = (1 - val_fraction - test_fraction) * len(rows) + 1e-6
    validation_end = (1 - test_fraction) * len(rows) + 1e-6
    part_of_group = np.zeros(len(sizes), int)
    filled = [0, 0, 0]
    for each in np.lexsort([-first, -sizes]):
        part = 0
        if filled[0] + sizes[each] > train_end:
            has_room = filled[0] + filled[1] + sizes[each] <= validation_end
            part = 1 if val_fraction and (has_room or not test_fraction) else 2
        part_of_group[each] = part
        filled[part] += sizes[each]
    return [rows[part_of_group[group] == part] for part in range(3)]
