"""`vicinal fit`, with a subcommand for each registered task."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import vicinal
from vicinal.cli.command import App
from vicinal.cli.flags import with_flags
from vicinal.cli.parameters import Database, Edges, Graphs, Label, Nodes, OutputFolder, valued
from vicinal.io import launch
from vicinal.options import GROUPS
from vicinal.registry import TASKS, TaskSpec

fit_app = App(no_args_is_help=True, help="Train a model, score it and write predictions.")


def _add_subcommand(task: TaskSpec) -> None:
    """Give `fit` a subcommand, with the tables and the options that the task takes."""

    def fit(out: Path, **options: Any) -> None:
        with launch.joined():
            print(vicinal.fit(task.name, out=out, **options))
        print(f"\nWrote model.vicinal, predictions.csv, metrics.json and report.html in {out}")

    def with_label(
        edges: Edges, label: Label, out: OutputFolder, nodes: Nodes = None, **options: Any
    ) -> None:
        fit(out, nodes=nodes, edges=edges, label=label, **options)

    def without_label(edges: Edges, out: OutputFolder, nodes: Nodes = None, **options: Any) -> None:
        fit(out, nodes=nodes, edges=edges, **options)

    def with_graphs(
        out: OutputFolder,
        graphs: Graphs = None,
        label: Label = None,
        nodes: Annotated[
            Path | None, valued("FILE", "One table with the nodes of all the graphs.")
        ] = None,
        edges: Annotated[
            Path | None, valued("FILE", "One table with the edges of all the graphs.")
        ] = None,
        labels: Annotated[
            Path | None,
            valued("FILE", "A table of more columns, with a row for each graph in their order."),
        ] = None,
        **options: Any,
    ) -> None:
        fit(out, graphs=graphs, nodes=nodes, edges=edges, labels=labels, label=label, **options)

    def with_database(
        database: Database,
        out: OutputFolder,
        labels: Annotated[
            Path | None,
            valued(
                "FILE",
                "Your own examples, in place of --outcome: a table with id, time, the label, and "
                "perhaps a split.",
            ),
        ] = None,
        label: Label = None,
        **options: Any,
    ) -> None:
        fit(out, database=database, labels=labels, label=label, **options)

    command: Callable[..., None] = with_label if task.takes_label else without_label
    if task.takes_graphs:
        command = with_graphs
    if task.takes_database:
        command = with_database
    command = with_flags(*GROUPS, task=task)(command)
    fit_app.command(task.name, help=task.summary)(command)


for _task in TASKS.values():
    _add_subcommand(_task)
