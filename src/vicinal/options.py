"""Every option of a job, declared once for the Python API and the command line."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

from vicinal.errors import InputError, check_choice

NODE_MODELS = (
    "sage",
    "gcn",
    "gat",
    "gatv2",
    "transformer",
    "gin",
    "gine",
    "mpnn",
    "cheb",
    "spectral",
    "fixed-point",
    "mlp",
)


def option(
    default: Any,
    text: str,
    *,
    choices: Collection[str] = (),
    within: tuple[float, float] | None = None,
) -> Any:
    return field(default=default, metadata={"help": text, "choices": choices, "within": within})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Options:
    """A dataclass of `option` fields, checked on creation."""

    def __post_init__(self) -> None:
        for each in fields(self):  # type: ignore[arg-type]
            value = getattr(self, each.name)
            if value is None and each.default is None:
                continue
            if each.metadata["choices"]:
                check_choice(flag(each.name), value, each.metadata["choices"])
            elif each.metadata["within"]:
                value = _number(each.name, value, each.type is int, *each.metadata["within"])
            elif each.type is bool:
                check_choice(flag(each.name), value, [True, False])
                value = bool(value)
            elif each.default == ():
                value = (value,) if isinstance(value, str | int) else value
                value = tuple(dict.fromkeys(map(str, value)))
            else:
                value = str(value)
            object.__setattr__(self, each.name, value)


def _number(name: str, value: Any, whole: bool, low: float, high: float) -> float:
    if not isinstance(value, Integral if whole else Real) or not low <= float(value) < high:
        bounds = f"at least {low}" + (f" and below {high}" if high < math.inf else "")
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{flag(name)} must be {kind}, {bounds}, not {value!r}.")
    return int(float(value)) if whole else float(value)


_RATE = 0, 1
_COUNT = 1, math.inf
_AMOUNT = 0, math.inf


@dataclass(frozen=True, kw_only=True)
class Layout(Options):
    """Where the graph is in the tables."""

    id: str | None = option(None, "The node table's id column.")
    source: str | None = option(None, "The column where each edge starts.")
    target: str | None = option(None, "The column where each edge ends.")
    weight: str | None = option(None, "The column of edge weights.")
    encoding: str = option("utf-8", "The encoding of text files.")


@dataclass(frozen=True, kw_only=True)
class Meaning(Options):
    """What the tables mean."""

    label_type: str | None = option(
        None, "What the labels are, if not as inferred.", choices=["class", "number"]
    )
    split_column: str | None = option(None, "A column of train, val or validation, and test.")
    ignore: tuple[str, ...] = option((), "A column to leave out. Repeat for several.")
    categorical: tuple[str, ...] = option((), "A column to read as categories. Repeat for several.")
    directed: bool = option(False, "Pass messages from source to target only.")


@dataclass(frozen=True, kw_only=True)
class Architecture(Options):
    """The network."""

    model: str = option("sage", "The kind of network.", choices=NODE_MODELS)
    hidden: int = option(64, "Channels in each hidden layer.", within=(1, 65536))
    layers: int = option(2, "Graph layers.", within=(1, 1024))
    heads: int = option(4, "Attention heads, which share the hidden channels.", within=_COUNT)
    activation: str = option("relu", "Between layers.", choices=["relu", "elu"])
    dropout: float = option(0.5, "Between layers.", within=_RATE)
    input_dropout: float | None = option(
        None, "On the features. By default --dropout if they are sparse, else 0.", within=_RATE
    )
    attention_dropout: float = option(0.0, "On attention weights.", within=_RATE)
    value_dropout: float = option(0.0, "On the messages that GAT weighs.", within=_RATE)
    residual: str = option("none", "Add each layer's input.", choices=["none", "plain", "linear"])
    norm: str = option("none", "After each hidden layer.", choices=["none", "batch", "layer"])
    input_linear: bool = option(False, "Put a linear map before the graph layers.")
    output_linear: bool = option(False, "Put a linear map after the graph layers.")
    jumping_knowledge: str = option(
        "none", "Predict from every layer's output.", choices=["none", "cat", "max"]
    )
    aggr: str | None = option(
        None,
        "How sage and mpnn (by default mean) or gcn (symmetric) combine neighbours.",
        choices=["mean", "sum", "max", "symmetric", "pool", "max-with-self"],
    )
    scope: str = option(
        "neighbours", "What transformer attends to.", choices=["neighbours", "graph"]
    )
    order: int = option(2, "Hops that each cheb layer reaches.", within=(0, 1024))
    frequencies: int = option(256, "The lowest eigenvectors that spectral keeps.", within=_COUNT)
    knots: int = option(8, "Learnt gains along spectral's frequencies; 0 for all.", within=_AMOUNT)
    modulus: float = option(
        0.95, "fixed-point's contraction. Higher reaches further.", within=_RATE
    )
    unroll: int = option(
        0,
        "Run fixed-point for this many steps; 0 to converge, with implicit gradients.",
        within=_AMOUNT,
    )
    row_normalize: bool = option(False, "Scale each node's features to an absolute sum of 1.")


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """Training."""

    epochs: int = option(500, "The most epochs to train for.", within=_COUNT)
    patience: int = option(
        50, "Stop after this many epochs with no gain on validation; 0 for never.", within=_AMOUNT
    )
    lr: float = option(0.01, "Adam's learning rate.", within=_AMOUNT)
    weight_decay: float = option(5e-4, "Adam's L2 penalty.", within=_AMOUNT)
    seed: int = option(0, "For the split, the initial weights and dropout.", within=(0, 2**32))
    time_budget: float | None = option(None, "The most seconds to train for.", within=_AMOUNT)
    device: str = option("cpu", "A PyTorch device, such as cuda, or auto.")


Group = TypeVar("Group", bound=Options)


def take(group: type[Group], given: Mapping[str, Any], **defaults: Any) -> Group:
    """One group's options from those given. None stands for an option that was not."""
    chosen = defaults | {name: value for name, value in given.items() if value is not None}
    return group(**{name: chosen[name] for name in names(group) if name in chosen})


def names(*groups: type[Options]) -> list[str]:
    return [each.name for group in groups for each in fields(group)]  # type: ignore[arg-type]


def refuse_unknown(given: Collection[str], *groups: type[Options]) -> None:
    known = names(*groups)
    for name in given:
        if name not in known:
            hints = [f" Did you mean {near!r}?" for near in get_close_matches(name, known, 1)]
            raise InputError(f"Unknown option {name!r}.{''.join(hints)}")
