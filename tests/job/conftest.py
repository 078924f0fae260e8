import sys

import pytest

from tests.job.towns import towns
from vicinal.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, holding nodes.csv and edges.csv."""
    monkeypatch.chdir(tmp_path)
    nodes, edges = towns()
    nodes.drop("rent", "coastal").write_csv("nodes.csv")
    edges.write_csv("edges.csv")
    return tmp_path


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `vicinal ...` in this process, and gives (status, stdout, stderr)."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["vicinal", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
