"""What other libraries write comes back with the same ids, ends, weights and columns."""

import json
from collections import Counter
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from scipy import sparse

from vicinal.io.collections.reading import read_collections
from vicinal.io.formats.graph6 import read_graph6
from vicinal.io.reading import read_table
from vicinal.notes import Notes, warnings_and_rest
from vicinal.options import ColumnRoles

WORDS = st.from_regex(r"[a-dé]([a-d1é &<,;%*#'-]{0,4}[a-d])?", fullmatch=True)
WEIGHTS = st.sampled_from([1e-05, 2e-07, 3e20, 0.25, 1.0, 7.0]) | st.floats(1e-9, 1e9)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


@st.composite
def graphs(draw, kinds=(nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)):
    graph = draw(st.sampled_from(kinds))(name="A title")
    names = draw(st.lists(WORDS, min_size=2, max_size=6, unique=True))
    for name in names:
        graph.add_node(name, club=draw(WORDS))
    ends = st.sampled_from(names)
    edges = st.lists(st.tuples(ends, ends, WEIGHTS, WORDS), min_size=1, max_size=8)
    for source, target, weight, note in draw(edges):
        graph.add_edge(source, target, weight=weight, note=note)
    return graph


def read_quietly(path, role="edges"):
    notes = Notes()
    table = read_table(path, role, "utf-8", notes)
    assert warnings_and_rest(notes.lines)[0] == []
    return table


def counted(edges, directed):
    return Counter(
        (*((source, target) if directed else sorted([source, target])), f"{float(w):.12g}", note)
        for source, target, w, note in edges
    )


def assert_same_graph(table, graph, name="id", club="club", note="note"):
    nodes = table.own_nodes.frame
    assert nodes.select(name, club).rows() == list(graph.nodes(data="club"))
    assert table.directed == graph.is_directed()
    name_of = dict(zip(nodes["id"], nodes[name], strict=True))
    rows = table.frame.select("source", "target", "weight", note).rows()
    found = [(name_of[source], name_of[target], *rest) for source, target, *rest in rows]
    written = [(u, v, each["weight"], each["note"]) for u, v, each in graph.edges(data=True)]
    assert counted(found, table.directed) == counted(written, table.directed)


def as_json(convert):
    return lambda graph, path: Path(path).write_text(json.dumps(convert(graph)))


@pytest.mark.parametrize(
    ("suffix", "write", "name"),
    [
        ("gml", nx.write_gml, "label"),
        ("graphml", nx.write_graphml, "id"),
        ("gexf", nx.write_gexf, "id"),
        ("net", nx.write_pajek, "label"),
        ("json", as_json(lambda graph: nx.node_link_data(graph, edges="edges")), "id"),
        ("json", as_json(lambda graph: nx.node_link_data(graph, edges="links")), "id"),
        ("json", as_json(nx.adjacency_data), "id"),
        ("cyjs", as_json(nx.cytoscape_data), "id"),
    ],
)
@given(graph=graphs())
def test_networkx(place, suffix, write, name, graph):
    write(graph, place / f"g.{suffix}")
    assert_same_graph(read_quietly(place / f"g.{suffix}"), graph, name)


@given(graph=graphs([nx.DiGraph, nx.MultiDiGraph]))
def test_networkx_maps_of_neighbours(place, graph):
    as_json(nx.to_dict_of_dicts)(graph, place / "g.json")
    found = read_quietly(place / "g.json").frame.select("source", "target", "weight", "note").rows()
    assert found == [(u, v, each["weight"], each["note"]) for u, v, each in graph.edges(data=True)]
    as_json(nx.to_dict_of_lists)(graph, place / "g.json")
    assert set(read_quietly(place / "g.json").frame.rows()) == set(graph.edges())


@pytest.mark.parametrize(
    ("suffix", "columns"),
    [
        ("gml", ("name", "color", "label")),
        ("graphml", ("name", "color", "label")),
        ("net", ("label", "ic", "l")),
    ],
)
@given(graph=graphs())
def test_igraph(place, suffix, columns, graph):
    other = igraph.Graph(directed=graph.is_directed())
    for name, club in graph.nodes(data="club"):
        other.add_vertex(name, color=club)
    for source, target, each in graph.edges(data=True):
        other.add_edge(source, target, weight=each["weight"], label=each["note"])
    other.write(str(place / f"g.{suffix}"))
    assert_same_graph(read_quietly(place / f"g.{suffix}"), graph, *columns)


@given(graph=graphs([nx.DiGraph]))
def test_sif(place, graph):
    edges = nx.to_pandas_edgelist(graph)
    edges[["source", "note", "target"]].to_csv(place / "g.sif", sep="\t", header=False, index=False)
    assert read_quietly(place / "g.sif").frame.rows() == list(graph.edges(data="note"))


@pytest.mark.parametrize("write", [nx.write_graph6, nx.write_sparse6])
@given(size=st.integers(1, 70), seed=st.integers(0, 99), header=st.booleans())
def test_graph6(place, write, size, seed, header):
    graph = nx.gnp_random_graph(size, 0.1, seed)
    write(graph, place / "g.g6", header=header)
    ((nodes, edges),) = read_graph6(place / "g.g6")
    assert (nodes, sorted(map(sorted, edges))) == (size, sorted(map(sorted, graph.edges)))


