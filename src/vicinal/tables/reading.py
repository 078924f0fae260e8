"""Files and frames as tables."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from vicinal.errors import InputError, quoted
from vicinal.notes import Notes
from vicinal.tables.delimited import read_delimited
from vicinal.tables.table import Table

# A path, or a Polars or pandas frame.
Source: TypeAlias = Any


def read_table(source: Source, role: str, encoding: str, notes: Notes) -> Table:
    is_file = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_file else f"The {role} frame"
    with reading(name, encoding):
        if not is_file:
            return Table(_plain_types(_frame(source, role)), name)
        if Path(name).suffix.lower() in (".parquet", ".pq"):
            with Path(name).open("rb") as file:  # given a name, Polars would take globs and URLs
                return Table(_plain_types(pl.read_parquet(file)), name)
        return read_delimited(Path(name), encoding, notes)


@contextmanager
def reading(name: str, encoding: str = "utf-8") -> Iterator[None]:
    """Turns whatever a parser raises into our own error."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text. Give its --encoding (such as cp1252 or utf-16), "
            "or save it as UTF-8 CSV or as Parquet."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    except (pl.exceptions.PolarsError, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be read: {str(error).splitlines()[0]}") from error


def _frame(source: Any, role: str) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not type(source).__module__.startswith("pandas") or source.ndim != 2:
        raise InputError(
            f"`{role}` must be a path, or a Polars or pandas frame, not {type(source).__name__}."
        )
    index = source.index
    if index.name not in source.columns and (index.name or index.dtype.kind == "O"):
        source = source.reset_index()  # such an index holds ids
    if repeated := [name for name, n in Counter(map(str, source.columns)).items() if n > 1]:
        raise InputError(f"The {role} frame has several columns named {quoted(repeated)}.")
    return pl.from_pandas(source.rename(columns=str))


def _plain_types(frame: pl.DataFrame) -> pl.DataFrame:
    """Fewer types to deal with, and vectors as one column per component."""
    for name, dtype in frame.schema.items():
        if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time):
            frame = frame.with_columns(frame[name].cast(pl.String))
        elif isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_float():
            vectors = frame[name].cast(pl.List(pl.Float64))
            parts = range(max(vectors.list.len().drop_nulls(), default=0))
            frame = frame.with_columns(
                vectors.list.get(k, null_on_oob=True).alias(f"{name}[{k}]") for k in parts
            ).drop(name)
    return frame
