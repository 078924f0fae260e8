"""Finds the likeliest missing links of some sources, a block of sources at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.data.rankings import with_targets
from vicinal.data.targets import Outputs
from vicinal.estimators import Ensemble
from vicinal.estimators.ranking import Ranker, link_logits
from vicinal.features.encoded import EncodedTables
from vicinal.notes import Notes
from vicinal.training import Run

_MAX_SCORED_PAIRS = 10_000_000  # With more, only a shortlist of each source's pairs is scored.
_PAIRS_LISTED = 15_000_000
_SHORTLIST = 20, 200  # This is the range of what each screen lists.
_CELLS_PER_PAIR = 4


def best_links(
    ensemble: Ensemble,
    data: EncodedTables,
    queries: Examples,
    excluded: Callable[[Examples], Matrix],
    top: int,
    run: Run,
) -> Iterator[tuple[Examples, Outputs, Array]]:
    """Yield pairs with their outputs and ranks, in the order of the queries."""
    ranker = Ranker.of(ensemble.link_factors(), data, run)
    targets = data.subject.pair_space(data.dataset).targets
    top = min(top, targets)
    size = _shortlist_size(ranker, data, top, run.notes)
    listed_by_all = targets if size is None else size * len(ranker.screens)
    for block in scratch.slices(len(queries), _CELLS_PER_PAIR * listed_by_all):
        own = queries.take(block)
        listed = ranker.shortlists(own, excluded(own), size)
        pairs = with_targets(own, *listed)
        outputs = ensemble.predict(data, pairs, run)
        best = listed.best(link_logits(outputs.mean), len(own), top)
        kept = best[best >= 0]
        yield pairs.take(kept), outputs.take(kept), 1 + np.nonzero(best >= 0)[1]


def _shortlist_size(ranker: Ranker, data: EncodedTables, top: int, notes: Notes) -> int | None:
    """It depends on the whole graph, so a source's answer is the same whoever else is asked for."""
    space = data.subject.pair_space(data.dataset)
    if 4 * top > space.targets:
        return None
    if ranker.logits is None:
        return top
    relations = len(data.relations.names) if data.relations else 1
    if space.sources * relations * space.targets <= _MAX_SCORED_PAIRS:
        return None
    screens = len(ranker.screens)
    size = max(int(np.clip(_PAIRS_LISTED // (space.sources * screens), *_SHORTLIST)), 2 * top)
    notes.say(f"Scoring a shortlist of up to {size * screens:,} targets for each source.")
    return size
