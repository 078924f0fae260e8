"""Frames, columns and arrays as Python programs hold them."""

import datetime
import decimal
import uuid

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from rdkit import Chem

import vicinal
from tests.samples.molecules import molecules
from vicinal import InputError

ROWS = 40
K = np.arange(ROWS)
RING = np.c_[K, np.roll(K, 1)]


class Untouchable:
    def __repr__(self):
        raise AssertionError("This column was converted.")


PANDAS_COLUMNS = {
    "category": [
        pd.cut(K, [-1, 10, 30]),
        pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 2)] * 20),
        pd.Categorical(["a", None] * 20),
        ["a", 1, 2.5, None] * 10,
        [b"a", b"b"] * 20,
        [uuid.UUID(int=k % 2) for k in range(ROWS)],
        [1 + 1j, 2 + 3j] * 20,
        [datetime.time(1), datetime.time(2)] * 20,
    ],
    "date": [
        pd.period_range("2020-01", periods=ROWS, freq="M"),
        pd.date_range("2020", periods=ROWS, tz="Asia/Tokyo"),
        [datetime.date(2020, 1, 1), None] * 20,
    ],
    "number": [
        pd.array([1, None] * 20, "Int8"),
        pd.array([True, None] * 20, "boolean"),
        pd.array([1.5, None] * 20, "float64[pyarrow]"),
        pd.arrays.SparseArray([0.0, 2.0] * 20),
        (K / 3).astype(np.float16),
        pd.to_timedelta(K, "h"),
        [decimal.Decimal("1.5"), None] * 20,
        ["1.5", 2, np.nan, 3.5] * 10,
        [2**70, 1] * 20,
        [np.array([0.5, k / 3]) for k in K],
        [np.full((2, 2), k / 3) for k in K],
        [torch.tensor([0.5, k / 3]) for k in range(ROWS)],
        [list(np.array([0.5, k / 3])) for k in K],
        [(0.5, k / 3) for k in range(ROWS)],
        [{"a": k / 3} for k in range(ROWS)],
    ],
    "text": [[{"a", "b"}, {"c"}] * 20, [["a"], np.nan] * 20, [[{"a": 1}], []] * 20],
}
POLARS_COLUMNS = {
    "category": [pl.Series(["a", "b"] * 20, dtype=pl.Enum(["a", "b"]))],
    "number": [
        pl.Series(K * 3, dtype=pl.Int128),
        pl.Series([[0.5, 1.5]] * ROWS, dtype=pl.Array(pl.Float32, 2)),
        pl.Series([[[0.5], [1.5]]] * ROWS),
        pl.Series([0.5, 1.5] * 20, dtype=pl.Object),
    ],
}
CASES = [
    (library, kind, cells)
    for library, by_kind in ((pd, PANDAS_COLUMNS), (pl, POLARS_COLUMNS))
    for kind, columns in by_kind.items()
    for cells in columns
]


def nodes_with(library, cells):
    return library.DataFrame({"id": K, "odd": cells, "y": ["a", "b", "b", "a", "b"] * 8})


@pytest.mark.parametrize(("library", "kind", "cells"), CASES, ids=range(len(CASES)))
def test_a_column_of_any_type_is_a_feature_and_can_be_ignored(library, kind, cells, tmp_path):
    tables = {"nodes": nodes_with(library, cells), "edges": RING}
    columns = vicinal.inspect(**tables, label="y")["columns"]
    assert {each.get("type") for each in columns if each["name"].startswith("odd")} == {kind}
    result = vicinal.fit("node", **tables, label="y", model="trees", epochs=1, baselines=False)
    assert len(result.predictor.predict(**tables)) == ROWS
    ignored = vicinal.inspect(**tables, label="y", ignore="odd")["columns"]
    assert all(each["role"] != "feature" for each in ignored)


@pytest.mark.parametrize("library", [pd, pl])
def test_other_objects_are_left_untouched_and_named(library, tmp_path):
    tables = {"nodes": nodes_with(library, [Untouchable()] * ROWS), "edges": RING}
    job = {"label": "y", "model": "gcn", "epochs": 1, "baselines": False}
    assert any("left out 'odd'" in note for note in vicinal.fit("node", **tables, **job).notes)
    assert not any(
        "odd" in note for note in vicinal.fit("node", **tables, **job, ignore="odd").notes
    )
    with pytest.raises(InputError, match="'odd' holds lists or objects"):
        vicinal.fit("node", **tables, label="odd")


@pytest.mark.parametrize(
    "edges",
    [
        RING,
        RING.T,
        torch.tensor(RING.T),
        RING.astype(str),
        list(map(tuple, RING.tolist())),
        np.rec.fromarrays(RING.T, names="source,target"),
        pa.table({"source": RING[:, 0], "target": RING[:, 1]}),
        pd.DataFrame(RING, columns=["source", "target"]).set_index(["source", "target"]),
        np.eye(ROWS)[RING[:, 1]],
    ],
    ids=range(9),
)
def test_edges_in_any_container(edges):
    found = vicinal.read(edges=edges).edges.select("source", "target").cast(int)
    assert found.rows() == list(map(tuple, RING.tolist()))


@pytest.mark.parametrize(
    ("nodes", "column"),
    [
        (pd.Series(K / 2, name="size").iloc[::-1], "size"),
        (np.c_[K / 2, K], "x[0]"),
        (torch.tensor(K / 2), "value"),
        (pd.DataFrame({("id", ""): K, ("size", "mean"): K / 2}), "('size', 'mean')"),
    ],
)
def test_nodes_in_any_container(nodes, column):
    found = vicinal.read(nodes=nodes, edges=RING).nodes.sort("id")
    assert found[column].to_list() == (K / 2).tolist()


def test_molecules_in_any_container(tmp_path):
    frame = pd.DataFrame(molecules().to_dict(as_series=False))
    smiles = frame["SMILES"]
    objects = smiles.map(Chem.MolFromSmiles)
    job = {"model": "forest", "epochs": 1, "label": "score"}
    model = vicinal.fit("graph", graphs=smiles, labels=frame["score"], **job).predictor
    expected = model.predict(graphs=list(smiles))["prediction"]
    for graphs in smiles, smiles.to_numpy(), pd.Index(smiles), objects, frame.assign(ROMol=objects):
        assert model.predict(graphs=graphs)["prediction"].equals(expected)
    with pytest.raises(InputError, match="trained on molecules"):
        model.predict(graphs=[nx.path_graph(3)])


def test_each_arc_gets_its_weight():
    club = nx.karate_club_graph()
    tables = vicinal.read(edges=club)
    weights = [club.edges[arc]["weight"] for arc in tables.to_graph().edge_index.T.tolist()]
    assert tables.to_edge_weight().tolist() == weights
    assert vicinal.read(edges=RING).to_edge_weight() is None


def test_a_vector_whose_parts_have_the_names_of_other_columns():
    with pytest.raises(InputError, match=r"gives 'x\[0\]', which the table already has"):
        vicinal.read(nodes=pl.DataFrame({"id": [0], "x": [[0.5]], "x[0]": [1]}), edges=RING)


def test_node_columns_that_two_types_cannot_share_are_named():
    facts = vicinal.inspect(edges=nx.karate_club_graph(), bipartite=True)
    assert any("left out 'club'" in warning for warning in facts["warnings"])
