"""The commands and their arguments."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import vicinal
from vicinal.cli.command import App
from vicinal.cli.fitting import fit_app
from vicinal.cli.flags import with_flags
from vicinal.cli.parameters import (
    AsJson,
    At,
    Bipartite,
    Database,
    Device,
    Directed,
    Edges,
    Graphs,
    Ignore,
    Label,
    Nodes,
    OutputFile,
    SavedModel,
    TextModel,
    positional,
    valued,
    without_none,
)
from vicinal.cli.serving import serve
from vicinal.errors import InputError, check_choice
from vicinal.io import launch
from vicinal.notes import count
from vicinal.options import ColumnRoles, DataOptions, SchemaOptions, help_of
from vicinal.registry import TASKS

# The help is plain text, since drawing it with Rich would more than double the time of `--help`.
app = App(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(fit_app, name="fit")

# Under torchrun, every process takes part in these commands. One process runs any other.
_DISTRIBUTED_COMMANDS = ("fit", "predict", "embed")
_DEMO_FOLDER = Path("vicinal-demo")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"vicinal {vicinal.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train graph neural networks on tables of nodes and edges, and predict with them."""
    if context.invoked_subcommand not in _DISTRIBUTED_COMMANDS:
        launch.keep_only_main_process()


@app.command()
@with_flags(ColumnRoles)
def predict(
    model: SavedModel,
    out: OutputFile,
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    database: Database = None,
    at: At = None,
    pairs: Annotated[
        Path | None, valued("FILE", "A table of pairs of nodes for an edge or link model to score.")
    ] = None,
    top: Annotated[int | None, valued("K", "Recommend K new links for each node.")] = None,
    ids: Annotated[
        Path | None,
        typer.Option(
            "--for",
            metavar="FILE",
            help="Predict or recommend only for the ids in this table. In a knowledge graph, each "
            "may come with a relation, and in a database with a time.",
        ),
    ] = None,
    repeats: Annotated[
        bool | None,
        typer.Option(
            help="Let a model with times recommend links that are already there. By default, it "
            "does if it was fitted with --repeats."
        ),
    ] = None,
    keep: Annotated[list[str] | None, valued("COLUMN", help_of(DataOptions, "keep"))] = None,
    text_model: TextModel = None,
    device: Device = "cpu",
    **options: Any,
) -> None:
    """Apply a saved model to new nodes, edges, pairs or graphs, or to a database.

    MODEL is the model.vicinal file that `fit` wrote.
    """
    from vicinal.io.writing import write_parts

    tables: Any = {"nodes": nodes, "edges": edges, "graphs": graphs, "pairs": pairs}
    tables |= {"database": database, "at": at, "text_model": text_model}
    with launch.joined():
        parts = vicinal.load(model).stream(
            **tables, top=top, ids=ids, repeats=repeats, keep=keep or (), device=device, **options
        )
        written = write_parts(parts, out)
        print(f"Wrote {written:,} predictions to {out}")


app.command()(serve)


