"""Hides some links, and learns to find them from the rest, as the test will ask."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import softplus

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.metrics import link_scores
from vicinal.data.pairs import distinct
from vicinal.graph import Adjacency
from vicinal.io import ranks
from vicinal.models import GAE
from vicinal.sampling import Sample
from vicinal.tasks.job import Job
from vicinal.tasks.link_model import Scorer
from vicinal.tasks.minibatches import Minibatches, few_enough, next_in_time
from vicinal.tasks.wiring import floats
from vicinal.training import numpy_random

MAX_HIDDEN = 1 << 15  # in an epoch
_HIDDEN_SHARE = 0.1
_NON_LINKS_PER_LINK = 3

Trial = tuple[Array, Array]  # links and non-links, as numbers of a `PairSpace`


def _loss(links: Tensor, non_links: Tensor) -> Tensor:
    return (softplus(-links).mean() + softplus(non_links).mean()) / 2


def _misses(logits: Tensor, links: int) -> float | None:
    scores = link_scores(*np.split(logits.numpy(force=True), [links]))
    return 1 - scores["roc_auc"] if scores else None


def _few_enough_to_hide(links: int) -> int:
    return int(np.clip(round(_HIDDEN_SHARE * links), 1, MAX_HIDDEN))


@dataclass
class HideAndSeek:
    """In one step, on the whole graph."""

    scorer: Scorer
    pair_of_row: Array  # of the training rows
    validation: Trial

    def __post_init__(self) -> None:
        space = self.scorer.space
        self._links, twins = distinct(self.pair_of_row), space.twins(*space.ends(self.pair_of_row))
        self._twins, self._twin_of_row = np.unique(twins, return_inverse=True)
        self._hideable = np.flatnonzero(~space.is_loop(self._twins))

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        if isinstance(network, GAE):
            yield self.scorer.inputs.through(network.loss)
            return
        scorer, random = self.scorer, numpy_random()
        wanted = _few_enough_to_hide(len(self._hideable))
        is_hidden = np.zeros(len(self._twins), bool)
        is_hidden[random.choice(self._hideable, wanted, replace=False)] = True
        rows = np.flatnonzero(is_hidden[self._twin_of_row])
        links = distinct(self.pair_of_row[rows])
        others = scorer.space.non_links(_NON_LINKS_PER_LINK * len(links), self._links, random)
        rest = replace(scorer, inputs=scorer.inputs.without(scorer.relation, rows))
        logits = rest.logits(network, rest.ends(network), np.r_[links, others])
        yield _loss(logits[: len(links)], logits[len(links) :])

    def validation_loss(self, network: nn.Module) -> float | None:
        pairs, scorer = np.concatenate(self.validation), self.scorer
        return _misses(scorer.logits(network, scorer.ends(network), pairs), len(self.validation[0]))


class SampledLinks:
    """Each batch's links are hidden from it. With `times`, so are all that come later."""

    def __init__(
        self, scorer: Scorer, pair_of_row: Array, times: Array | None, validation: Trial, job: Job
    ) -> None:
        self._scorer, self._pair_of_row, self._times, self._job = scorer, pair_of_row, times, job
        self._links, self._batches = distinct(pair_of_row), Minibatches(scorer.inputs, job)
        self._hideable = self._links[~scorer.space.is_loop(self._links)]
        links, others = map(few_enough, validation)
        self._validation, self._validation_links = (
            _Pairs(scorer, np.r_[links, others][:, None]),
            len(links),
        )

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        scorer, batches, random = self._scorer, self._batches, numpy_random()
        most = _few_enough_to_hide(len(self._hideable))
        if self._times is None:
            links = random.choice(self._hideable, min(len(self._hideable), MAX_HIDDEN), False)
        else:
            rows, later = next_in_time(self._times, most)
            scorer = replace(scorer, inputs=scorer.inputs.without(scorer.relation, later))
            links, batches = (
                distinct(self._pair_of_row[rows]),
                Minibatches(scorer.inputs, self._job),
            )
        shape = len(links), _NON_LINKS_PER_LINK
        others = scorer.space.non_links(shape[0] * shape[1], self._links, random)
        pairs = _Pairs(scorer, np.c_[links, np.resize(others, shape)])
        hiding = scorer.relation, lambda rows: pairs.ends(rows)[:, :: 1 + _NON_LINKS_PER_LINK]
        for shares, sample in batches.epoch(np.arange(len(links)), pairs.ends, most, hiding):
            own = shares[ranks.rank()]
            logits = pairs.logits(network, batches, own, sample)
            weight = len(shares) * len(own) / sum(map(len, shares))
            yield weight * _loss(logits[:, 0], logits[:, 1:])

    def validation_loss(self, network: nn.Module) -> float | None:
        pairs, batches = self._validation, self._batches
        if len(pairs.numbers) == 0:
            return None
        logits = batches.evaluated(
            np.arange(len(pairs.numbers)),
            pairs.ends,
            lambda rows, sample: pairs.logits(network, batches, rows, sample)[:, 0],
        )
        return _misses(logits, self._validation_links)


class _Pairs:
    """Rows of several pairs each. Their features take no account of a pair's own link."""

    def __init__(self, scorer: Scorer, numbers: Array) -> None:
        self._scorer, self.numbers = scorer, numbers
        parts = np.array_split(numbers.ravel(), ranks.count())
        found = scratch.map_parts(lambda part: scorer.features(*scorer.space.ends(part)), parts)
        features = np.concatenate(list(found))
        self._features = features.reshape(*numbers.shape, features.shape[1])

    def ends(self, rows: Array) -> Array:
        return np.stack(
            self._scorer.among_all(*self._scorer.space.ends(self.numbers[rows].ravel()))
        )

    def logits(self, network: Any, batches: Minibatches, rows: Array, sample: Sample) -> Tensor:
        s, t = network.ends(batches.through(network.backbone, sample))
        arcs = Adjacency(sample.index[0], sample.index[1], (len(t), len(s)))
        features = floats(self._features[rows], s.device).flatten(0, 1)
        return network.decode(s, t, arcs, features).view(len(rows), -1)
