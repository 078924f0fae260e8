"""Tells whether a job is given the same data as before."""

import hashlib
import os
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.io.graphs.sources import entries
from vicinal.io.prepared.opening import MANIFEST, is_prepared
from vicinal.io.reading import read_table
from vicinal.notes import Notes


def digest_of(given: Any) -> list[Any]:
    """Of the contents of one of `fit`'s table arguments, wherever its files are."""
    if isinstance(given, list | tuple | pl.Series):
        given = list(given)
    return [(name, _digest(source)) for name, source in entries(given)]


def _digest(source: Any) -> str:
    digest = hashlib.sha256()
    if source is None or (isinstance(source, str | os.PathLike) and not os.path.exists(source)):  # noqa: PTH110
        return str(source)  # a SMILES string
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        path = path / MANIFEST if is_prepared(path) else path  # it lists its files' checksums
        for each in sorted(path.rglob("*.txt")) if path.is_dir() else filter(Path.is_file, [path]):
            with each.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    else:
        table = read_table(source, "edges", "utf-8", Notes(quiet=True))
        for part in [table] if table.own_nodes is None else [table, table.own_nodes]:
            digest.update(part.frame.write_json().encode())
    return digest.hexdigest()
