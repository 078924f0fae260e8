"""Graph hashes that can be stored."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from vicinal.wl.labelled import Graphs, Labels, pack
from vicinal.wl.refinement import Partition, check_rounds


def graph_hashes(graphs: Graphs, *, rounds: int | None = None) -> list[str]:
    """32 hexadecimal digits for each graph, the same in any process, batch and node order.

    Graphs get the same hash when `compare`, with the same `rounds`, does not distinguish them.
    Others collide only by accident; the hash is not cryptographic.
    """
    from vicinal.kernels.cpu.colours import digest

    check_rounds(rounds)
    packed = pack(graphs)
    owner = packed.graph_of_node()
    nodes = _words(packed.nodes)
    if rounds is None:
        # The order of a graph's stable colours owes nothing to its companions, and one round on
        # their ranks records how its classes are joined.
        colours = Partition(packed).advance(None).colours()
        distinct, rank = np.unique(owner * len(owner) + colours, return_inverse=True)
        rank -= np.searchsorted(distinct, np.arange(len(packed.sizes)) * len(owner))[owner]
        nodes = nodes ^ rank.astype(np.uint64)[:, None]
        rounds = 1
    arcs = packed.sources, packed.destinations
    words = digest(*arcs, nodes, _words(packed.edges), owner, len(packed.sizes), rounds)
    text = words.astype(">u8").tobytes().hex()
    return [text[start : start + 32] for start in range(0, len(text), 32)]


def _words(labels: Labels) -> NDArray[np.uint64]:
    digests = (hashlib.blake2b(ascii(value).encode(), digest_size=16) for value in labels.values)
    words = np.frombuffer(b"".join(each.digest() for each in digests), "<u8").reshape(-1, 2)
    return words.take(labels.codes, axis=0)
