"""Builds the graph layers of a network from its settings."""

from dataclasses import replace
from typing import Any

from vicinal.errors import InputError
from vicinal.models import DMPNN, GNN, FixedPointGNN
from vicinal.models.factories import Factory
from vicinal.registry import imported
from vicinal.settings import Settings
from vicinal.spectral import FourierBasis

_RESIDUALS: dict[str, bool | str] = {"none": False, "plain": True, "linear": "linear"}


def build_backbone(
    settings: Settings, in_channels: int, out_channels: int, edge_channels: Any
) -> GNN | FixedPointGNN:
    """In a typed graph, `edge_channels` lists each relation's three names and its width."""
    if settings.spec.needs_edge_features and edge_channels is None:
        raise InputError(
            f"{settings.model} needs features or weights on the edges. Without any, use gin."
        )
    return imported(settings.spec.backbone)(settings, in_channels, out_channels, edge_channels)


def build_stack(
    settings: Settings,
    in_channels: int,
    out_channels: int,
    edge_channels: Any,
    basis: FourierBasis | None = None,
    conv: Factory | None = None,
) -> GNN:
    """Stack the layers that `GNN` knows by the model's name, or else a user's `conv`."""
    relations = None
    if isinstance(edge_channels, list):
        edge_channels = {tuple(names): width for *names, width in edge_channels}
        relations = list(edge_channels)
    return GNN(
        settings.model if conv is None else conv,
        in_channels,
        settings.hidden,
        out_channels,
        num_layers=settings.layers,
        dropout=settings.dropout,
        input_dropout=settings.input_dropout or 0.0,
        heads=settings.heads,
        activation=settings.activation,
        attention_dropout=settings.attention_dropout,
        value_dropout=settings.value_dropout,
        residual=_RESIDUALS[settings.residual],
        norm=_unless_none(settings.norm),
        input_linear=settings.input_linear,
        output_linear=settings.output_linear,
        jumping_knowledge=_unless_none(settings.jumping_knowledge),
        aggr=settings.aggr,
        edge_dim=edge_channels,
        scope=settings.scope,
        order=settings.order,
        basis=basis,
        knots=settings.knots or None,
        relations=relations,
    )


def build_perceptron(
    settings: Settings, in_channels: int, out_channels: int, edge_channels: Any
) -> GNN:
    return build_stack(replace(settings, model="mlp"), in_channels, out_channels, edge_channels)


def build_fixed_point(
    settings: Settings, in_channels: int, out_channels: int, edge_channels: int | None
) -> FixedPointGNN:
    return FixedPointGNN(
        in_channels,
        settings.hidden,
        out_channels,
        dropout=settings.dropout,
        input_dropout=settings.input_dropout or 0.0,
        edge_dim=edge_channels,
        modulus=settings.modulus,
        steps=settings.unroll or None,
        gradient="unrolled" if settings.unroll else "implicit",
    )


def build_dmpnn(
    settings: Settings, in_channels: int, out_channels: int, edge_channels: int | None
) -> DMPNN:
    return DMPNN(
        in_channels,
        settings.hidden,
        out_channels,
        num_layers=settings.layers,
        edge_dim=edge_channels,
        dropout=settings.dropout,
    )


def _unless_none(choice: str) -> str | None:
    return None if choice == "none" else choice
