"""Finds each source's likeliest missing links, without ever holding all the pairs."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal.arrays import Array, Matrix
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.data.targets import Outputs
from vicinal.estimators import Ensemble
from vicinal.features.encoded import EncodedTables
from vicinal.features.matrices import as_floats
from vicinal.features.paths import Paths
from vicinal.training import Run

_CELLS_AT_ONCE = 1 << 22
_MAX_SCORED_PAIRS = 10_000_000  # With more, only a shortlist of each source's pairs is scored.
_SHORTLIST = 100


def best_links(
    ensemble: Ensemble, data: EncodedTables, top: int, run: Run
) -> Iterator[tuple[Examples, Outputs, Array]]:
    """Yield pairs with their outputs and ranks, for a block of sources at a time."""
    now = timeline.present(data.dataset) if data.clock else None
    for pairs in _shortlists(ensemble, data, top, run):
        examples = Examples(pairs, time=None if now is None else np.full(pairs.shape[1], now))
        outputs = ensemble.predict(data, examples, run)
        sources = pairs[0]
        order = np.lexsort([(outputs.mean[:, 0] - outputs.mean[:, 1]).numpy(), sources])
        ranks = 1 + np.arange(len(sources)) - np.searchsorted(sources, sources)
        kept = order[ranks <= top]
        yield examples.take(kept), outputs.take(kept), ranks[ranks <= top]


def _shortlists(ensemble: Ensemble, data: EncodedTables, top: int, run: Run) -> Iterator[Array]:
    """Yield the unlinked pairs that may be among a source's best, in order of their sources."""
    space = data.subject.pair_space(data.dataset)
    of_sources, of_targets = map(data.dataset.rows_of, data.subject.seed_types)
    linked = _linked(data)
    # Then the vectors alone give the exact order.
    is_dot_product = ensemble.lead.is_dot_product and len(ensemble.members) == 1
    scores_all = not is_dot_product and space.sources * space.targets <= _MAX_SCORED_PAIRS
    listed = min(top if is_dot_product else max(_SHORTLIST, 2 * top), space.targets)
    if not scores_all:
        s, t = _pair_vectors(ensemble, data, run)
        if not is_dot_product:
            run.notes.say(f"Scoring each node's {listed} most alike and {listed} nearest others.")

    block = max(_CELLS_AT_ONCE // space.targets, 1)
    for start in range(0, space.sources, block):
        sources = np.arange(start, min(start + block, space.sources))
        taken = linked[sources].nonzero()
        is_listed = torch.full((len(sources), space.targets), scores_all)
        rankings = []
        if not scores_all:
            rankings.append((s[of_sources][sources] @ t[of_targets].T).cpu())
        if not scores_all and not is_dot_product:
            nearness = Paths.of(data).nearness(sources + of_sources.start)[:, of_targets]
            rankings.append(as_floats(nearness.toarray(), "cpu"))
        for ranking in rankings:
            ranking[taken] = -torch.inf
            is_listed.scatter_(1, ranking.topk(listed, sorted=False).indices, True)
        is_listed[taken] = False
        rows, targets = is_listed.nonzero().numpy().T
        yield np.stack([sources[rows], targets])


def _linked(data: EncodedTables) -> Matrix:
    """Mark the pairs that are never recommended: those already linked, and self-loops."""
    space = data.subject.pair_space(data.dataset)
    sources, targets = data.subject.seeds_in(data.dataset)
    shape = space.sources, space.targets
    linked = sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=shape)
    if not space.is_ordered:
        linked = linked + linked.T
    return linked + sparse.eye_array(space.sources) if space.is_one_type else linked


def _pair_vectors(ensemble: Ensemble, data: EncodedTables, run: Run) -> Tensor:
    """For a model that has no vectors, the most popular nodes count as the most alike."""
    vectors = ensemble.lead.pair_vectors(data, run)
    if vectors is None:
        return as_floats(Paths.of(data).degrees[:, None], "cpu").expand(2, -1, -1)
    return vectors
