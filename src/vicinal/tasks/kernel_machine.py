"""Support vector machines on the WL subtree kernel."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.tasks.batches import PackedGraphs
from vicinal.tasks.supervision import Supervision
from vicinal.wl import LabelledGraph
from vicinal.wl.labelled import pack

_ROUNDS = 3, 1, 2, 5, 7  # the first of each serves if there is no validation
_PENALTIES = 10, 1, 100
_SHARPNESS = 2, 0.25, 0.5, 1, 1.5, 3, 4, 6
_MAX_GRAPHS = 20_000


class KernelMachine(NamedTuple):
    """outputs = k(G, training graphs) @ coefficients + intercept."""

    edge_index: Tensor
    graph_of_node: Tensor
    node_labels: Tensor
    edge_labels: Tensor
    coefficients: Tensor
    intercept: Tensor
    rounds: Tensor

    def outputs(self, graphs: PackedGraphs) -> Tensor:
        from vicinal.wl.subtree import colour_counts

        known = Graph.from_edge_index(self.edge_index, batch=self.graph_of_node)
        both = [LabelledGraph(known, self.node_labels, self.edge_labels)]
        both.append(graphs.labelled(np.arange(len(graphs.sizes))))
        counts, number = colour_counts(pack(both), int(self.rounds), True), known.num_graphs
        per_colour = counts[:number].T @ self.coefficients[:number].numpy()
        return (torch.from_numpy(counts[number:] @ per_colour) + self.intercept).float()


def fit_kernel_machine(
    graphs: PackedGraphs, supervision: Supervision, rounds: int | None
) -> KernelMachine:
    """Validation chooses the rounds, the penalty C, and how margins become probabilities."""
    from vicinal.wl.subtree import colour_counts, gram

    (train, validation, _), targets = supervision.split, supervision.targets
    if len(train) > _MAX_GRAPHS:
        raise InputError(f"The wl kernel is limited to {_MAX_GRAPHS:,} training graphs. Use gin.")
    both, y = (
        pack(graphs.labelled(np.r_[train, validation])),
        targets.encoded(supervision.truth[train]),
    )
    is_class, tried = targets.is_class.numpy(), None if len(validation) else 1
    best: Any = None
    for depth in _ROUNDS[:tried] if rounds is None else [rounds]:
        counts = colour_counts(both, depth, True)
        kernel, to_training = np.split(gram(counts, counts[: len(train)]), [len(train)])
        for penalty in _PENALTIES[:tried]:
            weights = _machines(kernel, y.numpy(), supervision, penalty)
            for sharpness in _SHARPNESS[:tried]:
                scaled = weights * np.where(is_class, sharpness, 1)
                outputs = torch.from_numpy(to_training @ scaled[:-1] + scaled[-1]).float()
                loss = float(supervision.loss(outputs, validation))
                best = (loss, depth, scaled) if best is None or loss < best[0] else best
    known, (_, depth, scaled) = graphs.labelled(train), best
    owner = np.repeat(np.arange(len(train)), graphs.sizes[train])
    arrays = owner, known.node_labels, known.edge_labels, scaled[:-1], scaled[-1], depth
    return KernelMachine(known.graph.edge_index.cpu(), *map(torch.tensor, arrays))


def _machines(kernel: Array, y: Array, supervision: Supervision, penalty: float) -> Array:
    """For each output, one against the rest: the graphs' coefficients, then the intercept."""
    from sklearn.svm import SVC, SVR

    weights, output = np.zeros((len(y) + 1, y.shape[1])), 0
    for target in supervision.targets.each:
        rows = np.flatnonzero(~np.isnan(y[:, output]))
        known = kernel if len(rows) == len(y) else kernel[np.ix_(rows, rows)]
        for k in range(output + (target.width == 2), output + target.width):
            if target.classes is not None and np.ptp(y[rows, k]) == 0:
                weights[-1, k] = 2 * y[rows[0], k] - 1
                continue
            kind = SVR if target.classes is None else SVC
            machine = kind(kernel="precomputed", C=penalty).fit(known, y[rows, k])
            weights[rows[machine.support_], k] = machine.dual_coef_[0]
            weights[-1, k] = machine.intercept_[0]
        output += target.width
    return weights
