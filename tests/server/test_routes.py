"""What the service answers, in the test's own process."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import polars as pl
import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from polars.testing import assert_frame_equal

import vicinal
from tests.samples.street import new_houses, street
from vicinal.server.app import make_app
from vicinal.server.options import ServiceOptions
from vicinal.server.service import Service

KINDS = ["node", "edge", "link", "graph", "future"]
NODES, EDGES = street()
HOUSES, LINKS = new_houses(NODES, EDGES)
HOUSE = {"id": "n0", "size": 0.5, "colour": "red"}


def answered(client, body):
    response = client.post("/predict", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def refused(client, body, status=422):
    response = client.post("/predict", content=body if isinstance(body, str) else json.dumps(body))
    assert response.status_code == status, response.text
    return response.json()["detail"][0]


def same(answer, expected):
    found = pl.DataFrame(answer["predictions"], infer_schema_length=None).cast(expected.schema)
    assert_frame_equal(found, expected, rel_tol=0, abs_tol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_the_documented_examples_work_and_no_generated_request_fails(client_for, kind):
    client = client_for(kind)
    assert client.get("/health").json()["task"] == kind
    document = client.get("/openapi.json").json()
    body = document["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
    for example in body["examples"].values():
        answer = answered(client, example["value"])
        assert answer["predictions"]
        jsonschema.validate(example["value"], body["schema"])
        assert "warnings" not in answer

    operation = schemathesis.openapi.from_dict(document)["/predict"]["POST"]
    modes = list(schemathesis.GenerationMode)

    @settings(max_examples=10, suppress_health_check=list(HealthCheck))
    @given(
        operation.as_strategy(generation_mode=modes[0])
        | operation.as_strategy(generation_mode=modes[1])
    )
    def check(case):
        content = json.dumps(case.body, default=repr)
        assert client.post("/predict", content=content).status_code in (200, 413, 422)

    check()


def test_the_document_has_the_models_own_columns(client_for):
    operation = client_for("node").get("/openapi.json").json()["paths"]["/predict"]["post"]
    fields = operation["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert fields.keys() == {"ids", "nodes", "edges"}
    assert fields["nodes"]["items"]["required"] == ["id", "size", "colour"]
    assert fields["nodes"]["items"]["properties"]["size"]["type"] == ["number", "null"]
    assert "probability_shop" in json.dumps(operation["responses"]["200"])
    assert "10,000 rows" in operation["responses"]["413"]["description"]


@pytest.mark.parametrize("kind", ["node", "edge", "link"])
def test_new_rows_match_the_batch_and_are_not_kept(client_for, served, kind):
    client = client_for(kind)
    predictor = vicinal.load(served(kind)["model"])
    grown = predictor.predict(nodes=pl.concat([NODES, HOUSES]), edges=pl.concat([EDGES, LINKS]))
    rows = {"nodes": HOUSES.to_dicts(), "edges": LINKS.to_dicts()}
    same(answered(client, rows), grown[-2:] if kind == "node" else grown[-4:])
    same(answered(client, {}), predictor.predict(nodes=NODES, edges=EDGES))


def test_without_tables_each_request_brings_its_graph(client_for, served):
    client = client_for("node", is_held=False)
    answer = answered(client, {"nodes": NODES.to_dicts(), "edges": EDGES.to_dicts()})
    same(answer, vicinal.load(served("node")["model"]).predict(nodes=NODES, edges=EDGES))
    assert len(answered(client, {"nodes": [HOUSE], "edges": []})["predictions"]) == 1


def test_recommendations_and_forecasts(client_for, served):
    expected = vicinal.load(served("link")["model"]).predict(
        nodes=NODES, edges=EDGES, ids=["h4"], top=3
    )
    same(answered(client_for("link"), {"ids": ["h4"], "top": 3}), expected)

    model, database = served("future").values()
    client = client_for("future")
    at = answered(client, {"ids": [2]})["predictions"][0]["time"][:4] + "-01-01"
    expected = vicinal.load(model).predict(database=database, ids=[2], at=at)
    (row,) = answered(client, {"ids": [2], "at": at})["predictions"]
    assert row["time"].startswith(at)
    assert row["probability_True"] == pytest.approx(expected[0, "probability_True"])


def test_a_bad_molecule_keeps_its_row(client_for):
    rows = [{"smiles": each, "size": 1} for each in ("CCO", "C(", None, "CCN")]
    client = client_for("graph")
    predictions = answered(client, {"graphs": rows})["predictions"]
    assert [row["prediction"] is None for row in predictions] == [False, True, True, False]
    assert predictions[1]["problem"]
    endless = {"graphs": [{"SMILES": "C" * 2001, "size": 1}]}
    assert refused(client, endless)["loc"] == ["body", "graphs", 0, "SMILES"]


def test_bad_rows_name_their_field(client_for):
    client = client_for("node")
    link = {"source": "n0", "target": "h1", "weight": 1}
    faults = [
        ({"nodes": [HOUSE, HOUSE | {"id": "n1", "size": "big"}]}, ["nodes", 1, "size"]),
        ({"nodes": [HOUSE, {"id": "n1", "sise": 1, "colour": "red"}]}, ["nodes", 1, "size"]),
        ({"nodes": [HOUSE | {"size": {"m2": 3}}]}, ["nodes", 0, "size"]),
        ({"nodes": [{"id": "n0", "colour": "red"}]}, ["nodes", 0, "size"]),
        # As one column of text, these would be 1,234 and 2.5.
        ({"nodes": [HOUSE | {"size": 1.234}, HOUSE | {"size": "2,5"}]}, ["nodes", 1, "size"]),
        ({"nodes": [HOUSE | {"id": None}]}, ["nodes", 0, "id"]),
        ({"nodes": [HOUSE], "edges": [link | {"weight": -1}]}, ["edges", 0, "weight"]),
        ({"ids": ["h1", "nobody"]}, ["ids", 1, "id"]),
        ({"top": 3}, ["top"]),
        ({"node": []}, ["node"]),
        ('{"nodes": [{"id": "n0", "colour": "red", "size": 1e999}]}', ["nodes", 0, "size"]),
        ("{", []),
    ]
    for body, place in faults:
        assert refused(client, body)["loc"] == ["body", *place]
    message = refused(client, {"nodes": [HOUSE | {"size": "big"}]})["msg"]
    assert message == "nodes, row 1, column 'size': 'big' is not a number."
    assert answered(client, {"ids": []}) == {"predictions": []}


def test_columns_are_found_by_name_and_never_guessed(client_for):
    client = client_for("link")
    expected = answered(client, {"pairs": [{"source": "h1", "target": "h9"}]})
    assert answered(client, {"pairs": [{"To": "h9", "from": "h1"}]}) == expected
    assert refused(client, {"pairs": [{"target": "h9", "who": "h1"}]})["loc"][1:] == [
        "pairs",
        0,
        "source",
    ]
    assert refused(client, {"ids": [{"target": "h9"}], "top": 1})["loc"][1:] == ["ids", 0, "id"]
    assert refused(client, {"ids": ["h1"]})["msg"] == "ids must go with top."
    answer = answered(client, {"ids": [{"id": "h9", "time": 3}], "top": 1})
    assert answer["warnings"] == ["ids: the model has no use for 'time'."]


def test_vectors_and_lists(tmp_path):
    nodes = NODES.select(
        "id", "kind", at=pl.concat_list("size", "day"), tags=pl.concat_list("colour")
    )
    nodes.write_parquet(tmp_path / "nodes.parquet")
    EDGES.write_parquet(tmp_path / "edges.parquet")
    tables = {name: [str(tmp_path / f"{name}.parquet")] for name in ("nodes", "edges")}
    predictor = vicinal.fit(
        "node", **tables, label="kind", model="linear", baselines=False
    ).predictor
    predictor.save(tmp_path / "model.vicinal")
    service = Service(ServiceOptions(model=str(tmp_path / "model.vicinal"), **tables))
    client = TestClient(make_app(service, None))
    assert service.example_answer

    for row in {"at": [1, 2], "tags": ["red"]}, {"at": None, "tags": None}:
        new = pl.DataFrame([{"id": "n0", "kind": None} | row], schema=nodes.schema)
        expected = predictor.predict(nodes=pl.concat([nodes, new]), edges=EDGES)[-1:]
        same(answered(client, {"nodes": [{"id": "n0"} | row]}), expected)
    apart = {"id": "n0", "at[0]": None, "at[1]": None, "tags": None}
    same(answered(client, {"nodes": [apart]}), expected)
    for vector in [1.5], [1, 2, 3], 4, ["a", "b"]:
        fault = refused(client, {"nodes": [{"id": "n0", "at": vector, "tags": None}]})
        assert fault["msg"] == "nodes, row 1: 'at' must be a list of 2 numbers."


def test_a_request_never_names_a_file(client_for, served, tmp_path):
    client = client_for("node")
    (path,) = served("node")["nodes"]
    for field in "ids", "nodes", "edges":
        assert refused(client, {field: path})["loc"] == ["body", field]
    assert "is not a node" in refused(client, {"ids": [path]})["msg"]
    assert refused(client, {"database": path})["loc"] == ["body", "database"]


def test_limits(client_for):
    client = client_for("link", max_rows=20, max_bytes=1000)
    assert "21 rows" in refused(client, {"ids": ["h1"] * 21, "top": 1}, 413)["msg"]
    assert "22 predictions" in refused(client, {"ids": ["h1", "h2"], "top": 11}, 413)["msg"]
    assert "240 predictions" in refused(client, {"top": 1}, 413)["msg"]
    assert "1,000 bytes" in refused(client, {"ids": ["h" * 1000], "top": 1}, 413)["msg"]
    in_chunks = (b" " * 600 for _ in range(2))
    assert client.post("/predict", content=in_chunks).status_code == 413
    assert len(answered(client, {"ids": ["h1", "h2"], "top": 10})["predictions"]) == 20


def test_overload_is_refused_while_health_is_reported(client_for):
    client = client_for("node", max_queue=1)
    has_begun, may_finish = threading.Event(), threading.Event()
    answer = client.service.answer

    def slowly(body):
        has_begun.set()
        may_finish.wait(30)
        return answer(body)

    client.service.answer = slowly
    with client, ThreadPoolExecutor(1) as thread:
        first = thread.submit(answered, client, {"ids": ["h1"]})
        assert has_begun.wait(30)
        second = client.post("/predict", json={"ids": ["h1"]})
        assert client.get("/health").status_code == 200
        may_finish.set()
        assert (second.status_code, second.headers["Retry-After"]) == (503, "1")
        assert first.result() == answered(client, {"ids": ["h1"]})
        figures = client.get("/metrics").text
    assert 'vicinal_requests_total{status="200"} 2.0' in figures
    assert 'vicinal_requests_total{status="503"} 1.0' in figures


def test_a_token_guards_all_but_health(client_for):
    client = client_for("node", token="sesame")
    assert client.get("/health").status_code == 200
    for method, route in ("POST", "/predict"), ("GET", "/openapi.json"), ("GET", "/metrics"):
        statuses = [
            client.request(method, route, json={"ids": ["h1"]}, headers=headers).status_code
            for headers in (
                {},
                {"Authorization": "Bearer sesam"},
                {"Authorization": "Bearer sesame"},
            )
        ]
        assert statuses == [401, 401, 200]


def test_drift_is_found_in_one_request_and_across_many(client_for, caplog):
    client = client_for("node")
    large = [HOUSE | {"id": f"n{k}", "size": 5 + k} for k in range(12)]
    for row in large:
        assert "warnings" not in answered(client, {"nodes": [row]})
    assert "In recent requests: nodes: the numbers in 'size' are higher" in caplog.text
    assert "vicinal_drifting_measures 2.0" in client.get("/metrics").text
    (warning,) = answered(client, {"nodes": large})["warnings"]
    assert warning == "nodes: the numbers in 'size' are higher than in training."
