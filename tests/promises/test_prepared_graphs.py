"""Folders that earlier releases prepared give the predictions of the tables that they came from."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from vicinal.io.prepared.opening import FORMAT_VERSION

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize(
    ("graph", "model"), [("towns", "node-auto"), ("towns", "link-gcn"), ("ratings", "edge-sage")]
)
def test_stored_folder(version, graph, model):
    models, folder = HERE / "models/format-1", HERE / f"graphs/format-{version}" / graph
    now = vicinal.load(models / f"{model}.vicinal").predict(edges=folder)
    then = pl.read_csv(models / f"{model}.expected.csv").select(pl.selectors.numeric())
    assert_frame_equal(now.select(then.columns), then, abs_tol=1e-3, check_dtypes=False)
