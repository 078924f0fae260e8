"""Support vector machines on the Weisfeiler-Lehman subtree kernel."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.estimators.base import Estimator
from vicinal.features.collection_encoder import CollectionEncoder
from vicinal.features.encoded import EncodedGraphs
from vicinal.graph import Graph
from vicinal.graph.graph import graph_sizes
from vicinal.store.checking import checked
from vicinal.store.records import KernelMachineRecord, State
from vicinal.training import History, Run
from vicinal.wl import LabelledGraph
from vicinal.wl.labelled import pack
from vicinal.wl.subtree import colour_counts, gram

# The first of each serves if there are no validation rows.
_ROUNDS = 3, 1, 2, 5, 7
_PENALTIES = 10, 1, 100
_LOGITS_PER_MARGIN = 2, 0.25, 0.5, 1, 1.5, 3, 4, 6
_MAX_GRAPHS = 20_000


class _Grid(NamedTuple):
    """The values to choose among."""

    rounds: Sequence[int] = _ROUNDS
    penalties: Sequence[float] = _PENALTIES
    factors: Sequence[float] = _LOGITS_PER_MARGIN


class KernelMachine(Estimator):
    """outputs = k(G, training graphs) @ coefficients + intercept."""

    _grid = _Grid()

    def take_choices(self, earlier: Self) -> None:
        self._grid = earlier._grid

    @property
    def wl_rounds(self) -> int:
        return self._rounds

    def fit(self, data: EncodedGraphs, train: Examples, validation: Examples, run: Run) -> History:
        """Validation chooses the rounds, the penalty C, and how margins become logits."""
        if len(train) > _MAX_GRAPHS:
            raise InputError(
                f"The wl kernel is limited to {_MAX_GRAPHS:,} training graphs. Use gin."
            )
        if any(target.has_bounds for target in self.targets.each):
            raise InputError("The wl kernel cannot learn from bounds such as >1000. Use gin.")
        self.encoder = CollectionEncoder.fit(data, train, self.settings, run.notes)
        self._graphs = self._labelled(data, train.seeds[0], run)
        candidates = self._candidates(data, train, validation, run)
        best = min(candidates, key=lambda each: each[0]) if len(validation) else next(candidates)
        _, self._grid, weights = best
        (self._rounds,) = self._grid.rounds
        self._coefficients = weights[:-1]
        self._intercept = weights[-1]
        return History(is_finished=True)

    def predict(self, data: EncodedGraphs, examples: Examples, run: Run) -> Tensor:
        asked = self._labelled(data, examples.seeds[0], run)
        counts = colour_counts(pack([self._graphs, asked]), self._rounds, True)
        trained = self._graphs.graph.num_graphs
        per_colour = counts[:trained].T @ self._coefficients[:trained]
        return torch.from_numpy(counts[trained:] @ per_colour + self._intercept).float()

    def state(self) -> KernelMachineRecord:
        graphs = self._graphs
        return {
            "encoder": self.encoder.state(),
            "edge_index": graphs.graph.edge_index,
            "graph_of_node": torch.repeat_interleave(graph_sizes(graphs.graph)),
            "node_labels": torch.as_tensor(graphs.node_labels),
            "edge_labels": torch.as_tensor(graphs.edge_labels),
            "coefficients": torch.tensor(self._coefficients),
            "intercept": torch.tensor(self._intercept),
            "rounds": torch.tensor(self._rounds),
        }

    def load(self, state: State) -> None:
        record = checked(KernelMachineRecord, state)
        self.encoder = CollectionEncoder.load(record["encoder"])
        graph = Graph.from_edge_index(record["edge_index"], batch=record["graph_of_node"])
        self._graphs = LabelledGraph(graph, record["node_labels"], record["edge_labels"])
        self._coefficients = record["coefficients"].numpy()
        self._intercept = record["intercept"].numpy()
        self._rounds = int(record["rounds"])

    def _labelled(self, data: EncodedGraphs, rows: Array, run: Run) -> LabelledGraph:
        packed = self.encoder.encode(data, self.settings, torch.device("cpu"), run.notes)
        return data.derive(self, lambda: self.encoder.with_labels(packed, data)).labelled(rows)

    def _candidates(
        self, data: EncodedGraphs, train: Examples, validation: Examples, run: Run
    ) -> Iterator[tuple[float, _Grid, Array]]:
        """Yield the validation loss, the values and the weights of each setting."""
        both = pack(self._labelled(data, np.r_[train.seeds[0], validation.seeds[0]], run))
        y = self.targets.encoded(train.truth).numpy()
        is_class = self.targets.is_class.numpy()
        for rounds in self._grid.rounds if self.settings.rounds is None else [self.settings.rounds]:
            counts = colour_counts(both, rounds, True)
            kernel, to_training = np.split(gram(counts, counts[: len(train)]), [len(train)])
            for penalty in self._grid.penalties:
                margins = self._fit_machines(kernel, y, penalty)
                for factor in self._grid.factors:
                    weights = margins * np.where(is_class, factor, 1)
                    outputs = torch.from_numpy(to_training @ weights[:-1] + weights[-1]).float()
                    loss = float(self.targets.loss(outputs, validation.truth))
                    yield loss, _Grid([rounds], [penalty], [factor]), weights

    def _fit_machines(self, kernel: Array, y: Array, penalty: float) -> Array:
        """Fit each output against the rest. Return the graphs' coefficients, then the intercept."""
        from sklearn.svm import SVC, SVR

        weights = np.zeros((len(y) + 1, y.shape[1]))
        for target, outputs in zip(self.targets.each, self.targets.output_ranges, strict=True):
            rows = np.flatnonzero(~np.isnan(y[:, outputs[0]]))
            labelled = kernel if len(rows) == len(y) else kernel[np.ix_(rows, rows)]
            for output in outputs[1:] if target.width == 2 else outputs:
                values = y[rows, output]
                if target.classes is not None and np.ptp(values) == 0:
                    weights[-1, output] = 2 * values[0] - 1
                    continue
                kind = SVR if target.classes is None else SVC
                machine = kind(kernel="precomputed", C=penalty).fit(labelled, values)
                weights[rows[machine.support_], output] = machine.dual_coef_[0]
                weights[-1, output] = machine.intercept_[0]
        return weights
