"""Which columns are the ends of the edges, and which ids are the same node."""

import decimal
import uuid
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vicinal
from vicinal import InputError

pytestmark = pytest.mark.usefixtures("folder")
A, B = np.random.default_rng(0).integers(30, size=(2, 200))
PAYERS, PAYEES = [f"p{k}" for k in A], [f"p{k}" for k in B]
DATES = [f"2024-01-{1 + k % 28:02}" for k in range(200)]


def warnings_of(**tables):
    return " ".join(vicinal.inspect(**tables)["warnings"])


@pytest.mark.parametrize(
    "columns",
    [
        {"when": DATES, "payer": PAYERS, "payee": PAYEES},
        {"payer": PAYERS, "amount": A + 0.25, "payee": PAYEES},
        {"year": 2000 + A % 3, "payer": PAYERS, "rating": A % 5, "payee": PAYEES},
        {"payer": PAYERS, "weight": A, "payee": PAYEES},
        {"payer": PAYERS, "payee": PAYEES, "start": DATES, "end": DATES},
        {"txn_id": range(200), "payer": PAYERS, "payee": PAYEES},
        {"payer": PAYERS, "verb": ["paid", "owes"] * 100, "payee": PAYEES},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_columns_that_hold_no_ids_are_passed_over(columns):
    edges = vicinal.read(edges=pl.DataFrame(columns)).edges
    assert (edges["source"].to_list(), edges["target"].to_list()) == (PAYERS, PAYEES)


@pytest.mark.parametrize(
    "columns",
    [
        {"from": A + 0.25, "to": B + 0.25, "kind": PAYERS, "n": PAYEES},
        {"citing": A + 0.25, "cited": B + 0.25, "kind": PAYERS, "n": PAYEES},
        {"user": A, "genre": ["rock", "jazz"] * 100, "plays": B % 5},
        {
            "child_id": np.arange(200),
            "parent_id": np.arange(200) // 4,
            "root_id": np.arange(200) // 8,
        },
        {"caller_id": A, "callee_id": B},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_the_first_two_columns_stay_the_ends_without_a_warning(columns):
    frame = pl.DataFrame(columns)
    edges = vicinal.read(edges=frame).edges
    assert edges["target"].cast(str).equals(frame[:, 1].cast(str))
    assert "--source" not in warnings_of(edges=frame)


def test_an_amount_that_stays_an_end_gets_a_warning():
    edges = pl.DataFrame({"user": PAYERS, "rating": A % 5, "item": [f"i{k}" for k in B]})
    assert "'rating' seems to hold dates or amounts" in warnings_of(edges=edges)


def test_triples_without_a_header():
    lines = [
        f"person{k}\tborn_in\tcity{k % 8}\nperson{k}\tworks_for\tfirm{k % 5}\n" for k in range(40)
    ]
    Path("train.tsv").write_text("".join(lines))
    edges = vicinal.read(edges="train.tsv").edges
    assert (len(edges), edges.row(0)) == (80, ("person0", "city0", "born_in"))
    assert "kinds of relation" in warnings_of(edges="train.tsv")


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["id", "resultId", "t"], {"time_column": "t"}),
        (["source", "item", "target"], {"ignore": "target"}),
    ],
)
def test_a_column_with_a_given_role_gets_no_other(names, options):
    edges = pl.DataFrame([A, B, np.arange(200)], names)
    notes = vicinal.fit("link", edges=edges, model="popularity", **options).notes
    assert f"edges run from {names[0]!r} to {names[1]!r}" in " ".join(notes)


@pytest.mark.parametrize("names", [["source", "target"], ["column_1", "column_2"], ["a", "b"]])
def test_a_node_label_may_have_the_name_of_an_end(names):
    nodes = pl.DataFrame({"id": range(30), names[1]: ["a", "b"] * 15})
    edges = pl.DataFrame([A, B, B % 2], [*names, "kind"])
    assert vicinal.inspect(nodes=nodes, edges=edges, label=names[1])["edges"] > 100


def test_the_time_column_is_no_end_though_the_nodes_have_it_too():
    nodes = pl.DataFrame({"id": range(30), "t": 0})
    edges = pl.DataFrame({"t": range(200), "a": A, "b": B})
    notes = vicinal.fit("link", nodes=nodes, edges=edges, time_column="t", model="popularity").notes
    assert "edges run from 'a' to 'b'" in " ".join(notes)


@pytest.mark.parametrize(
    ("names", "is_warned"),
    [
        (["user_id", "item_id"], True),
        (["userId", "movieId"], True),
        (["customer", "product"], True),
        (["user_a", "user_b"], False),
        (["follower_id", "followee_id"], False),
        (["citing", "cited"], False),
        (["src_id", "dst_id"], False),
    ],
)
def test_two_id_spaces_get_a_warning(names, is_warned):
    edges = pl.DataFrame([A, B], names)
    assert ("--bipartite" in warnings_of(edges=edges)) == is_warned
    assert "--bipartite" not in warnings_of(edges=edges, bipartite=False)


def test_two_id_spaces_show_in_the_numbers():
    Path("u.data").write_text("".join(f"{1 + k % 23}\t{1 + k % 60}\t5\n" for k in range(300)))
    assert "--bipartite" in warnings_of(edges="u.data")


def test_links_between_two_sides_get_a_warning():
    edges = pl.DataFrame({"source": PAYERS, "target": [f"shop{k}" for k in B]})
    assert "No source is ever a target" in " ".join(
        vicinal.fit("link", edges=edges, model="popularity").notes
    )


def test_neo4j_id_spaces_arrays_and_ignored_columns():
    Path("actors.csv").write_text("a:ID(Actor),v:float[],leak:IGNORE\n1,0.5;2,7\n2,1;3,8\n")
    Path("films.csv").write_text("f:ID(Film),title\n1,M\n2,N\n")
    Path("roles.csv").write_text(":START_ID(Actor),role,:END_ID(Film)\n1,Neo,1\n2,Mo,1\n")
    graph = vicinal.read(nodes=["actors.csv", "films.csv"], edges="roles.csv")
    assert graph.edges.rows() == [("Actor:1", "Film:1", "Neo"), ("Actor:2", "Film:1", "Mo")]
    assert graph.nodes.columns == ["id", "v[0]", "v[1]", "title"]
    assert (len(graph.nodes), graph.nodes.row(0)) == (4, ("Actor:1", 0.5, 2.0, None))


@pytest.mark.parametrize(
    "ids",
    [
        pl.Series([7, 8], dtype=pl.UInt8),
        pl.Series([7, 8], dtype=pl.Float32),
        pl.Series([decimal.Decimal("7.00"), decimal.Decimal("8.00")]),
        pl.Series(["7.0", "8"]),
        pl.Series([" 7", "8 "], dtype=pl.Categorical),
        pl.Series([b"7", b"8"]),
    ],
    ids=lambda ids: str(ids.dtype),
)
def test_an_id_is_the_same_in_any_column_type(ids):
    plain = pl.Series([7, 8])
    for of_nodes, of_edges in (ids, plain), (plain, ids):
        edges = pl.DataFrame({"source": of_edges, "target": plain.reverse()})
        assert len(vicinal.read(nodes=pl.DataFrame({"id": of_nodes}), edges=edges).nodes) == 2


def test_uuids_as_bytes_and_as_text():
    ids = [uuid.UUID(int=1), uuid.UUID(int=2**127)]
    edges = pl.DataFrame({"source": [ids[0].bytes], "target": [ids[1].bytes]})
    assert (
        len(vicinal.read(nodes=pl.DataFrame({"id": list(map(str, ids))}), edges=edges).nodes) == 2
    )


@pytest.mark.parametrize("rounded", [[2.0**60, 1.0], ["1.23457E+15", "1"]])
def test_ids_that_lost_digits_are_refused(rounded):
    with pytest.raises(InputError, match=r"row 1, column 'source'.*lost some digits"):
        vicinal.read(edges=pl.DataFrame({"source": rounded, "target": rounded[::-1]}))
