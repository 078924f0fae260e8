"""One network with one set of weights, in Vicinal and in each peer's fastest usual set-up."""

import copy
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import vicinal
from benchmarks.workloads import DROPOUT, HEADS, Workload

# These are the residual networks that auto trains.
_RESIDUAL = {"residual": "linear", "input_linear": True, "output_linear": True, "dropout": 0.2}
_RESIDUAL_NORMS = {"residual-gcn": "batch", "residual-sage": "layer", "residual-gat": "batch"}
MODELS = "gcn", "sage", "gat", *_RESIDUAL_NORMS
OTHER_MODELS = "gin", "cheb", "gatv2", "transformer"

Call = Callable[[nn.Module, Tensor, Any], Tensor]


class Stack(nn.Module):
    """Layer, ReLU, dropout, as a peer's examples write it."""

    def __init__(self, convs: list[nn.Module], call: Call) -> None:
        super().__init__()
        self.convs = nn.ModuleList(convs)
        self.call = call

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        for conv in self.convs[:-1]:
            x = nn.functional.dropout(self.call(conv, x, graph).relu(), DROPOUT, self.training)
        return self.call(self.convs[-1], x, graph)


class ResidualStack(Stack):
    """Layer plus a linear skip, norm, ReLU, dropout, with the other weights of our network."""

    def __init__(self, convs: list[nn.Module], call: Call, network: Any) -> None:
        super().__init__(convs, call)
        self.input = plain(network.input)
        self.skips = nn.ModuleList(map(plain, network.skips))
        self.norms = copy.deepcopy(network.norms)
        self.output = plain(network.output)
        self.drop = nn.Dropout(_RESIDUAL["dropout"])

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        x = self.drop(self.input(x).relu())
        for conv, skip, norm in zip(self.convs, self.skips, self.norms, strict=True):
            x = self.drop(norm(self.call(conv, x, graph) + skip(x)).relu())
        return self.output(x)


def plain(linear: Any) -> nn.Linear:
    """Copy one of Vicinal's linear maps into PyTorch's."""
    twin = nn.Linear(*reversed(linear.weight.shape))
    twin.load_state_dict(linear.state_dict())
    return twin


def _stack(network: Any, convert: Callable[[Any], nn.Module], call: Call) -> Stack:
    convs = list(map(convert, network.convs))
    return ResidualStack(convs, call, network) if network.skips else Stack(convs, call)


def ours(model: str, work: Workload) -> tuple[nn.Module, Any]:
    return _network(model, work), vicinal.Graph.from_edge_index(work.edge_index, len(work.x))


def pyg(model: str, work: Workload, csr: bool) -> tuple[nn.Module, Any]:
    import torch_geometric.nn as layers
    from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

    network = _network(model, work)
    model = model.removeprefix("residual-")

    def convert(conv: Any) -> nn.Module:
        if model == "gin":
            return layers.GINConv(conv.nn)
        widths = conv.in_channels, conv.out_channels
        if model in ("gat", "gatv2"):
            return getattr(layers, type(conv).__name__)(*widths, conv.heads, add_self_loops=False)
        if model == "transformer":
            return layers.TransformerConv(*widths, conv.heads)
        if model == "cheb":
            return layers.ChebConv(*widths, len(conv.lins))
        return layers.GCNConv(*widths, cached=True) if model == "gcn" else layers.SAGEConv(*widths)

    stack = _stack(network, convert, lambda f, x, graph: f(x, graph))
    stack.load_state_dict(network.state_dict())
    nodes, edges = len(work.x), work.edge_index
    if model in ("gat", "gatv2"):  # once, and not in every call
        edges, _ = add_self_loops(edges, num_nodes=nodes)
    return stack, to_torch_csr_tensor(edges.flip(0), size=nodes) if csr else edges


def dgl(model: str, work: Workload) -> tuple[nn.Module, Any]:
    os.environ["DGLBACKEND"] = "pytorch"
    import dgl
    import dgl.nn as layers

    network = _network(model, work)
    model = model.removeprefix("residual-")

    def convert(conv: Any) -> nn.Module:
        if model == "gin":
            return layers.GINConv(conv.nn, "sum")
        widths = conv.in_channels, conv.out_channels
        if model == "gcn":
            layer, weights = layers.GraphConv(*widths), {"weight": conv.lin.weight.T}
            weights["bias"] = conv.bias
        elif model == "sage":
            layer, weights = layers.SAGEConv(*widths, "mean"), {"fc_self.bias": conv.lin_l.bias}
            weights |= {"fc_neigh.weight": conv.lin_l.weight, "fc_self.weight": conv.lin_r.weight}
        elif model == "cheb":
            layer = layers.ChebConv(*widths, len(conv.lins), activation=None)
            weights = {"linear.weight": torch.cat([lin.weight for lin in conv.lins], dim=1)}
            weights["linear.bias"] = conv.bias
        elif model == "gatv2":
            layer, weights = layers.GATv2Conv(*widths, conv.heads), {"attn": conv.att}
            weights |= conv.lin_l.state_dict(prefix="fc_src.") | conv.lin_r.state_dict(
                prefix="fc_dst."
            )
        elif model == "transformer":
            return DGLTransformer(conv)
        else:
            layer, weights = layers.GATConv(*widths, conv.heads), {"fc.weight": conv.lin.weight}
            weights |= {"attn_l": conv.att_src, "attn_r": conv.att_dst, "bias": conv.bias}
        layer.load_state_dict(weights)
        return layer

    graph = dgl.graph(tuple(work.edge_index), num_nodes=len(work.x), idtype=torch.int32)
    graph = graph.add_self_loop() if model in ("gcn", "gat", "gatv2") else graph
    graph.create_formats_()
    extra = {"lambda_max": [2]} if model == "cheb" else {}
    return _stack(network, convert, lambda f, x, graph: f(graph, x, **extra).flatten(1)), graph


class DGLTransformer(nn.Module):
    """DGL has no such layer, so this is the usual way to write one with its fused operations."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.heads, self.maps = conv.heads, nn.ModuleList()
        for each in conv.lin_query, conv.lin_key, conv.lin_value, conv.lin_skip:
            self.maps.append(nn.Linear(conv.in_channels, each.out_channels))
            self.maps[-1].load_state_dict(each.state_dict())

    def forward(self, graph: Any, x: Tensor) -> Tensor:
        from dgl import ops

        q, k, v, own = (f(x).unflatten(1, (self.heads, -1)) for f in self.maps)
        alpha = ops.edge_softmax(graph, ops.u_dot_v(graph, k, q) / q.shape[2] ** 0.5)
        return own + ops.u_mul_e_sum(graph, v, alpha)


def _network(model: str, work: Workload) -> Any:
    torch.manual_seed(0)
    widths = work.x.shape[1], work.hidden, work.classes
    norm = _RESIDUAL_NORMS.get(model)
    options = _RESIDUAL | {"norm": norm} if norm else {"dropout": DROPOUT}
    conv = model.removeprefix("residual-")
    return vicinal.models.GNN(conv, *widths, num_layers=work.num_layers, heads=HEADS, **options)


CONTENDERS = {
    "Vicinal": ours,
    "PyG list": partial(pyg, csr=False),
    "PyG CSR": partial(pyg, csr=True),
    "DGL": dgl,
}
UNSUPPORTED = {("PyG CSR", "cheb")}
