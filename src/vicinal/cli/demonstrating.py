"""The command that runs the others on example tables."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from vicinal.cli.console import printer
from vicinal.cli.parameters import (
    positional,
    valued,
)
from vicinal.errors import check_choice
from vicinal.registry import TASKS

_DEMO_FOLDER = Path("vicinal-demo")


def demo(
    context: typer.Context,
    task: Annotated[str, positional("TASK")] = "node",
    out: Annotated[
        Path, valued("DIR", "The folder to write the tables and the results in.")
    ] = _DEMO_FOLDER,
    time_budget: Annotated[
        float, valued("SECONDS", "The time limit for choosing and training a model.")
    ] = 30,
) -> None:
    """Write example tables, and run `fit` on them.

    TASK is node, edge, link, graph or future. The default is node. Nothing is downloaded.
    """
    from vicinal.cli.demo import DEMOS

    check_choice("task", task, DEMOS)
    data_arguments = [str(argument) for argument in DEMOS[task](out)]
    limit = ["--time-budget", f"{time_budget:g}"]
    commands = [["fit", task, *data_arguments, "--out", str(out / "run"), *limit]]
    if TASKS[task].takes_database:
        database = data_arguments[:2]
        explaining = ["explain", str(out / "run" / "model.vicinal"), *database, "--node", "1"]
        commands = [["inspect", *database], *commands, explaining]
    if printer.is_verbose:
        commands = [[*arguments, "--verbose"] for arguments in commands]
    for place, arguments in enumerate(commands):
        print("\n" * bool(place) + f"$ vicinal {shlex.join(arguments)}\n", flush=True)
        context.find_root().command.main(arguments, "vicinal", standalone_mode=False)
