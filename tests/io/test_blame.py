"""A file is blamed for its own faults, and never for ours."""

import json
from pathlib import Path

import polars as pl
import pytest

import vicinal
from vicinal import InputError
from vicinal.files import parsing
from vicinal.io.formats import records
from vicinal.io.prepared import opening

pytestmark = pytest.mark.usefixtures("folder")

FILES = {
    "g.net": "*Vertices 2\n*Edges\n1 2\n",
    "g.gml": "graph [ node [ id 1 ] ]",
    "g.graphml": '<graphml><graph><node id="1"/></graph></graphml>',
    "g.json": '{"a": ["b"]}',
    "g.jsonl": '{"u": 1, "v": 2}',
}
BUGS = [TypeError, KeyError, ValueError, RuntimeError, MemoryError, pl.exceptions.ShapeError]


def failing(error):
    def fail(*_):
        raise error("a bug")

    return fail


@pytest.mark.parametrize("error", BUGS)
def test_a_bug_in_a_reader_is_not_bad_input(error, monkeypatch):
    monkeypatch.setattr(records, "_series", failing(error))
    for name, text in FILES.items():
        Path(name).write_text(text)
        with pytest.raises(error) as raised:
            vicinal.read(edges=name)
        assert raised.type is error


def test_a_bug_in_opening_a_prepared_folder_is_not_damage(monkeypatch):
    vicinal.prepare(edges="edges.csv", out="g")
    monkeypatch.setattr(opening, "from_arrow", failing(KeyError))
    with pytest.raises(KeyError):
        vicinal.read(edges="g")


@pytest.mark.parametrize(
    "change", [{"nodes": []}, {"relations": [{}]}, {"files": {}}, {"format_version": "one"}]
)
def test_a_damaged_manifest(change):
    vicinal.prepare(edges="edges.csv", out="g")
    manifest = Path("g", opening.MANIFEST)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match="damaged"):
        vicinal.read(edges="g")


@pytest.mark.parametrize("error", [MemoryError, ImportError, KeyboardInterrupt])
def test_what_no_parser_is_blamed_for(error):
    with pytest.raises(error), parsing("g.net"):
        raise error


def test_an_unknown_encoding():
    with pytest.raises(InputError, match="Unknown --encoding 'nonesuch'"):
        vicinal.read(edges="edges.csv", encoding="nonesuch")
