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
    near = np.zeros((nodes, 2))  # These are 1 / log(degree) and 1 / degree.
    far = np.zeros((nodes, 3))  # These are the ways there, their flow, and 1 / √degree or else 0.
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
                near[w, 0] = 1 / math.log(max(w_degree, 2))
                near[w, 1] = 1 / w_degree
                if w_degree > hub:
                    continue
                share = 1 / math.sqrt(w_degree)
                for z in neighbours[offsets[w] : offsets[w] + w_degree]:
                    if two_steps_from[z] != run:
                        two_steps_from[z] = run
                        z_degree = _degree(offsets, times, z, limit)
                        is_inner = z != u and z_degree <= hub
                        far[z, 0] = far[z, 1] = 0
                        far[z, 2] = is_inner / math.sqrt(z_degree)
                    far[z, 0] += 1
                    far[z, 1] += share
        is_linked = one_step_from[v] == run
        ways_through_v = 1 if is_linked and v_degree <= hub else 0
        flow_through_v = ways_through_v / math.sqrt(max(v_degree, 1))
        common = adamic_adar = allocation = ways = flow = 0.0
        for z in neighbours[offsets[v] : offsets[v] + v_degree]:
            is_common = one_step_from[z] == run  # A branch on it would often be mispredicted.
            common += is_common
            adamic_adar += is_common * near[z, 0]
            allocation += is_common * near[z, 1]
            if two_steps_from[z] == run and far[z, 2]:
                ways += far[z, 0] - ways_through_v
                flow += max(far[z, 1] - flow_through_v, 0) * far[z, 2]
        out[pair, :5] = common, adamic_adar, allocation, ways, flow
        out[pair, 5] = u_degree - is_linked
        out[pair, 6] = v_degree - is_linked
    return out


@lazily_compiled(_INTS, _TIMES, numba.int64, numba.int64, _TIMES)
def degrees_at(offsets: Array, times: Array, first: int, stop: int, limits: Array) -> Array:
    """For each limit, count the neighbours that the nodes from `first` to `stop` had by then."""
    out = np.empty((len(limits), stop - first), np.float32)
    for node in range(first, stop):
        for row in range(len(limits)):
            out[row, node - first] = _degree(offsets, times, node, limits[row])
    return out


@lazily_compiled(
    _INTS, _INTS, _TIMES, _INTS, _TIMES, numba.int64, _TIMES, numba.int64, numba.float32[:, ::1]
)
def add_nearness(
    offsets: Array,
    neighbours: Array,
    times: Array,
    us: Array,
    limits: Array,
    hub: int,
    factors: Array,
    first: int,
    out: Array,
) -> None:
    """Add two of the sums of `count_paths`, from each u to the nodes from `first` on.

    They are the Adamic-Adar index and the weighted paths of three, each times one of the `factors`.
    The cells of u and of its neighbours mean nothing.
    """
    nodes = len(offsets) - 1
    stop = first + out.shape[1]
    flow = np.zeros(nodes)
    reached = np.empty(nodes, np.int64)
    for row in range(len(us)):
        u, limit = us[row], limits[row]
        found = 0
        for w in neighbours[offsets[u] : offsets[u] + _degree(offsets, times, u, limit)]:
            w_degree = _degree(offsets, times, w, limit)
            of_w = neighbours[offsets[w] : offsets[w] + w_degree]
            if factors[0]:
                gain = factors[0] / math.log(max(w_degree, 2))
                for z in of_w:
                    if first <= z < stop:
                        out[row, z - first] += gain
            if factors[1] and w_degree <= hub:
                share = 1 / math.sqrt(w_degree)
                for z in of_w:
                    if flow[z] == 0:
                        reached[found] = z
                        found += 1
                    flow[z] += share
        for z in reached[:found]:
            z_degree = _degree(offsets, times, z, limit)
            if z != u and z_degree <= hub:
                gain = factors[1] * flow[z] / math.sqrt(z_degree)
                for v in neighbours[offsets[z] : offsets[z] + z_degree]:
                    if first <= v < stop:
                        out[row, v - first] += gain
            flow[z] = 0
