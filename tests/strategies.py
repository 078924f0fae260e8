"""Inputs for property-based tests."""

import torch
from hypothesis import strategies as st

from vicinal import Graph


@st.composite
def small_graphs(draw, most=8):
    """Directed, with loops and repeats."""
    nodes = draw(st.integers(1, most))
    arcs = draw(st.lists(st.tuples(*[st.integers(0, nodes - 1)] * 2), max_size=2 * most))
    return Graph.from_edge_index(torch.tensor(arcs, dtype=torch.long).view(-1, 2).T, nodes)
