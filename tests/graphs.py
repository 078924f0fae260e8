"""Small graphs, and comparisons of outputs and gradients."""

import torch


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
