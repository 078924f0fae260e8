"""Every kind of database gives the same tables and keys, and is only read."""

import getpass
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pytest
import sqlalchemy
from polars.testing import assert_frame_equal

import vicinal
from tests.future.shop import fit, shop
from vicinal.io.databases import sql
from vicinal.io.databases.reading import read_database
from vicinal.io.writing import write_table
from vicinal.notes import Notes

PASSWORD = "s3cr:et/word"
ESCAPED = "s3cr%3Aet%2Fword"
ODD = 'od"d; DROP TABLE orders --'
DECLARATIONS = [
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, joined_at DATE, region TEXT)",
    "CREATE TABLE products (id INTEGER PRIMARY KEY, category TEXT, price NUMERIC(8, 2))",
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES Customers (id), "
    "product_id INTEGER REFERENCES products (id), placed_at DATE, delivered_at DATE, "
    "amount NUMERIC(8, 2))",
    "CREATE TABLE reviews (order_id INTEGER REFERENCES orders (id), written_at DATE, stars INT)",
]
ODD_TABLE = [
    'CREATE TABLE "od""d; DROP TABLE orders --" ("a ""b"" %s :c" INTEGER REFERENCES products (id))',
    'INSERT INTO "od""d; DROP TABLE orders --" VALUES (3), (3)',
]


def statements():
    """They make the shop, and a table whose names need quoting."""
    yield from DECLARATIONS
    for name, frame in shop().items():
        cells = [["NULL" if c is None else f"'{c}'" for c in row] for row in frame.rows()]
        yield f"INSERT INTO {name} VALUES " + ", ".join(f"({', '.join(row)})" for row in cells)
    yield from ODD_TABLE


@pytest.fixture(scope="module")
def expected():
    return fit(model="graph-linear").predictions


