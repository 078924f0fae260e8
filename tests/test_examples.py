"""The scripts in examples/ learn from the real data, and need no PyG."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def score_of(monkeypatch, capsys):
    """Run a script where PyG cannot be imported, and return the score that it prints."""

    def run(script, *arguments):
        loaded = [name for name in sys.modules if name.startswith("torch_geometric.")]
        for name in ["torch_geometric", *loaded]:
            monkeypatch.setitem(sys.modules, name, None)
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script))
        return float(capsys.readouterr().out.split()[-1])

    return run


def test_gin_on_mutag(data, score_of):
    # Two thirds of the molecules are in one class.
    assert score_of("graph_classification.py", data / "mutag/MUTAG.zip") > 0.72


def test_links_on_movielens(data, score_of):
    assert score_of("link_prediction.py", data / "movielens-small", 1) > 0.9
