"""Layers and networks behind one signature, for the tests of export and of transforms."""

import torch
from torch.nn import Linear, Sequential, Tanh

from tests.graphs import messy_edges
from vicinal import nn, ops
from vicinal.models import GNN

WIDTH = 4
EDGE_WIDTH = 3


class Call(torch.nn.Module):
    """Calls a layer on x and the graph, and on the values on edges that it names."""

    def __init__(self, layer, *names, **keywords):
        super().__init__()
        self.layer = layer
        self.names = names
        self.keywords = keywords
        with torch.no_grad():  # Biases and norms start at values that would hide their absence.
            for parameter in layer.parameters():
                parameter.add_(0.1 * torch.randn_like(parameter))

    def forward(self, x, graph, edge_weight, edge_attr):
        offered = {"edge_weight": edge_weight, "edge_attr": edge_attr}
        values = {name: offered[name] for name in self.names}
        return self.layer(x, graph, **values, **self.keywords)


class Primitives(torch.nn.Module):
    def forward(self, x, graph, edge_weight):
        heads = x.unflatten(1, (2, 2))
        alpha = ops.edge_softmax(ops.edge_dot(heads, heads, graph), graph)
        parts = [ops.aggregate(heads, graph, edge_weight=alpha).flatten(1)]
        segments = (x[:, 0] > 0).long() * 2  # Segment 1 is empty.
        for reduce in "sum", "mean", "max", "min":
            parts.append(ops.aggregate(x, graph, reduce, edge_weight=edge_weight))
            pooled = ops.segment_reduce(x, segments, reduce, num_segments=3)
            parts.append(pooled.index_select(0, segments // 2) / 10)
        return torch.cat(parts, 1)


class SideBySide(torch.nn.Module):
    """Several cases as one module, since each export has a fixed cost."""

    def __init__(self, *names):
        super().__init__()
        self.cases = torch.nn.ModuleDict({name: CASES[name]() for name in names})

    def forward(self, x, graph, edge_weight, edge_attr):
        return tuple(case(x, graph, edge_weight, edge_attr) for case in self.cases.values())


def perceptron(width=WIDTH):
    return Sequential(Linear(width, 5), Tanh(), Linear(5, 3))


def network(conv, *names, **options):
    return Call(GNN(conv, WIDTH, 6, 3, **options), *names)


W, E = "edge_weight", "edge_attr"
CASES = {
    "gcn": lambda: Call(nn.GCNConv(WIDTH, 3)),
    "gcn weighted": lambda: Call(nn.GCNConv(WIDTH, 5, improved=True), W),
    "gcn without loops": lambda: Call(nn.GCNConv(WIDTH, 3, add_self_loops=False, form="mean"), W),
    "sage": lambda: Call(nn.SAGEConv(WIDTH, 3)),
    "sage pool": lambda: Call(nn.SAGEConv(WIDTH, 3, "max", project=True, normalize=True)),
    "sage with self": lambda: Call(
        nn.SAGEConv(WIDTH, 3, ["mean", "sum", "max", "min"], include_self=True), W
    ),
    "gat": lambda: Call(nn.GATConv(WIDTH, 3, heads=2)),
    "gat with edges": lambda: Call(
        nn.GATConv(WIDTH, 3, 2, concat=False, edge_dim=EDGE_WIDTH, residual=True), E
    ),
    "gat without loops": lambda: Call(nn.GATConv(WIDTH, 1, 2, add_self_loops=False)),
    "gatv2": lambda: Call(nn.GATv2Conv(WIDTH, 3, 2, edge_dim=EDGE_WIDTH, fill_value=0.5), E),
    "gin": lambda: Call(nn.GINConv(perceptron(), eps=0.3)),
    "gine": lambda: Call(nn.GINEConv(perceptron(), train_eps=True, edge_dim=EDGE_WIDTH), E, W),
    "transformer": lambda: Call(nn.TransformerConv(WIDTH, 3, 2, beta=True, edge_dim=EDGE_WIDTH), E),
    "message": lambda: Call(
        nn.MessageConv(perceptron(2 * WIDTH + EDGE_WIDTH), perceptron(WIDTH + 3), aggr="max"), E, W
    ),
    "cheb": lambda: Call(nn.ChebConv(WIDTH, 3, 3), W),
    "cheb unnormalised": lambda: Call(nn.ChebConv(WIDTH, 5, 3, normalization=None)),
    "cheb with lambda": lambda: Call(nn.ChebConv(WIDTH, 3, 2, "rw"), lambda_max=1.5),
    "primitives": lambda: Call(Primitives(), W),
    "gcn network": lambda: network("gcn", W, norm="batch", residual="linear", input_linear=True),
    "sage network": lambda: network("sage", norm="layer", residual=True, jumping_knowledge="max"),
    "gat network": lambda: network(
        "gat", E, heads=2, edge_dim=EDGE_WIDTH, activation="elu", jumping_knowledge="cat"
    ),
    "gin network": lambda: network("gin", num_layers=3, norm="batch", residual=True),
    "mpnn network": lambda: network("mpnn", residual="linear"),
    "mlp network": lambda: network("mlp", residual=True, num_layers=3),
}


def inputs(nodes=23, arcs=60):
    """Return x, messy edges, their weights and their features. Without `arcs` there are none."""
    edges = messy_edges(nodes, nodes, arcs) if arcs else torch.zeros(2, 0, dtype=torch.long)
    edges = edges.clamp(max=nodes - 2)  # The last node is isolated.
    count = edges.shape[1]
    return torch.randn(nodes, WIDTH), edges, torch.rand(count), torch.randn(count, EDGE_WIDTH)


def is_on_kernels(out):
    """Whether any of our own autograd functions made `out`. The traced forms use none."""
    seen = set()
    waiting = [out.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting.extend(earlier for earlier, _ in node.next_functions)
    functions = (getattr(node, "_forward_cls", object) for node in seen)
    return any(function.__module__.startswith("vicinal.") for function in functions)
