"""Fits the typed network to each example's neighbourhood in a database."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.estimators.base import Estimator
from vicinal.estimators.network import load_weights
from vicinal.features.database import neighbourhoods
from vicinal.features.database.descriptions import Description
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.neighbourhoods import AGE_CHANNELS, Branch
from vicinal.features.database.routes import counting_routes
from vicinal.models.typed import Nodes, Shape, TypedNetwork
from vicinal.store.checking import checked
from vicinal.store.database_records import TypedNetworkRecord
from vicinal.store.records import State
from vicinal.training import History, Run, loop, seeded
from vicinal.training.runtime import numpy_random
from vicinal.training.shares import Share

_STEPS_PER_EPOCH = 96  # More examples than that would leave too few chances to stop.
_MOST_VALIDATED = 8000
_EXAMPLES_AT_ONCE = 1024


class DatabaseNetwork(Estimator):
    """Beside the neighbourhood, it takes the entity's counts of rows and its recent outcomes."""

    module: TypedNetwork
    _context: Description | None = None
    _first_weights: dict[str, Any] | None = None

    def prepare(
        self, data: EncodedDatabase, train: Examples, validation: Examples, run: Run
    ) -> None:
        def context() -> Description:
            routes = counting_routes(data)
            has_outcomes = data.outcomes.are_computed
            return Description.fit(
                data, train, self.targets, paths=[()], routes=routes, has_outcomes=has_outcomes
            )

        self._context = self._context or data.derive(DatabaseNetwork, context)
        self._training_context(data, train)
        self._branches = neighbourhoods.plan_branches(data, self.settings.fanout_by_layer)
        self._entity = data.goal.entity
        self._widths = {name: AGE_CHANNELS + each.width for name, each in data.values.items()}

    def fit(
        self, data: EncodedDatabase, train: Examples, validation: Examples, run: Run
    ) -> History:
        self.prepare(data, train, validation, run)
        context = self._training_context(data, train)
        self._context_width = context.shape[1]
        held_out = validation.take(slice(None, None, len(validation) // _MOST_VALIDATED + 1))
        objective = _Objective(self, data, train, context, held_out, run.device)
        with seeded(self.settings.seed):
            module = self._build()
            if self._first_weights:
                module.load_state_dict(self._first_weights)
            history = loop.train(module, objective, self.settings, run)
        self.module = module
        return history

    def continue_from(self, earlier: Self) -> None:
        self._context = earlier._context
        self._first_weights = earlier.module.state_dict()

    def predict(self, data: EncodedDatabase, examples: Examples, run: Run) -> Tensor:
        return self._in_batches(self.module.to(run.device), data, examples, run.device)

    def embed_examples(self, data: EncodedDatabase, examples: Examples, run: Run) -> Tensor:
        return self._in_batches(self.module.to(run.device).embed, data, examples, run.device)

    def batch(
        self, data: EncodedDatabase, examples: Examples, context: Array, device: torch.device
    ) -> tuple[Nodes, Tensor]:
        nodes = neighbourhoods.neighbourhoods(data, self._branches, examples, device)
        return nodes, torch.from_numpy(context).to(device)

    def batches(
        self, data: EncodedDatabase, examples: Examples, device: torch.device
    ) -> Iterator[tuple[Nodes, Tensor]]:
        context = self._context_of(data, examples)
        for rows in _slices(len(examples)):
            yield self.batch(data, examples.take(rows), context[rows], device)

    def state(self) -> TypedNetworkRecord:
        assert self._context is not None
        return {
            "entity": self._entity,
            "branches": list(neighbourhoods.branch_records(self._branches)),
            "context": self._context.state(),
            "widths": list(self._widths.items()),
            "context_width": self._context_width,
            "weights": dict(self.module.state_dict()),
        }

    def load(self, state: State) -> None:
        record = checked(TypedNetworkRecord, state)
        self._entity = record["entity"]
        self._branches = neighbourhoods.load_branches(record["branches"])
        self._context = Description.load(record["context"])
        self._widths = dict(record["widths"])
        self._context_width = record["context_width"]
        self.module = self._build().eval()
        load_weights(self.module, record["weights"])

    def _build(self) -> TypedNetwork:
        tables = list(self._widths)

        def shapes(branches: list[Branch]) -> list[Shape]:
            return [Shape(tables.index(b.table), b.rows > 0, shapes(b.branches)) for b in branches]

        return TypedNetwork(
            Shape(tables.index(self._entity), False, shapes(self._branches)),
            list(self._widths.values()),
            self._context_width,
            self.settings.hidden,
            self.targets.width,
            self.settings.dropout,
        )

    def _training_context(self, data: EncodedDatabase, train: Examples) -> Array:
        return data.derive((DatabaseNetwork, "train"), lambda: self._context_of(data, train))

    def _context_of(self, data: EncodedDatabase, examples: Examples) -> Array:
        assert self._context is not None
        return self._context.matrix(data, examples, self.targets)

    def _in_batches(
        self,
        function: Callable[[Nodes, Tensor], Tensor],
        data: EncodedDatabase,
        examples: Examples,
        device: torch.device,
    ) -> Tensor:
        context = self._context_of(data, examples)

        def outputs(rows: slice) -> Tensor:
            return function(*self.batch(data, examples.take(rows), context[rows], device)).cpu()

        return torch.cat(list(scratch.map_parts(outputs, _slices(len(examples)))))


class _Objective:
    def __init__(
        self,
        estimator: DatabaseNetwork,
        data: EncodedDatabase,
        train: Examples,
        context: Array,
        validation: Examples,
        device: torch.device,
    ) -> None:
        self._estimator = estimator
        self._data = data
        self._train = train
        self._context = context
        self._validation = validation
        self._device = device
        self._held_out = list(estimator.batches(data, validation, device)) if validation else []

    def training_losses(self, network: TypedNetwork) -> Iterator[Tensor]:
        estimator = self._estimator
        truth = self._train.truth
        size = estimator.settings.batch_size
        drawn = numpy_random().permutation(len(truth))[: _STEPS_PER_EPOCH * size]
        for share in map(Share.of, np.array_split(drawn, max(len(drawn) // size, 1))):
            examples = self._train.take(share.rows)
            batch = estimator.batch(self._data, examples, self._context[share.rows], self._device)
            yield share.weighted(estimator.targets.loss(network(*batch), examples.truth), truth)

    def validation_loss(self, network: TypedNetwork) -> float | None:
        if not self._held_out:
            return None
        outputs = torch.cat([network(*batch).cpu() for batch in self._held_out])
        is_tempered = self._estimator.settings.tempered
        return self._estimator.targets.validation_loss(outputs, self._validation.truth, is_tempered)


def _slices(examples: int) -> list[slice]:
    return [slice(k, k + _EXAMPLES_AT_ONCE) for k in range(0, examples, _EXAMPLES_AT_ONCE)]
