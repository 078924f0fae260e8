"""A prepared folder stands for its tables."""

import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal import InputError
from vicinal.io.prepared import writing as preparing

pytestmark = pytest.mark.usefixtures("folder", "tiny_memory")
TABLES = {"nodes": "nodes.csv", "edges": "edges.csv"}
QUICK = {"epochs": 3, "dropout": 0.0, "baselines": False}


def same(ours, theirs):
    assert_frame_equal(ours, theirs, abs_tol=2e-4, check_dtypes=False)


def write_messy_edges():
    """Repeats, mirror images, loops, weights, a column, and a node that has no row."""
    _, edges = towns()
    extra = pl.DataFrame({"source": ["p001", " p002", "new"], "target": ["p001", "p005", "p003"]})
    edges = pl.concat(
        [edges, edges[:40], edges[20:70].select(source="target", target="source"), extra]
    )
    random = np.random.default_rng(0)
    values = {name: random.random(len(edges)).round(3) for name in ("weight", "age")}
    edges.with_columns(**values).write_csv("edges.csv")


@pytest.mark.parametrize("directed", [False, True])
def test_the_same_graph(directed):
    write_messy_edges()
    counts = vicinal.prepare(**TABLES, out="graph", directed=directed)
    ours, theirs = vicinal.read(edges="graph"), vicinal.read(**TABLES, directed=directed)
    assert ours.directed == directed
    assert ours.to_graph().edge_index.equal(theirs.to_graph().edge_index)
    assert abs(ours.to_scipy() - theirs.to_scipy()).max() < 1e-12
    same(ours.nodes, theirs.nodes)
    same(ours.edges, theirs.edges)
    assert ours.to_pyg().edge_age.equal(theirs.to_pyg().edge_age)
    a, b = vicinal.inspect(edges="graph"), vicinal.inspect(**TABLES, directed=directed)
    for name in "nodes", "edges", "duplicate_edges", "listed_both_ways", "self_loops", "degree":
        assert a[name] == b[name]
    assert counts["edges"] == a["edges"]
    same(vicinal.rank(edges="graph"), vicinal.rank(**TABLES, directed=directed))


@pytest.mark.parametrize(
    "options",
    [
        {"model": "sage", "row_normalize": True, "label_inputs": True},
        {"model": "gat", "directed": True, "reverse_messages": True},
        {"model": "gcn", "fanout": "all", "ignore": "weight"},
        {"model": "gcn", "weight": "age"},
    ],
    ids=str,
)
def test_the_same_model(options):
    write_messy_edges()
    vicinal.prepare(**TABLES, out="graph", directed=options.get("directed"))
    ours = vicinal.fit("node", edges="graph", label="town", **QUICK, **options)
    theirs = vicinal.fit("node", **TABLES, label="town", **QUICK, **options)
    same(ours.predictions, theirs.predictions)
    same(ours.predictor.predict(**TABLES), theirs.predictor.predict(edges="graph"))


@pytest.mark.parametrize(("task", "label"), [("edge", "stars"), ("link", ()), ("node", "taste")])
def test_types(task, label):
    users = pl.DataFrame(
        {"id": range(60), "taste": np.arange(60) % 2, "age": np.arange(60.0) ** 0.5}
    )
    tables = {"nodes": {"user": users}, "edges": {("user", "rated", "film"): ratings()}}
    vicinal.prepare(**tables, out="graph")
    options = QUICK | {"label": label, "model": "sage", "structure": "degrees"}
    options = options if task == "node" else QUICK | {"label": label, "model": "sage"}
    ours, theirs = (
        vicinal.fit(task, edges="graph", **options),
        vicinal.fit(task, **tables, **options),
    )
    same(ours.predictions, theirs.predictions)
    same(ours.predictor.embed(edges="graph"), theirs.predictor.embed(**tables))


def test_many_files(command):
    nodes, edges = pl.read_csv("nodes.csv", infer_schema=False), pl.read_csv("edges.csv")
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for number, part in enumerate(edges.iter_slices(250)):
        part.select(reversed(part.columns) if number else part.columns).write_parquet(
            f"parts/{number}.parquet"
        )
    nodes[:100].drop("town").write_csv("people-1.csv")
    nodes[100:].drop("town").write_csv("people-2.csv")
    nodes.select("id", "town").reverse().write_csv("labels.csv")
    status, out, _ = command(
        "prepare --edges parts --nodes people-*.csv --nodes labels.csv --out g"
    )
    assert (status, out[:15]) == (0, "Wrote 150 nodes")
    ours, theirs = vicinal.read(edges="g"), vicinal.read(**TABLES)
    same(ours.nodes, theirs.nodes)
    same(ours.edges, theirs.edges)
    files = ["people-1.csv", "people-2.csv", "labels.csv"]
    same(vicinal.read(nodes=files, edges="edges.csv").nodes, theirs.nodes)


def test_every_command(command):
    for line in [
        "prepare --nodes nodes.csv --edges edges.csv --out g",
        "fit node --edges g --label town --model gcn --epochs 3 --out run",
        "predict run/model.vicinal --edges g --nodes g --out again.parquet",
        "embed run/model.vicinal --edges g --out vectors.csv",
        "explain run/model.vicinal --edges g --node p003",
        "fit link --edges g --model gcn --epochs 2 --out links",
        "predict links/model.vicinal --edges g --top 2 --out top.csv",
        "compare g edges.csv",
    ]:
        status, _, errors = command(line)
        assert status == 0, errors
    same(
        pl.read_parquet("again.parquet"),
        pl.read_csv("run/predictions.csv", null_values="NA").drop("split"),
    )


