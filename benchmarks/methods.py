"""Times the methods that learn nothing beside their usual libraries, and checks that they agree.

python -m benchmarks.methods DATA [--only hashing ...]
"""

import argparse
import multiprocessing
import warnings
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from scipy import sparse

from benchmarks.timing import median_ms, memory_mb, reset_peak_memory
from benchmarks.workloads import facebook_pages
from vicinal import Graph, spectral, wl
from vicinal.models import FixedPointGNN

ROUNDS = 3


def report(work: str, peer: str, ours: float, theirs: float) -> None:
    print(f"| {work} | {ours:,.0f} | {peer} | {theirs:,.0f} | {theirs / ours:.1f}× |", flush=True)


def nci1(data: Path) -> tuple[wl.LabelledGraph, list[nx.Graph]]:
    with zipfile.ZipFile(data / "nci1/NCI1.zip") as archive:
        arcs, owner, labels = (
            np.loadtxt(archive.open(f"NCI1//NCI1_{part}.txt"), int, delimiter=",") - 1
            for part in ("A", "graph_indicator", "node_labels")
        )
    graphs = [nx.Graph() for _ in range(owner.max() + 1)]
    for node, (graph, label) in enumerate(zip(owner.tolist(), labels.tolist(), strict=True)):
        graphs[graph].add_node(node, label=label)
    for a, b in arcs.tolist():
        graphs[owner[a]].add_edge(a, b)
    batch = Graph.from_edge_index(torch.tensor(arcs.T), batch=torch.tensor(owner))
    return wl.LabelledGraph(batch, labels), graphs


def hashing(data: Path) -> None:
    batch, graphs = nci1(data)

    def ours() -> list[str]:
        return wl.graph_hashes(batch, rounds=ROUNDS)

    def theirs() -> list[str]:
        return [nx.weisfeiler_lehman_graph_hash(g, None, "label", ROUNDS) for g in graphs]

    a, b = ours(), theirs()
    assert len(set(a)) == len(set(b)) == len(set(zip(a, b, strict=True)))  # the same classes
    report("WL hashes of NCI1", "NetworkX", median_ms(ours), median_ms(theirs))


def kernel(data: Path) -> None:
    import grakel

    batch, graphs = nci1(data)
    inputs = [[nx.to_dict_of_lists(g), dict(g.nodes("label"))] for g in graphs]

    def ours() -> np.ndarray:
        return wl.SubtreeKernel(ROUNDS, normalize=False).fit_transform(batch)

    def theirs() -> np.ndarray:
        return grakel.WeisfeilerLehman(n_iter=ROUNDS).fit_transform(inputs)

    np.testing.assert_array_equal(ours(), theirs())
    report("Subtree kernel of NCI1", "GraKeL", median_ms(ours), median_ms(theirs))


def filtering(data: Path) -> None:
    import pygsp

    edges = facebook_pages(data).edge_index
    graph = Graph.from_edge_index(edges)
    matrix = sparse.csr_matrix((np.ones(graph.num_edges), tuple(edges.numpy())))
    peer = pygsp.graphs.Graph(matrix, lap_type="normalized")
    peer.estimate_lmax("bounds")
    heat = pygsp.filters.Filter(peer, lambda values: np.exp(-5 * values))
    for signals in 1, 32:
        x = torch.randn(graph.num_nodes, signals, dtype=torch.float64)

        def ours(x: torch.Tensor = x) -> torch.Tensor:
            return spectral.chebyshev_filter(
                x, graph, lambda v: (-5 * v).exp(), normalization="sym"
            )

        def theirs(x: torch.Tensor = x) -> np.ndarray:
            return heat.filter(x.numpy(), order=30)

        np.testing.assert_allclose(ours().squeeze(), theirs(), atol=1e-9)
        work = f"Chebyshev filter of order 30 on facebook-pages, {signals} wide"
        report(work, "PyGSP", median_ms(ours), median_ms(theirs))


def ranking(_data: Path) -> None:
    """Each side's error is measured, since their tolerances mean different things."""
    import igraph
    from sknetwork.ranking import PageRank

    nodes, arcs, random = 1_000_000, 10_000_000, np.random.default_rng(0)
    popularity = random.permutation(np.arange(1, nodes + 1) ** -0.8)
    # No node dangles, since scikit-network treats those in another way.
    ends = np.arange(arcs) % nodes, random.choice(nodes, arcs, p=popularity / popularity.sum())
    graph = Graph.from_edge_index(torch.tensor(np.stack(ends)), nodes)
    exact = spectral.pagerank(graph, tolerance=1e-13).numpy()
    matrix = sparse.csr_matrix((np.ones(arcs), ends), shape=(nodes, nodes))
    linked = igraph.Graph(nodes, np.stack(ends, axis=1), directed=True)
    peers = {
        "scikit-network": lambda: PageRank(n_iter=1000, tol=1e-8).fit_predict(matrix),
        "igraph": linked.pagerank,
    }
    for name, theirs in peers.items():
        error = max(np.abs(np.array(theirs()) - exact).sum(), 1e-12)
        assert error < 1e-6

        def ours(error: float = error) -> torch.Tensor:
            return spectral.pagerank(graph, tolerance=error)

        work = f"PageRank on 10 million arcs, to an L1 error of {error:.0e}"
        report(work, name, median_ms(ours), median_ms(theirs))


def fixed_point_peak(data: Path, steps: int, gradient: str) -> float:
    work = facebook_pages(data)
    x, graph = torch.randn(len(work.x), 64), Graph.from_edge_index(work.edge_index)
    FixedPointGNN(64, 64, 4, steps=2)(x, graph).sum().backward()
    loaded = reset_peak_memory()
    FixedPointGNN(64, 64, 4, steps=steps, gradient=gradient)(x, graph).sum().backward()
    return memory_mb("VmHWM") - loaded


def memory(data: Path) -> None:
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for gradient in "implicit", "unrolled":
            few, many = (
                pool.submit(fixed_point_peak, data, n, gradient).result() for n in (20, 200)
            )
            print(f"\nFixed point, {gradient}: {few:.0f} MB at 20 steps, {many:.0f} MB at 200.")


def main() -> None:
    parts = {each.__name__: each for each in (hashing, kernel, filtering, ranking, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Work | Vicinal, ms | Peer | Peer, ms | Ratio |\n|---|---|---|---|---|")
    for name in options.only:
        parts[name](options.data)


if __name__ == "__main__":
    main()
