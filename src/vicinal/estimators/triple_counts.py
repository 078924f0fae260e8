"""The baseline of a knowledge graph: how often each end has had the triple's relation."""

from functools import partial

import numpy as np

from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.data.rankings import with_targets
from vicinal.data.triples import inverse
from vicinal.estimators.heuristics import Counting
from vicinal.features.encoded import EncodedTables
from vicinal.features.link_rows import LinkRows
from vicinal.features.screens import Screen
from vicinal.training import Run

_PRIOR = 0.1  # With this, an end that never had the relation does not make all its triples tie.


class RelationPopularity(Counting):
    def score(self, data: EncodedTables, examples: Examples) -> Array:
        of_heads = LinkRows.of(data).count_before(examples) + _PRIOR
        return of_heads * (_of_tails(data, examples) + _PRIOR)

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        return [partial(_screen, data)]


def _of_tails(data: EncodedTables, triples: Examples) -> Array:
    assert triples.relation is not None
    tails = Examples(triples.seeds[1:], time=triples.time, relation=inverse(triples.relation))
    return LinkRows.of(data).count_before(tails)


def _screen(data: EncodedTables, queries: Examples) -> Array:
    """The counts depend only on a query's relation and time."""
    assert queries.relation is not None
    times = np.full(len(queries), timeline.ALWAYS) if queries.time is None else queries.time
    _, first, kind = np.unique(
        np.c_[queries.relation, times], axis=0, return_index=True, return_inverse=True
    )
    entities = np.arange(data.dataset.num_nodes)
    triples = with_targets(queries, np.repeat(first, len(entities)), np.tile(entities, len(first)))
    return _of_tails(data, triples).reshape(len(first), -1).astype(np.float32)[kind.ravel()]
