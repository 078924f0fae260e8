"""Workbooks, arrays and archives are read, or refused for what they are."""

import bz2
import gzip
import io
import lzma
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import vicinal
from vicinal import InputError
from vicinal.io.collections.tu import read_tu
from vicinal.notes import Notes

pytestmark = pytest.mark.usefixtures("folder")

EDGES = pl.DataFrame({"source": [0, 1, 2], "target": [1, 2, 3]})
ROWS = [EDGES.columns, *EDGES.rows()]


def write_book(hidden=(), **sheets):
    with xlsxwriter.Workbook("g.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()


def warnings(caplog):
    return [record.message for record in caplog.records if record.levelname == "WARNING"]


def test_the_first_visible_sheet_with_values(caplog):
    write_book(hidden=["Old"], Old=[("a", "b"), (7, 8)], Blank=[], Data=ROWS, Notes=[["x"]])
    assert vicinal.read(edges="g.xlsx").edges.rows() == EDGES.rows()
    assert warnings(caplog) == ["g.xlsx: left out the hidden sheet 'Old'; the sheet 'Notes'."]


def test_a_workbook_from_nodexl():
    edges = [("", "", "Visual", ""), ("Vertex 1", "Vertex 2", "Color", "Width"), ("a", "b")]
    vertices = [("", "Visual", "", "Other"), ("Vertex", "Color", "Size", "Age"), ("a", "", "", 3)]
    edges[0] += ("Labels",)
    edges[1] += ("Label",)
    write_book(Edges=edges, Vertices=[*vertices, ("b",)])
    tables = vicinal.read(nodes="g.xlsx", edges="g.xlsx")
    assert tables.nodes.select("id", "Age").rows() == [("a", 3), ("b", None)]


def test_a_header_with_a_blank_is_still_the_header():
    write_book(Data=[("", "from", "to"), ("e1", "a", "b"), ("e2", "c", "d")])
    assert vicinal.read(edges="g.xlsx").edges.select("source", "target").row(0) == ("a", "b")


def test_a_long_sheet_counts_its_true_columns(monkeypatch):
    monkeypatch.setattr(vicinal.limits, "MAX_DENSE_CELLS", 10_000 * 8 * 27)
    write_book(Data=[("from", "to", *(f"c{k}" for k in range(25))), (1, 2)])
    assert len(vicinal.read(edges="g.xlsx").edges) == 1


@pytest.mark.parametrize("reference", [b'r="ABCDEFGHIJB4"', b"r = 'zzzzz4'", b'r="B4000000000"'])
def test_a_cell_beyond_any_sheet(reference):
    write_book(Data=ROWS)
    with zipfile.ZipFile("g.xlsx") as book, zipfile.ZipFile("far.xlsx", "w") as changed:
        for name in book.namelist():
            changed.writestr(name, book.read(name).replace(b'r="B4"', reference))
    with pytest.raises(InputError, match="as a dense table"):
        vicinal.read(edges="far.xlsx")


def test_numbers_beside_text_keep_their_digits():
    write_book(Data=[("from", "to", "dose"), (1, 2, 1.25e-12), (2, 3, "unknown"), (3, 4, "007")])
    doses = vicinal.read(edges="g.xlsx").edges["dose"]
    assert (float(doses[0]), float(doses[2])) == (1.25e-12, 7)


@pytest.mark.parametrize(
    ("saved", "read", "words"),
    [("#DIV/0!", None, "an error"), ("", None, "no saved value"), (0, 0, "has 0"), (4, 4, None)],
)
def test_formulas(saved, read, words, caplog):
    with xlsxwriter.Workbook("g.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("from", "to", "amount"), (1, 2, 0.5), (2, 3)]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("C3", "=A3*2", None, saved)
    assert vicinal.read(edges="g.xlsx").edges["amount"].to_list() == [0.5, read]
    found = [words in each and "'C3'" in each for each in warnings(caplog)]
    assert found == ([True] if words else [])


@pytest.mark.parametrize("write", [EDGES.write_ipc, EDGES.write_ipc_stream])
def test_arrow(write):
    write("e.arrow")
    assert vicinal.read(edges="e.arrow").edges.equals(EDGES)


@pytest.mark.parametrize(
    "array",
    [
        EDGES.to_numpy(),
        EDGES.to_numpy().T.astype(">i2"),
        EDGES.to_numpy(structured=True),
        np.eye(4, k=1),
    ],
)
def test_npy(array):
    np.save("e.npy", array)
    np.save("x.npy", np.arange(8, dtype=np.float16).reshape(4, 2) / 2)
    tables = vicinal.read(nodes="x.npy", edges="e.npy")
    assert tables.edges.rows() == EDGES.rows()
    assert tables.nodes.row(3) == (3, 3, 3.5)


def test_npz_names_what_it_cannot_place(caplog):
    np.savez("g.npz", edges=EDGES.to_numpy(), classes=3, z=np.ones(4, complex), source=[7, 8, 9])
    assert vicinal.read(edges="g.npz").edges["source_2"].to_list() == [7, 8, 9]
    (warning,) = warnings(caplog)
    assert "'classes'" in warning
    assert "'z', which holds complex128" in warning


@pytest.mark.parametrize("dtype", ["m8[D]", "M8[s]", ">f8", "longdouble", "S2"])
def test_npz_with_rare_types(dtype):
    np.savez("g.npz", edges=EDGES.to_numpy(), value=np.arange(4).astype(dtype))
    assert vicinal.read(edges="g.npz").nodes["value"].n_unique() == 4


def test_an_array_that_claims_more_than_it_holds():
    with Path("e.npy").open("wb") as file:
        header = {"descr": "<i8", "fortran_order": False, "shape": (10**12, 2)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="holds less"):
        vicinal.read(edges="e.npy")


def test_tu_without_labels_and_with_a_file_to_spare():
    files = {"A": "1, 2\n", "graph_indicator": "1\n1\n2\n", "node_names": "x", "readme": "x"}
    with zipfile.ZipFile("D.zip", "w") as archive:
        for part, text in files.items():
            archive.writestr(f"D_{part}.txt", text)
    notes = Notes()
    assert read_tu(Path("D.zip"), False, notes).table.frame.rows() == [(1,), (2,)]
    assert "Warning: D.zip: left out the file 'D_node_names.txt'." in notes.lines


def database(connect):
    with closing(connect("made.db")) as connection:
        connection.execute("create table edges (source int)")
    return Path("made.db").read_bytes()


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


TEXT = b"from,to\n1,2\n"
CONTENTS = {
    "SQLite": lambda: database(sqlite3.connect),
    "DuckDB": lambda: database(duckdb.connect),
    "zip": lambda: written(lambda file: np.savez(file, x=1)),
    "gzip": lambda: gzip.compress(TEXT),
    "bzip2": lambda: bz2.compress(TEXT),
    "xz": lambda: lzma.compress(TEXT),
    "Zstandard": lambda: pa.compress(TEXT, "zstd", asbytes=True),
    "HDF5": lambda: b"\x89HDF\r\n\x1a\n" + bytes(20),
    "old Excel": lambda: bytes.fromhex("d0cf11e0a1b11ae1") + bytes(20),
    "Parquet": lambda: written(EDGES.write_parquet),
    "Arrow": lambda: written(EDGES.write_ipc),
}


@pytest.mark.parametrize("kind", CONTENTS)
def test_a_file_is_called_what_it_is(kind):
    content = CONTENTS[kind]()
    files = {"e.data": content, "e.json": content, "e.npy": content}
    for name, stored in (files | {"e.csv.gz": gzip.compress(content)}).items():
        Path(name).write_bytes(stored)
        with pytest.raises(InputError, match=f"{name} is an? {kind} "):
            vicinal.read(edges=name)


def test_text_may_start_like_a_binary_file():
    Path("e.txt").write_text("PAR1 BZh9\nBZh9 PK\n")
    assert len(vicinal.read(edges="e.txt").nodes) == 3
