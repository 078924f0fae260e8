"""Each part of a graph file is either read or named in a warning."""

import json
import math
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import vicinal
from vicinal import InputError
from vicinal.io.reading import read_table
from vicinal.notes import Notes, warnings_and_rest

pytestmark = pytest.mark.usefixtures("folder")


def read(name, content, role="edges"):
    """Returns the table, and the warnings as one text."""
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    notes = Notes()
    table = read_table(name, role, "utf-8", notes)
    return table, "\n".join(warnings_and_rest(notes.lines)[0])


def test_pajek_relations():
    text = '*Vertices 3\n*Arcs :1 "is fond of"\n1 2\n*Arcs :2\n1 2\n*Arcs\n1: 2 3\n3: 3 1\n3 2\n'
    table, warning = read("g.net", text)
    assert table["relation"].to_list() == ["is fond of", "2", "is fond of", "3", None]
    assert (table["source"].to_list(), warning) == ([1, 1, 2, 3, 3], "")


def test_a_pajek_project():
    table, warning = read(
        "g.paj",
        "*Partition early.clu\n*Vertices 2\n7\n9999998\n"
        "*Network first\n*Vertices 2\n1 a\n2 b\n*Edges\n1 2 [1-3]\n"
        "*Network second\n*Vertices 3\n*Arcs\n1 3\n"
        "*Vector label\n*Vertices 2\n0.5\n1e-3\n*Permutation\n*Vertices 2\n2\n1\n"
        "*Partition long\n*Vertices 3\n1\n1\n2\n*Cluster chosen\n1\n",
    )
    assert table.frame.rows() == [(1, 2)]
    assert table.own_nodes.columns == ["id", "label", "early", "label_2", "permutation"]
    assert table.own_nodes.frame.rows() == [(1, "a", "7", "0.5", "2"), (2, "b", None, "1e-3", "1")]
    for words in "the network 'second'", "the cluster 'chosen'", "'long'", "the times":
        assert words in warning
    assert "\n" not in warning


@pytest.mark.parametrize(
    ("text", "edges", "directed"),
    [
        ("*Vertices 5 2\n*Matrix\n1 0 1\n0 1 1\n", [(1, 3), (1, 5), (2, 4), (2, 5)], False),
        ("*Vertices 3\n*Matrix\n0 1\n0\n0 0\n1\n1 0\n0\n", [(1, 2), (2, 3), (3, 1)], True),
    ],
)
def test_pajek_matrices(text, edges, directed):
    table, _ = read("g.net", text)
    assert (table.frame.select("source", "target").rows(), table.directed) == (edges, directed)


def test_gml_numbers_and_lists():
    table, warning = read(
        "g.gml",
        'graph [ year 1977 name "x" node [ id 0 a Inf b 1 b 2 ] # a "remark\n'
        'node [ id 1 a NaN c "two\nlines &quot;" ] node [ id 2 a -INF ]'
        "edge [ source 1 target 0 weight 1e-05 ] edge [ source 1 target 0 weight 2E+3 ] ]",
    )
    assert table.frame.rows() == [(1, 0, 1e-05), (1, 0, 2000)]
    nodes = table.own_nodes
    np.testing.assert_array_equal(nodes["a"], [math.inf, math.nan, -math.inf])
    assert (nodes["b"][0].to_list(), nodes["c"][1]) == ([1, 2], 'two\nlines "')
    assert warning == "g.gml: left out the graph attribute 'year'."


def test_graphml_from_yed_with_an_inner_graph():
    table, warning = read(
        "g.graphml",
        """<graphml xmlns:y="http://www.yworks.com/xml/graphml"><graph edgedefault="undirected">
        <node id="a"><data key="d"><y:ShapeNode><y:NodeLabel>Ann</y:NodeLabel></y:ShapeNode></data>
        <graph edgedefault="directed"><node id="b"><port name="p"/></node>
        <node id="c"><data key="shape"><svg/></data></node><edge source="b" target="c"/></graph>
        </node><edge source="a" target="b"><data key="e"><y:Arc><y:EdgeLabel>owns</y:EdgeLabel>
        </y:Arc></data></edge></graph></graphml>""",
    )
    assert table.frame.rows() == [("b", "c", None), ("a", "b", "owns"), ("b", "a", "owns")]
    assert table.own_nodes.frame.rows() == [("a", "Ann", None), ("b", None, "a"), ("c", None, "a")]
    assert "'port'" in warning
    assert "'shape'" in warning


def test_gexf_with_a_hierarchy_and_spells():
    table, warning = read(
        "g.gexf",
        """<gexf><meta/><graph defaultedgetype="directed"><nodes><node id="a"><nodes><node id="b"/>
        </nodes><spells><spell start="1"/></spells></node><node id="c" pid="b"/></nodes>
        <edges><edge source="b" target="c" type="owns"/></edges></graph></gexf>""",
    )
    assert table.own_nodes.frame.rows() == [("a", None), ("b", "a"), ("c", "b")]
    assert (table.frame.rows(), table.directed) == ([("b", "c", "owns")], True)
    assert warning == "g.gexf: left out the element 'spells'."


IDS = [{"id": "a"}, {"id": "b"}]
NAMES = [{"name": "a"}, {"name": "b"}]
B_TO_A = {"source": "b", "target": "a"}


