"""The examples in the docs run, each page in order, beside the demo's tables."""

import re
import shlex
from pathlib import Path
from unittest.mock import patch

import pytest

from vicinal.cli.commands import app
from vicinal.cli.demo import DEMOS
from vicinal.features.encoders import ENCODERS
from vicinal.registry import MODELS, TASKS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    for language, code in re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text("utf-8")):
        if language == "python":
            yield code
        else:
            lines = code.replace("\\\n", " ").splitlines()
            yield from (
                shlex.split(line, True)[1:] for line in lines if line.startswith("vicinal ")
            )


@pytest.fixture(autouse=True)
def _registries_restored():
    with patch.dict(MODELS), patch.dict(TASKS), patch.dict(ENCODERS):
        yield


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_examples(page, tmp_path, monkeypatch, request):
    if any("text_model" in example for example in examples(page)):
        request.getfixturevalue("minilm")
    monkeypatch.chdir(tmp_path)
    for write in DEMOS.values():
        write(Path("vicinal-demo"))
    names = {}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), names)
        else:
            assert not app(example, standalone_mode=False)


def test_the_road_example_on_real_roads(data, tmp_path, monkeypatch, request):
    monkeypatch.setenv("PEMS_BAY", str(data / "pems-bay/distances_bay_2017.csv"))
    test_examples(ROOT / "docs/methods.md", tmp_path, monkeypatch, request)


def test_links():
    links = [
        (p, to) for p in PAGES for to in re.findall(r"\]\(([^):#]+)[)#]", p.read_text("utf-8"))
    ]
    assert [to for page, to in links if not (page.parent / to).exists()] == []
    assert {(page.parent / to).resolve() for page, to in links} >= set(PAGES[1:])
