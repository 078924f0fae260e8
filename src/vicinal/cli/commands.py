"""The commands and their arguments."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import vicinal
from vicinal.cli.flags import with_flags
from vicinal.options import Architecture, Layout, Meaning, Training

# Plain help, since drawing it with Rich would take longer than all the rest of `--help`.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
fit_app = typer.Typer(no_args_is_help=True, help="Train a model, score it and predict.")
app.add_typer(fit_app, name="fit")

Edges = Annotated[Path, typer.Option(metavar="FILE", help="A CSV or Parquet table of edges.")]
Nodes = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A CSV or Parquet table of nodes.")
]
Directed = Annotated[bool, typer.Option("--directed", help="Edges run from source to target only.")]
OneGraph = Annotated[str, typer.Argument(help="A file that holds one graph, or a SMILES string.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"vicinal {vicinal.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Predictions from tables of things and their connections, with graph neural networks."""


@fit_app.command("node")
@with_flags(Layout, Meaning, Architecture, Training)
def fit_node(
    edges: Edges,
    label: Annotated[
        list[str], typer.Option(metavar="COLUMN", help="What to predict. Repeat for several.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    nodes: Nodes = None,
    **options: Any,
) -> None:
    """Predict a column of the node table. Rows where it is blank are predicted too."""
    print(vicinal.fit("node", nodes=nodes, edges=edges, label=label, out=out, **options))
    print(f"\nWrote model.vicinal, predictions.csv, metrics.json and report.html in {out}")


@app.command()
@with_flags(Layout)
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The model.vicinal that fit wrote.")
    ],
    edges: Edges,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV or .parquet file to write.")],
    nodes: Nodes = None,
    device: Annotated[str, typer.Option(help="A PyTorch device, such as cuda, or auto.")] = "cpu",
    **options: Any,
) -> None:
    """Apply a saved model to a graph, which may have new nodes."""
    given = _given(options)
    rows = vicinal.load(model).predict(nodes=nodes, edges=edges, out=out, device=device, **given)
    print(f"Wrote {len(rows):,} predictions to {out}")


@app.command()
@with_flags(Layout)
def rank(
    edges: Edges,
    nodes: Nodes = None,
    directed: Directed = False,
    damping: Annotated[float, typer.Option(help="The chance of following an edge.")] = 0.85,
    personalize: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Restart at this node. Repeatable.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="K", min=1, help="Only the K highest.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    **options: Any,
) -> None:
    """PageRank, highest first."""
    from vicinal.tables.writing import write_csv, write_table

    walk: Any = {"directed": directed, "damping": damping, "personalize": personalize}
    ranks = vicinal.rank(edges=edges, nodes=nodes, **walk, **_given(options))[:top]
    write_csv(ranks, sys.stdout.buffer) if out is None else write_table(ranks, out)


@app.command()
def compare(
    a: OneGraph,
    b: OneGraph,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Ignore elements, bond types and weights.")
    ] = False,
    directed: Directed = False,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw each round as .png, .svg or .pdf.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="The encoding of text files.")] = "utf-8",
) -> None:
    """The Weisfeiler-Lehman test: can message passing tell two graphs apart?"""
    reading: Any = {"unlabelled": unlabelled, "directed": directed, "encoding": encoding}
    print(vicinal.compare(a, b, picture=picture, **reading))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@app.command()
def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the tables and results.")
    ] = Path("vicinal-demo"),
) -> None:
    """Write example tables, and run `fit` on them. Needs no download."""
    from vicinal.cli.demo import write_digits

    arguments = write_digits(out)
    print(f"$ vicinal {shlex.join(arguments)}\n", flush=True)
    app(arguments, standalone_mode=False)
