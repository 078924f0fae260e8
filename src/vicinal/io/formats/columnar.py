"""These functions read Parquet and Arrow files, whose columns have types of their own."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from vicinal.files import parsing

ARROW_SUFFIXES = (".arrow", ".arrows", ".feather", ".ipc")


def read_parquet(path: Path, rows: int | None) -> Iterator[pl.DataFrame]:
    """Yield the table in parts of about `rows` rows, or whole if `rows` is None."""
    # Given a name and not an open file, Polars would expand patterns and fetch URLs.
    with path.open("rb") as file, parsing(path):
        if rows:
            from pyarrow.parquet import ParquetFile

            parquet = ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            if parquet.metadata.num_rows:
                yield from map(pl.DataFrame, parquet.iter_batches(rows))
                return
        yield pl.read_parquet(file)


def read_arrow(path: Path) -> pl.DataFrame:
    """Read an Arrow file, which is also called Feather, or an Arrow stream."""
    from pyarrow import feather, ipc

    with path.open("rb") as file, parsing(path):
        is_stream = file.peek(4).startswith(b"\xff" * 4)
        table = ipc.open_stream(file).read_all() if is_stream else feather.read_table(file)
        table.validate(full=True)  # Polars trusts the offsets that it is handed.
        return pl.DataFrame(table)