def test_whole_graphs():
    nodes = pl.DataFrame(
        {"id": range(60), "graph": np.arange(60) // 3, "y": np.arange(60) // 3 % 2}
    )
    edges = pl.DataFrame({"source": range(0, 60, 3), "target": range(1, 60, 3)})
    vicinal.prepare(nodes=nodes, edges=edges, out="g")
    options = QUICK | {"label": "y", "model": "gin"}
    ours = vicinal.fit("graph", edges="g", **options)
    same(ours.predictions, vicinal.fit("graph", nodes=nodes, edges=edges, **options).predictions)


def test_ids_and_codes_stay_text():
    Path("n.csv").write_text(
        "id,zip,size\n" + "".join(f"{k}.50,{k},{k}\n" for k in range(99)) + "007,01,\n"
    )
    Path("e.csv").write_text("source,target\n1.50,007\n")
    vicinal.prepare(nodes="n.csv", edges="e.csv", out="g")
    assert vicinal.read(edges="g").nodes[[1, -1]].rows() == [("1.50", "1", 1), ("007", "01", None)]


def test_lists_of_any_length_are_all_read():
    Path("n.txt").write_text("".join(f"{k} {' '.join('abc'[: 1 + k % 3])}\n" for k in range(200)))
    vicinal.prepare(nodes="n.txt", edges=pl.DataFrame({"source": [0], "target": [1]}), out="g")
    assert len(vicinal.read(edges="g").nodes) == 200


def test_no_edges():
    vicinal.prepare(nodes="nodes.csv", edges=pl.read_csv("edges.csv")[:0], out="g")
    assert vicinal.inspect(edges="g")["isolated_nodes"] == 150


def test_an_error_names_its_own_file_and_row():
    for name, last in ("a.csv", "1"), ("b.csv", "-2"):
        Path(name).write_text("source,target,weight\n" + "x,y,1\n" * 1500 + f"x,z,{last}\n")
    with pytest.raises(InputError, match=r"b\.csv, row 1501, column 'weight'"):
        vicinal.prepare(edges=["a.csv", "b.csv"], out="g")
    vicinal.prepare(edges=["a.csv", "b.csv"], out="g", label="weight")
    with pytest.raises(InputError, match="the same header"):
        vicinal.prepare(edges=["a.csv", "edges.csv"], out="g")


def test_other_files_are_never_replaced():
    with pytest.raises(InputError, match="holds other files"):
        vicinal.prepare(**TABLES, out=".")
    vicinal.prepare(**TABLES, out="g")
    Path("g/edges-0.csv").touch()
    with pytest.raises(InputError, match=r"holds other files: 'edges-0\.csv'"):
        vicinal.prepare(**TABLES, out="g")


def test_ctrl_c_keeps_the_earlier_folder(monkeypatch):
    vicinal.prepare(**TABLES, out="g")
    before = sorted(Path().iterdir())
    monkeypatch.setattr(preparing, "_size_and_sum", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        vicinal.prepare(edges=ratings(), out="g")
    assert sorted(Path().iterdir()) == before
    assert vicinal.inspect(edges="g")["nodes"] == 150


def test_a_kill_leaves_nothing_that_opens():
    script = "import os, vicinal, vicinal.io.prepared.writing as p\n"
    script += "p._size_and_sum = lambda _: os._exit(9)\nvicinal.prepare(edges='edges.csv', out='g')"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    (draft,) = Path().glob(".g.*")
    assert not Path("g").exists()
    with pytest.raises(InputError, match="not one that `vicinal prepare` finished"):
        vicinal.inspect(edges=draft)
    vicinal.prepare(edges="edges.csv", out="g")
    assert not draft.exists()


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("edges-0.forward.sources", lambda old: old[:-4], "damaged"),
        ("edges-0.forward.sources", lambda old: b"\xff" * 4 + old[4:], "damaged"),
        ("edges-0.forward.offsets", lambda old: old[:8] + b"\x7f" * 8 + old[16:], "damaged"),
        ("nodes-0.columns.arrow", lambda old: bytes(len(old)), "cannot be read"),
        ("vicinal-graph.json", lambda old: old[:-9], "cannot be read"),
        ("vicinal-graph.json", lambda _: json.dumps({"format_version": 99}).encode(), "Upgrade"),
    ],
)
def test_damage(name, spoil, words):
    vicinal.prepare(**TABLES, out="g")
    Path("g", name).write_bytes(spoil(Path("g", name).read_bytes()))
    with pytest.raises(InputError, match=words):
        vicinal.inspect(edges="g")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"nodes": "nodes.csv"}, "give it alone"),
        ({"bipartite": True}, "without --bipartite"),
        ({"source": "target"}, "another --source"),
    ],
)
def test_what_was_settled_by_preparing(options, words):
    vicinal.prepare(**TABLES, out="g")
    with pytest.raises(InputError, match=words):
        vicinal.inspect(edges="g", **options)
