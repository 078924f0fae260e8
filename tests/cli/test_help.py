"""Every command's help has an example that parses, and lists each option once."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from vicinal.cli.commands import app
from vicinal.cli.demo import DEMOS
from vicinal.cli.help import OptionHelp, every_command, sections
from vicinal.options import Heading

COMMANDS = dict(every_command(typer.main.get_command(app)))


def example_words(name):
    return shlex.split(sections(COMMANDS[name]).example.replace("\\\n", ""))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_parses(name):
    words = example_words(name)
    assert words[: len(name.split())] == name.split()
    command = COMMANDS[words.pop(0)]
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context(name, words)  # It raises for an unknown, missing or malformed option.


@pytest.mark.parametrize("task", DEMOS)
def test_the_example_of_a_task_is_its_demo(task, monkeypatch):
    monkeypatch.setattr("vicinal.cli.demo.write_table", lambda *_: None)
    arguments = [str(each) for each in DEMOS[task](Path("vicinal-demo"))]
    assert example_words(f"vicinal fit {task}")[3:-2] == arguments


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_is_plain_and_complete(name, capsys):
    app([*name.split()[1:], "--help"], prog_name="vicinal", standalone_mode=False)
    text = capsys.readouterr().out
    parts = sections(COMMANDS[name])
    assert text.split("\n\n")[1].startswith("Example:\n  vicinal")
    assert max(map(len, text.splitlines())) < 80
    assert not re.search(r"<\w+|\bNone\b|\bTrue\b|\bFalse\b|Default: [(\[]|\de-\d", text)
    flags = [each.opts[0] for each in COMMANDS[name].params if each.opts[0].startswith("--")]
    assert sorted(re.findall(r"(?m)^  (--[\w-]+)", text)) == sorted(flags)
    assert list(parts.options) == [each.value for each in Heading if each.value in parts.options]
    assert len(parts.options.get(Heading.USUAL.value, [])) <= 10
    for options in parts.options.values():
        assert all(each.placeholder == each.placeholder.upper() for each in options)


def test_a_task_has_its_own_usual_options_and_defaults():
    link = sections(COMMANDS["vicinal fit link"]).options
    node = sections(COMMANDS["vicinal fit node"]).options
    assert "--time-column" in [each.flag for each in link[Heading.USUAL.value]]
    assert "--time-column" in [each.flag for each in node[Heading.SPLIT.value]]
    text = "The share of rows held out to test the chosen model."
    assert OptionHelp("--test-fraction", "NUMBER", text, "0.1", False) in link[Heading.SPLIT.value]
    assert OptionHelp("--test-fraction", "NUMBER", text, "0.2", False) in node[Heading.SPLIT.value]


def test_commands_are_listed_in_the_order_of_use():
    names = list(COMMANDS)
    order = [names.index(f"vicinal {word}") for word in ("demo", "fit", "predict", "rank")]
    assert order == sorted(order)


def test_help_loads_no_heavy_library():
    line = [sys.executable, "-X", "importtime", "-m", "vicinal", "fit", "node", "--help"]
    done = subprocess.run(line, check=True, capture_output=True, text=True)
    imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "--split-column" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "polars", "rich"}