@pytest.fixture(scope="module")
def postgresql():
    """Start a server of the test's own, which listens on a socket in a temporary folder."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        pytest.skip("needs a PostgreSQL server's programs")
    programs = Path(found[0]).parent
    user = "postgres" if getpass.getuser() == "root" else None  # The server refuses to be root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "ann", "--pwfile", f"{folder}/password", "-A", "scram-sha-256", "-N")
        run("pg_ctl", "start", "-o", f"-k {folder} -c listen_addresses= -c fsync=off")
        try:
            url = f"postgresql+psycopg://ann:{ESCAPED}@/postgres?host={folder}"
            engine = sqlalchemy.create_engine(url)
            with closing(engine.raw_connection()) as connection:
                for statement in statements():
                    connection.cursor().execute(statement)
                connection.commit()
            engine.dispose()
            yield url
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def sqlite_file(tmp_path):
    path = tmp_path / "a #1 shop?.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(";".join(statements()))
    return path


@pytest.fixture
def duckdb_file(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute(";".join(statements()))
    return tmp_path / "shop.duckdb"


@pytest.mark.parametrize("kind", ["sqlite_file", "duckdb_file", "postgresql"])
def test_a_database_gives_what_its_frames_do(kind, request, expected):
    source = request.getfixturevalue(kind)
    before = source.read_bytes() if isinstance(source, Path) else None
    assert f'{ODD}.a "b" %s :c=products.id' in vicinal.inspect(database=source)["keys"]
    found = fit(source, model="graph-linear", ignore=ODD).predictions
    assert_frame_equal(found, expected, check_dtypes=False, abs_tol=1e-4)
    assert before is None or source.read_bytes() == before


def test_a_folder_of_mixed_formats(tmp_path, expected):
    suffixes = ["xlsx", "jsonl", "csv", "parquet"]
    for (name, frame), suffix in zip(shop().items(), suffixes, strict=True):
        write_table(frame, tmp_path / f"{name}.{suffix}")
    (tmp_path / "README.txt").write_text("These are the shop's tables.")
    assert_frame_equal(fit(tmp_path, model="graph-linear").predictions, expected, abs_tol=1e-4)


def test_a_folder_of_parts_is_one_table(tmp_path):
    for number, part in enumerate(shop()["orders"].iter_slices(400)):
        write_table(part, tmp_path / "orders" / f"part-{number}.parquet")
    (table,) = vicinal.inspect(database=tmp_path)["tables"]
    assert (table["name"], table["rows"]) == ("orders", len(shop()["orders"]))


def test_sqlite_cells_of_mixed_types_and_broken_references(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript(
            "CREATE TABLE a (id INTEGER PRIMARY KEY, x DATETIME, gone REFERENCES nowhere);"
            "CREATE TABLE b (p REFERENCES A, q INT); CREATE TABLE empty (x);"
            "INSERT INTO a VALUES (1, 'soon', 1), (2, 2.5, 1); INSERT INTO b VALUES (1, 2), (1, '')"
        )
    facts = vicinal.inspect(database=f"sqlite:///{tmp_path}/a.db")
    assert facts["keys"] == ["b.p=a.id"]
    assert [table["rows"] for table in facts["tables"]] == [2, 2, 0]


def test_rare_types(tmp_path):
    cells = (
        "MAP {'a': 1} AS m, 'infinity'::DATE AS d, INTERVAL 2 DAY AS i, uuid() AS u, [1, 2] AS l"
    )
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute(f"CREATE TABLE t AS SELECT {cells} FROM range(3)")
        connection.sql("SELECT m FROM t").write_parquet(str(tmp_path / "maps.parquet"))
    tables, _ = read_database(tmp_path / "a.duckdb", "utf-8", Notes())
    assert tables["t"].frame.row(0)[:3] == ("{a=1}", None, 2 * 86400)
    assert vicinal.inspect(database=tmp_path)["tables"][0]["rows"] == 3


def test_connections_cannot_write(sqlite_file, postgresql):
    for opening in sql.sqlite_file(sqlite_file), sql.server(postgresql):
        with pytest.raises(vicinal.InputError, match=r"read-?only"), opening as opened:
            opened._connection.exec_driver_sql("DELETE FROM reviews")


def test_the_password_is_in_no_output_and_no_file(postgresql, tmp_path, command):
    question = "--entity customers --events orders --outcome count(*)=0 --window 30d"
    status, out, err = command(
        f"fit future --database {postgresql} {question} --model linear --out {tmp_path}"
    )
    assert status == 0
    record = repr(vicinal.load(tmp_path / "model.vicinal")._model.record)
    files = [path.read_text(errors="replace") for path in tmp_path.iterdir()]
    assert "s3cr" not in "".join([out, err, record, *files])

    status, out, err = command(f"inspect --database {postgresql.replace('word', 'ward')}")
    assert (status, "password authentication failed" in err) == (2, True)
    assert "s3cr" not in out + err


@pytest.mark.parametrize(
    "arguments",
    [
        "nosuchkind://ann:s3cret@host/db",
        "postgresql://ann:s3@cret@/db",
        "postgresql://ann:s3cret:s3cret/db",
        "postgresql:/ann:s3cret@host/db",
        "password=s3cret",
        "nosuchkind://ann:s3cret@host/a --database nosuchkind://ann:s3cret@host/b",
    ],
)
def test_a_bad_url_does_not_show_its_password(arguments, command):
    status, out, err = command(f"inspect --database {arguments}")
    assert status == 2
    assert "cret" not in out + err


def test_what_is_no_database(tmp_path):
    pl.DataFrame({"a": [1]}).write_csv(tmp_path / "a.csv")
    (tmp_path / "empty").mkdir()
    cases = {"a.csv": "give their folder", "absent.db": "No such file", "empty": "no tables"}
    for name, message in cases.items():
        with pytest.raises(vicinal.InputError, match=message):
            vicinal.inspect(database=tmp_path / name)
    assert not (tmp_path / "absent.db").exists()
