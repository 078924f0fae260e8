"""Short paths between pairs of nodes. `tests/job/test_links.py` has the dense version."""

import numba
import numpy as np

from vicinal.kernels.cpu.jit import lazily_compiled
from vicinal.kernels.cpu.vector import Array

_INTS = numba.int64[::1]


@lazily_compiled(_INTS, _INTS, _INTS, _INTS, numba.int64)
def count_paths(offsets: Array, neighbours: Array, us: Array, vs: Array, hub: int) -> Array:
    """For pairs sorted by u, in an undirected graph without loops, as if u – v were no edge:

    common neighbours; their sums of 1 / log(degree) and 1 / degree; paths of three edges through
    no node of degree above `hub`, and their sum of 1 / √(product of the inner degrees); and the
    degrees of u and v.
    """
    degree = offsets[1:] - offsets[:-1]
    share, rarity = 1 / np.sqrt(degree), 1 / np.log(np.maximum(degree, 2))
    beside, reached = np.full(len(degree), -1), np.full(len(degree), -1)
    ways, flow, out = np.zeros(len(degree)), np.zeros(len(degree)), np.zeros((len(us), 7))
    for pair in range(len(us)):
        u, v = us[pair], vs[pair]
        if pair == 0 or u != us[pair - 1]:
            for w in neighbours[offsets[u] : offsets[u + 1]]:
                beside[w] = u
                for z in neighbours[offsets[w] : offsets[w + 1] if degree[w] <= hub else 0]:
                    if reached[z] != u:
                        reached[z], ways[z], flow[z] = u, 0, 0
                    ways[z] += 1
                    flow[z] += share[w]
        linked = beside[v] == u
        through_v = linked and degree[v] <= hub
        for z in neighbours[offsets[v] : offsets[v + 1]]:
            if beside[z] == u:
                out[pair, 0] += 1
                out[pair, 1] += rarity[z]
                out[pair, 2] += 1 / degree[z]
            if reached[z] == u and z != u and degree[z] <= hub:
                out[pair, 3] += ways[z] - through_v
                out[pair, 4] += max(flow[z] - through_v * share[v], 0) * share[z]
        out[pair, 5], out[pair, 6] = degree[u] - linked, degree[v] - linked
    return out
