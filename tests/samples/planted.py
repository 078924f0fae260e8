"""Whole graphs whose label is one piece of their shape."""

import networkx as nx
import numpy as np
import polars as pl


def tables(graphs, labels):
    rows = [(k, u, v) for k, graph in enumerate(graphs) for u, v in graph.edges]
    edges = pl.DataFrame(rows, ["graph", "source", "target"], orient="row")
    return {"graphs": pl.DataFrame({"graph": range(len(graphs)), "y": labels}), "edges": edges}


def twins(pairs=100):
    """One long ring or two short ones, with the same tails. WL cannot tell which."""
    random, graphs = np.random.default_rng(0), []
    for _ in range(pairs):
        half = int(random.integers(3, 7))
        tails = random.integers(3, size=half)
        for rings in [2 * half], [half, half]:
            graph = nx.disjoint_union_all(map(nx.cycle_graph, rings))
            for node in range(2 * half):
                nx.add_path(graph, [node, *range(len(graph), len(graph) + tails[node % half])])
            graphs.append(graph)
    return tables(graphs, ["one", "two"] * pairs)


def motifs(number=200):
    """A random tree, joined to a house or a ring on the nodes 0 to 4."""
    random, graphs = np.random.default_rng(0), []
    for k in range(number):
        tree = nx.barabasi_albert_graph(15, 1, seed=k)
        graphs.append(nx.disjoint_union(nx.cycle_graph(5) if k % 2 else nx.house_graph(), tree))
        graphs[-1].add_edge(int(random.integers(5)), int(random.integers(5, 20)))
    return tables(graphs, ["house", "ring"] * (number // 2))
