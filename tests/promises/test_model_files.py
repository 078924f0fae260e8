"""Models that earlier releases wrote give the predictions that they gave then."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from vicinal.store.archive import FORMAT_VERSION

MODELS = Path(__file__).with_name("models")
STORED = [
    pytest.param(path.parent, name, arguments, id=f"{path.parent.name}/{name}")
    for path in sorted(MODELS.glob("format-*/arguments.json"))
    for name, arguments in json.loads(path.read_text()).items()
]


@pytest.mark.parametrize(("folder", "name", "arguments"), STORED)
def test_stored_file(folder, name, arguments, tmp_path, monkeypatch, caplog, request):
    if name.endswith("-text"):
        request.getfixturevalue("minilm")
    monkeypatch.chdir(folder)
    caplog.set_level("INFO", "vicinal")
    if name == "checkpoint":
        shutil.copy("checkpoint.vicinal", tmp_path)
        vicinal.fit(**arguments, out=tmp_path, resume=True)
        assert "Resuming" in caplog.text
    else:
        vicinal.load(f"{name}.vicinal").predict(**arguments, out=tmp_path / "predictions.csv")
    now, then = pl.read_csv(tmp_path / "predictions.csv"), pl.read_csv(f"{name}.expected.csv")
    assert_frame_equal(now.select(then.columns), then, abs_tol=1e-3, rel_tol=1e-3)


def test_every_format_has_stored_files():
    formats = {each.values[0].name for each in STORED}
    assert formats == {f"format-{k + 1}" for k in range(FORMAT_VERSION)}