@app.command()
@with_flags(ColumnRoles)
def embed(
    out: OutputFile,
    model: Annotated[Path | None, positional("MODEL")] = None,
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    database: Database = None,
    at: At = None,
    dimensions: Annotated[
        int | None, valued("N", "The length of the GAE's vectors.  [default: 16]")
    ] = None,
    ignore: Ignore = None,
    bipartite: Bipartite = None,
    epochs: Annotated[
        int | None, valued("N", "The number of epochs to train the GAE for.  [default: 200]")
    ] = None,
    seed: Annotated[
        int | None, valued("N", "The random seed for training the GAE.  [default: 0]")
    ] = None,
    text_model: Annotated[
        str | None,
        valued(
            "NAME_OR_FOLDER",
            "Where to find MODEL's text model, or without a MODEL, one to encode text with.",
        ),
    ] = None,
    device: Device = "cpu",
    **options: Any,
) -> None:
    """Write an embedding vector for each node or graph.

    The vectors come from MODEL, the model.vicinal file that `fit` wrote. Without a MODEL, a graph
    autoencoder (GAE) is trained on the edges.
    """
    from vicinal.io.writing import write_parts

    training = without_none(
        {
            "latent": dimensions,
            "ignore": ignore or None,
            "bipartite": bipartite,
            "epochs": epochs,
            "seed": seed,
        }
    )
    if model is None and graphs is not None:
        raise InputError("Embedding whole graphs needs a MODEL, from `vicinal fit graph`.")
    if model is None and (database, at) != (None, None):
        raise InputError("Embedding a database needs a MODEL, from `vicinal fit future`.")
    if model is not None and training:
        raise InputError("--dimensions and the other options for a GAE have no use with a MODEL.")
    common: Any = {"edges": edges, "nodes": nodes, "device": device}
    common |= without_none(options | {"text_model": text_model})
    with launch.joined():
        if model is None:
            parts: Any = [vicinal.embed(**common, **training)]
        else:
            parts = vicinal.load(model).stream(
                **common, graphs=graphs, database=database, at=at, embeddings=True
            )
        written = write_parts(parts, out)
        print(f"Wrote {written:,} embeddings to {out}")


@app.command()
@with_flags(ColumnRoles, task=TASKS["node"])
def prepare(
    edges: Annotated[
        list[str],
        valued(
            "FILE",
            "A table of edges: a file, a folder of files, or a pattern such as 'edges/*.csv'. "
            "Repeat it for several. Name a relation as in user:rated:movie=FILE.",
        ),
    ],
    out: Annotated[Path, valued("DIR", "The folder to write.")],
    nodes: Annotated[
        list[str] | None,
        valued(
            "FILE", "A table of nodes, in any form that --edges takes. Name a type as in user=FILE."
        ),
    ] = None,
    directed: Directed = None,
    bipartite: Bipartite = None,
    label: Annotated[
        list[str] | None,
        valued("COLUMN", "A column to predict later, which must not be taken for edge weights."),
    ] = None,
    ignore: Ignore = None,
    **options: Any,
) -> None:
    """Convert tables of any size into a graph stored on disk.

    The tables need not fit in memory. Give the folder to the other commands as --edges.
    """
    options |= {"directed": directed, "bipartite": bipartite, "label": label, "ignore": ignore}
    counts = vicinal.prepare(edges=edges, nodes=nodes, out=out, **without_none(options))
    sizes = f"{count(counts['nodes'], 'node')} and {count(counts['edges'], 'edge')}"
    megabytes = counts["bytes"] / 1e6
    print(f"Wrote {sizes} to {out} ({megabytes:,.1f} MB). Give it as --edges.")


@app.command()
@with_flags(ColumnRoles)
def explain(
    model: SavedModel,
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    database: Database = None,
    at: At = None,
    node: Annotated[
        str | None, valued("ID", "The id of the node or the entity to explain.")
    ] = None,
    pair: Annotated[
        tuple[str, str] | None,
        valued("SOURCE TARGET", "The ids of the two ends of the edge or link to explain."),
    ] = None,
    row: Annotated[
        int | None, valued("N", "The position of the graph to explain, counting from 0.")
    ] = None,
    label: Annotated[
        str | None, valued("COLUMN", "The label to explain. By default, it is the first.")
    ] = None,
    as_json: AsJson = False,
    picture: Annotated[
        Path | None, valued("FILE", "Draw the explanation in this .png, .svg or .pdf file.")
    ] = None,
    text_model: TextModel = None,
    device: Device = "cpu",
    **options: Any,
) -> None:
    """Show which inputs matter most to one prediction.

    The inputs are the columns, and the neighbours, the atoms or a database's rows. MODEL is the
    model.vicinal file that `fit` wrote.
    """
    options |= {"nodes": nodes, "edges": edges, "graphs": graphs, "label": label, "device": device}
    options |= {"database": database, "at": at, "text_model": text_model}
    explanation = vicinal.load(model).explain(node=node, pair=pair, row=row, **options)
    if picture is not None:
        explanation.draw(picture)
    print(json.dumps(explanation.to_dict(), indent=2) if as_json else explanation)


