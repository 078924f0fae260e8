"""Makes the lists that a reranker learns from, by hiding some of the training links."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from vicinal.arrays import Array, Matrix, distinct
from vicinal.data.examples import Examples
from vicinal.data.rankings import Lists, with_targets
from vicinal.estimators.ranking import Shortlists, best_targets
from vicinal.features.encoded import EncodedTables
from vicinal.features.learnt_links import LearntLinks
from vicinal.features.link_rows import LinkRows, lists_of, sample_of_lists
from vicinal.features.link_signals import LinkSignals
from vicinal.features.screens import Screen

_SHARE_HIDDEN = 1 / 8
_SHARE_OF_NEW_NODES = 0.02
_LINKS_FOR_ALL_FOLDS = 350_000
_MOST_FOLDS = 6
_MOST_FOLDS_WITH_TIME = 3
_MOMENTS = 16
_LISTS = 6000
_MOST_LINKS_IN_A_LIST = 24
# One rival is drawn between each two of these ranks, so the hardest are all taken.
_STRATA = np.unique(np.geomspace(1, 301, 80).astype(int)) - 1
_FROM_OTHER_SCREENS = 12
_DRAWN = 16
_NON_LINKS = 2


class PracticeLists(NamedTuple):
    """Each array has a row for each list. Signals are last."""

    links: Array
    is_link: Array  # A list with few links has places that are not used.
    rivals: Array  # These are a sample of the source's other targets, most of them hard ones.
    log_counts: Array  # Each rival stands for this many targets, which may be none.
    non_links: Array  # These are any pairs that are not linked.


class _Fold(NamedTuple):
    visible: EncodedTables
    learnt: Examples
    hidden: Examples


def fold_count(train: Examples) -> int:
    most = _MOST_FOLDS if train.time is None else _MOST_FOLDS_WITH_TIME
    return int(np.clip(_LINKS_FOR_ALL_FOLDS // len(train), 1, most))


def practice_lists(
    data: EncodedTables,
    train: Examples,
    signals_of: Callable[[EncodedTables, LearntLinks], LinkSignals],
    screens_of: Callable[[LinkSignals], list[Screen]],
    seed: int,
) -> PracticeLists | None:
    """Return None if there are too few links to hide any."""
    random = np.random.default_rng(seed)
    space = data.subject.pair_space(data.dataset)
    linked = distinct(space.numbers(train.seeds))
    has_repeats = data.clock is not None and len(linked) < len(train)
    count = fold_count(train)
    folds = (
        _later_links(data, train, count) if data.clock else _any_links(data, train, count, random)
    )
    parts = []
    width = None
    for visible, learnt, hidden in folds:
        if len(learnt) == 0 or len(hidden) == 0:
            continue
        held_out = LinkRows(data, hidden)
        lists = lists_of(held_out, LinkRows.of(visible), held_out.queries(_MOMENTS), has_repeats)
        if len(lists) == 0:
            continue
        lists = sample_of_lists(lists, _LISTS // count, seed)
        width = width or min(int(np.ceil(2 * lists.sizes.mean())), _MOST_LINKS_IN_A_LIST)
        signals = signals_of(visible, LearntLinks.of(data, learnt))
        parts.append(_described(lists, signals, screens_of(signals), linked, width, random))
    return PracticeLists(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _any_links(
    data: EncodedTables, train: Examples, count: int, random: Generator
) -> Iterator[_Fold]:
    """A few sources lose all their links, to stand for new ones. So do targets with columns."""
    space = data.subject.pair_space(data.dataset)
    identities = data.identities(train)
    order = random.permutation(distinct(identities[~space.is_loop(train.seeds)]))
    size = max(round(_SHARE_HIDDEN * len(order)), 1)
    for fold in range(count):
        hidden = order[fold * size : (fold + 1) * size]
        has_new_targets = bool(data.columns[data.subject.seed_types[1]]) and not space.is_one_type
        for ends in (
            [train.seeds] if space.is_one_type else train.seeds[: 1 + has_new_targets, None]
        ):
            nodes = distinct(ends.ravel())
            new = random.choice(nodes, int(np.ceil(_SHARE_OF_NEW_NODES * len(nodes))))
            hidden = np.r_[hidden, identities[np.isin(ends, new).any(0)]]
        is_hidden = np.isin(identities, hidden)
        yield _Fold(data.without_edges(hidden), train.take(~is_hidden), train.take(is_hidden))


def _later_links(data: EncodedTables, train: Examples, count: int) -> Iterator[_Fold]:
    """Each fold learns from the links before a period, and finds those of that period."""
    assert train.time is not None
    shares = 1 - _SHARE_HIDDEN * 1.5 * np.arange(1, count + 1)
    end = np.inf
    for start in np.quantile(train.time, shares, method="higher"):
        is_hidden = (start <= train.time) & (train.time < end)
        # A copy of the data lets go of what is derived for this fold.
        yield _Fold(replace(data), train.take(train.time < start), train.take(is_hidden))
        end = start


def _described(
    lists: Lists,
    signals: LinkSignals,
    screens: list[Screen],
    linked: Array,
    width: int,
    random: Generator,
) -> PracticeLists:
    data = signals.data
    space = data.subject.pair_space(data.dataset)
    rows = np.arange(len(lists))

    def signals_for(targets: Array) -> Array:
        pairs = with_targets(lists.queries, np.repeat(rows, targets.shape[1]), targets.ravel())
        return signals.of_pairs(pairs).reshape(*targets.shape, -1)

    of_links = Shortlists(lists.query_of_link, lists.relevant.indices)
    chosen = of_links.best(random.random(len(of_links.rows)), len(lists), width)
    rivals, log_counts = _rivals(lists, screens, random)

    numbers = space.non_links(_NON_LINKS * len(lists), linked, random)
    seeds = space.pairs(np.resize(numbers, _NON_LINKS * len(lists)))
    pairs = lists.queries.take(np.repeat(rows, _NON_LINKS))
    if data.clock:  # Such a link is scored against another target of its own source.
        seeds[0] = pairs.seeds[0]
    non_links = signals.of_pairs(replace(pairs, seeds=seeds)).reshape(len(lists), _NON_LINKS, -1)
    links = signals_for(of_links.targets[chosen])
    return PracticeLists(links, chosen >= 0, signals_for(rivals), log_counts, non_links)


def _rivals(lists: Lists, screens: list[Screen], random: Generator) -> tuple[Array, Array]:
    """Sample the targets by stratum: the first screen's ranks, the others' best, and the rest."""
    queries, targets = lists.relevant.shape
    rows = np.arange(queries)[:, None]
    taken = lists.excluded + lists.relevant
    first, *others = screens
    ranked = best_targets(first, lists.queries, taken, _STRATA[-1])
    sizes = np.diff(_STRATA)
    rivals = [ranked[rows, _STRATA[:-1] + random.integers(sizes, size=(queries, len(sizes)))]]
    counts = [np.broadcast_to(sizes, rivals[0].shape)]
    taken = taken + _marks(ranked, targets)
    for screen in others:
        rivals.append(
            best_targets(screen, lists.queries, taken, _FROM_OTHER_SCREENS // len(others))
        )
        counts.append(np.ones(rivals[-1].shape))
        taken = taken + _marks(rivals[-1], targets)

    drawn = random.integers(targets, size=(queries, _DRAWN))
    is_free = taken[np.broadcast_to(rows, drawn.shape).ravel(), drawn.ravel()] == 0
    rivals.append(np.where(is_free.reshape(drawn.shape), drawn, -1))
    counts.append(np.full(drawn.shape, targets / _DRAWN))
    found = np.hstack(rivals)
    return found.clip(0), np.log(np.where(found < 0, 1e-30, np.hstack(counts)), dtype=np.float32)


def _marks(listed: Array, targets: int) -> Matrix:
    rows, places = np.nonzero(listed >= 0)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, listed[rows, places])), (len(listed), targets))
