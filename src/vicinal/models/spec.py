"""From a job's options to its network."""

from typing import Any

from torch import nn

from vicinal.models.gnn import GNN
from vicinal.options import Architecture

# Where a model needs other defaults than `Architecture`'s. GIN's sums grow with the degree.
MODEL_DEFAULTS: dict[str, dict[str, Any]] = {"gin": {"norm": "batch", "output_linear": True}}


def build_network(
    options: Architecture, in_channels: int, out_channels: int, edge_channels: int | None
) -> nn.Module:
    def unless_none(choice: str) -> str | None:
        return None if choice == "none" else choice

    residuals: dict[str, bool | str] = {"none": False, "plain": True, "linear": "linear"}
    return GNN(
        options.model,
        in_channels,
        options.hidden,
        out_channels,
        num_layers=options.layers,
        dropout=options.dropout,
        heads=options.heads,
        activation=options.activation,
        input_dropout=options.input_dropout or 0.0,
        attention_dropout=options.attention_dropout,
        value_dropout=options.value_dropout,
        residual=residuals[options.residual],
        norm=unless_none(options.norm),
        input_linear=options.input_linear,
        output_linear=options.output_linear,
        jumping_knowledge=unless_none(options.jumping_knowledge),
        aggr=options.aggr,
        edge_dim=edge_channels,
    )
