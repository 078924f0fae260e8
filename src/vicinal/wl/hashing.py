"""Graph hashes that can be stored."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from vicinal.wl.labelled import Graphs, Ints, Labels, pack
from vicinal.wl.refinement import Partition, check_rounds

_HEX_DIGITS = 32


def graph_hashes(graphs: Graphs, *, rounds: int | None = None) -> list[str]:
    """Return a hash of each graph, which is the same in any process, batch or node order.

    Graphs get the same hash when `compare`, with the same `rounds`, does not distinguish them.
    Others collide only by accident. The hash is not cryptographic.

    Args:
        graphs: A graph, a batch or a list of graphs, in the forms that `vicinal.wl` lists.
        rounds: The number of rounds. By default, refinement goes on until no class splits.

    Returns:
        A string of 32 hexadecimal digits for each graph.
    """
    from vicinal.kernels.cpu.colours import digest

    check_rounds(rounds)
    packed = pack(graphs, independently=True)
    num_graphs = len(packed.sizes)
    graph_of_node = packed.graph_of_node()
    node_hashes = _label_hashes(packed.nodes)
    if rounds is None:
        # The order of a graph's stable colours does not depend on the other graphs in the batch.
        # One round on their ranks then records how its colour classes are joined.
        colours = Partition(packed).advance(None).colours()
        ranks = _ranks_within_graphs(colours, graph_of_node, num_graphs)
        node_hashes = node_hashes ^ ranks.astype(np.uint64)[:, None]
        rounds = 1
    words = digest(
        packed.sources,
        packed.destinations,
        node_hashes,
        _label_hashes(packed.edges),
        graph_of_node,
        num_graphs,
        rounds,
    )
    text = words.astype(">u8").tobytes().hex()
    return [text[start : start + _HEX_DIGITS] for start in range(0, len(text), _HEX_DIGITS)]


def _ranks_within_graphs(colours: Ints, graph_of_node: Ints, num_graphs: int) -> Ints:
    """Return the rank of each node's colour among the distinct colours of its own graph."""
    num_nodes = len(colours)
    distinct, ranks = np.unique(graph_of_node * num_nodes + colours, return_inverse=True)
    first_ranks = np.searchsorted(distinct, np.arange(num_graphs) * num_nodes)
    return ranks - first_ranks[graph_of_node]


def _label_hashes(labels: Labels) -> NDArray[np.uint64]:
    """Return a hash of two 64-bit words for each node's or each arc's label."""
    digests = (hashlib.blake2b(ascii(value).encode(), digest_size=16) for value in labels.values)
    words = np.frombuffer(b"".join(each.digest() for each in digests), "<u8").reshape(-1, 2)
    return words.take(labels.codes, axis=0)
