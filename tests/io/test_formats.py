"""Each format gives the graph that it holds, or one clear error."""

import gzip
import json
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from torch_geometric.data import Data

import vicinal
from vicinal import InputError, limits

pytestmark = pytest.mark.usefixtures("folder")

ROWS = [(1, 2, 0.5), (2, 3, 1.0), (1, 2, 2.0)]
# The same three directed, weighted edges. Those that list nodes also have a fourth, with no edge.
FILES = {
    "g.graphml": """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="w" for="edge" attr.name="weight"><default>1</default></key>
        <key id="c" for="node" attr.name="colour"/><graph edgedefault="directed">
        <node id="1"><data key="c">red</data></node><node id="2"/><node id="3"/><node id="4"/>
        <edge source="1" target="2"><data key="w">0.5</data></edge><edge source="2" target="3"/>
        <edge source="1" target="2"><data key="w">2</data></edge></graph></graphml>""",
    "g.gexf": """<gexf xmlns="http://www.gephi.org/gexf"><graph defaultedgetype="directed">
        <attributes class="node"><attribute id="0" title="colour"/></attributes>
        <nodes><node id="1"><attvalues><attvalue for="0" value="red"/></attvalues></node>
        <node id="2"/><node id="3"/><node id="4"/></nodes><edges><edge source="2" target="3"/>
        <edge source="1" target="2" weight="0.5"/><edge source="1" target="2" weight="2"/>
        </edges></graph></gexf>""",
    "g.gml": """Creator "x" \ngraph [ directed 1 node [ id 1 colour "red" ] node [ id 2 ]
        node [ id 3 ] node [ id 4 ] edge [ source 1 target 2 weight 0.5 ]
        edge [ source 2 target 3 ] edge [ source 1 target 2 weight 2 ] ]""",
    "g.net": '*Vertices 4\r\n1 "a b" 0.1 0.2\r\n*Edges\r\n*Arcs\r\n1 2 0.5\r\n2 3\r\n1 2 2\r\n',
    "g.mtx": "%%MatrixMarket matrix coordinate real general\n% x\n4 4 3\n1 2 0.5\n2 3 1\n1 2 2\n",
    "g.json": json.dumps(
        {
            "directed": True,
            "nodes": [{"id": 1, "colour": "red"}, {"id": 2}, {"id": 3}, {"id": 4}],
            "links": [{"source": a, "target": b, "weight": w} for a, b, w in ROWS],
        }
    ),
    "gephi.csv": "Source,Target,Type,Weight\n1,2,Directed,0.5\n2,3,Directed,1\n1,2,Directed,2\n",
    "e.jsonl": "\n".join(json.dumps({"from": a, "to": str(b), "weight": w}) for a, b, w in ROWS),
    "neo.csv": ":TYPE,:END_ID(P),weight:float,:START_ID(P)\nK,2,.5,1\nK,3,1,2\nK,2,2,1\n",
    "neptune.csv": "~id,~to,~from,weight:Double\ne1,2,1,.5\ne2,3,2,1\ne3,2,1,2\n",
    "cytoscape.csv": "SUID,name,weight\n70,1 (pp) 2,.5\n71,2 (pp) 3,1\n72,1 (pd) 2,2\n",
    "excel.csv": "sep=;\nfrom;to;weight\n1;2;0,5\n\n;;\n2;3;1\n1;2;2\n",
    "floats.csv": "from,to,weight\n1.0,2,.5\n2.0,3,1\n1.0,2,2\n",
}


def rows(tables):
    return sorted(
        tables.edges.select("source", pl.col("target").cast(int), "weight")
        .cast({"source": int})
        .rows()
    )


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_one_graph_in_every_text_format(name, zipped):
    content, path = FILES[name].encode(), Path(name + ".gz" * zipped)
    path.write_bytes(gzip.compress(content) if zipped else content)
    tables = vicinal.read(edges=path)
    assert rows(tables) == sorted(ROWS)
    assert len(tables.nodes) == (4 if name.startswith("g.") else 3)
    assert tables.directed == name.startswith("g")
    if "colour" in FILES[name]:
        assert tables.nodes["colour"].to_list() == ["red", None, None, None]


