"""Short paths between pairs of nodes. `tests/features/test_paths.py` has the dense version."""

import math

import numba
import numpy as np

from vicinal.kernels.cpu.jit import helper, lazily_compiled
from vicinal.kernels.cpu.sampling import position_after
from vicinal.kernels.cpu.vector import Array

_INTS = numba.int64[::1]
_TIMES = numba.float64[::1]


@helper
def _degree(offsets: Array, times: Array, node: int, limit: float) -> int:
    first = offsets[node]
    stop = offsets[node + 1]
    if stop > first and times[stop - 1] > limit:
        stop = position_after(times, first, stop, limit)
    return stop - first


@lazily_compiled(_INTS, _INTS, _TIMES, _INTS, _INTS, _TIMES, numba.int64)
def count_paths(
    offsets: Array, neighbours: Array, times: Array, us: Array, vs: Array, limits: Array, hub: int
) -> Array:
    """Count the paths between each u and v, over the edges dated no later than its limit.

    The graph is undirected and has no loops, and each node's neighbours are in order of time. Pairs
    are sorted by u and then by limit. The edge u – v is left out. The columns are: common
    neighbours; their sums of 1 / log(degree) and of 1 / degree; paths of three edges through no
    node of degree above `hub`; those paths' sum of 1 / √(product of the inner degrees); and the
    degrees of u and of v.
    """
    nodes = len(offsets) - 1
    # These hold the first pair of the run, with one u and one limit, that last marked each node.
    one_step_from = np.full(nodes, -1)
    two_steps_from = np.full(nodes, -1)
    ways = np.zeros(nodes)
    flow = np.zeros(nodes)
    out = np.zeros((len(us), 7))
    run = 0
    for pair in range(len(us)):
        u, v, limit = us[pair], vs[pair], limits[pair]
        u_degree = _degree(offsets, times, u, limit)
        v_degree = _degree(offsets, times, v, limit)
        if pair == 0 or u != us[pair - 1] or limit != limits[pair - 1]:
            run = pair
            for w in neighbours[offsets[u] : offsets[u] + u_degree]:
                one_step_from[w] = run
                w_degree = _degree(offsets, times, w, limit)
                if w_degree <= hub:
                    share = 1 / math.sqrt(w_degree)
                    for z in neighbours[offsets[w] : offsets[w] + w_degree]:
                        if two_steps_from[z] != run:
                            two_steps_from[z] = run
                            ways[z] = flow[z] = 0
                        ways[z] += 1
                        flow[z] += share
        is_linked = one_step_from[v] == run
        ways_through_v = 1 if is_linked and v_degree <= hub else 0
        flow_through_v = ways_through_v / math.sqrt(max(v_degree, 1))
        for z in neighbours[offsets[v] : offsets[v] + v_degree]:
            z_degree = _degree(offsets, times, z, limit)
            if one_step_from[z] == run:
                out[pair, 0] += 1
                out[pair, 1] += 1 / math.log(max(z_degree, 2))
                out[pair, 2] += 1 / z_degree
            if two_steps_from[z] == run and z != u and z_degree <= hub:
                out[pair, 3] += ways[z] - ways_through_v
                out[pair, 4] += max(flow[z] - flow_through_v, 0) / math.sqrt(z_degree)
        out[pair, 5] = u_degree - is_linked
        out[pair, 6] = v_degree - is_linked
    return out
