"""Every kernel in plain PyTorch: the specification, the test oracle, and the path for any device.

Node arrays are [nodes, heads * channels], head-major. Per-arc arrays are [arcs, heads], in the
order that `Csr.arcs` points into; a `weight` of None is 1 on every arc. Backward kernels that take
`transpose` walk the arcs by source. `precision` says which arrays may have 16 bits; the maxima
and the softmaxes take none.
"""

from vicinal.kernels.reference.activation import activate, activate_backward
from vicinal.kernels.reference.aggregation import (
    edge_dot,
    weighted_max,
    weighted_max_backward,
    weighted_sum,
    weighted_sum_backward,
)
from vicinal.kernels.reference.attention import (
    additive_softmax,
    additive_softmax_backward,
    attend,
    attend_backward,
    softmax,
    softmax_backward,
)
from vicinal.kernels.reference.dense import (
    activated_product,
    column_sums,
    product,
    transposed,
    transposed_product,
)
from vicinal.kernels.reference.indexing import (
    compress,
    fingerprint,
    gather_rows,
    group_by,
    grouped,
    with_loops,
)
from vicinal.kernels.reference.messages import (
    rectified_dot,
    rectified_dot_backward,
    rectified_sum,
    rectified_sum_backward,
)
from vicinal.kernels.reference.norms import (
    batch_norm,
    batch_norm_backward,
    layer_norm,
    layer_norm_backward,
    moments,
)
from vicinal.kernels.reference.perceptron import residual_perceptron, residual_perceptron_backward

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
