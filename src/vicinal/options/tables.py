"""The options that say how to read and split the tables, and what a good prediction is."""

import re
from dataclasses import dataclass

from vicinal.errors import InputError
from vicinal.options.declaring import OF_ALL, OF_GRAPHS, RATE, Options, option
from vicinal.options.headings import Heading

# `data.criteria` and `data.rankings` define these.
METRIC_NAMES = (
    *("accuracy", "balanced_accuracy", "f1", "macro_f1", "roc_auc", "average_precision"),
    *("log_loss", "rmse", "mae", "mrr"),
    *("ndcg_at_10", "ndcg_at_20", "recall_at_10", "recall_at_20", "source_mrr"),
    *("hits_at_1", "hits_at_3", "hits_at_10"),
)


@dataclass(frozen=True, kw_only=True)
class ColumnRoles(Options):
    """Which columns of the tables hold the graph."""

    heading = Heading.READING

    id: str | None = option(
        None, "The node table's id column.", placeholder="COLUMN", tasks=OF_GRAPHS
    )
    source: str | None = option(
        None, "The column where each edge starts.", placeholder="COLUMN", tasks=OF_GRAPHS
    )
    target: str | None = option(
        None, "The column where each edge ends.", placeholder="COLUMN", tasks=OF_GRAPHS
    )
    weight: str | None = option(
        None, "The column of edge weights.", placeholder="COLUMN", tasks=OF_GRAPHS
    )
    smiles: tuple[str, ...] = option(
        (),
        "The column of SMILES strings. Repeat it for several, such as a solute and a solvent.",
        placeholder="COLUMN",
        tasks="graph",
    )
    graph_id: str | None = option(
        None, "The column that names each row's graph.", placeholder="COLUMN", tasks="graph"
    )
    encoding: str = option("utf-8", "The encoding of text files.")


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """How to understand the tables."""

    heading = Heading.READING

    label_type: str | None = option(
        None,
        "Whether the labels are classes, numbers or lists such as a|b. By default, their values "
        "decide.",
        choices=["class", "number", "list"],
        tasks="node edge graph future",
    )
    ignore: tuple[str, ...] = option(
        (),
        "A column to leave out, or a database's TABLE or TABLE.COLUMN. Repeat it for several.",
        placeholder="COLUMN",
        usual_in=OF_ALL,
    )
    categorical: tuple[str, ...] = option(
        (), "A column to read as categories. Repeat it for several.", placeholder="COLUMN"
    )
    feature: tuple[str, ...] = option(
        (),
        "A column to use as a feature: one of the graphs' table, or one that a database's "
        "warnings left out. Repeat it for several.",
        placeholder="COLUMN",
        tasks="graph future",
    )
    keep: tuple[str, ...] = option(
        (),
        "A column to copy into the predictions, such as a name or the label. Repeat it for "
        "several.",
        placeholder="COLUMN",
        heading=Heading.SCORING,
    )
    directed: bool | None = option(
        None,
        "Treat edges as running from source to target only. By default they run both ways, "
        "unless the file says otherwise.",
        tasks=OF_GRAPHS,
    )
    bipartite: bool | None = option(
        None,
        "Treat sources and targets as different things, such as users and films.",
        tasks="node edge link",
        usual_in="edge link",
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
        heading=Heading.SCORING,
    )


@dataclass(frozen=True, kw_only=True)
class SplitOptions(Options):
    """Which rows train, validate and test."""

    heading = Heading.SPLIT

    split_column: str | None = option(
        None,
        "A column that marks each row as train, val or validation, or test.",
        placeholder="COLUMN",
        usual_in="node",
    )
    split: str | None = option(
        None,
        "How to split the rows. By default, it is at random or by the column that you name. "
        "Published figures for molecules use scaffold-largest-first.",
        choices=["random", "group", "time", "scaffold", "scaffold-largest-first"],
        tasks=OF_GRAPHS,
        usual_in="graph",
    )
    group_column: str | None = option(
        None,
        "Keep rows that share this column's value in the same part of the split.",
        placeholder="COLUMN",
        tasks=OF_GRAPHS,
    )
    time_column: str | None = option(
        None,
        "The column of dates or times. The latest rows are held out, and no prediction uses "
        "anything dated after its own row.",
        placeholder="COLUMN",
        tasks=OF_GRAPHS,
        usual_in="edge link",
    )
    val_fraction: float = option(
        0.2, "The share of rows held out for validation, which chooses the model.", within=RATE
    )
    test_fraction: float = option(
        0.2, "The share of rows held out to test the chosen model.", within=RATE
    )
    folds: int | None = option(
        None,
        "Cross-validate with this many folds, and test on each in turn.",
        within=(2, 1001),
        tasks=OF_GRAPHS,
    )
    split_seed: int | None = option(
        None, "The seed of the split. By default, it is --seed.", within=(0, 2**32), tasks=OF_GRAPHS
    )
    from_user: frozenset[str] = frozenset()  # These options were given, and are no defaults.
    folds_if_small: bool = False  # A small table is cross-validated, though --folds is not given.


@dataclass(frozen=True, kw_only=True)
class Decisions(Options):
    """What a good prediction is, and when a row is flagged."""

    heading = Heading.SCORING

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
        tasks="node edge graph future",
    )
    threshold: float | None = option(
        None,
        "Flag each row whose probability of that class is above this.",
        within=RATE,
        tasks="node edge graph future",
    )
    min_precision: float | None = option(
        None,
        "Flag as many rows as possible, while at least this share of the flags is right on "
        "validation.",
        within=RATE,
        tasks="node edge graph future",
    )

    def __post_init__(self) -> None:
        if isinstance(self.metric, str):
            object.__setattr__(self, "metric", re.sub(r"[- ]", "_", self.metric.lower()))
        super().__post_init__()
        if self.threshold is not None and self.min_precision is not None:
            raise InputError("Choose one of --threshold and --min-precision.")
