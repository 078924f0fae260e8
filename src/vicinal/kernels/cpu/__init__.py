"""The CPU back end: threaded, vectorised Numba kernels."""

from vicinal.kernels.cpu.activation import activate, activate_backward
from vicinal.kernels.cpu.aggregation import (
    edge_dot,
    weighted_max,
    weighted_max_backward,
    weighted_sum,
    weighted_sum_backward,
)
from vicinal.kernels.cpu.dense import product, transposed_product
from vicinal.kernels.cpu.indexing import compress, fingerprint, gather_rows, group_by
from vicinal.kernels.cpu.messages import (
    rectified_dot,
    rectified_dot_backward,
    rectified_sum,
    rectified_sum_backward,
)
from vicinal.kernels.cpu.softmax import (
    additive_softmax,
    additive_softmax_backward,
    softmax,
    softmax_backward,
)

__all__ = [
    "activate",
    "activate_backward",
    "additive_softmax",
    "additive_softmax_backward",
    "compress",
    "edge_dot",
    "fingerprint",
    "gather_rows",
    "group_by",
    "product",
    "rectified_dot",
    "rectified_dot_backward",
    "rectified_sum",
    "rectified_sum_backward",
    "softmax",
    "softmax_backward",
    "transposed_product",
    "weighted_max",
    "weighted_max_backward",
    "weighted_sum",
    "weighted_sum_backward",
]
