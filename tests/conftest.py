import gc
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.kernels.backends import one_tiling  # It must come before anything imports Triton.
from tests.samples.towns import towns
from vicinal import InputError, scratch
from vicinal.cli import main
from vicinal.io import mapped, sentence_encoders
from vicinal.io.prepared import sorting
from vicinal.models import layerwise

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

DATA = Path(__file__).parents[2] / "shared" / "data"

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    torch.set_num_threads(1)
gc.set_threshold(200_000)  # as the command line does

# These run the code that is compiled for each width, or compare with a new process, which does.
WITH_EVERY_TILING = (
    "tests/kernels/",
    "tests/cli/",
    "tests/server/",
    "tests/layers/test_ops.py",
    "tests/training/test_interruptions.py",
    "tests/test_platforms.py",
)
# One of these, started last, would leave the other core idle.
LONGEST = "tests/training/test_ranks.py", "tests/test_docs.py", "tests/test_platforms.py"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


@pytest.fixture(autouse=True, scope="module")
def _few_kernels_to_compile(request):
    with nullcontext() if request.node.nodeid.startswith(WITH_EVERY_TILING) else one_tiling():
        yield


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def more_data(data):
    if not data.with_name("more-data").is_dir():
        pytest.skip("needs the public data sets in ../shared/more-data")
    return data.with_name("more-data")


@pytest.fixture(scope="session")
def downloaded_minilm():
    pytest.importorskip("sentence_transformers")
    try:
        return sentence_encoders.find("all-MiniLM-L6-v2")
    except InputError:
        pytest.skip("needs to download sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture
def minilm(downloaded_minilm, tmp_path, monkeypatch):
    """Where the text model is. Its cache of vectors starts empty."""
    monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda *_: tmp_path)
    return downloaded_minilm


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


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def tiny_memory(monkeypatch):
    """Small graphs take the paths of large ones: many parts, and temporary files."""
    monkeypatch.setattr(scratch, "LARGE_BYTES", 500)
    monkeypatch.setattr(scratch, "CELLS_AT_ONCE", 1000)
    monkeypatch.setattr(layerwise, "_CELLS_AT_ONCE", 64 * 1500)
    monkeypatch.setattr(mapped, "_ROWS_AT_ONCE", 64)
    monkeypatch.setattr(sorting, "_ARCS_AT_ONCE", 50)
