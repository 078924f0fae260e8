"""The differentiable primitives that layers are written in."""

from vicinal.kernels.memory import empty_cache
from vicinal.ops.activation import Activation
from vicinal.ops.aggregation import aggregate, segment_reduce
from vicinal.ops.contraction import fixed_point
from vicinal.ops.edges import edge_dot, edge_softmax

__all__ = [
    "Activation",
    "aggregate",
    "edge_dot",
    "edge_softmax",
    "empty_cache",
    "fixed_point",
    "segment_reduce",
]
