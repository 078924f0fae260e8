"""`vicinal fit`, with a subcommand for each registered task."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import vicinal
from vicinal.cli.command import App
from vicinal.cli.console import print_note, printer
from vicinal.cli.flags import with_flags
from vicinal.cli.next_steps import next_steps
from vicinal.cli.parameters import Database, Edges, Graphs, Label, Nodes, OutputFolder, valued
from vicinal.io import launch
from vicinal.options import GROUPS, Heading
from vicinal.registry import TASKS, TaskSpec

# Each family of tasks has an example, on the tables that its demo writes.
_EXAMPLES = {
    "node": "--nodes vicinal-demo/images.csv --edges vicinal-demo/similar.csv --label digit",
    "edge": "--edges vicinal-demo/meetings.csv --label chapters --label-type number",
    "link": "--edges vicinal-demo/meetings.csv",
    "graph": "--graphs vicinal-demo/compounds.csv --label activity",
    "future": "--database vicinal-demo/shop --entity customers --events orders "
    "--outcome 'count(*) = 0' --window 30d --active 90d",
}

fit_app = App(
    "Train a model, score it and write predictions.\n\n"
    "`vicinal fit TASK --help` lists a task's options.",
    example=f"vicinal fit node {_EXAMPLES['node']} --out run",
    arguments="TASK [OPTIONS]",
)


def _add_subcommand(task: TaskSpec) -> None:
    """Give `fit` a subcommand, with the tables and the options that the task takes."""

    def fit(out: Path, **options: Any) -> None:
        from vicinal.report.summary import render_brief

        with launch.joined():
            result = vicinal.fit(task.name, out=out, **options)
        printer.finish()
        if launch.is_main_process():
            print_note("")  # This parts the notes from the results.
        print(result if printer.is_verbose else render_brief(result.metrics))
        print(f"\n{next_steps(task, out, options)}")

    def with_label(
        *, nodes: Nodes = None, edges: Edges, label: Label, out: OutputFolder, **options: Any
    ) -> None:
        fit(out, nodes=nodes, edges=edges, label=label, **options)

    def without_label(
        *, edges: Edges, nodes: Nodes = None, out: OutputFolder, **options: Any
    ) -> None:
        fit(out, nodes=nodes, edges=edges, **options)

    def with_graphs(
        *,
        graphs: Graphs = None,
        label: Label = None,
        out: OutputFolder,
        nodes: Annotated[
            Path | None,
            valued("FILE", "One table with the nodes of all the graphs.", Heading.READING),
        ] = None,
        edges: Annotated[
            Path | None,
            valued("FILE", "One table with the edges of all the graphs.", Heading.READING),
        ] = None,
        labels: Annotated[
            Path | None,
            valued(
                "FILE",
                "A table of more columns, with a row for each graph in their order.",
                Heading.READING,
            ),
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
                Heading.PREDICTING,
            ),
        ] = None,
        label: Annotated[
            list[str] | None,
            valued(
                "COLUMN",
                "The column of --labels to predict. Repeat it for several.",
                Heading.PREDICTING,
            ),
        ] = None,
        **options: Any,
    ) -> None:
        fit(out, database=database, labels=labels, label=label, **options)

    command: Callable[..., None] = with_label if task.takes_label else without_label
    if task.takes_graphs:
        command = with_graphs
    if task.takes_database:
        command = with_database
    command = with_flags(*GROUPS, task=task)(command)
    example = f"vicinal fit {task.name} {_EXAMPLES[task.family]} --out run"
    text = f"{task.summary}\n\n`vicinal demo {task.family}` writes the example's tables."
    fit_app.add_command(command, "Tasks", example, name=task.name, text=text)


for _task in TASKS.values():
    _add_subcommand(_task)
