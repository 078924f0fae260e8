"""From a job's options to its network."""

from typing import Any

from torch import nn

from vicinal.errors import InputError
from vicinal.models.backbones import BACKBONES, FEATURES, WEIGHTS
from vicinal.models.fixed_point import FixedPointGNN
from vicinal.models.gnn import GNN
from vicinal.options import Architecture
from vicinal.spectral import FourierBasis

# Where a model needs other defaults than `Architecture`'s.
_SUMS = {"norm": "batch", "output_linear": True}  # sums grow with the degree
MODEL_DEFAULTS: dict[str, dict[str, Any]] = {
    "gin": _SUMS,
    "gine": _SUMS | {"input_linear": True},
    "mpnn": {"input_linear": True, "output_linear": True},  # narrow messages
    # Gains for every feature would be too many, and the residual keeps the high frequencies.
    "spectral": {"input_linear": True, "output_linear": True, "residual": "plain"},
    "fixed-point": {"hidden": 32},
}


def edge_inputs(options: Architecture) -> set[str]:
    """What the network can use of the values on edges."""
    if options.model == "fixed-point":
        return {WEIGHTS, FEATURES}
    if options.model == "transformer" and options.scope == "graph":
        return set()
    return set(filter(None, [BACKBONES[options.model].edge_input]))


def build_network(
    options: Architecture,
    in_channels: int,
    out_channels: int,
    edge_channels: int | None,
    basis: FourierBasis | None = None,
) -> nn.Module:
    def unless_none(choice: str) -> str | None:
        return None if choice == "none" else choice

    if options.model == "gine" and edge_channels is None:
        raise InputError("gine needs features or weights on the edges. Without any, use gin.")
    widths = in_channels, options.hidden, out_channels
    shared: dict[str, Any] = {
        "dropout": options.dropout,
        "input_dropout": options.input_dropout or 0.0,
        "edge_dim": edge_channels,
    }
    if options.model == "fixed-point":
        gradient = "unrolled" if options.unroll else "implicit"
        return FixedPointGNN(
            *widths,
            **shared,
            modulus=options.modulus,
            steps=options.unroll or None,
            gradient=gradient,
        )
    residuals: dict[str, bool | str] = {"none": False, "plain": True, "linear": "linear"}
    return GNN(
        options.model,
        *widths,
        **shared,
        num_layers=options.layers,
        heads=options.heads,
        activation=options.activation,
        attention_dropout=options.attention_dropout,
        value_dropout=options.value_dropout,
        residual=residuals[options.residual],
        norm=unless_none(options.norm),
        input_linear=options.input_linear,
        output_linear=options.output_linear,
        jumping_knowledge=unless_none(options.jumping_knowledge),
        aggr=options.aggr,
        scope=options.scope,
        order=options.order,
        basis=basis,
        knots=options.knots or None,
    )
