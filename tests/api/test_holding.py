"""A predictor that holds tables gives what the batch gives, from less work."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.street import new_houses, street
from vicinal import InputError
from vicinal.cli.demo import DEMOS
from vicinal.features.columns import ColumnEncoders
from vicinal.tasks.table_encoder import TableEncoder

NODES, EDGES = street()
HOUSES, LINKS = new_houses(NODES, EDGES)
TABLES = {"nodes": NODES, "edges": EDGES}
NEW = {"nodes": HOUSES, "edges": LINKS}
GROWN = {"nodes": pl.concat([NODES, HOUSES]), "edges": pl.concat([EDGES, LINKS])}
LABELS = {"node": {"label": "kind"}, "edge": {"label": "toll"}, "link": {}}


@cache
def fitted(task, model, **options):
    ignored = {"toll", "kind", "day"} - {*LABELS[task].values(), options.get("time_column")}
    options = LABELS[task] | {"model": model, "ignore": sorted(ignored), **options}
    return vicinal.fit(task, **TABLES, **options, epochs=3, baselines=False, refit=False).predictor


def same(found, expected):
    assert_frame_equal(found, expected, rel_tol=0, abs_tol=1e-5)


def rows_for(predictions, ids):
    return pl.concat([predictions.filter(pl.col("id") == each) for each in ids])


@pytest.fixture
def graph_sizes(monkeypatch):
    """The number of nodes in each graph that is encoded from now on."""
    sizes = []
    encode = TableEncoder.encode

    def counting(self, dataset, *arguments):
        sizes.append(dataset.num_nodes)
        return encode(self, dataset, *arguments)

    monkeypatch.setattr(TableEncoder, "encode", counting)
    return sizes


TIME = {"time_column": "day"}
NODE_MODELS = [
    ("sage", {}, 2),
    ("gcn", {"label_inputs": True, "diffusion": 1}, 4),
    ("gat", {"directed": True, "structure": "degrees", "layers": 1}, 3),
    ("cheb", {"layers": 1}, 3),
    ("trees", {}, 0),
    ("sage", TIME, 3),
    ("graph-trees", TIME, 3),
    ("graph-trees", {}, None),
    ("sage", {"structure": "positions"}, None),
]


@pytest.mark.parametrize(("model", "options", "hops"), NODE_MODELS)
def test_nodes_match_the_batch(model, options, hops, graph_sizes):
    predictor = fitted("node", model, **options)
    before, after = predictor.predict(**TABLES), predictor.predict(**GROWN)
    held = predictor.hold(**TABLES)
    assert held.hops == hops
    ids = ["h51", "h7", "h121", "h51"]

    graph_sizes.clear()
    same(held.predict(**NEW), after[-2:])
    same(held.predict(**NEW, ids=ids), rows_for(after, ids))
    same(held.predict(ids=ids), rows_for(before, ids))  # The new rows are gone again.
    same(predictor.predict(**TABLES, ids=ids), rows_for(before, ids))
    assert len(graph_sizes) == 3
    assert (max(graph_sizes) < len(NODES) / 2) == (hops is not None)


PAIR_MODELS = [
    ("edge", "sage", {}, None),
    ("edge", "graph-trees", {}, None),
    ("edge", "sage", TIME, 2),
    ("edge", "biases", TIME, 2),
    ("link", "gcn", {}, 3),
    ("link", "sage", TIME, 2),
    ("link", "ease", {}, None),
]


@pytest.mark.parametrize(("task", "model", "options", "hops"), PAIR_MODELS)
def test_pairs_match_the_batch(task, model, options, hops, graph_sizes):
    predictor = fitted(task, model, **options, **({"layers": 1} if model == "sage" else {}))
    before, after = predictor.predict(**TABLES), predictor.predict(**GROWN)
    held = predictor.hold(**TABLES)
    assert held.hops == hops

    graph_sizes.clear()
    same(held.predict(pairs=EDGES[::40]), before[::40])
    assert graph_sizes == []
    same(held.predict(**NEW), after[-len(LINKS) :])
    assert (max(graph_sizes) < len(NODES) / 2) == (hops is not None)
    strangers = LINKS[:1]  # Its source has no row and no edge.
    same(held.predict(pairs=strangers), predictor.predict(**TABLES, pairs=strangers))


@pytest.mark.parametrize("model", ["gcn", "ease"])
def test_recommendations_match_the_batch(model):
    predictor = fitted("link", model)
    held = predictor.hold(**TABLES)
    same(held.predict(ids=["h9"], top=4), predictor.predict(**TABLES, ids=["h9"], top=4))
    sources = ["n0", "n1", "h52"]
    same(held.predict(**NEW, top=4), predictor.predict(**GROWN, ids=sources, top=4))


def test_an_unlabelled_edge_is_only_a_question(graph_sizes):
    predictor = fitted("edge", "sage", layers=1)
    held = predictor.hold(**TABLES)
    link = LINKS[:1].with_columns(source=pl.lit("h3"))
    graph_sizes.clear()
    found = held.predict(edges=link)
    assert graph_sizes == []
    same(found, predictor.predict(nodes=NODES, edges=pl.concat([EDGES, link]))[-1:])


def test_new_labels_and_replaced_rows_match_the_batch():
    labelled = HOUSES.with_columns(kind=pl.lit("shop"))
    changed = NODES[50:51].with_columns(size=3.0)
    ids = ["h50", "h51", "n0"]
    for predictor in fitted("node", "gcn", label_inputs=True, diffusion=1), fitted("node", "sage"):
        nodes = pl.concat([NODES[:50], changed, NODES[51:], labelled])
        expected = rows_for(predictor.predict(nodes=nodes, edges=GROWN["edges"]), ids)
        held = predictor.hold(**TABLES)
        same(held.predict(nodes=pl.concat([labelled, changed]), edges=LINKS, ids=ids), expected)


def test_a_typed_graph_matches_the_batch():
    owners = pl.DataFrame({"owner": [k // 3 for k in range(len(NODES))], "house": NODES["id"]})
    near, owns = ("house", "near", "house"), ("owner", "owns", "house")
    tables = {"nodes": {"house": NODES}, "edges": {near: EDGES, owns: owners}}
    options = {"label": "kind", "model": "gcn", "epochs": 3, "baselines": False}
    predictor = vicinal.fit("node", **tables, **options).predictor
    bought = pl.DataFrame({"owner": [7, 1000], "house": ["n0", "n1"]})
    grown = {near: GROWN["edges"], owns: pl.concat([owners, bought])}
    expected = predictor.predict(nodes={"house": GROWN["nodes"]}, edges=grown)[-2:]
    held = predictor.hold(**tables)
    same(held.predict(nodes=HOUSES, edges={near: LINKS, owns: bought}), expected)
    with pytest.raises(InputError, match="user:rated:movie"):
        held.predict(edges=LINKS)


def test_a_knowledge_graph_matches_the_batch():
    columns = "source", "road", "target"
    edges, links = EDGES.select(columns), LINKS.select(columns)
    options = {"relation_column": "road", "directed": True, "model": "complex", "hidden": 8}
    predictor = vicinal.fit("link", edges=edges, **options, epochs=2, baselines=False).predictor
    held = predictor.hold(edges=edges)
    same(held.predict(pairs=edges[:3]), predictor.predict(edges=edges)[:3])
    same(held.predict(edges=links), predictor.predict(edges=pl.concat([edges, links]))[-4:])
    same(held.predict(ids=["h3"], top=2), predictor.predict(edges=edges, ids=["h3"], top=2))


def test_files_are_held_and_only_new_rows_are_encoded(tmp_path, monkeypatch):
    """The held cells are text, with decimal commas, and the new ones are numbers."""
    NODES.write_csv(tmp_path / "nodes.csv", separator=";", decimal_comma=True)
    files = {"nodes": tmp_path / "nodes.csv", "edges": EDGES}
    options = {"label": "kind", "model": "gine", "epochs": 2, "baselines": False}
    predictor = vicinal.fit("node", **files, **options).predictor
    expected = predictor.predict(**GROWN)[-2:]
    held = predictor.hold(**files)
    (tmp_path / "nodes.csv").unlink()
    held.predict(**NEW)

    encoded = []
    encode = ColumnEncoders._encode
    monkeypatch.setattr(
        ColumnEncoders, "_encode", lambda s, t: encoded.append(len(t)) or encode(s, t)
    )
    same(held.predict(**NEW), expected)
    assert sorted(encoded) == [len(HOUSES), len(LINKS)]


def test_a_prepared_folder_is_held(tmp_path):
    vicinal.prepare(nodes=NODES, edges=EDGES, out=tmp_path / "graph")
    predictor = fitted("node", "sage")
    same(predictor.hold(edges=tmp_path / "graph").predict(**NEW), predictor.predict(**GROWN)[-2:])


def test_a_database_is_held(tmp_path):
    database = DEMOS["future"](tmp_path)[1]
    question = {
        "entity": "customers",
        "events": "orders",
        "outcome": "count(*) = 0",
        "window": "90d",
    }
    options = {"model": "graph-linear", "baselines": False, "refit": False}
    predictor = vicinal.fit("future", database=database, **question, **options).predictor
    every = predictor.predict(database=database)
    earlier = str(every["time"].dt.offset_by("-100d")[0])
    then = predictor.predict(database=database, ids=[3, 1], at=earlier)
    held = predictor.hold(database=database)
    database.rename(tmp_path / "gone")
    same(held.predict(ids=[3, 1], at=earlier), then)
    same(held.predict(ids=[3, 1]), rows_for(every, [3, 1]))
    same(held.predict(), every)


def test_threads_get_their_own_answers():
    held = fitted("node", "sage").hold(**TABLES)
    requests = [NEW | {"nodes": HOUSES.with_columns(size=k / 4)} for k in range(12)]
    expected = [held.predict(**each) for each in requests]
    assert not expected[0].equals(expected[1])
    with ThreadPoolExecutor(4) as threads:
        for found, wanted in zip(
            threads.map(lambda r: held.predict(**r), requests), expected, strict=True
        ):
            same(found, wanted)


def test_a_model_that_needs_the_whole_graph_says_so(caplog):
    with caplog.at_level("INFO", "vicinal"):
        fitted("node", "graph-trees").hold(**TABLES)
    assert "needs the whole graph, because of 'graph-trees'" in caplog.text


def test_embeddings_and_explanations_use_the_held_graph():
    predictor = fitted("node", "sage")
    held = predictor.hold(**TABLES)
    same(held.embed(**NEW), predictor.embed(**GROWN))
    assert str(held.explain(node="h5")) == str(predictor.explain(**TABLES, node="h5"))


def test_bad_calls():
    predictor = fitted("node", "sage")
    held = predictor.hold(**TABLES)
    with pytest.raises(InputError, match=r"row 2, column 'id': 'nobody' is not a node"):
        held.predict(ids=["h1", "nobody"])
    with pytest.raises(InputError, match=r"row 2, column 'size': 'big' is not a number"):
        held.predict(nodes=HOUSES.with_columns(size=pl.Series(["1", "big"])))
    with pytest.raises(InputError, match="no column 'colour'"):
        held.predict(nodes=HOUSES.drop("colour"))
    with pytest.raises(InputError, match="holds tables already"):
        held.hold(**TABLES)
    with pytest.raises(InputError, match="cannot be pickled"):
        pickle.dumps(held)
    same(pickle.loads(pickle.dumps(predictor)).predict(**TABLES), predictor.predict(**TABLES))
    # Only a neighbourhood is encoded, and its rows keep their numbers.
    spoilt = NODES.with_columns(
        size=pl.col("size").cast(str).replace(str(NODES[101, "size"]), "big")
    )
    with pytest.raises(InputError, match="row 102, column 'size'"):
        predictor.predict(nodes=spoilt, edges=EDGES, ids=["h101"])


def test_predict_for_on_the_command_line(folder, command):
    fitted("node", "sage").save("model.vicinal")
    NODES.write_csv("nodes.csv")
    EDGES.write_csv("edges.csv")
    (folder / "ids.csv").write_text("h9\nh2\n")
    line = "predict model.vicinal --nodes nodes.csv --edges edges.csv --for ids.csv --out o.csv"
    assert command(line)[0] == 0
    expected = rows_for(fitted("node", "sage").predict(**TABLES), ["h9", "h2"])
    same(pl.read_csv("o.csv", schema=expected.schema), expected)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_column_named_like_a_pattern_is_a_column(tmp_path, suffix):
    path = tmp_path / f"nodes.{suffix}"
    getattr(NODES.rename({"colour": "^c$"}), f"write_{suffix}")(path)
    options = {"label": "kind", "model": "linear", "baselines": False, "edges": EDGES}
    held = vicinal.fit("node", nodes=path, **options).predictor.hold(nodes=path, edges=EDGES)
    expected = vicinal.fit("node", nodes=NODES, **options).predictor.predict(**GROWN)[-2:]
    same(held.predict(nodes=HOUSES.rename({"colour": "^c$"})), expected)
