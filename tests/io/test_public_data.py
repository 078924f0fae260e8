"""The public data files, as they are, give the counts that are published with them."""

import json
import re

import pytest

from tests.test_docs import ROOT

GRAPH = "nodes", "edge_rows"
SET = "graphs", "nodes", "edges"
AIRPORTS = "--edges airports/{0}-airports.edgelist --nodes airports/labels-{0}-airports.txt"
MUSAE = "--edges {0}/edges.csv --nodes {0}/target.csv --nodes {0}/features.json"
PLANETOID = "--edges {0}/edges.csv --nodes {0}/nodes.parquet"
LENS = "--bipartite --nodes movielens-small/movies.csv --nodes movielens-small/links.csv --edges"
LINQS = "--edges cora-linqs/cora.cites.gz --nodes cora-linqs/cora.content.gz"
EMAIL = "--edges {0}.txt --nodes {0}-department-labels.txt".format("email-eu-core/email-Eu-core")
PPI = "--edges ppi-human/node2vec_PPI.edgelist --nodes ppi-human/node2vec_PPI_labels.txt"
BITCOIN = "--edges bitcoin-alpha/soc-sign-bitcoinalpha.csv.gz --directed"
PEMS = "--edges pems-bay/distances_bay_2017.csv --nodes pems-bay/graph_sensor_locations_bay.csv"

# Nodes, then edge rows; or graphs, nodes and edges. Any more are by name.
COUNTS = [
    (PLANETOID.format("cora"), (2708, 5278), {}),
    (PLANETOID.format("citeseer"), (3327, 4552), {"isolated_nodes": 48}),
    (PLANETOID.format("pubmed-nofeatures"), (19717, 44324), {}),
    (LINQS, (2708, 5429), {"listed_both_ways": 151}),
    ("--edges tolokers/tolokers.npz", (11758, 519000), {}),
    ("--edges minesweeper/minesweeper.npz", (10000, 39402), {}),
    (f"{LENS} movielens-small/ratings.csv", (610 + 9742, 100836), {"isolated_nodes": 18}),
    ("--bipartite --edges movielens-small/tags.csv", (1630, 3683), {}),
    (BITCOIN, (3783, 24186), {}),
    ("--edges ca-grqc/ca-GrQc.txt", (5242, 28980), {"edges": 14484 + 12, "self_loops": 12}),
    (MUSAE.format("facebook-pages"), (22470, 171002), {"self_loops": 179}),
    (MUSAE.format("twitch-engb") + " --id new_id", (7126, 35324), {}),
    (PPI, (3890, 76584), {"edges": 37845 + 894, "self_loops": 894}),
    (EMAIL, (1005, 25571), {"self_loops": 642}),
    (AIRPORTS.format("usa"), (1190, 13599), {}),
    (AIRPORTS.format("europe"), (399, 5995), {"self_loops": 2}),
    (AIRPORTS.format("brazil"), (131, 1074), {"self_loops": 71}),
    (PEMS, (325, 8358), {"self_loops": 325}),
    ("--edges graphml/airlines.graphml", (235, 2101), {"listed_both_ways": 804}),
    ("--edges graphml/epl-2013-2014.graphml", (33, 423), {}),
    ("--edges graphml/political-books-network.graphml", (105, 441), {}),
    ("--edges gml/karate.gml", (34, 78), {}),
    ("--edges gml/netscience.gml", (1589, 2742), {"isolated_nodes": 128}),
    ("--edges gml/polblogs.gml", (1490, 19090), {"duplicate_edges": 65, "isolated_nodes": 266}),
    ("--edges gexf/celegans.gexf", (306, 2359), {"duplicate_edges": 14}),
    ("--edges gexf/diseasome.gexf", (1419, 3926), {}),
    ("--edges pajek/us-air97.net", (332, 2126), {}),
    ("--edges pajek/jazz.net", (198, 5484), {"edges": 2742}),
    ("--edges matrix-market/chesapeake.mtx", (39, 170), {}),
    ("--edges matrix-market/power_grid_4k.mtx", (4941, 6594), {}),
    ("--graphs mutag/MUTAG.zip", (188, 3371, 3721), {}),
    ("--graphs proteins/PROTEINS.zip", (1113, 43471, 81044), {"isolated_nodes": 5}),
    ("--graphs nci1/NCI1.zip", (4110, 122747, 132753), {"isolated_nodes": 428}),
    ("--graphs imdb-binary/IMDB-BINARY.zip", (1000, 19773, 96531), {}),
    ("--graphs ptc-mr/PTC_MR.zip", (344, 4915, 5054), {}),
    ("--graphs esol/delaney-processed.csv", (1128,), {"unreadable": 0}),
    ("--graphs bbbp/BBBP.csv", (2050,), {"unreadable": 11}),
    ("--graphs tox21/tox21.csv", (7831,), {"unreadable": 8}),
    ("--graphs graph6/graph8c.g6", (11117, 8 * 11117), {"wl_classes": 10897}),
    ("--graphs graph6/sr251256.g6", (15, 15 * 25, 15 * 150), {"wl_classes": 1}),
    ("--graphs sdf/solubility.test.sdf", (257,), {"unreadable": 0}),
]


@pytest.fixture(autouse=True)
def _among_the_data(data, monkeypatch):
    monkeypatch.chdir(data)


@pytest.mark.parametrize(
    ("files", "sizes", "more"), COUNTS, ids=[row[0].split()[-1] for row in COUNTS]
)
def test_counts(files, sizes, more, command):
    facts = json.loads(command(f"inspect {files} --json")[1])
    expected = dict(zip(SET if "--graphs" in files else GRAPH, sizes, strict=False)) | more
    assert {name: facts[name] for name in expected} == expected


RAW_FITS = re.findall(
    r"(?m)^\$ vicinal (fit .*)", (ROOT / "docs/files.md").read_text().replace("\\\n", " ")
)


@pytest.mark.parametrize("line", RAW_FITS, ids=lambda line: line.split()[3].partition("/")[0])
def test_the_commands_in_the_docs(line, command, tmp_path):
    assert command(f"{line} --model sage --epochs 2 --no-baselines --out {tmp_path}")[0] == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["test"]
