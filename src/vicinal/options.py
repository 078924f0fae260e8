"""Every option of a job, declared once for the Python API and the command line."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

from vicinal.errors import InputError, check_choice

# Values for some of the options, by name.
Recipe: TypeAlias = Mapping[str, Any]

# Each range includes its lower end and excludes its upper end.
_RATE = 0, 1
_COUNT = 1, math.inf
_AMOUNT = 0, math.inf

# `data.criteria` and `data.rankings` define these.
METRIC_NAMES = (
    *("accuracy", "balanced_accuracy", "f1", "macro_f1", "roc_auc", "average_precision"),
    *("log_loss", "rmse", "mae", "mrr"),
    *("ndcg_at_10", "ndcg_at_20", "recall_at_10", "recall_at_20", "source_mrr"),
    *("hits_at_1", "hits_at_3", "hits_at_10"),
)


def option(
    default: Any,
    text: str,
    *,
    choices: Collection[str] = (),
    within: tuple[float, float] | None = None,
    tasks: str = "",
    placeholder: str | None = None,
) -> Any:
    """Declare an option, with `text` as its help.

    within: A number must be at least the first of these, and below the second.
    tasks: This names the families of tasks that take the option, if not all do.
    placeholder: This stands for the value in `--help`. By default, the option's type decides.
    """
    metadata = {
        "help": text,
        "choices": choices,
        "within": within,
        "tasks": tasks.split(),
        "placeholder": placeholder,
    }
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def no_effect(name: str, reason: str) -> str:
    """Word the warning for an option that was given in vain."""
    return f"{flag(name)} has no effect {reason}."


class Options:
    """A dataclass whose `option` fields are checked when it is created."""

    def __post_init__(self) -> None:
        for each in fields_for(None, type(self)):
            value = getattr(self, each.name)
            if value is not None or each.default is not None:
                object.__setattr__(self, each.name, _checked(each, value))


def _checked(declared: Field[Any], value: Any) -> Any:
    if choices := declared.metadata["choices"]:
        check_choice(flag(declared.name), value, choices)
        return value
    if declared.metadata["within"]:
        return _number(declared, value)
    if declared.type in (bool, bool | None):
        check_choice(flag(declared.name), value, [True, False])
        return bool(value)
    is_repeatable = declared.default == ()
    if is_repeatable:
        values = [value] if isinstance(value, str | int) else value
        return tuple(dict.fromkeys(map(str, values)))
    return str(value)


def _number(declared: Field[Any], value: Any) -> float:
    low, high = declared.metadata["within"]
    is_whole = declared.type in (int, int | None)
    has_right_type = isinstance(value, Integral if is_whole else Real)
    if not has_right_type or not low <= float(value) < high:
        kind = "a whole number" if is_whole else "a number"
        bounds = f"at least {low} and below {high}" if high < math.inf else f"at least {low}"
        raise InputError(f"{flag(declared.name)} must be {kind}, {bounds}, not {value!r}.")
    return int(float(value)) if is_whole else float(value)


@dataclass(frozen=True, kw_only=True)
class ColumnRoles(Options):
    """Which columns of the tables hold the graph."""

    id: str | None = option(None, "The node table's id column.", placeholder="COLUMN")
    source: str | None = option(None, "The column where each edge starts.", placeholder="COLUMN")
    target: str | None = option(None, "The column where each edge ends.", placeholder="COLUMN")
    weight: str | None = option(None, "The column of edge weights.", placeholder="COLUMN")
    smiles: str | None = option(
        None, "The column of SMILES strings.", placeholder="COLUMN", tasks="graph"
    )
    graph_id: str | None = option(
        None, "The column that names each row's graph.", placeholder="COLUMN", tasks="graph"
    )
    encoding: str = option("utf-8", "The encoding of text files.")


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """How to understand the tables."""

    label_type: str | None = option(
        None,
        "Whether the labels are classes, numbers or lists such as a|b. By default, their values "
        "decide.",
        choices=["class", "number", "list"],
        tasks="node edge graph",
    )
    ignore: tuple[str, ...] = option(
        (), "A column to leave out. Repeat it for several.", placeholder="COLUMN"
    )
    categorical: tuple[str, ...] = option(
        (), "A column to read as categories. Repeat it for several.", placeholder="COLUMN"
    )
    feature: tuple[str, ...] = option(
        (),
        "A column of the graphs' table to use as a feature. Repeat it for several.",
        placeholder="COLUMN",
        tasks="graph",
    )
    keep: tuple[str, ...] = option(
        (),
        "A column to copy into the predictions, such as a name or the label. Repeat it for "
        "several.",
        placeholder="COLUMN",
    )
    directed: bool | None = option(
        None,
        "Treat edges as running from source to target only. By default they run both ways, "
        "unless the file says otherwise.",
    )
    bipartite: bool | None = option(
        None,
        "Treat sources and targets as different things, such as users and films.",
        tasks="node edge link",
    )
    relation: str | None = option(
        None, "The relation whose links to predict. By default, it is the first.", tasks="link"
    )
    relation_column: str | None = option(
        None,
        "The column that names each edge's relation, which makes the table a knowledge graph.",
        placeholder="COLUMN",
        tasks="link",
    )
    repeats: bool | None = option(
        None,
        "With --time-column, rank the targets that a source already has along with the others.",
        tasks="link",
    )


@dataclass(frozen=True, kw_only=True)
class SplitOptions(Options):
    """Which rows train, validate and test."""

    split_column: str | None = option(
        None,
        "A column that marks each row as train, val or validation, or test.",
        placeholder="COLUMN",
    )
    split: str | None = option(
        None,
        "How to split the rows. By default, it is at random or by the column that you name.",
        choices=["random", "group", "time", "scaffold"],
    )
    group_column: str | None = option(
        None,
        "Keep rows that share this column's value in the same part of the split.",
        placeholder="COLUMN",
    )
    time_column: str | None = option(
        None,
        "The column of dates or times. The latest rows are held out, and no prediction uses "
        "anything dated after its own row.",
        placeholder="COLUMN",
    )
    val_fraction: float = option(
        0.2, "The share of rows held out for validation, which chooses the model.", within=_RATE
    )
    test_fraction: float = option(
        0.2, "The share of rows held out to test the chosen model.", within=_RATE
    )
    folds: int | None = option(
        None, "Cross-validate with this many folds, and test on each in turn.", within=(2, 1001)
    )
    split_seed: int | None = option(
        None, "The seed of the split. By default, it is --seed.", within=(0, 2**32)
    )
    from_user: frozenset[str] = frozenset()  # These options were given, and are no defaults.
    folds_if_small: bool = False  # A small table is cross-validated, though --folds is not given.


@dataclass(frozen=True, kw_only=True)
class Decisions(Options):
    """What a good prediction is, and when a row is flagged."""

    metric: str | None = option(
        None,
        "The score to optimise and to judge by. By default, the label decides.",
        choices=METRIC_NAMES,
    )
    positive: str | None = option(
        None,
        "Which of two classes is flagged. By default, it is a rare class, or else 1, true or yes, "
        "or else the smaller class.",
        placeholder="CLASS",
        tasks="node edge graph",
    )
    threshold: float | None = option(
        None,
        "Flag each row whose probability of that class is above this.",
        within=_RATE,
        tasks="node edge graph",
    )
    min_precision: float | None = option(
        None,
        "Flag as many rows as possible, while at least this share of the flags is right on "
        "validation.",
        within=_RATE,
        tasks="node edge graph",
    )

    def __post_init__(self) -> None:
        if isinstance(self.metric, str):
            object.__setattr__(self, "metric", re.sub(r"[- ]", "_", self.metric.lower()))
        super().__post_init__()
        if self.threshold is not None and self.min_precision is not None:
            raise InputError("Choose one of --threshold and --min-precision.")


@dataclass(frozen=True, kw_only=True)
class Architecture(Options):
    """The model and its shape."""

    model: str = option("auto", "The kind of model. auto tries several, and blends the best.")
    hidden: int = option(64, "The number of channels in each hidden layer.", within=(1, 65536))
    layers: int = option(2, "The number of graph layers.", within=(1, 1024))
    heads: int = option(
        4, "The number of attention heads, which share the hidden channels.", within=_COUNT
    )
    activation: str = option("relu", "The activation between layers.", choices=["relu", "elu"])
    dropout: float = option(0.5, "The dropout rate between layers.", within=_RATE)
    input_dropout: float | None = option(
        None,
        "The dropout rate on the features. By default, it is --dropout if they are sparse, "
        "and otherwise 0.",
        within=_RATE,
    )
    attention_dropout: float = option(0.0, "The dropout rate on attention weights.", within=_RATE)
    value_dropout: float = option(
        0.0, "The dropout rate on GAT's messages, before attention weighs them.", within=_RATE
    )
    residual: str = option(
        "none",
        "Add each layer's input to its output, as it is or through a linear map.",
        choices=["none", "plain", "linear"],
    )
    norm: str = option(
        "none", "The normalisation after each hidden layer.", choices=["none", "batch", "layer"]
    )
    input_linear: bool = option(False, "Put a linear map before the graph layers.")
    output_linear: bool = option(False, "Put a linear map after the graph layers.")
    jumping_knowledge: str = option(
        "none",
        "Predict from every layer's output, concatenated or by their maximum.",
        choices=["none", "cat", "max"],
    )
    aggr: str | None = option(
        None,
        "How neighbours are aggregated. The default is mean for sage and mpnn, and symmetric "
        "for gcn.",
        choices=["mean", "sum", "max", "symmetric", "pool", "max-with-self"],
    )
    scope: str = option(
        "neighbours",
        "Whether the transformer attends to a node's neighbours or to its whole graph.",
        choices=["neighbours", "graph"],
    )
    order: int = option(2, "The number of hops that each cheb layer reaches.", within=(0, 1024))
    frequencies: int = option(
        256,
        "The number of Laplacian eigenvectors that the spectral model keeps, from the lowest "
        "eigenvalue up.",
        within=_COUNT,
        tasks="node",
    )
    knots: int = option(
        8,
        "The number of learnt points on each spectral filter. 0 learns every frequency.",
        within=_AMOUNT,
        tasks="node",
    )
    modulus: float = option(
        0.95,
        "The contraction factor of the fixed-point model. A higher one reaches further.",
        within=_RATE,
    )
    unroll: int = option(
        0,
        "Run the fixed-point model for this many steps. 0 runs it until it converges, with "
        "implicit gradients.",
        within=_AMOUNT,
    )
    row_normalize: bool = option(
        False, "Scale each node's features to an absolute sum of 1.", tasks="node edge link"
    )
    bins: int = option(
        0,
        "Also encode each column of numbers piecewise linearly, in this many quantile bins.",
        within=(0, 257),
        tasks="node edge link",
    )
    structure: str | None = option(
        None,
        "Add features computed from the graph. By default, nodes without features get degrees "
        "or positions, whichever validates better.",
        choices=["none", "degrees", "positions"],
        tasks="node",
    )
    cycles: bool = option(
        False,
        "Add features that message passing cannot compute, such as cycle counts.",
        tasks="node graph",
    )
    label_inputs: bool = option(
        False,
        "Give the network the known labels of other nodes. With --time-column, this is the "
        "default.",
        tasks="node",
    )
    reverse_messages: bool = option(
        False, "In a directed graph, also pass messages from targets to sources.", tasks="node"
    )
    diffusion: int = option(
        0,
        "The number of personalised PageRank steps that spread the outputs over the graph.",
        within=(0, 1024),
        tasks="node",
    )
    id_embeddings: str = option(
        "featureless",
        "Which nodes get a learnt vector of their own.",
        choices=["featureless", "all", "none"],
        tasks="edge link",
    )
    decoder: str = option(
        "mlp",
        "Score each pair with a perceptron or with a dot product.",
        choices=["mlp", "dot"],
        tasks="link",
    )
    pair_features: bool = option(
        True,
        "Give the decoder each pair's counts of common neighbours and of short paths.",
        tasks="link",
    )
    latent: int = option(
        16, "The width of the latent vectors of GAE and VGAE.", within=(1, 65536), tasks="link"
    )
    loss: str = option(
        "cross-entropy",
        "The reconstruction loss for GAE and VGAE.",
        choices=["cross-entropy", "squared"],
        tasks="link",
    )
    sampled: bool | None = option(
        None,
        "Estimate the reconstruction loss from a sample of pairs. By default, this is done "
        "above 100 million pairs.",
        tasks="link",
    )
    pool: str = option(
        "sum",
        "How the nodes' vectors are pooled into one vector for their graph.",
        choices=["sum", "mean", "max", "attention"],
        tasks="graph",
    )
    field_size: int = option(
        10,
        "The number of nodes in each of PATCHY-SAN's receptive fields.",
        within=(1, 101),
        tasks="graph",
    )
    labelling: str = option(
        "wl",
        "What PATCHY-SAN ranks nodes by.",
        choices=["wl", "degree", "betweenness"],
        tasks="graph",
    )
    rounds: int | None = option(
        None,
        "The number of refinement rounds in the WL kernel. By default, validation chooses it.",
        within=(0, 101),
        tasks="graph",
    )


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """How the model is trained."""

    epochs: int = option(500, "The maximum number of epochs to train for.", within=_COUNT)
    patience: int = option(
        50,
        "Stop after this many epochs with no gain on validation. 0 never stops early.",
        within=_AMOUNT,
    )
    lr: float = option(0.01, "The learning rate.", within=_AMOUNT)
    weight_decay: float = option(
        5e-4, "The L2 penalty on the weights, as Adam applies it.", within=_AMOUNT
    )
    penalty: float | None = option(
        None,
        "The weight of EASE's L2 penalty, which validation chooses by default, or of ComplEx's N3.",
        within=_AMOUNT,
        tasks="link",
    )
    batch_size: int = option(
        64,
        "The number of graphs or sampled rows in a step. Under torchrun, a number that you give "
        "is shared among the processes, and the default is for each.",
        within=(2, math.inf),
    )
    fanout: str | None = option(
        None,
        "Sample this many neighbours at each hop, such as 15,10. -1 takes all, and off trains "
        "in full batch. By default, memory decides. With --time-column, the most recent "
        "neighbours are taken.",
        placeholder="COUNTS",
        tasks="node edge link",
    )
    averaging: float = option(
        0.0,
        "Predict with a moving average of the weights, which decays by this factor each epoch.",
        within=_RATE,
    )
    bags: int = option(
        1,
        "Average this many sets of boosted trees, each of which leaves out another fifth of the "
        "rows.",
        within=(1, 101),
    )
    consistency: float = option(
        0.0,
        "The weight of a loss that pulls every node towards its own most likely class.",
        within=_AMOUNT,
        tasks="node",
    )
    tempered: bool = option(
        False, "Stop early on the temperature-scaled validation loss.", tasks="node edge graph"
    )
    coverage: float = option(
        0.9,
        "The share of rows whose prediction set or interval should contain the true label. "
        "With 0, no sets or intervals are written.",
        within=_RATE,
        tasks="node edge graph",
    )
    baselines: bool = option(True, "Fit and score the baselines too.")
    seed: int = option(
        0, "The seed of the split, the initial weights and dropout.", within=(0, 2**32)
    )
    seeds: int = option(
        1,
        "Run with this many seeds, counting from --seed, and give each score's mean and standard "
        "deviation. The first run is saved.",
        within=(1, 1001),
    )
    refit: bool | None = option(
        None,
        "After scoring, fit the chosen model again on every labelled row, and save that. By "
        "default, auto and the models that hold links do so, unless there is a --split-column.",
    )
    time_budget: float | None = option(
        None,
        "The time limit. By default, auto takes 60 to 480 seconds, depending on the data's size.",
        placeholder="SECONDS",
        within=_AMOUNT,
    )
    repeat: str | None = option(
        None,
        "Train again what an earlier run chose, given that run's metrics.json.",
        placeholder="FILE",
    )
    resume: bool = option(False, "Continue from the checkpoint that a stopped run left in --out.")
    precision: str = option(
        "float32",
        "The precision of training steps. Predictions are always in float32.",
        choices=["float32", "bfloat16"],
    )
    device: str = option("cpu", "The PyTorch device, such as cuda. auto takes a GPU if it can.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fanout is not None:
            object.__setattr__(self, "fanout", format_fanout(parse_fanout(self.fanout)))


def parse_fanout(text: str) -> tuple[int, ...]:
    """Return the number of neighbours for each hop, or an empty tuple for "off"."""
    counts = re.split(r"[\s,]+", text.strip("[](), ").lower().replace("all", "-1"))
    if counts == ["off"]:
        return ()
    if not all(re.fullmatch(r"-1|[1-9][0-9]{0,8}", count) for count in counts):
        raise InputError(
            f"--fanout must be counts such as 15,10, -1 for all, or off, not {text!r}."
        )
    return tuple(map(int, counts))


def format_fanout(counts: Collection[int]) -> str:
    return ",".join(map(str, counts)) or "off"


GROUPS = ColumnRoles, DataOptions, SplitOptions, Decisions, Architecture, Training

Group = TypeVar("Group", bound=Options)


def take(group: type[Group], given: Recipe, **more: Any) -> Group:
    """Build one group from those given options that belong to it. None stands for no value."""
    names = option_names(group)
    chosen = {name: given[name] for name in names if given.get(name) is not None}
    return group(**chosen, **more)


def fields_for(family: str | None, group: type[Options]) -> list[Field[Any]]:
    """List the options that a family of tasks takes, or for None all of them."""
    declared = [each for each in fields(group) if each.metadata]  # type: ignore[arg-type]
    if family is None:
        return declared
    return [each for each in declared if _is_taken_by(family, each)]


def _is_taken_by(family: str, declared: Field[Any]) -> bool:
    families = declared.metadata["tasks"]
    return not families or family in families


def help_of(group: type[Options], name: str) -> str:
    """Return the help text of one option."""
    return next(each.metadata["help"] for each in fields_for(None, group) if each.name == name)


def option_names(*groups: type[Options], family: str | None = None) -> list[str]:
    return [each.name for group in groups for each in fields_for(family, group)]


def refuse_unknown_columns(given: Collection[str]) -> None:
    for name in given:
        check_choice("option", name, option_names(ColumnRoles))
