import io
from pathlib import Path

import networkx as nx
import polars as pl
import pytest

import vicinal

DECALIN, BICYCLOPENTYL = "C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1"


def test_rank_under_the_users_ids(folder, command):
    Path("links.csv").write_text("from,to\n007,7\n007,=c\n7,=c\n=c,007\n=c,d\n")
    status, out, _ = command("rank --edges links.csv --directed")
    ranks = pl.read_csv(io.StringIO(out))
    assert (status, ranks["id"].to_list()) == (0, ["'=c", "007", "d", "7"])
    assert ranks["pagerank"].to_list() == pytest.approx(
        [0.345341, 0.233994, 0.233994, 0.186671], 1e-5
    )
    assert command("rank --edges links.csv --top 2 --out top.csv")[:2] == (0, "")
    assert len(pl.read_csv("top.csv")) == 2
    assert "no node 'z'" in command("rank --edges links.csv --personalize z")[2]


def test_rank_with_weights_and_restarts():
    graph, restarts = nx.les_miserables_graph(), {"Cosette": 1, "Javert": 3}
    ranks = vicinal.rank(edges=nx.to_pandas_edgelist(graph), personalize=restarts, damping=0.7)
    assert dict(ranks.rows()) == pytest.approx(
        nx.pagerank(graph, 0.7, restarts, tol=1e-12), abs=1e-7
    )


def test_compare_shows_each_round(folder, command):
    status, out, _ = command(f"compare {DECALIN} {BICYCLOPENTYL} --picture rounds.png")
    assert status == 0
    assert [line.count("4, 4, 2") for line in out.splitlines()[1:5]] == [0, 0, 2, 2]
    assert out.splitlines()[-1].startswith("not distinguished")
    assert Path("rounds.png").read_bytes().startswith(b"\x89PNG")


def test_compare_labels_and_files(folder):
    nx.write_graph6(nx.cycle_graph(6), "ring.g6")
    Path("triangles.txt").write_text("1 2\n2 3\n3 1\n4 5\n5 6\n6 4\n")
    for a, b, options, verdict in [
        ("CCO", "CCN", {}, "different"),
        ("CCO", "CCN", {"unlabelled": True}, "not distinguished"),
        ("CC=O", "CCO", {}, "different"),
        ("ring.g6", "triangles.txt", {}, "not distinguished"),
        ("ring.g6", "triangles.txt", {"directed": True}, "different"),
        ("c1ccccc1", "ring.g6", {}, "not distinguished"),
    ]:
        assert vicinal.compare(a, b, **options).verdict == verdict


@pytest.mark.parametrize(
    ("other", "message"),
    [("absent.csv", "neither a file nor a molecule"), ("two.g6", "2 graphs"), ("bad.g6", "line 2")],
)
def test_compare_refusals(folder, command, other, message):
    Path("two.g6").write_text("Bw\nBg\n")
    Path("bad.g6").write_text("Bw\nB1\n")
    status, _, err = command(f"compare CCO {other}")
    assert status == 2
    assert message in err