@app.command()
@with_flags(ColumnRoles, task=TASKS["node"])
def rank(
    edges: Annotated[
        list[str] | None,
        valued("FILE", "A table of edges, or a folder that `vicinal prepare` wrote."),
    ],
    nodes: Annotated[
        list[str] | None, valued("FILE", "A table of nodes, which adds those that have no edge.")
    ] = None,
    directed: Directed = None,
    ignore: Ignore = None,
    damping: Annotated[
        float,
        valued(
            "NUMBER", "The probability that the random walk follows an edge and does not restart."
        ),
    ] = 0.85,
    personalize: Annotated[
        list[str] | None,
        valued("ID", "Restart the random walk at this node. Repeat it for several."),
    ] = None,
    top: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="List only the K highest-ranked nodes.")
    ] = None,
    out: Annotated[
        Path | None, valued("FILE", "Write to this file instead of standard output.")
    ] = None,
    **options: Any,
) -> None:
    """List the nodes by their PageRank, highest first."""
    from vicinal.io.writing import write_csv, write_table

    ranks = vicinal.rank(
        edges=edges,
        nodes=nodes,
        directed=directed,
        ignore=ignore or (),
        damping=damping,
        personalize=personalize,
        **without_none(options),
    )
    if top is not None:
        ranks = ranks.head(top)
    if out is None:
        write_csv(ranks, sys.stdout.buffer)
    else:
        write_table(ranks, out)


@app.command()
def compare(
    a: Annotated[str, positional("A")],
    b: Annotated[str, positional("B")],
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Ignore elements, bond types and edge weights.")
    ] = False,
    directed: Directed = None,
    picture: Annotated[
        Path | None, valued("FILE", "Draw each round's colours in this .png, .svg or .pdf file.")
    ] = None,
    encoding: Annotated[str, valued("NAME", help_of(ColumnRoles, "encoding"))] = "utf-8",
) -> None:
    """Run the Weisfeiler-Lehman test on two graphs.

    The test shows whether message passing can tell the graphs apart. Each of A and B is a file
    that holds one graph, or a SMILES string.
    """
    comparison = vicinal.compare(
        a, b, unlabelled=unlabelled, directed=directed, picture=picture, encoding=encoding
    )
    print(comparison)


@app.command()
@with_flags(ColumnRoles, SchemaOptions)
def inspect(
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    database: Database = None,
    at: At = None,
    label: Label = None,
    directed: Directed = None,
    bipartite: Bipartite = None,
    ignore: Ignore = None,
    categorical: Annotated[
        list[str] | None, valued("COLUMN", help_of(DataOptions, "categorical"))
    ] = None,
    label_type: Annotated[
        str | None,
        valued(
            "NAME", help_of(DataOptions, "label_type") + " The choices are: class, number, list."
        ),
    ] = None,
    layers: Annotated[
        int | None,
        valued(
            "N",
            "The number of message-passing layers for the WL ceiling, which is the best score "
            "that so many layers could reach. The default is 2, or 4 for whole graphs.",
        ),
    ] = None,
    as_json: AsJson = False,
    picture: Annotated[
        Path | None, valued("FILE", "Draw a database's tables in this .png, .svg or .pdf file.")
    ] = None,
    **options: Any,
) -> None:
    """Show how the files or the database are understood, before any training."""
    options |= {"database": database, "at": at, "picture": picture}
    options |= {"directed": directed, "bipartite": bipartite, "ignore": ignore}
    options |= {"categorical": categorical, "label_type": label_type, "layers": layers}
    facts = vicinal.inspect(edges=edges, nodes=nodes, graphs=graphs, label=label or (), **options)
    print(json.dumps(facts, indent=2) if as_json else facts)


@app.command()
def demo(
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
    for place, arguments in enumerate(commands):
        print("\n" * bool(place) + f"$ vicinal {shlex.join(arguments)}\n", flush=True)
        app(arguments, standalone_mode=False)
