"""The options that shape a model and its training."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from vicinal.errors import InputError
from vicinal.options.declaring import AMOUNT, COUNT, OF_ALL, OF_GRAPHS, RATE, Options, option
from vicinal.options.headings import Heading

TEXT_FORMS = TFIDF, EMBEDDINGS, BOTH = "tfidf", "embeddings", "both"


@dataclass(frozen=True, kw_only=True)
class Architecture(Options):
    """The model and its shape."""

    heading = Heading.NETWORK

    model: str = option(
        "auto", "The kind of model. auto tries several, and blends the best.", usual_in=OF_ALL
    )
    hidden: int = option(64, "The number of channels in each hidden layer.", within=(1, 65536))
    layers: int = option(2, "The number of graph layers.", within=(1, 1024))
    heads: int = option(
        4,
        "The number of attention heads, which share the hidden channels.",
        within=COUNT,
        tasks=OF_GRAPHS,
        heading=Heading.ONE_MODEL,
    )
    activation: str = option(
        "relu", "The activation between layers.", choices=["relu", "elu"], tasks=OF_GRAPHS
    )
    dropout: float = option(0.5, "The dropout rate between layers.", within=RATE)
    input_dropout: float | None = option(
        None,
        "The dropout rate on the features. By default, it is --dropout if they are sparse, "
        "and otherwise 0.",
        within=RATE,
        tasks=OF_GRAPHS,
    )
    attention_dropout: float = option(
        0.0,
        "The dropout rate on attention weights.",
        within=RATE,
        tasks=OF_GRAPHS,
        heading=Heading.ONE_MODEL,
    )
    value_dropout: float = option(
        0.0,
        "The dropout rate on GAT's messages, before attention weighs them.",
        within=RATE,
        tasks=OF_GRAPHS,
        heading=Heading.ONE_MODEL,
    )
    residual: str = option(
        "none",
        "Add each layer's input to its output, as it is or through a linear map.",
        choices=["none", "plain", "linear"],
        tasks=OF_GRAPHS,
    )
    norm: str = option(
        "none",
        "The normalisation after each hidden layer.",
        choices=["none", "batch", "layer"],
        tasks=OF_GRAPHS,
    )
    input_linear: bool = option(False, "Put a linear map before the graph layers.", tasks=OF_GRAPHS)
    output_linear: bool = option(False, "Put a linear map after the graph layers.", tasks=OF_GRAPHS)
    jumping_knowledge: str = option(
        "none",
        "Predict from every layer's output, concatenated or by their maximum.",
        choices=["none", "cat", "max"],
        tasks=OF_GRAPHS,
    )
    aggr: str | None = option(
        None,
        "How neighbours are aggregated. The default is mean for sage and mpnn, and symmetric "
        "for gcn.",
        choices=["mean", "sum", "max", "symmetric", "pool", "max-with-self"],
        tasks=OF_GRAPHS,
        heading=Heading.ONE_MODEL,
    )
    scope: str = option(
        "neighbours",
        "Whether the transformer attends to a node's neighbours or to its whole graph.",
        choices=["neighbours", "graph"],
        tasks=OF_GRAPHS,
        heading=Heading.ONE_MODEL,
    )
    order: int = option(
        2,
        "The number of hops that each cheb layer reaches.",
        within=(0, 1024),
        tasks=OF_GRAPHS,
        heading=Heading.ONE_MODEL,
    )
    frequencies: int = option(
        256,
        "The number of Laplacian eigenvectors that the spectral model keeps, from the lowest "
        "eigenvalue up.",
        within=COUNT,
        tasks="node",
        heading=Heading.ONE_MODEL,
    )
    knots: int = option(
        8,
        "The number of learnt points on each spectral filter. 0 learns every frequency.",
        within=AMOUNT,
        tasks="node",
        heading=Heading.ONE_MODEL,
    )
    modulus: float = option(
        0.95,
        "The contraction factor of the fixed-point model. A higher one reaches further.",
        within=RATE,
        tasks=OF_GRAPHS,
        heading=Heading.ONE_MODEL,
    )
    unroll: int = option(
        0,
        "Run the fixed-point model for this many steps. 0 runs it until it converges, with "
        "implicit gradients.",
        within=AMOUNT,
        tasks=OF_GRAPHS,
        heading=Heading.ONE_MODEL,
    )
    row_normalize: bool = option(
        False,
        "Scale each node's features to an absolute sum of 1.",
        tasks="node edge link",
        heading=Heading.FEATURES,
    )
    bins: int = option(
        0,
        "Also encode each column of numbers piecewise linearly, in this many quantile bins.",
        within=(0, 257),
        tasks="node edge link",
        heading=Heading.FEATURES,
    )
    text_features: str | None = option(
        None,
        "With --text-model, how a model sees columns of text. By default, auto tries all three "
        "ways, and any other model takes embeddings.",
        choices=TEXT_FORMS,
        heading=Heading.FEATURES,
    )
    descriptors: bool = option(
        True,
        "Give models RDKit's descriptors of each molecule, such as logP.",
        tasks="graph",
        heading=Heading.FEATURES,
    )
    structure: str | None = option(
        None,
        "Add features computed from the graph. By default, nodes without features get degrees "
        "or positions, whichever validates better.",
        choices=["none", "degrees", "positions"],
        tasks="node",
        heading=Heading.FEATURES,
    )
    cycles: bool = option(
        False,
        "Add features that message passing cannot compute, such as cycle counts.",
        tasks="node graph",
        heading=Heading.FEATURES,
    )
    label_inputs: bool = option(
        False,
        "Give the network the known labels of other nodes. With --time-column, this is the "
        "default.",
        tasks="node",
        heading=Heading.FEATURES,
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
        heading=Heading.FEATURES,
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
        heading=Heading.FEATURES,
    )
    latent: int = option(
        16,
        "The width of the latent vectors of GAE and VGAE.",
        within=(1, 65536),
        tasks="link",
        heading=Heading.ONE_MODEL,
    )
    loss: str = option(
        "cross-entropy",
        "The reconstruction loss for GAE and VGAE.",
        choices=["cross-entropy", "squared"],
        tasks="link",
        heading=Heading.ONE_MODEL,
    )
    sampled: bool | None = option(
        None,
        "Estimate the reconstruction loss from a sample of pairs. By default, this is done "
        "above 100 million pairs.",
        tasks="link",
        heading=Heading.ONE_MODEL,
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
        heading=Heading.ONE_MODEL,
    )
    labelling: str = option(
        "wl",
        "What PATCHY-SAN ranks nodes by.",
        choices=["wl", "degree", "betweenness"],
        tasks="graph",
        heading=Heading.ONE_MODEL,
    )
    rounds: int | None = option(
        None,
        "The number of refinement rounds in the WL kernel. By default, validation chooses it.",
        within=(0, 101),
        tasks="graph",
        heading=Heading.ONE_MODEL,
    )


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """How the model is trained."""

    heading = Heading.TRAINING

    text_model: str | None = option(
        None,
        "Encode columns of text with this sentence-transformers model, which is downloaded unless "
        "it is a folder. It needs vicinal[text].",
        placeholder="NAME_OR_FOLDER",
        heading=Heading.FEATURES,
    )
    epochs: int = option(500, "The maximum number of epochs to train for.", within=COUNT)
    patience: int = option(
        50,
        "Stop after this many epochs with no gain on validation. 0 never stops early.",
        within=AMOUNT,
    )
    lr: float = option(0.01, "The learning rate.", within=AMOUNT)
    weight_decay: float = option(
        5e-4, "The L2 penalty on the weights, as Adam applies it.", within=AMOUNT
    )
    penalty: float | None = option(
        None,
        "The weight of EASE's L2 penalty, which validation chooses by default, or of ComplEx's N3.",
        within=AMOUNT,
        tasks="link",
        heading=Heading.ONE_MODEL,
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
        "in full batch. By default, memory decides. With times, the most recent neighbours are "
        "taken.",
        placeholder="COUNTS",
        tasks="node edge link future",
    )
    averaging: float = option(
        0.0,
        "Predict with a moving average of the weights, which decays by this factor each epoch.",
        within=RATE,
    )
    bags: int = option(
        1,
        "Average this many sets of boosted trees, each of which leaves out another fifth of the "
        "rows.",
        within=(1, 101),
        heading=Heading.ONE_MODEL,
    )
    consistency: float = option(
        0.0,
        "The weight of a loss that pulls every node towards its own most likely class.",
        within=AMOUNT,
        tasks="node",
    )
    tempered: bool = option(
        False,
        "Stop early on the temperature-scaled validation loss.",
        tasks="node edge graph future",
    )
    coverage: float = option(
        0.9,
        "The share of rows whose prediction set or interval should contain the true label. "
        "With 0, no sets or intervals are written.",
        within=RATE,
        tasks="node edge graph future",
        heading=Heading.SCORING,
    )
    baselines: bool = option(True, "Fit and score the baselines too.", heading=Heading.SCORING)
    seed: int = option(
        0,
        "The seed of the split, the initial weights and dropout.",
        within=(0, 2**32),
        heading=Heading.RUNNING,
    )
    seeds: int = option(
        1,
        "Run with this many seeds, counting from --seed, and give each score's mean and standard "
        "deviation. The first run is saved.",
        within=(1, 1001),
        heading=Heading.SCORING,
    )
    refit: bool | None = option(
        None,
        "After scoring, fit the chosen model again on every labelled row, and save that. By "
        "default, auto and the models that hold links do so, unless there is a --split-column.",
        heading=Heading.SCORING,
    )
    time_budget: float | None = option(
        None,
        "The time limit. By default, auto takes 60 to 480 seconds, depending on the data's size.",
        placeholder="SECONDS",
        within=AMOUNT,
        usual_in=OF_ALL,
    )
    repeat: str | None = option(
        None,
        "Train again what an earlier run chose, given that run's metrics.json.",
        placeholder="FILE",
        heading=Heading.RUNNING,
    )
    resume: bool = option(
        False,
        "Continue from the checkpoint that a stopped run left in --out.",
        heading=Heading.RUNNING,
    )
    precision: str = option(
        "float32",
        "The precision of training steps. Predictions are always in float32.",
        choices=["float32", "bfloat16"],
        heading=Heading.RUNNING,
    )
    device: str = option(
        "cpu",
        "The PyTorch device, such as cuda. auto takes a GPU if it can.",
        heading=Heading.RUNNING,
    )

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
