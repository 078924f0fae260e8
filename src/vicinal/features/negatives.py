"""Draws the targets that a hidden link is ranked against, with the chances of drawing them."""

import numpy as np
from numpy.random import Generator

from vicinal.arrays import Array, positions
from vicinal.features.encoded import EncodedTables
from vicinal.features.paths import Paths

_NONE = -100.0  # This is the logarithm of a count that is as good as 0.


def target_chances(linked_targets: Array, targets: int) -> Array:
    """Half of the draws go by popularity, and half are uniform."""
    degrees = np.bincount(linked_targets, minlength=targets)
    return (degrees / degrees.sum() + 1 / targets) / 2


class Rivals:
    """Hard negatives are popular, or two steps from the source. The others are any targets."""

    def __init__(self, data: EncodedTables, links: Array) -> None:
        """`links` are the sorted numbers of the linked pairs."""
        self._data = data
        self._links = links
        self._space = data.subject.pair_space(data.dataset)
        ends = self._space.pairs(links)
        targets = ends[1] if self._space.is_ordered else ends.ravel()
        self._chances = target_chances(targets, self._space.targets)

    def draw(
        self, sources: Array, count: int, paths: Paths | None, random: Generator
    ) -> tuple[Array, Array]:
        """Return [sources, count] targets, and the logarithm of how many each one stands for.

        With `paths`, half are the ends of random walks on that graph.
        """
        space = self._space
        targets = random.choice(space.targets, (len(sources), count), p=self._chances)
        pairs = np.stack([np.repeat(sources, count), targets.ravel()])
        expected = count * self._chances[pairs[1]]
        is_rival = np.ones(len(expected), bool)
        if paths is not None and space.is_one_type:
            start = self._data.dataset.starts[self._data.subject.seed_types[0]]
            walks = np.arange(len(expected)) % count < count // 2
            ends = paths.two_steps_from(pairs[0, walks] + start, random) - start
            is_rival[walks] = (ends >= 0) & (ends < space.targets)
            pairs[1, walks] = ends.clip(0, space.targets - 1)
            by_walk = paths.chance_of_two_steps(pairs + start)
            expected = (count - count // 2) * self._chances[pairs[1]] + count // 2 * by_walk
        is_rival &= ~space.is_loop(pairs) & (positions(space.numbers(pairs), self._links) < 0)
        log_counts = np.where(is_rival, -np.log(expected), _NONE)
        return pairs[1].reshape(targets.shape), log_counts.reshape(targets.shape)