def test_sif_and_mixed_directions():
    Path("g.sif").write_text("a b\tpp\tc\td\nlone\n")
    tables = vicinal.read(edges="g.sif")
    assert tables.edges.rows() == [("a b", "c", "pp"), ("a b", "d", "pp")]
    assert tables.nodes["id"][-1] == "lone"
    Path("g.net").write_text("*Vertices 3\n*Arcslist\n1 2 3\n*Edges\n2 3\n")
    assert vicinal.read(edges="g.net").edges.rows() == [(1, 2), (1, 3), (2, 3), (3, 2)]


def test_a_workbook_with_a_sheet_for_each():
    with xlsxwriter.Workbook("g.xlsx") as book:
        nodes, edges = book.add_worksheet("Nodes"), book.add_worksheet("Edges")
        nodes.write(1, 1, "Exported on Monday")
        for number, row in enumerate(
            [("id", "dose"), ("007", 1.25e-12), (), (7, 3), ("b", None)], 3
        ):
            nodes.write_row(number, 1, row)
        for number, row in enumerate([("from", "to"), ("007", 7), (7, "b")]):
            edges.write_row(number, 0, row)
    tables = vicinal.read(nodes="g.xlsx", edges="g.xlsx")
    assert tables.nodes.rows() == [("007", 1.25e-12), ("7", 3), ("b", None)]
    assert tables.edges.rows() == [("007", "7"), ("7", "b")]


def test_npz_never_unpickles(caplog):
    arrays = {"x": np.eye(3)[:, :2], "train_mask": [True, False, False], "test_mask": [0, 0, 1]}
    np.savez("g.npz", edges=[[0, 1], [1, 2]], edge_weight=[2, 3], secret=np.array([{}]), **arrays)
    tables = vicinal.read(nodes="g.npz", edges="g.npz")
    assert tables.nodes.rows() == [(0, "train", 1, 0), (1, None, 0, 1), (2, "test", 0, 0)]
    assert tables.edges.rows() == [(0, 1, 2), (1, 2, 3)]
    assert "left out 'secret'" in caplog.text


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_scipy(layout):
    matrix = sparse.random_array((9, 9), density=0.2, format=layout, rng=0)
    sparse.save_npz("m.npz", matrix)
    for source in matrix, "m.npz":
        assert (vicinal.read(edges=source, directed=True).to_scipy() != matrix).nnz == 0


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
def test_networkx(kind):
    graph = kind([("a", "007", {"weight": 2.0, "kind": "x"}), *[("007", "7", {"weight": 1.0})] * 2])
    graph.add_node("lone", age=3, tags=["p", "q"])
    again = vicinal.read(edges=graph).to_networkx()
    assert type(again) is kind
    assert nx.utils.graphs_equal(again, graph)


def test_pyg():
    edge_index, values = torch.tensor([[2, 0, 1], [0, 1, 2]]), {"id": ["a", "b", "c", "d"]}
    values |= {"edge_attr": torch.randn(3, 2), "edge_weight": torch.rand(3), "y": torch.arange(4)}
    data = Data(torch.randn(4, 2), edge_index, **values)
    again = vicinal.read(edges=data).to_pyg()
    assert again.id == data.id
    for name in "x", "y", "edge_index", "edge_attr", "edge_weight":
        torch.testing.assert_close(again[name], data[name])


def test_node_files_join_on_their_id(caplog):
    Path("e.csv").write_text("from,to\n1234567890123456789,2\n")
    Path("a.csv").write_text("personId:ID(P),age:int\n2,30\n1234567890123456789,40\n2,30\n")
    Path("words.json").write_text('{"1234567890123456789": [4, 9], "5": [7]}')
    Path("b.csv").write_text("id,place,tags\n2,\"[0.5, 1]\",\"['x y', 'z']\"\n")
    assert vicinal.read(edges="e.csv", nodes=["a.csv", "words.json", "b.csv"]).nodes.rows() == [
        (2, 30, None, 0.5, 1, ["x y", "z"]),
        (1234567890123456789, 40, [4, 9], None, None, None),
        (5, None, [7], None, None, None),
    ]
    assert "merged 1 repeated row" in caplog.text
    assert "words.json lacks 1 node" in caplog.text


