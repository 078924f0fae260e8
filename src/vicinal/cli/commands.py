"""The commands and their arguments."""

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import vicinal
from vicinal.cli.flags import with_flags
from vicinal.errors import InputError, check_choice
from vicinal.io import launch
from vicinal.notes import count
from vicinal.options import GROUPS, ColumnRoles
from vicinal.registry import TASKS, TaskSpec

# Plain help, since drawing it with Rich would take longer than all the rest of `--help`.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
fit_app = typer.Typer(no_args_is_help=True, help="Train a model, score it and predict.")
app.add_typer(fit_app, name="fit")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


Edges = Annotated[
    list[str] | None,
    _option("FILE", "A table of edges, or a prepared folder. With types: user:rated:movie=FILE."),
]
Nodes = Annotated[
    list[str] | None, _option("FILE", "A table of nodes. With types, repeat it: user=FILE.")
]
Graphs = Annotated[
    Path | None, _option("FILE", "A table with SMILES, SDF, a TU folder or zip, or graph6.")
]
Label = Annotated[list[str] | None, _option("COLUMN", "What to predict. Repeat for several.")]
Folder = Annotated[Path, _option("DIR", "The folder for the results.")]
Output = Annotated[Path, _option("FILE", "The CSV or .parquet file to write.")]
Device = Annotated[str, typer.Option(help="A PyTorch device, such as cuda, or auto.")]
Directed = Annotated[
    bool | None, typer.Option(help="Edges run one way. By default not, unless the file says so.")
]
Ignore = Annotated[list[str] | None, _option("COLUMN", "A column to leave out. Repeatable.")]
Bipartite = Annotated[
    bool | None, typer.Option("--bipartite", help="Sources and targets are different things.")
]
OneGraph = Annotated[str, typer.Argument(help="A file that holds one graph, or a SMILES string.")]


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
    """Predictions from tables of things and their connections, with graph neural networks."""
    if context.invoked_subcommand not in ("fit", "predict", "embed"):
        launch.keep_only_main_process()


def _add_fit_command(task: TaskSpec) -> None:
    """Give `fit` a subcommand, with the tables and the options that the task takes."""

    def fit(out: Path, **options: Any) -> None:
        with launch.joined():
            print(vicinal.fit(task.name, out=out, **options))
        print(f"\nWrote model.vicinal, predictions.csv, metrics.json and report.html in {out}")

    def with_label(
        edges: Edges, label: Label, out: Folder, nodes: Nodes = None, **options: Any
    ) -> None:
        fit(out, nodes=nodes, edges=edges, label=label, **options)

    def without_label(edges: Edges, out: Folder, nodes: Nodes = None, **options: Any) -> None:
        fit(out, nodes=nodes, edges=edges, **options)

    def with_graphs(
        out: Folder,
        graphs: Graphs = None,
        label: Label = None,
        nodes: Annotated[Path | None, _option("FILE", "The nodes of all the graphs.")] = None,
        edges: Annotated[Path | None, _option("FILE", "The edges of all the graphs.")] = None,
        labels: Annotated[
            Path | None, _option("FILE", "More columns, with a row for each graph in order.")
        ] = None,
        **options: Any,
    ) -> None:
        fit(out, graphs=graphs, nodes=nodes, edges=edges, labels=labels, label=label, **options)

    command: Callable[..., None] = with_label if task.takes_label else without_label
    if task.takes_graphs:
        command = with_graphs
    fit_app.command(task.name, help=task.summary)(with_flags(*GROUPS, task=task)(command))


for _task in TASKS.values():
    _add_fit_command(_task)


@app.command()
@with_flags(ColumnRoles)
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The model.vicinal that fit wrote.")
    ],
    out: Output,
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    pairs: Annotated[
        Path | None, _option("FILE", "Pairs of nodes for a link model to score.")
    ] = None,
    top: Annotated[int | None, _option("K", "Recommend K new links for each node.")] = None,
    device: Device = "cpu",
    **options: Any,
) -> None:
    """Apply a saved model to new nodes, edges, pairs or graphs."""
    from vicinal.io.writing import write_parts

    tables: Any = {"nodes": nodes, "edges": edges, "graphs": graphs, "pairs": pairs}
    with launch.joined():
        parts = vicinal.load(model).stream(**tables, top=top, device=device, **options)
        print(f"Wrote {write_parts(parts, out):,} predictions to {out}")


