"""Copies the user's own columns, such as names and true labels, into the predictions."""

from collections.abc import Iterable

import polars as pl

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Subject
from vicinal.data.nodes import ids_of
from vicinal.data.table import Table, require_in_any


def columns_of(table: Table, names: Iterable[str]) -> pl.DataFrame:
    found = []
    for name in names:
        require_in_any([table], name, "--keep")
        found += table.find_all([name])
    return pl.DataFrame([ids_of(table, column) for column in dict.fromkeys(found)])


def columns_at(table: Table, names: Iterable[str], rows: Array) -> pl.DataFrame:
    """Give blanks for any rows beyond the table's end."""
    places = pl.Series(rows).set(pl.Series(rows >= len(table)), None)
    return pl.DataFrame([column.gather(places) for column in columns_of(table, names)])


def columns_of_examples(
    table: Table | None, dataset: Dataset, subject: Subject, seeds: Array, names: Iterable[str]
) -> pl.DataFrame:
    """Take each column from the examples' own `table`, or else from the tables of a pair's ends."""
    ends = []
    if subject.is_pairs:
        ends = list(zip(["source", "target"], subject.seed_types, seeds, strict=True))
    kept: dict[str, pl.Series] = {}
    for name in names:
        own = [] if table is None else [table]
        require_in_any([*own, *(dataset.nodes[each].table for _, each, _ in ends)], name, "--keep")
        if table is not None and table.find_all([name]):
            kept |= columns_of(table, [name]).to_dict()
            continue
        for role, node_type, nodes in ends:
            of_end = dataset.nodes[node_type].table
            for column in of_end.find_all([name]):
                kept[f"{role}_{column}"] = ids_of(of_end, column).gather(nodes)
    return pl.DataFrame(kept)


def with_kept(predictions: pl.DataFrame, kept: pl.DataFrame) -> pl.DataFrame:
    """A column whose name the predictions already have gets "_kept" after it."""
    for column in kept:
        name = column.name
        while name in predictions.columns:
            name += "_kept"
        predictions = predictions.hstack([column.alias(name)])
    return predictions