@pytest.mark.parametrize("step", [1, -1])
def test_a_table_of_new_nodes_goes_after_the_old_though_it_lacks_the_label(step, caplog):
    Path("e.csv").write_text("from,to\na,b\nb,c\n")
    Path("old.csv").write_text("id,days,churned\na,30,yes\nb,40,no\n")
    Path("new.csv").write_text("days,id\n5,c\n")
    nodes = vicinal.read(edges="e.csv", nodes=["old.csv", "new.csv"][::step]).nodes
    rows = nodes.select("id", "days", "churned").sort("id").rows()
    assert rows == [("a", 30, "yes"), ("b", 40, "no"), ("c", 5, None)]
    assert "new.csv lacks 'churned'" in caplog.text
    with pytest.raises(vicinal.InputError, match="put their rows in one table"):
        vicinal.read(edges=["e.csv", "e.csv"])


def test_a_wide_table_keeps_its_codes():
    row = {f"f{k}": "1.5" for k in range(90)} | {"zip": "007", "big": "1" * 20, "n": "3"}
    pl.DataFrame([{"id": "1"} | row, {"id": "2"} | row]).write_csv("n.csv")
    Path("e.csv").write_text("1 2\n")
    nodes = vicinal.read(nodes="n.csv", edges="e.csv", id="id").nodes
    assert (nodes["f89"][0], nodes["zip"][0], nodes["n"][0]) == (1.5, "007", 3)


def test_ids_whose_hashes_collide_stay_apart(monkeypatch):
    real = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda self, seed: real(self, seed) * bool(seed))
    assert len(vicinal.read(edges="edges.csv").nodes) == 150


BOMB = '<!DOCTYPE g [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><graphml><graph>&b;</graph></graphml>'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.graphml", BOMB, "XML entities"),
        ("g.graphml", FILES["g.graphml"][:-20], "cannot be read"),
        ("g.gml", "graph [ edge [ source 1 target 2 ] ]", "not valid GML"),
        ("g.net", "*Vertices 9000000000\n", "declares 9,000,000,000 nodes"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3.*no vertex 3"),
        ("g.mtx", "%%MatrixMarket\n3 3 9000000000\n1 2\n", "holds fewer"),
        ("g.mtx", "%%MatrixMarket\n3 3 1\n1 4\n", "cannot be read"),
        ("e.jsonl", '{"from": 1, "to": 2}\n[', "line 2"),
        ("e.json", '{"a": ["b"], "a": ["c"]}', "repeated"),
        ("e.xlsx", "from,to\n", "cannot be read"),
        ("e.pkl", "", "Save it as CSV"),
    ],
)
def test_refusals(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        vicinal.read(edges=name)


def test_archives_that_expand_too_far(monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 1000)
    Path("e.csv.gz").write_bytes(gzip.compress(b"1" * 10**6))
    with zipfile.ZipFile("e.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.npy", b"1" * 10**6)
    for read in (
        vicinal.load,
        lambda _: vicinal.read(edges="e.csv.gz"),
        lambda p: vicinal.read(edges=p),
    ):
        with pytest.raises(InputError, match="expands over 500-fold"):
            read("e.npz")


def test_a_sheet_with_one_far_cell():
    with xlsxwriter.Workbook("e.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, "b")
    with pytest.raises(InputError, match="as a dense table"):
        vicinal.read(edges="e.xlsx")


SPLICES = st.lists(
    st.tuples(
        st.floats(0, 1), st.integers(0, 6), st.text('019-.,;"[]{}<>/=*% \n\te\0é', max_size=4)
    ),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(splices=SPLICES, role=st.sampled_from(["edges", "nodes"]))
def test_damaged_files_end_in_a_result_or_our_error(name, splices, role):
    text = FILES[name]
    for place, removed, inserted in splices:
        start = int(place * len(text))
        text = text[:start] + inserted + text[start + removed :]
    Path(name).write_text(text)
    try:
        facts = vicinal.inspect(**{"edges": pl.DataFrame({"u": [1], "v": [2]}), role: name})
    except InputError:
        return
    assert json.loads(json.dumps(facts, allow_nan=False))["nodes"] > 0