@st.composite
def matrices(draw):
    matrix = np.zeros(draw(st.sampled_from([(4, 4), (6, 6), (2, 6)])))
    cells = st.tuples(st.integers(0, matrix.size - 1), WEIGHTS)
    for cell, weight in draw(st.lists(cells, min_size=1, max_size=9)):
        matrix.flat[cell] = weight
    is_square = matrix.shape[0] == matrix.shape[1]
    return matrix + matrix.T if is_square and draw(st.booleans()) else matrix


def as_matrix(table, shape, first_id):
    edges = table.frame
    weights = edges["weight"].to_numpy() if "weight" in edges.columns else np.ones(len(edges))
    assert weights.all()
    ends = [edges[end].to_numpy() - first_id for end in ("source", "target")]
    return sparse.coo_array((weights, ends), shape).toarray()


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@given(matrix=matrices(), kind=st.sampled_from([sparse.coo_array, sparse.coo_matrix]))
def test_scipy_npz(place, layout, matrix, kind):
    entries = kind(matrix)
    stored = entries.tobsr((2, 2)) if layout == "bsr" else entries.asformat(layout)
    sparse.save_npz(place / "m.npz", stored)
    np.testing.assert_array_equal(as_matrix(read_quietly(place / "m.npz"), matrix.shape, 0), matrix)


@given(matrix=matrices(), is_dense=st.booleans())
def test_matrix_market(place, matrix, is_dense):
    scipy.io.mmwrite(place / "m.mtx", matrix if is_dense else sparse.coo_array(matrix))
    is_triangle = not is_dense and scipy.io.mminfo(place / "m.mtx")[-1] == "symmetric"
    found = as_matrix(read_quietly(place / "m.mtx"), matrix.shape, 1)
    np.testing.assert_allclose(found, np.tril(matrix) if is_triangle else matrix, rtol=1e-14)


PANDAS_WRITERS = {
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("columns", "index", "records", "split", "table")
    },
    "lists.json": as_json(lambda frame: frame.to_dict("list")),
    "wrapped.json": as_json(lambda frame: {"data": frame.to_dict("records")}),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.feather": lambda frame, path: frame.to_feather(path),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="xlsxwriter"),
}
AMOUNTS = st.integers(1, 800).map(lambda eighths: eighths / 8)  # pandas rounds to ten decimals.


@pytest.mark.parametrize("name", PANDAS_WRITERS)
@pytest.mark.parametrize(
    ("role", "columns"),
    [("edges", ["source", "target", "weight"]), ("nodes", ["id", "club", "age"])],
)
@settings(max_examples=12)  # Each writer gets this many in each role.
@given(rows=st.lists(st.tuples(WORDS, WORDS, AMOUNTS), min_size=1, max_size=6))
def test_pandas(place, name, role, columns, rows):
    PANDAS_WRITERS[name](pd.DataFrame(rows, columns=columns), place / name)
    frame = read_quietly(place / name, role).frame
    assert (frame.columns, frame.rows()) == (columns, rows)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@given(rows=st.dictionaries(WORDS, st.tuples(WORDS, AMOUNTS), min_size=1, max_size=6))
def test_pandas_with_ids_in_the_index(place, orient, rows):
    frame = pd.DataFrame(rows.values(), list(rows), ["club", "age"])
    frame.to_json(place / "n.json", orient=orient)
    found = read_quietly(place / "n.json", "nodes").frame
    key = "index" if orient == "table" else "id"
    assert found.select(key, "club", "age").rows() == [(name, *rows[name]) for name in rows]


SMILES = ["CCO", "c1ccccc1O", "C[C@H](N)C(=O)O", "F/C=C/F", "[Na+].[Cl-]", "[13CH4]", "C#N"]


@pytest.mark.parametrize("suffix", ["sdf", "smi"])
@given(rows=st.lists(st.tuples(st.sampled_from(SMILES), AMOUNTS), min_size=1, max_size=4))
def test_rdkit(place, suffix, rows):
    path = place / f"m.{suffix}"
    molecules = [Chem.MolFromSmiles(smiles) for smiles, _ in rows]
    with (Chem.SDWriter if suffix == "sdf" else Chem.SmilesWriter)(str(path)) as writer:
        writer.SetProps(["activity"])
        for number, (molecule, (_, activity)) in enumerate(zip(molecules, rows, strict=True)):
            molecule.SetProp("_Name", f"compound-{number}")
            molecule.SetProp("activity", str(activity))
            writer.write(molecule)
    (found,) = read_collections(
        path, None, None, ColumnRoles(), Notes(), directed=False, of_graphs=[]
    )
    table = found.table
    assert list(table[table.find("smiles")]) == list(map(Chem.MolToSmiles, molecules))
    assert list(map(float, table["activity"])) == [activity for _, activity in rows]
    if suffix == "smi":
        assert list(table["Name"]) == [each.GetProp("_Name") for each in molecules]
    assert len(found.nodes) == sum(molecule.GetNumAtoms() for molecule in molecules)
