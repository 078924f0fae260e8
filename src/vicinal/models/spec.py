"""From a job's options to its backbone."""

from typing import Any

from vicinal.errors import InputError
from vicinal.models.backbones import BACKBONES, FEATURES, WEIGHTS
from vicinal.models.fixed_point import FixedPointGNN
from vicinal.models.gnn import GNN
from vicinal.options import BASELINES, Architecture
from vicinal.spectral import FourierBasis

# These see one graph, with no types.
UNTYPED = ("spectral", "fixed-point", "gae", "vgae", "mlp", *BASELINES)


def edge_inputs(options: Architecture) -> set[str]:
    """What the network can use of the values on edges."""
    if options.model in BASELINES or (options.model, options.scope) == ("transformer", "graph"):
        return {WEIGHTS} if options.model == "label-propagation" else set()
    if options.model in BACKBONES:
        return set(filter(None, [BACKBONES[options.model].edge_input]))
    if options.model == "fixed-point":
        return {WEIGHTS, FEATURES}
    return {WEIGHTS} if options.model in ("gae", "vgae") else {FEATURES}


def reach(options: Architecture) -> int | None:
    """The rounds of WL refinement that bound what the network can tell apart. None is all."""
    if options.model in ("fixed-point", "spectral") or options.scope == "graph":
        return None
    hops = options.layers * {"cheb": options.order, "mlp": 0}.get(options.model, 1)
    sees_degrees = options.model in ("gcn", "cheb") or options.diffusion > 0
    return hops + options.diffusion + sees_degrees + 2 * (options.structure == "degrees")


def build_backbone(
    options: Architecture,
    in_channels: int,
    out_channels: int,
    edge_channels: int | list[Any] | None,
    basis: FourierBasis | None = None,
) -> GNN | FixedPointGNN:
    """In a typed graph, `edge_channels` lists each relation's three names and its width."""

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
    if isinstance(edge_channels, list):
        by_relation = {tuple(names): width for *names, width in edge_channels}
        shared |= {"relations": list(by_relation), "edge_dim": by_relation}
    if options.model == "fixed-point":
        gradient = "unrolled" if options.unroll else "implicit"
        steps = options.unroll or None
        return FixedPointGNN(
            *widths, **shared, modulus=options.modulus, steps=steps, gradient=gradient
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
