"""Results are written in the format that their file's ending names, and never half replaced."""

import gzip
import os
from pathlib import Path

import polars as pl
import pytest

from vicinal import InputError
from vicinal.io.writing import write_parts
from vicinal.replacing import replacing_all

pytestmark = pytest.mark.usefixtures("folder")
ROWS = pl.DataFrame({"id": ["a", "é,b", "c"], "p": [0.5, None, 1.5]})
READERS = {
    "x.pq": pl.read_parquet,
    "x.feather": pl.read_ipc,
    "x.xlsx": pl.read_excel,
    "x.xlsx.gz": lambda path: pl.read_excel(gzip.decompress(Path(path).read_bytes())),
    "x.json": pl.read_json,
    "x.jsonl": pl.read_ndjson,
    "x.tsv": lambda path: pl.read_csv(path, separator="\t"),
    "x.csv.gz": lambda path: pl.read_csv(gzip.decompress(Path(path).read_bytes())),
}


@pytest.mark.parametrize("name", READERS)
def test_each_format(name, caplog):
    assert write_parts([ROWS[:2], ROWS[2:]], name) == 3
    assert (READERS[name](name).rows(), caplog.text) == (ROWS.rows(), "")


def test_another_ending_gets_csv_and_a_warning(caplog):
    write_parts([ROWS], "x.h5")
    assert (pl.read_csv("x.h5").rows(), "written as CSV" in caplog.text) == (ROWS.rows(), True)


def test_a_workbook_keeps_text_and_long_ids():
    write_parts([pl.DataFrame({"id": [2**60 + 1], "=name": ["=1+1"]})], "x.xlsx")
    assert pl.read_excel("x.xlsx").to_dicts() == [{"id": str(2**60 + 1), "=name": "=1+1"}]


def test_a_locked_file_loses_nothing_and_mixes_nothing(monkeypatch):
    paths = [Path("run", name) for name in ("model", "new", "locked", "metrics")]
    Path("run").mkdir()
    for path in paths[0], *paths[2:]:
        path.write_text("old")
    real = os.replace

    def replace(source, destination):
        if Path(destination) == paths[2]:
            raise PermissionError(13, "Access is denied")
        real(source, destination)

    def save():
        with replacing_all(paths) as files:
            for file in files:
                file.write(b"new")

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(InputError, match=r"Cannot replace run.locked.*unsaved-"):
        save()
    (rescued,) = Path("run").glob("unsaved-*")
    assert [path.read_text() for path in rescued.iterdir()] == ["new"] * 4
    assert [path.read_text() for path in Path("run").iterdir() if path != rescued] == ["old"] * 3
