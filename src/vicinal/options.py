"""Every option of a job, declared once for the Python API and the command line."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

from vicinal.errors import InputError, check_choice

_STACKS = "sage", "gcn", "gat", "gatv2", "transformer", "gin", "gine", "mpnn", "cheb"
_BACKBONES = *_STACKS, "fixed-point", "mlp"
MODELS = {
    "node": ("auto", *_BACKBONES, "spectral", "trees", "label-propagation"),
    "edge": ("auto", *_BACKBONES, "trees", "biases"),
    "link": ("auto", *_BACKBONES, "gae", "vgae", "adamic-adar", "popularity"),
    "graph": ("auto", *_BACKBONES, "patchy-san", "wl", "forest"),
}
BASELINES = "trees", "forest", "label-propagation", "biases", "adamic-adar", "popularity"
_EVERY_MODEL = tuple(dict.fromkeys(name for names in MODELS.values() for name in names))


def option(
    default: Any,
    text: str,
    *,
    choices: Collection[str] = (),
    within: tuple[float, float] | None = None,
    tasks: str = "",
) -> Any:
    """`tasks` names those that take the option, if not all do."""
    facts = {"help": text, "choices": choices, "within": within, "tasks": tasks.split()}
    return field(default=default, metadata=facts)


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
                value = _number(
                    each.name, value, each.type in (int, int | None), *each.metadata["within"]
                )
            elif each.type in (bool, bool | None):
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
class ColumnRoles(Options):
    """Where the graph is in the tables."""

    id: str | None = option(None, "The node table's id column.")
    source: str | None = option(None, "The column where each edge starts.")
    target: str | None = option(None, "The column where each edge ends.")
    weight: str | None = option(None, "The column of edge weights.")
    smiles: str | None = option(None, "The column of SMILES.", tasks="graph")
    graph_id: str | None = option(None, "The column that names each row's graph.", tasks="graph")
    encoding: str = option("utf-8", "The encoding of text files.")


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """What the tables mean."""

    label_type: str | None = option(
        None,
        "What the labels are, if not as inferred.",
        choices=["class", "number"],
        tasks="node edge graph",
    )
    ignore: tuple[str, ...] = option((), "A column to leave out. Repeat for several.")
    categorical: tuple[str, ...] = option((), "A column to read as categories. Repeat for several.")
    feature: tuple[str, ...] = option(
        (), "A column of the graphs' table to use as a feature. Repeat for several.", tasks="graph"
    )
    directed: bool | None = option(
        None, "Edges run from source to target only. By default not, unless the file says so."
    )
    bipartite: bool = option(
        False, "Sources and targets are different things.", tasks="node edge link"
    )
    relation: str | None = option(
        None, "Whose links to predict, if not the first edge table's.", tasks="link"
    )


@dataclass(frozen=True, kw_only=True)
class SplitOptions(Options):
    """Which rows train, validate and test."""

    split_column: str | None = option(None, "A column of train, val or validation, and test.")
    split: str | None = option(
        None,
        "How to split. By default at random, or by the column given.",
        choices=["random", "group", "time", "scaffold"],
    )
    group_column: str | None = option(None, "Rows that share its value stay on one side.")
    time_column: str | None = option(None, "The latest rows are held out.")
    val_fraction: float = option(0.2, "The share of rows that chooses the model.", within=_RATE)
    test_fraction: float = option(0.2, "The share of rows that judges it.", within=_RATE)
    folds: int | None = option(
        None,
        "Cross-validate, with each of this many parts as the test.",
        within=(2, 1001),
        tasks="graph",
    )


@dataclass(frozen=True, kw_only=True)
class Architecture(Options):
    """The network."""

    model: str = option("auto", "The kind of model; auto tries several.", choices=_EVERY_MODEL)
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
    frequencies: int = option(
        256, "The lowest eigenvectors that spectral keeps.", within=_COUNT, tasks="node"
    )
    knots: int = option(
        8, "Learnt gains along spectral's frequencies; 0 for all.", within=_AMOUNT, tasks="node"
    )
    modulus: float = option(
        0.95, "fixed-point's contraction. Higher reaches further.", within=_RATE
    )
    unroll: int = option(
        0,
        "Run fixed-point for this many steps; 0 to converge, with implicit gradients.",
        within=_AMOUNT,
    )
    row_normalize: bool = option(
        False, "Scale each node's features to an absolute sum of 1.", tasks="node edge link"
    )
    structure: str | None = option(
        None,
        "Features from the graph. By default the better of the last two, for nodes with no others.",
        choices=["none", "degrees", "positions"],
        tasks="node",
    )
    cycles: bool = option(
        False, "Add features that message passing cannot find, such as cycles.", tasks="node graph"
    )
    label_inputs: bool = option(False, "Show the network other nodes' known labels.", tasks="node")
    reverse_messages: bool = option(
        False, "In a directed graph, sources hear from their targets too.", tasks="node"
    )
    diffusion: int = option(
        0, "Steps that spread the outputs over the graph.", within=(0, 1024), tasks="node"
    )
    id_embeddings: str = option(
        "featureless",
        "Which nodes get a learnt vector of their own.",
        choices=["featureless", "all", "none"],
        tasks="edge link",
    )
    decoder: str = option("mlp", "What scores a pair.", choices=["mlp", "dot"], tasks="link")
    pair_features: bool = option(
        True, "Show the decoder common neighbours and the like.", tasks="link"
    )
    latent: int = option(16, "The width of gae's and vgae's Z.", within=(1, 65536), tasks="link")
    loss: str = option(
        "cross-entropy", "gae's and vgae's.", choices=["cross-entropy", "squared"], tasks="link"
    )
    sampled: bool | None = option(
        None, "Sample that loss's pairs. By default, above 100 million.", tasks="link"
    )
    pool: str = option(
        "sum",
        "From nodes to their graph.",
        choices=["sum", "mean", "max", "attention"],
        tasks="graph",
    )
    field_size: int = option(
        10, "Nodes in each of patchy-san's fields.", within=(1, 101), tasks="graph"
    )
    labelling: str = option(
        "wl",
        "What patchy-san ranks nodes by.",
        choices=["wl", "degree", "betweenness"],
        tasks="graph",
    )
    rounds: int | None = option(
        None,
        "Of wl's refinement. By default, chosen on validation.",
        within=(0, 101),
        tasks="graph",
    )


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """Training."""

    epochs: int = option(500, "The most epochs to train for.", within=_COUNT)
    patience: int = option(
        50, "Stop after this many epochs with no gain on validation; 0 for never.", within=_AMOUNT
    )
    lr: float = option(0.01, "Adam's learning rate.", within=_AMOUNT)
    weight_decay: float = option(5e-4, "Adam's L2 penalty.", within=_AMOUNT)
    batch_size: int = option(
        64,
        "Graphs or sampled rows in a step, over all ranks. The default is for each rank.",
        within=(2, math.inf),
    )
    fanout: str | None = option(
        None,
        "Sample this many neighbours at each hop, such as 15,10; -1 for all. Or off, for "
        "full-batch. By default, whichever fits in memory.",
        tasks="node edge link",
    )
    averaging: float = option(
        0.0, "Keep a running mean of the weights, which decays so each epoch.", within=_RATE
    )
    consistency: float = option(
        0.0, "Pull every node towards its own confident class.", within=_AMOUNT, tasks="node"
    )
    tempered: bool = option(
        False, "Judge each epoch as if it were calibrated.", tasks="node edge graph"
    )
    coverage: float = option(
        0.9,
        "How often a label set or interval holds the truth; 0 for none.",
        within=_RATE,
        tasks="node edge graph",
    )
    baselines: bool = option(True, "Fit and score the baselines too.")
    seed: int = option(0, "For the split, the initial weights and dropout.", within=(0, 2**32))
    time_budget: float | None = option(
        None, "The most seconds to take. For auto, 60 to 480 by the data's size.", within=_AMOUNT
    )
    repeat: str | None = option(
        None, "An earlier run's metrics.json, whose choices to train again."
    )
    resume: bool = option(False, "Go on from the checkpoint that a stopped run left in --out.")
    precision: str = option(
        "float32", "Of training steps. Predictions are in float32.", choices=["float32", "bfloat16"]
    )
    device: str = option("cpu", "A PyTorch device, such as cuda, or auto.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fanout is not None:
            object.__setattr__(
                self, "fanout", ",".join(map(str, parse_fanout(self.fanout))) or "off"
            )


def parse_fanout(text: str) -> tuple[int, ...]:
    """Nothing, for "off"."""
    counts = re.split(r"[\s,]+", text.strip("[](), ").lower().replace("all", "-1"))
    if counts != ["off"] and not all(re.fullmatch(r"-1|[1-9][0-9]{0,8}", n) for n in counts):
        raise InputError(
            f"--fanout must be counts such as 15,10, -1 for all, or off, not {text!r}."
        )
    return () if counts == ["off"] else tuple(map(int, counts))


Group = TypeVar("Group", bound=Options)


def take(group: type[Group], given: Mapping[str, Any], **defaults: Any) -> Group:
    """One group's options from those given. None stands for an option that was not."""
    chosen = defaults | {name: value for name, value in given.items() if value is not None}
    return group(**{name: chosen[name] for name in _names(group) if name in chosen})


def _names(group: type[Options]) -> list[str]:
    return [each.name for each in fields(group)]  # type: ignore[arg-type]


JOB = ColumnRoles, DataOptions, SplitOptions, Architecture, Training


def fields_for(task: str | None, group: type[Options]) -> list[Field[Any]]:
    """Those that the task takes. No task takes all."""
    every = fields(group)  # type: ignore[arg-type]
    return [each for each in every if not task or task in (each.metadata["tasks"] or [task])]


def refuse_unknown_columns(given: Collection[str]) -> None:
    for name in given:
        check_choice("option", name, _names(ColumnRoles))


def refuse_unknown(given: Mapping[str, Any], task: str) -> None:
    known = [each.name for group in JOB for each in fields_for(task, group)]
    for name in given:
        if name not in known:
            hints = [f" Did you mean {near!r}?" for near in get_close_matches(name, known, 1)]
            raise InputError(f"The {task} task has no option {name!r}.{''.join(hints)}")
    if given.get("model") is not None:
        check_choice("--model", given["model"], MODELS[task])
