"""Label propagation: each node takes the mean of the known labels that reach it."""

from abc import abstractmethod
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.examples import FOLDS, Examples, KnownLabels
from vicinal.estimators.base import Estimator
from vicinal.features.diffusion import diffused, diffused_on
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_encoder import GraphEncoder
from vicinal.features.graph_inputs import GraphInputs
from vicinal.features.label_inputs import label_channels, marked_labels
from vicinal.features.matrices import as_floats
from vicinal.features.temporal_inputs import TemporalInputs, reach_with_time
from vicinal.graph.graph import only_adjacency
from vicinal.ops.features import device_of
from vicinal.store.checking import checked
from vicinal.store.records import PropagationRecord, State
from vicinal.training import History, Run

_RESTARTS = 0.1, 0.03, 0.3, 0.7  # The first serves if there are no validation rows.
_STEPS = 30
_FEWEST_STEPS = 3
_WORK_PER_NODE = 10
_MOST_WORK = 2e9  # This counts multiplications. With many classes and arcs, steps are fewer.
_ROOTS_AT_ONCE = 1024
_PRIOR_WEIGHT = 1e-4


class _Totals(NamedTuple):
    by_node: Tensor
    prior: Tensor  # A little of the mean label is added to every node's.


class _Propagation(Estimator):
    _restart = _RESTARTS[0]

    @abstractmethod
    def propagate(
        self, data: EncodedTables, examples: Examples, restart: float, run: Run
    ) -> Tensor:
        """Predict with this chance of restarting at each step."""

    @property
    def uses_labels(self) -> bool:
        return True

    def take_choices(self, earlier: Self) -> None:
        self._restart = earlier._restart

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        self.encoder = GraphEncoder.fit(data, train, self.settings, run.notes)
        cells = 2 * data.dataset.num_edge_rows + _WORK_PER_NODE * data.dataset.num_nodes
        affordable = _MOST_WORK // (cells * self.targets.width)
        self._steps = int(np.clip(affordable, _FEWEST_STEPS, _STEPS))

        def loss(restart: float) -> float:
            outputs = self.propagate(data, validation, restart, run)
            return self.targets.validation_loss(outputs, validation.truth, is_tempered=True)

        if len(validation) and self._steps > _FEWEST_STEPS:
            self._restart = min(_RESTARTS, key=loss)
        return History(is_finished=True)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return self.propagate(data, examples, self._restart, run)

    def state(self) -> PropagationRecord:
        return {"encoder": self.encoder.state(), "restart": self._restart, "steps": self._steps}

    def load(self, state: State) -> None:
        record = checked(PropagationRecord, state)
        self.encoder = GraphEncoder.load(record["encoder"])
        self._restart = record["restart"]
        self._steps = record.get("steps", _STEPS)

    def _mean_outputs(self, totals: Tensor) -> Tensor:
        """The last channel holds the weight of all the labels that arrived."""
        return self.targets.outputs_for(totals[:, :-1] / totals[:, -1:].clamp(min=1e-12)).cpu()


class LabelPropagation(_Propagation):
    """A node that no label reaches takes the mean of all labels."""

    @property
    def passes_for_all_rows(self) -> int:
        return FOLDS

    def propagate(
        self, data: EncodedTables, examples: Examples, restart: float, run: Run
    ) -> Tensor:
        inputs = data.derive(
            self, lambda: self.encoder.encode_arcs(data, self.settings, run.device, run.notes)
        )
        (nodes,) = data.global_seeds(examples)
        outputs = torch.empty(len(examples), self.targets.width)
        for rows, is_hidden in data.by_fold(examples):
            if is_hidden.any():
                totals, prior = self._totals(data, inputs, data.labels.take(~is_hidden), restart)
            else:
                totals, prior = self._with_every_label(data, inputs, restart)
            outputs[rows] = self._mean_outputs(totals[nodes[rows]] + prior)
        return outputs

    def _with_every_label(
        self, data: EncodedTables, inputs: GraphInputs, restart: float
    ) -> _Totals:
        """Validation, test and unlabelled rows are asked for in turn. One pass serves them."""
        last_pass: dict[float, _Totals] = data.derive((self, "last pass"), dict)
        if restart not in last_pass:
            last_pass.clear()
            last_pass[restart] = self._totals(data, inputs, data.labels, restart)
        return last_pass[restart]

    def _totals(
        self, data: EncodedTables, inputs: GraphInputs, known: KnownLabels, restart: float
    ) -> _Totals:
        labels = as_floats(label_channels(data, self.targets, known), device_of(inputs.x))
        totals = diffused_on(inputs, labels, self._steps, restart)
        mean_label = labels.sum(0) / labels[:, -1].sum().clamp(min=1)
        return _Totals(totals, (1e-12 + 1e-3 * totals[:, -1].median()) * mean_label)


class TemporalPropagation(_Propagation):
    """Earlier labels spread within each node's own neighbourhood, as of its time."""

    @property
    def reach(self) -> int | None:
        return reach_with_time(self.settings)

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        self._prior = torch.from_numpy(marked_labels(train.truth, self.targets)).mean(0)
        return super().fit(data, train, validation, run)

    def propagate(
        self, data: EncodedTables, examples: Examples, restart: float, run: Run
    ) -> Tensor:
        inputs = data.derive(
            self,
            lambda: TemporalInputs(
                data, self.encoder, self.settings, self.targets, run.notes, with_labels=True
            ),
        )
        roots, (index,) = inputs.roots(examples)

        def part(start: int) -> Array:
            own = roots.take(slice(start, start + _ROOTS_AT_ONCE))
            drawn = inputs.neighbourhoods(own)
            (graph, weight, _), order = inputs.as_one_graph(drawn)
            labels = inputs.earlier_labels(drawn.nodes, own.times[drawn.root_of_node])[order]
            totals = diffused(
                torch.from_numpy(labels), only_adjacency(graph), weight, self._steps, restart
            )
            return totals[order.argsort()[: len(own.nodes)]].numpy()

        parts = scratch.map_parts(part, range(0, len(roots.nodes), _ROOTS_AT_ONCE))
        totals = torch.from_numpy(np.concatenate(list(parts))[index])
        return self._mean_outputs(totals + _PRIOR_WEIGHT * self._prior)

    def state(self) -> PropagationRecord:
        return {**super().state(), "prior": self._prior}

    def load(self, state: State) -> None:
        super().load(state)
        self._prior = state["prior"]
