"""The list of commands, in the order of `vicinal --help`, each with its example."""

from typing import Annotated

import typer

import vicinal
from vicinal.cli.algorithms import compare, rank
from vicinal.cli.command import App
from vicinal.cli.demonstrating import demo
from vicinal.cli.fitting import fit_app
from vicinal.cli.parameters import switch
from vicinal.cli.predicting import embed, explain, predict
from vicinal.cli.reading import inspect, prepare
from vicinal.cli.serving import serve
from vicinal.io import launch

_TRAINING = "Train a model"
_USING = "Use a model"
_TOOLS = "Other tools"

# The examples use what `vicinal demo` writes.
_TABLES = "--nodes vicinal-demo/images.csv --edges vicinal-demo/similar.csv"
_MODEL = "vicinal-demo/run/model.vicinal"

# Under torchrun, every process takes part in these commands. One process runs any other.
_DISTRIBUTED_COMMANDS = ("fit", "predict", "embed")

app = App(
    "Train graph neural networks on your tables, and predict with them.\n\n"
    "`vicinal COMMAND --help` gives a command's options, and an example that uses the files of "
    "`vicinal demo`.",
    example="vicinal demo",
    arguments="COMMAND [OPTIONS]",
)

app.add_command(demo, _TRAINING, "vicinal demo link")
app.add_command(inspect, _TRAINING, f"vicinal inspect {_TABLES} --label digit")
app.add_typer(fit_app, name="fit", rich_help_panel=_TRAINING)

app.add_command(predict, _USING, f"vicinal predict {_MODEL} {_TABLES} --out predictions.csv")
app.add_command(explain, _USING, f"vicinal explain {_MODEL} {_TABLES} --node image-0007")
app.add_command(embed, _USING, "vicinal embed --edges vicinal-demo/similar.csv --out vectors.csv")
app.add_command(serve, _USING, f"vicinal serve {_MODEL} {_TABLES} --port 8000")

app.add_command(prepare, _TOOLS, f"vicinal prepare {_TABLES} --out graph")
app.add_command(rank, _TOOLS, "vicinal rank --edges vicinal-demo/similar.csv --top 5")
app.add_command(compare, _TOOLS, "vicinal compare C1CCC2CCCCC2C1 'C1CCC(C1)C1CCCC1' --unlabelled")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"vicinal {vicinal.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, switch("--version", "Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    if context.invoked_subcommand not in _DISTRIBUTED_COMMANDS:
        launch.keep_only_main_process()
