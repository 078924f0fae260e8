"""Reads SQLite files and database servers through SQLAlchemy.

No message holds a URL, since that may hold a password.
"""

import re
import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from vicinal.data.database.names import table_named
from vicinal.data.database.schema import Declared, Key
from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.errors import InputError

_ROWS_AT_ONCE = 100_000
_READ_ONLY_STATEMENTS = {
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
}


def is_url(text: str) -> bool:
    return "://" in text


def file_of(url: str) -> Path | None:
    """Return the file that an SQLite or DuckDB URL names, or None for a server's URL."""
    found = re.fullmatch(r"(?:sqlite|duckdb)(?:\+\w+)?:///([^?]*)(?:\?.*)?", url)
    return Path(found[1]) if found else None


@contextmanager
def sqlite_file(path: Path) -> Iterator["_Connection"]:
    import sqlalchemy

    def connect() -> sqlite3.Connection:
        return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)

    with _connected(sqlalchemy.create_engine("sqlite://", creator=connect), str(path), []) as found:
        yield found


@contextmanager
def server(text: str) -> Iterator["_Connection"]:
    import sqlalchemy

    remedy = "Write it as postgresql://user:password@host/name, with an @ in the password as %40."
    try:
        url = sqlalchemy.make_url(re.sub(r"^postgres(?=[:+])", "postgresql", text))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"--database is not a valid URL. {remedy}") from None
    if "@" in f"{url.host}{url.database}":
        raise InputError(f"--database is not a valid URL. {remedy}")
    values = [value for values in url.normalized_query.values() for value in values]
    secrets = [each for each in (url.password, *values) if each]
    try:
        engine = sqlalchemy.create_engine(url)
    except ImportError as error:
        raise InputError(f"Install the driver for this database: {error.name}.") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"SQLAlchemy cannot open this {url.drivername!r} URL.") from None
    with _connected(engine, f"the {url.get_backend_name()} database", secrets) as found:
        yield found


@contextmanager
def _connected(engine: Any, name: str, secrets: list[str]) -> Iterator["_Connection"]:
    """Everything is read in one transaction, which is never committed."""
    import sqlalchemy

    try:
        with engine.connect() as connection, warnings.catch_warnings():
            warnings.simplefilter("ignore", sqlalchemy.exc.SAWarning)  # They are of unknown types.
            if statement := _READ_ONLY_STATEMENTS.get(engine.dialect.name):
                connection.exec_driver_sql(statement)
            yield _Connection(connection)
    except sqlalchemy.exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        for secret in secrets:
            reason = reason.replace(secret, "***").replace(quote(secret, safe=""), "***")
        raise InputError(f"Cannot read {name}: {reason}") from None
    finally:
        engine.dispose()


class _Connection:
    def __init__(self, connection: Any) -> None:
        import sqlalchemy

        self._connection = connection
        self._inspector = sqlalchemy.inspect(connection)
        self.names: list[str] = self._inspector.get_table_names()

    def table(self, name: str) -> Table:
        """Cells come as the driver gives them, since SQLite's need not suit their types."""
        import sqlalchemy

        names = self._columns(name)
        columns: list[Any] = [
            sqlalchemy.column(sqlalchemy.quoted_name(each, True)) for each in names
        ]
        query = sqlalchemy.select(sqlalchemy.table(sqlalchemy.quoted_name(name, True), *columns))
        result = self._connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
        parts = [
            pl.DataFrame(list(map(_series, names, zip(*rows, strict=True))))
            for rows in result.partitions()
        ]
        frame = pl.concat(parts or [pl.DataFrame(schema=names)], how="vertical_relaxed")
        return Table(plain_types(frame), name)

    def declared(self) -> Declared:
        inspector = self._inspector
        primary_keys = {
            name: tuple(inspector.get_pk_constraint(name)["constrained_columns"])
            for name in self.names
        }
        keys = []
        for name in self.names:
            for each in inspector.get_foreign_keys(name):
                # SQLite keeps a reference as it was typed, in any case, and even if it is broken.
                parent = table_named(each["referred_table"], self.names)
                if parent and not each["referred_schema"]:
                    targets = each["referred_columns"] or primary_keys[parent]
                    columns = tuple(each["constrained_columns"])
                    found = [table_named(target, self._columns(parent)) for target in targets]
                    if len(columns) == len(found) and all(found):
                        keys.append(Key(name, columns, parent, tuple(filter(None, found))))
        return Declared(primary_keys, keys)

    def _columns(self, name: str) -> list[str]:
        return [str(column["name"]) for column in self._inspector.get_columns(name)]


def _series(name: str, cells: Sequence[Any]) -> pl.Series:
    """Cells of mixed types, or of types that a table cannot hold, become text."""
    import pyarrow as pa

    try:
        array = pa.array(cells)
    except (pa.ArrowException, OverflowError):
        array = None
    if array is None or isinstance(array.type, pa.BaseExtensionType | pa.StructType):
        return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
    if pa.types.is_decimal(array.type):
        is_whole = array.type.scale == 0 and array.type.precision < 19
        array = array.cast(pa.int64() if is_whole else pa.float64())
    series = pl.Series(name, array)
    is_zoned = isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone
    return series.dt.convert_time_zone("UTC") if is_zoned else series
