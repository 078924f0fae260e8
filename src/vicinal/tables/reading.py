"""Files and frames as tables."""

import csv
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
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

_PARSER_ERRORS = (
    *(pl.exceptions.PolarsError, zipfile.BadZipFile, zlib.error, csv.Error),
    *(EOFError, LookupError, TypeError, ValueError),
)


def suffix_of(source: Source) -> str:
    """In lower case, without any .gz. A frame has none."""
    is_file = isinstance(source, str | os.PathLike)
    return Path(os.fspath(source).lower().removesuffix(".gz")).suffix if is_file else ""


def read_table(source: Source, role: str, encoding: str, notes: Notes) -> Table:
    (table,) = table_parts(source, role, encoding, notes)
    return table


def table_parts(
    source: Source,
    role: str,
    encoding: str,
    notes: Notes,
    rows: int | None = None,
    is_datum: Callable[[str], bool] | None = None,
) -> Iterator[Table]:
    """The table in parts of about `rows`, or whole. A line with an `is_datum` cell is no header."""
    is_file = isinstance(source, str | os.PathLike)
    name, done = os.fspath(source) if is_file else f"The {role} frame", 0
    with reading(name, encoding):
        if not is_file:
            frame = _frame(source, role)
            frames = frame.iter_slices(rows) if rows and len(frame) else [frame]
        elif suffix_of(name) in (".parquet", ".pq"):
            frames = _parquet(Path(name), rows)
        else:
            yield from read_delimited(Path(name), encoding, notes, rows, is_datum)
            return
        for frame in frames:
            yield Table(_plain_types(frame), name, rows_before=done)
            done += len(frame)


def _parquet(path: Path, rows: int | None) -> Iterator[pl.DataFrame]:
    with path.open("rb") as file:  # given a name, Polars would take globs and URLs
        if rows:
            from pyarrow.parquet import ParquetFile

            if (parquet := ParquetFile(file)).metadata.num_rows:
                yield from map(pl.DataFrame, parquet.iter_batches(rows))
                return
        yield pl.read_parquet(file)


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
    except _PARSER_ERRORS as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{name} cannot be read: {reason}") from error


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
