"""A small network that ranks by what the closed forms, the columns and the recent past say."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import scratch
from vicinal.arrays import Array, distinct
from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.estimators.base import Estimator
from vicinal.estimators.closed_form import tuned_setting
from vicinal.estimators.link_network import link_outputs
from vicinal.estimators.link_validation import STOPPING_MEASURE, LinkValidation
from vicinal.estimators.practice_lists import PracticeLists, fold_count, practice_lists
from vicinal.features.column_affinity import ColumnAffinity
from vicinal.features.encoded import EncodedTables
from vicinal.features.learnt_links import EASE, LearntLinks
from vicinal.features.link_signals import LinkSignals
from vicinal.features.matrices import as_floats
from vicinal.features.paths import HUB_DEGREE, Paths
from vicinal.features.screens import Screen, general_screens
from vicinal.models.links import SignalRanker, binary_loss, sampled_softmax_losses
from vicinal.store.checking import DamagedError, checked
from vicinal.store.records import RerankerRecord, State
from vicinal.training import History, Run, clock, loop, seeded

_PAIRS_AT_ONCE = 1 << 16
_PAIRS_AT_ONCE_WITH_TIME = 1 << 14  # Each pair may then bring a history of its own.
_VALIDATED_PAIRS = 60_000
_STEPS_PER_EPOCH = 40
_LISTS_PER_STEP = 64
_ONE_SET_ASIDE_IN = 12
_FOR_BINARY_LOSS = 0.125
_SECONDS_PER_LINK = 7e-6
_SECONDS_PER_WEIGHT = 7e-8
_MOST_WEIGHTS = 4e7


class Reranker(Estimator):
    """It learns on folds of the training links, and is then applied to closed forms of them all."""

    stopping_measure = f"{STOPPING_MEASURE} plus the loss"
    _is_trained = False
    _penalty: float
    _hub_degree: int
    _module: SignalRanker

    def take_choices(self, earlier: Self) -> None:
        """A refit solves the closed forms again, and keeps the network."""
        self._penalty = earlier._penalty
        self._hub_degree = earlier._hub_degree
        self._module = earlier._module
        self._is_trained = True

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        started = clock.working_time()
        if self._is_trained:
            self._learn_links(data, train)
            return History(is_finished=True)

        weights = min(len(distinct(train.seeds[1])) ** 2, _MOST_WEIGHTS)
        to_solve = _SECONDS_PER_LINK * len(train) + _SECONDS_PER_WEIGHT * weights
        run.require((1 + fold_count(train)) * to_solve)
        held_out = LinkValidation.of(data, validation, self.targets.metric)
        self._learn_links(data, train)
        self.refit_seconds = 2 * (clock.working_time() - started)
        self._penalty = tuned_setting(EASE, data, train, held_out)
        is_one_type = data.subject.pair_space(data.dataset).is_one_type
        self._hub_degree = Paths.of(data).affordable_hub_degree() if is_one_type else HUB_DEGREE

        def signals_of(visible: EncodedTables, links: LearntLinks) -> LinkSignals:
            columns = _fit_columns(visible, links)
            return LinkSignals(visible, links, self._penalty, self._hub_degree, columns)

        lists = practice_lists(data, train, signals_of, _screens_of, self.settings.seed)
        if lists is None:
            raise InputError(
                "The reranker needs more links, or more different times, to learn from."
            )
        held_out = held_out.on_shortlists(self.screens(data, run), _VALIDATED_PAIRS)
        signals = np.vstack([self._signals(data).of_pairs(e) for e in _parts(held_out.examples)])
        with seeded(self.settings.seed):
            module = SignalRanker(_scales(lists), self.settings.hidden, self.settings.dropout)
            objective = _Objective(lists, held_out, signals, run.device)
            history = loop.train(module, objective, self.settings, run)
        self._module = module
        return history

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        signals = self._signals(data)
        module = self._module.to(run.device)
        order = np.argsort(examples.seeds[0], kind="stable")

        def part(pairs: Examples) -> Tensor:
            x = as_floats(signals.of_pairs(pairs), run.device)
            if x.shape[1] != len(module.scales):
                raise DamagedError("The weights do not fit the reranker.")
            return module(x).cpu()

        logits = torch.empty(len(examples))
        logits[order] = torch.cat(list(scratch.map_parts(part, _parts(examples.take(order)))))
        return link_outputs(logits)

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        return _screens_of(self._signals(data))

    def state(self) -> RerankerRecord:
        return {
            "links": self._links.state(with_frequencies=True, with_traits=True),
            "penalty": self._penalty,
            "hub_degree": self._hub_degree,
            "columns": self._columns.state() if self._columns else None,
            "weights": dict(self._module.state_dict()),
        }

    def load(self, state: State) -> None:
        record = checked(RerankerRecord, state)
        self._links = LearntLinks.load(record["links"])
        self._penalty = record["penalty"]
        self._hub_degree = record["hub_degree"]
        self._columns = ColumnAffinity.load(record["columns"]) if record["columns"] else None
        weights = record["weights"]
        self._module = SignalRanker(weights["scales"], self.settings.hidden, 0).eval()
        self._module.load_state_dict(weights)

    def _learn_links(self, data: EncodedTables, train: Examples) -> None:
        self._links = LearntLinks.of_training(data, train)
        self._links.frequencies  # noqa: B018 (They are found now, within the time that is allowed.)
        self._columns = _fit_columns(data, self._links)

    def _signals(self, data: EncodedTables) -> LinkSignals:
        def build() -> LinkSignals:
            links = self._links.suited_to(data)
            return LinkSignals(data, links, self._penalty, self._hub_degree, self._columns)

        return data.derive((self, "signals"), build)


def _fit_columns(data: EncodedTables, links: LearntLinks) -> ColumnAffinity | None:
    has_columns = any(data.columns[name] for name in data.subject.seed_types)
    return ColumnAffinity.fit(data, links) if has_columns else None


def _screens_of(signals: LinkSignals) -> list[Screen]:
    data = signals.data
    general = general_screens(data)
    if not data.subject.pair_space(data.dataset).is_one_type:
        general = general[1:]  # The first counts paths of three, as the closed forms do.
        if signals.columns:
            general.append(signals.screen_by_columns)
    return [signals.screen, *general]


def _parts(pairs: Examples) -> Iterator[Examples]:
    size = _PAIRS_AT_ONCE if pairs.time is None else _PAIRS_AT_ONCE_WITH_TIME
    return (pairs.take(slice(start, start + size)) for start in range(0, max(len(pairs), 1), size))


def _scales(lists: PracticeLists) -> Tensor:
    """Scale each signal by its typical size. One that is always 0 in training never counts."""
    sample = np.abs(np.vstack([lists.links[:, 0], lists.rivals[:, 0], lists.rivals[:, -1]]))
    sizes = (each[each > 0] for each in sample.T)
    scales = [1 / max(np.median(s), s.mean() / 10, 1e-6) if len(s) else 0 for s in sizes]
    return torch.tensor(scales, dtype=torch.float32)


class _Objective:
    """A hidden link is to rank above its source's other targets, and to differ from non-links."""

    def __init__(
        self, lists: PracticeLists, validation: LinkValidation, signals: Array, device: torch.device
    ) -> None:
        self._lists = [as_floats(each, device) for each in lists]
        rows = torch.arange(len(lists.links))
        is_set_aside = rows % _ONE_SET_ASIDE_IN == _ONE_SET_ASIDE_IN - 1
        self._learnt = rows[~is_set_aside]
        self._set_aside = rows[is_set_aside]
        self._validation = validation
        self._signals = as_floats(signals, device)

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        draws = torch.randint(len(self._learnt), (_STEPS_PER_EPOCH, _LISTS_PER_STEP))
        return (self._loss(network, rows) for rows in self._learnt[draws])

    def validation_loss(self, network: nn.Module) -> float | None:
        """Lists that are set aside steady the choice, and they alone have new targets."""
        if len(self._signals) == 0:
            return None
        error = self._validation.error(network(self._signals).numpy(force=True))
        return error + (float(self._loss(network, self._set_aside)) if len(self._set_aside) else 0)

    def _loss(self, network: nn.Module, rows: Tensor) -> Tensor:
        links, is_link, rivals, log_counts, non_links = (each[rows] for each in self._lists)
        sizes = [each.shape[1] for each in (links, rivals, non_links)]
        logits = network(torch.cat([links, rivals, non_links], dim=1))
        of_links, of_rivals, of_non_links = logits.split(sizes, dim=1)
        # Sources count alike in the scores, but one with more links has more to teach.
        weights = is_link / is_link.sum(1, keepdim=True).sqrt()
        # The loss is about log(rank), so its logarithm attends to the top of the list.
        losses = sampled_softmax_losses(of_links, of_rivals + log_counts).log1p()
        of_pairs = binary_loss(of_links[is_link > 0], of_non_links)
        return (weights * losses).sum() / weights.sum() + _FOR_BINARY_LOSS * of_pairs
