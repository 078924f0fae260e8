import pytest

from tests.job.conftest import command, folder  # noqa: F401
from vicinal import scratch
from vicinal.models import layerwise
from vicinal.tables import mapped, sorting


@pytest.fixture
def tiny_memory(monkeypatch):
    """Small graphs take the paths of large ones: many parts, and temporary files."""
    monkeypatch.setattr(scratch, "LARGE_BYTES", 500)
    monkeypatch.setattr(scratch, "CELLS_AT_ONCE", 1000)
    monkeypatch.setattr(layerwise, "_CELLS_AT_ONCE", 64 * 1500)
    monkeypatch.setattr(mapped, "_ROWS_AT_ONCE", 64)
    monkeypatch.setattr(sorting, "_ARCS_AT_ONCE", 50)
