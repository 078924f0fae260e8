"""What the known labels of edges say about each node, and about the paths between two nodes."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.features.biases import Biases
from vicinal.ops import aggregate
from vicinal.ops.operators import gather


def node_summaries(biases: Biases, channels: Array) -> Tensor:
    """Describe each node by its labels as a source, and by those as a target."""
    labels = (biases.labels - biases.mean).nan_to_num()[:, channels]
    of_sources = biases.of_sources[:, channels]
    of_targets = biases.of_targets[:, channels]
    parts = [of_sources, of_targets]
    for arcs, of_others in (biases.to_sources, of_targets), (biases.to_targets, of_sources):
        count = arcs.in_degree[:, None].float()
        by_arc = torch.cat([labels, labels**2, gather(of_others, arcs, "source")], dim=1)
        parts += [count.log1p(), aggregate(by_arc, arcs.incidence) / (count + 1)]
        parts += [aggregate(labels, arcs.incidence, name) for name in ("max", "min")]
    return torch.cat(parts, dim=1)


def path_summaries(biases: Biases, channel: int, pairs: Array, hub_degree: int) -> Array:
    """Over the common neighbours w of each u and v, average y_wv, y_uw and their product.

    Each is returned as a column. The product is what balance theory predicts: the enemy of an
    enemy is a friend.
    """
    ends = biases.to_targets.edge_index().numpy()
    y = (biases.labels - biases.mean).nan_to_num()[:, channel].numpy()
    size = biases.to_targets.shape[0]
    cells = np.hstack([ends, ends[::-1]])
    is_kept = np.bincount(cells[0], minlength=size)[cells[0]] <= 2 * hub_degree
    cells = cells[:, is_kept]
    counts = sparse.csr_array((np.ones(cells.shape[1]), cells), shape=(size, size))
    labels = sparse.csr_array((np.tile(y, 2)[is_kept], cells), counts.shape) * counts.power(-1)
    is_linked = counts.sign()

    def part(rows: slice) -> Array:
        at_u, at_v = ([is_linked[end], labels[end]] for end in pairs[:, rows])
        common, *sums = ((a * b).sum(1) for a in at_u for b in at_v)
        return np.column_stack(sums) / (common[:, None] + 1)

    typical_row = np.diff(counts.indptr)[pairs].sum() // max(pairs.shape[1], 1)
    parts = map(part, scratch.slices(pairs.shape[1], typical_row))
    return np.concatenate(list(parts)).T[:, :, None]
