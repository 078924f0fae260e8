"""The examples in the docs run, each page in order, beside the demo's tables."""

import inspect
import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config

import vicinal
from tests.promises.test_surface import surface
from tests.server.process import serving
from tools.public import public_things
from vicinal.cli.commands import app
from vicinal.cli.demo import DEMOS
from vicinal.features.encoders import ENCODERS
from vicinal.registry import MODELS, TASKS

ROOT = Path(__file__).parents[1]
# The lessons are not among these, since test_course.py runs them as notebooks.
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    """Yield each example with its language. A command is a list of its words."""
    for language, code in re.findall(
        r"(?ms)^```(python|sh|json)\n(.*?)^```", page.read_text("utf-8")
    ):
        if language != "sh":
            yield language, code
            continue
        for line in re.split(r"\n(?=\S)", code.replace("\\\n", " ")):
            if line.startswith(("vicinal ", "curl ")):
                yield language, shlex.split(line, True)


@pytest.fixture(autouse=True)
def _registries_restored():
    with patch.dict(MODELS), patch.dict(TASKS), patch.dict(ENCODERS):
        yield


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_examples(page, tmp_path, monkeypatch, request):
    if any("text_model" in example for _, example in examples(page)):
        request.getfixturevalue("minilm")
    monkeypatch.chdir(tmp_path)
    for write in DEMOS.values():
        write(Path("vicinal-demo"))
    names = {}
    url = answer = None
    with ExitStack() as servers:
        for language, example in examples(page):
            if language == "python":
                exec(compile(example, page.name, "exec"), names)
            elif language == "json":
                assert answer is None or _outline(json.loads(example)) == _outline(answer)
            elif example[0] == "curl":
                answer = _curl([word.replace("localhost:8000", url) for word in example])
            elif example[1] == "serve":
                arguments = [word.replace("8000", "0") for word in example[2:]]
                _, url = servers.enter_context(serving(arguments))
            else:
                assert not app(_with_little_time(example[1:]), standalone_mode=False)


def _with_little_time(words):
    """A page may show the time that a user should give."""
    if "--time-budget" in words:
        place = words.index("--time-budget") + 1
        return [*words[:place], str(min(float(words[place]), 2)), *words[place + 1 :]]
    return [*words, "--time-budget", "2"] if words[0] == "demo" else words


def _curl(words):
    if shutil.which("curl") is None:
        pytest.skip("needs curl")
    return json.loads(subprocess.check_output([*words, "--silent", "--fail", "--noproxy", "*"]))


def _outline(answer):
    """A page's answer has the service's rows, columns and types, though not its numbers."""
    return [{name: type(value) for name, value in row.items()} for row in answer["predictions"]]


def test_the_road_example_on_real_roads(data, tmp_path, monkeypatch, request):
    monkeypatch.setenv("PEMS_BAY", str(data / "pems-bay/distances_bay_2017.csv"))
    test_examples(ROOT / "docs/methods.md", tmp_path, monkeypatch, request)


def test_the_readmes_links():
    """Building the site checks all the others."""
    links = re.findall(r"\]\(([^):#]+)[)#]", PAGES[0].read_text("utf-8"))
    assert links
    assert [to for to in links if not (ROOT / to).exists()] == []


def test_the_site_builds_strictly_and_has_every_name_and_flag(tmp_path):
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path)))
    reference = "".join(page.read_text("utf-8") for page in tmp_path.glob("reference/*.html"))
    anchors = set(re.findall(r' id="(vicinal[\w.]*)"', reference))
    names = {n for n, thing in public_things("vicinal", vicinal) if not inspect.ismodule(thing)}
    assert names - anchors == set()
    flags = re.findall(r"--[\w-]+", "\n".join(line for line in surface() if line[0] == "$"))
    assert [flag for flag in flags if f"<code>{flag}" not in reference] == []
    assert len(list(tmp_path.glob("course/*.ipynb"))) == len(list(ROOT.glob("docs/course/?-*.md")))
