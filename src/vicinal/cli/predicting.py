"""The commands that apply a saved model."""

import json
from pathlib import Path
from typing import Annotated, Any

import vicinal
from vicinal.cli.flags import flag_of, with_flags
from vicinal.cli.parameters import (
    AsJson,
    At,
    Bipartite,
    Database,
    Device,
    Edges,
    Graphs,
    Ignore,
    Nodes,
    OutputFile,
    SavedModel,
    TextModel,
    positional,
    switch,
    valued,
    without_none,
)
from vicinal.errors import InputError
from vicinal.io import launch
from vicinal.options import ColumnRoles, DataOptions, Heading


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
        valued(
            "FILE",
            "Predict or recommend only for the ids in this table. In a knowledge graph, each "
            "may come with a relation, and in a database with a time.",
            Heading.USUAL,
            "--for",
        ),
    ] = None,
    repeats: Annotated[
        bool | None,
        switch(
            "--repeats/--no-repeats",
            "Let a model with times recommend links that are already there. By default, it "
            "does if it was fitted with --repeats.",
            Heading.SCORING,
        ),
    ] = None,
    keep: Annotated[list[str] | None, flag_of(DataOptions, "keep")] = None,
    text_model: TextModel = None,
    device: Device = "cpu",
    **options: Any,
) -> None:
    """Apply a saved model to new tables or to a database.

    MODEL is the model.vicinal file that `fit` wrote. Give it the same kinds of table that `fit`
    had. For a link model, add --top or --pairs.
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
        int | None,
        valued("N", "The length of the GAE's vectors.", Heading.AUTOENCODER, show_default="16"),
    ] = None,
    ignore: Ignore = None,
    bipartite: Bipartite = None,
    epochs: Annotated[
        int | None,
        valued(
            "N",
            "The number of epochs to train the GAE for.",
            Heading.AUTOENCODER,
            show_default="200",
        ),
    ] = None,
    seed: Annotated[
        int | None,
        valued("N", "The random seed for training the GAE.", Heading.AUTOENCODER, show_default="0"),
    ] = None,
    text_model: Annotated[
        str | None,
        valued(
            "NAME_OR_FOLDER",
            "Where to find MODEL's text model, or without a MODEL, one to encode text with.",
            Heading.RUNNING,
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
