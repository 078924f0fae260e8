"""Small graphs, and comparisons of outputs and gradients."""

import torch

from vicinal import Graph


def messy_edges(sources=23, destinations=23, arcs=120):
    """Unsorted arcs with repeats, repeated self-loops, a hub, and nodes that nothing reaches."""
    edges = torch.stack([torch.randint(sources, (arcs,)), torch.randint(destinations - 3, (arcs,))])
    edges[1, : arcs // 4] = 2
    return torch.cat([edges, torch.tensor([[1, 1, 4, 0, 0], [1, 1, 4, 5, 5]])], dim=1)


def output_and_gradients(function, inputs):
    """`function()` and the gradients for `inputs` of one fixed, uneven sum of its cells."""
    out = function()
    cotangent = torch.arange(out.numel(), dtype=out.dtype).sin().view(out.shape)
    return out, torch.autograd.grad(out, inputs, cotangent, materialize_grads=True)


def undirected(edges, nodes=None):
    arcs = torch.as_tensor(edges, dtype=torch.long).view(-1, 2).T
    return Graph.from_edge_index(torch.cat([arcs, arcs.flip(0)], dim=1), nodes)


def path(nodes):
    return undirected([(k, k + 1) for k in range(nodes - 1)], nodes)


def cycle(nodes):
    return undirected([(k, (k + 1) % nodes) for k in range(nodes)])


def weighted_graph(nodes=12, share=0.4):
    """An undirected graph, its float64 weights, and its dense matrix."""
    upper = (torch.rand(nodes, nodes).double() * (torch.rand(nodes, nodes) < share)).triu(1)
    a = upper + upper.T
    return Graph.from_edge_index(a.nonzero().T.flip(0), nodes), a[a != 0], a


def dense(graph, weight=None):
    """Rows are destinations."""
    weight = torch.ones(graph.num_edges, dtype=torch.float64) if weight is None else weight
    a = weight.new_zeros(graph.num_nodes, graph.num_nodes)
    return a.index_put(tuple(graph.edge_index.flip(0)), weight, accumulate=True)


def renumbered(graph, order):
    """Node k of the result is node order[k]."""
    return Graph.from_edge_index(order.argsort()[graph.edge_index], graph.num_nodes)


DECALIN = undirected([*((k, (k + 1) % 10) for k in range(10)), (0, 5)])
BICYCLOPENTYL = undirected([*((k, k // 5 * 5 + (k + 1) % 5) for k in range(10)), (0, 5)])