@app.command()
@with_flags(ColumnRoles)
def embed(
    out: Output,
    model: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="Without one, a GAE is trained.")
    ] = None,
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    dimensions: Annotated[int | None, _option("N", "The GAE's width; 16 by default.")] = None,
    ignore: Ignore = None,
    bipartite: Bipartite = None,
    epochs: Annotated[int | None, _option("N", "The GAE's; 200 by default.")] = None,
    seed: Annotated[int | None, _option("N", "The GAE's.")] = None,
    device: Device = "cpu",
    **options: Any,
) -> None:
    """Write a vector for each node or graph."""
    from vicinal.io.writing import write_parts

    training = _given(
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
    if model is not None and training:
        raise InputError("--dimensions and the other options for a GAE have no use with a MODEL.")
    common: Any = {"edges": edges, "nodes": nodes, "device": device} | _given(options)
    with launch.joined():
        if model is None:
            parts: Any = [vicinal.embed(**common, **training)]
        else:
            parts = vicinal.load(model).stream(**common, graphs=graphs, embeddings=True)
        print(f"Wrote {write_parts(parts, out):,} embeddings to {out}")


@app.command()
@with_flags(ColumnRoles, task=TASKS["node"])
def prepare(
    edges: Annotated[
        list[str],
        _option("FILE", "Edges: a file, a folder or a pattern. Repeatable; types as in fit."),
    ],
    out: Annotated[Path, _option("DIR", "The folder to write.")],
    nodes: Annotated[list[str] | None, _option("FILE", "Nodes, in the same way.")] = None,
    directed: Directed = None,
    bipartite: Bipartite = None,
    label: Annotated[
        list[str] | None, _option("COLUMN", "A column that is not the weights.")
    ] = None,
    ignore: Ignore = None,
    **options: Any,
) -> None:
    """Turn tables of any size into a folder that the other commands take as --edges."""
    options |= {"directed": directed, "bipartite": bipartite, "label": label, "ignore": ignore}
    counts = vicinal.prepare(edges=edges, nodes=nodes, out=out, **_given(options))
    sizes = f"{count(counts['nodes'], 'node')} and {count(counts['edges'], 'edge')}"
    print(f"Wrote {sizes} to {out} ({counts['bytes'] / 1e6:,.1f} MB). Give it as --edges.")


@app.command()
@with_flags(ColumnRoles)
def explain(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The model.vicinal that fit wrote.")
    ],
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    node: Annotated[str | None, _option("ID", "The node to explain.")] = None,
    pair: Annotated[tuple[str, str] | None, _option("SOURCE TARGET", "The edge or link.")] = None,
    row: Annotated[int | None, _option("N", "The graph or molecule, counting from 0.")] = None,
    label: Annotated[str | None, _option("COLUMN", "Which label, if not the first.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    picture: Annotated[Path | None, _option("FILE", "Draw it as .png, .svg or .pdf.")] = None,
    device: Device = "cpu",
    **options: Any,
) -> None:
    """Show the columns and the neighbours or atoms that drove one prediction."""
    options |= {"nodes": nodes, "edges": edges, "graphs": graphs, "label": label, "device": device}
    explanation = vicinal.load(model).explain(node=node, pair=pair, row=row, **options)
    if picture is not None:
        explanation.draw(picture)
    print(json.dumps(explanation.to_dict(), indent=2) if as_json else explanation)


@app.command()
@with_flags(ColumnRoles, task=TASKS["node"])
def rank(
    edges: Edges,
    nodes: Nodes = None,
    directed: Directed = None,
    ignore: Ignore = None,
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
    from vicinal.io.writing import write_csv, write_table

    walk: Any = {"directed": directed, "damping": damping, "personalize": personalize}
    ranks = vicinal.rank(edges=edges, nodes=nodes, **walk, ignore=ignore or (), **_given(options))[
        :top
    ]
    write_csv(ranks, sys.stdout.buffer) if out is None else write_table(ranks, out)


@app.command()
def compare(
    a: OneGraph,
    b: OneGraph,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Ignore elements, bond types and weights.")
    ] = False,
    directed: Directed = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw each round as .png, .svg or .pdf.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="The encoding of text files.")] = "utf-8",
) -> None:
    """The Weisfeiler-Lehman test: can message passing tell two graphs apart?"""
    reading: Any = {"unlabelled": unlabelled, "directed": directed, "encoding": encoding}
    print(vicinal.compare(a, b, picture=picture, **reading))


@app.command()
@with_flags(ColumnRoles)
def inspect(
    edges: Edges = None,
    nodes: Nodes = None,
    graphs: Graphs = None,
    label: Label = None,
    directed: Directed = None,
    bipartite: Bipartite = None,
    ignore: Ignore = None,
    categorical: Annotated[list[str] | None, _option("COLUMN", "A column of categories.")] = None,
    label_type: Annotated[str | None, _option("TYPE", "class or number.")] = None,
    layers: Annotated[
        int | None, _option("N", "The WL ceiling's depth; 2, or 4 for graphs.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **options: Any,
) -> None:
    """Show how the files are understood, before any training."""
    options |= {"directed": directed, "bipartite": bipartite, "ignore": ignore}
    options |= {"categorical": categorical, "label_type": label_type, "layers": layers}
    facts = vicinal.inspect(edges=edges, nodes=nodes, graphs=graphs, label=label or (), **options)
    print(json.dumps(facts, indent=2) if as_json else facts)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@app.command()
def demo(
    task: Annotated[str, typer.Argument(help="node, edge, link or graph.")] = "node",
    out: Annotated[Path, _option("DIR", "The folder for the tables and results.")] = Path(
        "vicinal-demo"
    ),
    time_budget: Annotated[float, _option("SECONDS", "For the search.")] = 30,
) -> None:
    """Write example tables, and run `fit` on them. Needs no download."""
    from vicinal.cli.demo import DEMOS

    check_choice("task", task, DEMOS)
    arguments = ["fit", task, *map(str, DEMOS[task](out)), "--out", str(out / "run")]
    arguments += ["--time-budget", f"{time_budget:g}"]
    print(f"$ vicinal {shlex.join(arguments)}\n", flush=True)
    app(arguments, standalone_mode=False)
