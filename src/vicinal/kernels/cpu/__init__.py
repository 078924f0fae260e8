"""The CPU back end: threaded, vectorised Numba kernels."""

from vicinal.kernels.cpu.activation import activate, activate_backward, column_sums
from vicinal.kernels.cpu.aggregation import (
    edge_dot,
    weighted_max,
    weighted_max_backward,
    weighted_sum,
    weighted_sum_backward,
)
from vicinal.kernels.cpu.attention import attend, attend_backward
from vicinal.kernels.cpu.dense import activated_product, product, transposed, transposed_product
from vicinal.kernels.cpu.indexing import (
    compress,
    fingerprint,
    gather_rows,
    group_by,
    grouped,
    with_loops,
)
from vicinal.kernels.cpu.messages import (
    rectified_dot,
    rectified_dot_backward,
    rectified_sum,
    rectified_sum_backward,
)
from vicinal.kernels.cpu.norms import (
    batch_norm,
    batch_norm_backward,
    layer_norm,
    layer_norm_backward,
    moments,
)
from vicinal.kernels.cpu.perceptron import residual_perceptron, residual_perceptron_backward
from vicinal.kernels.cpu.softmax import (
    additive_softmax,
    additive_softmax_backward,
    softmax,
    softmax_backward,
)

__all__ = [
    "activate",
    "activate_backward",
    "activated_product",
    "additive_softmax",
    "additive_softmax_backward",
    "attend",
    "attend_backward",
    "batch_norm",
    "batch_norm_backward",
    "column_sums",
    "compress",
    "edge_dot",
    "fingerprint",
    "gather_rows",
    "group_by",
    "grouped",
    "layer_norm",
    "layer_norm_backward",
    "moments",
    "product",
    "rectified_dot",
    "rectified_dot_backward",
    "rectified_sum",
    "rectified_sum_backward",
    "residual_perceptron",
    "residual_perceptron_backward",
    "softmax",
    "softmax_backward",
    "transposed",
    "transposed_product",
    "weighted_max",
    "weighted_max_backward",
    "weighted_sum",
    "weighted_sum_backward",
    "with_loops",
]
