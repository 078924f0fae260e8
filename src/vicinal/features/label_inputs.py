"""The known labels of nodes as input channels."""

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.features.encoded import EncodedTables
from vicinal.kernels.memory import as_tensor
from vicinal.ops.features import Features
from vicinal.ops.sparse import SparseMatrix


def label_channels(data: EncodedTables, targets: Targets, known: Examples | None = None) -> Array:
    """Give each node its encoded label and then a 1, or only zeros if it has no known label."""
    known = data.labels if known is None else known
    x = np.zeros((data.dataset.num_nodes, targets.width + 1), np.float32)
    (nodes,) = data.global_seeds(known)
    for rows in scratch.slices(len(nodes), targets.width):
        x[nodes[rows]] = marked_labels(known.truth[rows], targets)
    return x


def marked_labels(truth: Array, targets: Targets) -> Array:
    """Encode labels with 0 for blanks, and add a last channel that marks the rows that have any."""
    is_known = ~np.isnan(truth).all(1, keepdims=True)
    return np.hstack([targets.encoded(truth, blank=0).numpy(), is_known], dtype=np.float32)


def without_labels(x: Features, rows: Array, targets: Targets) -> Features:
    """Blank out the `label_channels` in these rows. They must be the last channels of `x`."""
    width = targets.width + 1
    is_hidden = np.zeros(x.shape[0], bool)
    is_hidden[rows] = True
    if isinstance(x, SparseMatrix):
        cells = x.adjacency
        assert x.values is not None
        is_label = cells.sources >= x.shape[1] - width
        in_hidden_row = torch.from_numpy(is_hidden).to(cells.device)[cells.destinations]
        return SparseMatrix(cells, x.values[:, 0] * ~(is_label & in_hidden_row))

    def blanked(part: slice) -> Tensor:
        copy = x[part].clone()
        copy[torch.from_numpy(is_hidden[part]).to(x.device), -width:] = 0
        return copy

    if x.is_cpu and x.nbytes > scratch.LARGE_BYTES:
        parts = (blanked(part).numpy() for part in scratch.slices(*x.shape))
        return as_tensor(scratch.stacked(parts, is_shared=False))
    return blanked(slice(None))
