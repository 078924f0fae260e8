"""Files and frames become the graph that they describe, or one clear error."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vicinal
from vicinal import InputError
from vicinal.data.arcs import merged_arcs
from vicinal.graph.graph import ORDINARY
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.writing import write_table
from vicinal.notes import Notes
from vicinal.options import ColumnRoles


@pytest.fixture
def read(tmp_path):
    def run(edges, nodes=None, **layout):
        def source(content, name):
            if not isinstance(content, str | bytes):
                return content
            (tmp_path / name).write_bytes(content if type(content) is bytes else content.encode())
            return tmp_path / name

        sources = source(nodes, "nodes.csv"), source(edges, "edges.csv")
        return read_dataset(*sources, ColumnRoles(**layout), Notes())

    return run


def pairs(network):
    edges = network.edges[ORDINARY]
    return [
        (ids(network)[a], ids(network)[b])
        for a, b in zip(edges.sources, edges.targets, strict=True)
    ]


def ids(network):
    return network.nodes["node"].ids.to_list()


@pytest.mark.parametrize(
    "text",
    [
        "source,target\n3,4\n7,3\n9,12\n",
        "\ufeffSource;Target\r\n3;4\r\n7;3\r\n9;12",
        "to,from\r4,3\r3,7\r12,9\r",
        "3 4\n7   3\n 9 12 \n\n",
        "3,4\n7,3\n9,12\n",
        "# A graph\n# FromNodeId\tToNodeId\n3\t4\n7\t3\n9\t12\n",
        'Exported on Monday\n\nsrc,dst\n"3","4"\n7, 3\n9,12\n',
        ",a,b\n0,3,4\n1,7,3\n2,9,12\n",
    ],
)
def test_one_edge_list_written_many_ways(read, text):
    network = read(text)
    assert (pairs(network), len(ids(network))) == ([(3, 4), (7, 3), (9, 12)], 5)


def test_gzip_and_parquet(read, tmp_path):
    (tmp_path / "e.csv.gz").write_bytes(gzip.compress(b"source,target\n1,2\n"))
    pl.DataFrame({"source": [1], "target": [2]}).write_parquet(tmp_path / "e[1].parquet")
    assert pairs(read(tmp_path / "e.csv.gz")) == pairs(read(tmp_path / "e[1].parquet")) == [(1, 2)]


def test_ids_stay_as_written(read):
    network = read("source,target\n007,7\nalice,NA\n1e3,99999999999999999999\n")
    assert ids(network) == ["007", "7", "alice", "NA", "1e3", "99999999999999999999"]


def test_a_headerless_list_of_names_keeps_its_first_edge(read):
    assert pairs(read("ann,bo\nbo,cy\n")) == [("ann", "bo"), ("bo", "cy")]


def test_ids_match_across_types_and_a_pandas_index(read):
    nodes = pd.DataFrame({"x": [1, 2]}, index=pd.Index([20, 10], name="key"))
    network = read(pd.DataFrame({"u": [10.0], "v": ["20"]}), nodes)
    assert (ids(network), pairs(network)) == ([20, 10], [(10, 20)])


def test_nodes_that_only_edges_name_come_last(read, caplog):
    assert ids(read("source,target\na,z\nb,a\n", "id,x\nb,1\na,2\n")) == ["b", "a", "z"]
    assert "1 node with no row" in caplog.text


def test_other_encodings_must_be_named(read):
    text = "source,target\nZoë,José\n".encode("cp1252")
    assert pairs(read(text, encoding="cp1252")) == [("Zoë", "José")]
    with pytest.raises(InputError, match="--encoding"):
        read(text)


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ("", None, "edges.csv is empty"),
        ("source\n1\n", None, "needs a source and a target"),
        ("source,target\n1,2\n3,\n", None, "row 2, column 'target': a blank"),
        ("source,target\n1,2\n3,4\n5,6,7\n", None, "row 3: 3 cells"),
        ('source,target\n1,"2\n3,4\n', None, "double quote"),
        ("source,target,weight\n1,2,-2\n", None, "row 1, column 'weight': '-2'"),
        ("source,target,weight\n1,2,heavy\n", None, "'heavy' is not a number"),
        ("source,target,weight\n1,2,\n", None, "a blank is not a weight"),
        ("source,target\n1,2\n", "id,x\n1,0\n2,0\n1,5\n", "row 3, column 'id': '1' is a repeated"),
        ("source,target\n1,2\n", "id,x,x\n1,0,0\n", "several columns named 'x'"),
        ("source,target\n1,2\n", "id,x\na,0\nb,0\n", "the edges use others"),
        ("source,target\n1,2\n", "id,new_id\n1,1\n55,2\n", "Give --id new_id"),
        ({1, 2}, None, "must be a path, a Polars or pandas frame"),
    ],
)
def test_bad_tables(read, edges, nodes, message):
    with pytest.raises(InputError, match=message):
        read(edges, nodes)


def arcs(network, directed):
    notes = Notes()
    found = merged_arcs(network, ORDINARY, directed, notes)
    weights = [None] * len(found.sources) if found.weights is None else found.weights
    return list(zip(found.sources, found.destinations, weights, strict=True)), notes.lines


def test_duplicates_are_merged_and_reported(read):
    found, notes = arcs(read("source,target\n0,2\n0,2\n1,2\n", "id\n0\n1\n2\n"), directed=True)
    assert found == [(0, 2, None), (1, 2, None)]
    assert "merged 1 duplicate edge" in notes[0]


def test_undirected_edges_go_both_ways_and_loops_once(read):
    network = read("source,target,weight\n0,0,5\n0,1,1\n0,1,2\n1,0,5\n")
    assert arcs(network, directed=False)[0] == [(0, 0, 5), (1, 0, 4), (0, 1, 4)]


def test_written_text_is_never_a_formula(tmp_path):
    frame = pl.DataFrame({"id": ["=1+1", "@cmd", "-5", "a,b", "'=x"]})
    write_table(frame, tmp_path / "out.csv")
    write_table(frame, tmp_path / "out.parquet")
    written = pl.read_csv(tmp_path / "out.csv")["id"].to_list()
    assert written == ["'=1+1", "'@cmd", "-5", "a,b", "''=x"]
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)


def test_pieces_and_blocks_give_the_whole_result(tmp_path, monkeypatch):
    ends = np.random.default_rng(0).integers(300, size=(2, 900)).astype(str)
    frame = pl.DataFrame(
        {"source": ends[0], "target": ends[1], "note": ['a "b"\n\nc', "d", "e"] * 300}
    )
    frame.write_csv(path := tmp_path / "edges.csv")
    whole = vicinal.read(edges=path)
    monkeypatch.setattr("vicinal.io.formats.delimited._CHARACTERS_AT_ONCE", 500)
    monkeypatch.setattr("vicinal.io.graphs.numbering._ROWS_AT_ONCE", 7)
    pieces = vicinal.read(edges=path)
    assert pieces.nodes.equals(whole.nodes)
    assert pieces.edges.cast(pl.String).equals(frame)
