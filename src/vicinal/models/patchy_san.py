"""PATCHY-SAN, of Niepert, Ahmed and Kutzkov (2016)."""

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import Graph, resolve
from vicinal.graph.arguments import check_per_arc
from vicinal.graph.tracing import refuse_tracing
from vicinal.nn.heads import NodeHead
from vicinal.nn.linear import Linear, reset_all
from vicinal.ops.activation import RELU
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features, as_features, to_dense
from vicinal.ops.operators import per_head
from vicinal.wl import LabelledGraph, receptive_fields
from vicinal.wl.fields import Fields, check_fields

_SECOND_KERNEL = 10
_DENSE_CHANNELS = 128


class PatchySan(nn.Module):
    """PATCHY-SAN, of Niepert, Ahmed and Kutzkov (2016).

    It is a 1-D CNN along each graph's sequence of `vicinal.wl.receptive_fields`. The first
    convolution reads one field: its nodes' attributes in order and, with `edge_dim`, those of the
    edges between them. The second reads ten fields, and a dense layer gives the output.

    Args:
        in_channels: The width of the node features.
        out_channels: The width of the output.
        width: The number of fields in each graph. The paper uses the mean number of nodes.
        size: The number of nodes in each field.
        stride: The step between the fields' roots, in the ranking of the nodes.
        labelling: What the nodes are ranked by: "wl", "degree" or "betweenness".
        edge_dim: The width of the edge features, if there are any.
        hidden_channels: The width of the first convolution. The second has half as many channels.
        dropout: The dropout rate after the dense layer.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        width: int,
        size: int = 10,
        stride: int = 1,
        labelling: str = "wl",
        edge_dim: int | None = None,
        hidden_channels: int = 16,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        check_fields(width, size, stride, labelling)
        self.width = width
        self.size = size
        self.stride = stride
        self.labelling = labelling
        kernel = min(_SECOND_KERNEL, width)
        second_channels = max(hidden_channels // 2, 1)
        field_channels = size * in_channels + size**2 * (edge_dim or 0)
        self.first = Linear(field_channels, hidden_channels)
        self.second = nn.Conv1d(hidden_channels, second_channels, kernel)
        flat_channels = second_channels * (width - kernel + 1)
        self.head = NodeHead(
            flat_channels, out_channels, hidden_channels=_DENSE_CHANNELS, dropout=dropout
        )

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(
        self,
        x: Features,
        graph: Graph,
        edge_attr: Tensor | None = None,
        *,
        node_labels: Tensor | None = None,
    ) -> Tensor:
        """Compute each graph's output.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: A `Graph`, which may be a batch.
            edge_attr: The edge features, `[edges, edge_dim]`.
            node_labels: The initial colours for the ranking, as `[nodes]` integers.

        Returns:
            The outputs, `[graphs, out_channels]`.
        """
        refuse_tracing("PatchySan")
        x = to_dense(as_features(x))
        arcs, _ = resolve(graph, len(x))
        if edge_attr is not None:
            check_per_arc("edge_attr", edge_attr, arcs)
        key = "fields", self.width, self.size, self.stride, self.labelling
        fields = arcs.derive(key, lambda: self._fields(graph, node_labels), using=node_labels)
        return self.head(self._convolve(x, edge_attr, fields))

    def _fields(self, graph: Graph, node_labels: Tensor | None) -> Fields:
        return receptive_fields(
            LabelledGraph(graph, node_labels),
            width=self.width,
            size=self.size,
            stride=self.stride,
            labelling=self.labelling,
        )

    def _convolve(self, x: Tensor, edge_attr: Tensor | None, fields: Fields) -> Tensor:
        patches = _gather_fields(x, fields.nodes)
        if edge_attr is not None:
            edge_patches = _gather_fields(per_head(edge_attr).to(x), fields.arcs)
            patches = torch.cat([patches, edge_patches], dim=1)
        if not self.first.is_lazy and patches.shape[1] != self.first.in_channels:
            raise InputError("The features' widths are not the model's in_channels and edge_dim.")
        h = self.first(patches, RELU).unflatten(0, (-1, self.width))
        return self.second(h.transpose(1, 2)).relu().flatten(1)


def _gather_fields(rows: Tensor, index: Tensor) -> Tensor:
    """Concatenate the `rows` that each field lists. An index of -1 is padding, and gives zeros."""
    num_graphs, width, *_ = index.shape
    padded = torch.cat([rows.new_zeros(1, rows.shape[1]), rows])
    gathered = padded.index_select(0, index.flatten().to(rows.device) + 1)
    return gathered.view(num_graphs * width, -1)