@pytest.mark.parametrize(
    "content",
    [
        {"nodes": [{"id": "a", "data": "x"}, {"id": "b", "data": {"k": 1}}], "edges": [B_TO_A]},
        {"nodes": IDS, "links": [{"source": 1, "target": 0}]},
        {"nodes": NAMES, "links": [B_TO_A]},
        {"nodes": IDS, "links": [{"source": {"id": "b", "x": 0.5}, "target": {"id": "a"}}]},
        {"nodes": IDS, "edges": [{"from": "b", "to": "a"}]},
        {"nodes": ["a", "b"], "edges": [["b", "a"]]},
        {"graph": {"nodes": {"a": {}, "b": {}}, "edges": [B_TO_A]}},
        {"options": {"type": "mixed"}, "nodes": [{"key": "a"}, {"key": "b"}], "edges": [B_TO_A]},
        {"elements": [{"data": each} for each in [*IDS, B_TO_A]]},
        [{"data": each} for each in [*IDS, B_TO_A]],
        {"a": [], "b": ["a"]},
        {"a": {}, "b": {"a": 0.5}},
        {"a": {"a": 0, "b": 0}, "b": {"a": 2, "b": 0}},
    ],
)
def test_one_edge_in_each_kind_of_json(content):
    table, warning = read("g.json", content)
    assert table.own_nodes["id"].to_list() == ["a", "b"]
    assert (table.frame.select("source", "target").rows(), warning) == ([("b", "a")], "")


def test_json_ids_that_were_tuples_are_as_in_networkx():
    grid = nx.grid_2d_graph(2, 2)
    table, _ = read("g.json", nx.node_link_data(grid, edges="edges"))
    assert table.frame.equals(vicinal.read(edges=grid).edges)


def test_json_positions_among_ids_that_are_numbers():
    content = {"nodes": [{"id": 1}, {"id": 2}], "links": [{"source": 0, "target": 1}]}
    table, warning = read("g.json", content)
    assert table.frame.rows() == [(1, 2)]
    assert "positions" in warning


@pytest.mark.parametrize(
    ("content", "role", "rows"),
    [
        ({"user": [1, 1], "item": [5, 6]}, "edges", [(1, 5), (1, 6)]),
        ({"id_1": [1, 2], "id_2": [2, 3]}, "edges", [(1, 2), (2, 3)]),
        ({"u": ["v"], "v": ["u"]}, "edges", [("u", "v"), ("v", "u")]),
        ([{"a": {"b": 1}, "a.b": 2}], "edges", [(1, 2)]),
        ({"ann": ["x"], "bob": ["y"]}, "edges", [("ann", "x"), ("bob", "y")]),
        ({"ann": [0.5], "bob": [1.5]}, "nodes", [("ann", 0.5), ("bob", 1.5)]),
        ({"0": {"name": "x"}, "1": {"name": "y"}}, "nodes", [("0", "x"), ("1", "y")]),
        ({"a": {"id": 7}}, "nodes", [("a", 7)]),
    ],
)
def test_json_keys_are_columns_or_ids(content, role, rows):
    assert read("t.json", content, role)[0].frame.rows() == rows


def test_json_keys_that_are_not_read():
    content = {"nodes": IDS, "edges": [B_TO_A], "groups": [1], "graph": {"name": "x", "year": 1}}
    assert read("g.json", content)[1] == (
        "g.json: left out the key 'groups'; the graph attribute 'year'."
    )
    table, warning = read("g.json", {"next_page": 2, "results": [B_TO_A]})
    assert (table.frame.rows(), warning) == ([("b", "a")], "g.json: left out the key 'next_page'.")


def test_lists_nested_to_the_limit_are_read():
    nested = "[" * 29 + "1" + "]" * 29
    assert len(read("e.jsonl", f'{{"u": 1, "v": 2, "x": {nested}}}\n' * 3)[0]) == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.net", "*Vertices 2\n*Matrix\n0 1\n1\n", "3 entries, not 2 × 2"),
        ("g.net", "*Partition p\n*Vertices 1\n1\n", "no network"),
        ("g.gml", "graph [ node [ id 1 ]", "never closed"),
        ("g.gml", "graph [ " + "a [ " * 500, "nested over"),
        ("g.mtx", "2 2 1\n1 2 0,5\n", "'1 2 0,5' is not an entry"),
        ("g.mtx", "2 2 2\n1 2\n2 1 7\n", "'2 1 7' is not an entry"),
        ("g.mtx", "%%MatrixMarket matrix array real symmetric\n1 2\n1\n1\n", "not square"),
        ("g.graphml", '<?xml version="1.0" encoding="nonesuch"?><graphml/>', "cannot be read"),
        ("g.json", '{"nodes": [], "edges": [{"a": 1}]}', "needs 'source' and 'target'"),
        ("g.json", '{"a": [["b", 0.5]]}', "plain ids"),
        ("g.json", '[{"u": "\\ud800"}]', "half of a Unicode character"),
        ("g.json", "[" * 5000, "cannot be read"),
        ("e.jsonl", ('{"x": ' + "[" * 500 + "]" * 500 + "}\n") * 3, "nested over"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals(name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)
