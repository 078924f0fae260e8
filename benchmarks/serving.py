"""Five new nodes against the whole batch, and the service's latency, throughput and memory."""

import argparse
import http.client
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import psutil

import vicinal

FEATURES = [f"x{k}" for k in range(16)]
MEAN_DEGREE = 10
NEW_NODES = 5
DISTINCT_REQUESTS = 200

Tables = dict[str, pl.DataFrame]


class Case(NamedTuple):
    """A request, the status that it must get, and any probabilities that it must give."""

    body: bytes
    status: int = 200
    expected: list[float] | None = None


def node_rows(first: int, count: int, random: np.random.Generator) -> pl.DataFrame:
    x = pl.DataFrame(random.normal(size=(count, len(FEATURES))).round(3), FEATURES)
    groups = random.choice(["a", "b", "c", "d"], count)
    return x.with_columns(id=np.arange(first, first + count), group=pl.Series(groups))


def random_graph(nodes: int) -> Tables:
    random = np.random.default_rng(0)
    ends = random.integers(nodes, size=(nodes * MEAN_DEGREE // 2, 2))
    return {"nodes": node_rows(0, nodes, random), "edges": pl.DataFrame(ends, ["source", "target"])}


def new_rows(nodes: int, seed: int) -> Tables:
    random = np.random.default_rng(seed + 1)
    sources = np.repeat(nodes + np.arange(NEW_NODES), MEAN_DEGREE)
    edges = pl.DataFrame({"source": sources, "target": random.integers(nodes, size=len(sources))})
    return {"nodes": node_rows(nodes, NEW_NODES, random), "edges": edges}


def fitted(model: str) -> vicinal.Predictor:
    """The time of a prediction does not depend on the weights, so a small graph trains them."""
    tables = random_graph(5000)
    noise = np.random.default_rng(1).normal(size=len(tables["nodes"]))
    tables["nodes"] = tables["nodes"].with_columns(y=(pl.col("x0") > noise).cast(int))
    options = {"model": model, "epochs": 20, "baselines": False}
    return vicinal.fit("node", **tables, label="y", **options).predictor


def timed(function: Any, **arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(**arguments)
    return time.perf_counter() - start, result


def against_the_batch(model: str, graph: Tables) -> None:
    """The batch gets frames that are in memory, and its best of three runs counts."""
    predictor = fitted(model)
    nodes = len(graph["nodes"])
    new = new_rows(nodes, 0)
    grown = {name: pl.concat([graph[name], new[name]]) for name in graph}
    batch, expected = min((timed(predictor.predict, **grown) for _ in range(3)), key=lambda r: r[0])
    holding, held = timed(predictor.hold, **graph)
    gap = (
        (held.predict(**new)["probability_1"] - expected["probability_1"][-NEW_NODES:]).abs().max()
    )
    calls = 30 if held.hops is not None else 3
    seconds = np.median([timed(held.predict, **new_rows(nodes, k))[0] for k in range(calls)])
    print(
        f"| {model} | {held.hops} | {holding:.1f} | {batch * 1e3:,.0f} | {seconds * 1e3:,.1f} "
        f"| {batch / seconds:,.1f}× | {gap:.0e} |"
    )


@contextmanager
def serving(folder: Path, workers: int) -> Iterator[tuple[psutil.Process, int]]:
    command = [sys.executable, "-m", "vicinal", "serve", "model.vicinal", "--port", "0"]
    command += ["--nodes", "nodes.parquet", "--edges", "edges.parquet", "--workers", str(workers)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stdout.readline().rpartition(":")[2])
            time.sleep(
                10 * (workers - 1)
            )  # The first worker to listen does not speak for the rest.
            yield psutil.Process(process.pid), port
        finally:
            process.terminate()


def good_cases(predictor: vicinal.Predictor, graph: Tables) -> dict[str, list[Case]]:
    held = predictor.hold(**graph)
    every = predictor.predict(**graph)["probability_1"]
    nodes = len(every)
    cases: dict[str, list[Case]] = {"5 ids": [], "5 new nodes": []}
    for k in range(DISTINCT_REQUESTS):
        ids = np.random.default_rng(k).integers(nodes, size=NEW_NODES).tolist()
        cases["5 ids"].append(Case(json.dumps({"ids": ids}).encode(), 200, every[ids].to_list()))
        new = new_rows(nodes, k)
        body = json.dumps({name: rows.to_dicts() for name, rows in new.items()}).encode()
        cases["5 new nodes"].append(Case(body, 200, held.predict(**new)["probability_1"].to_list()))
    return cases


def bad_cases() -> list[Case]:
    row = dict.fromkeys(FEATURES, 0.5) | {"id": "new", "group": "a"}
    refused = [
        {"ids": ["nobody"]},
        {"nodes": [row | {"x3": "many"}]},
        {"nodes": [row | {"x3": [1, 2]}]},
        {"nodes": [{"id": "new"}]},
        {"nodes": [row], "edges": [{"source": "new", "target": None}]},
        {"nodes": "nodes.parquet"},
        {"top": 3},
    ]
    return [
        *(Case(json.dumps(body).encode(), 422) for body in refused),
        Case(b'{"ids": [1, ', 422),
        Case(b"\xff\x00", 422),
        Case(json.dumps({"ids": list(range(10_001))}).encode(), 413),
        Case(b"{}", 413),
    ]


def send(port: int, cases: list[Case], seconds: float, seed: int) -> list[tuple[float, str]]:
    """Send one request after another, and return each one's time and outcome."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    random = np.random.default_rng(seed)
    outcomes = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        case = cases[random.integers(len(cases))]
        connection.request("POST", "/predict", case.body)
        response = connection.getresponse()
        text = response.read()
        took = time.perf_counter() - start
        is_right = response.status == case.status
        if is_right and case.expected:
            found = [row["probability_1"] for row in json.loads(text)["predictions"]]
            is_right = np.allclose(found, case.expected, rtol=0, atol=1e-5)
        outcomes.append((took, f"{response.status}{'' if is_right else ' (wrong)'}"))
    return outcomes


def load(port: int, cases: list[Case], seconds: float, clients: int) -> list[tuple[float, str]]:
    with ThreadPoolExecutor(clients) as threads:
        parts = threads.map(lambda seed: send(port, cases, seconds, seed), range(clients))
        return [outcome for part in parts for outcome in part]


def latency(folder: Path, cases: dict[str, list[Case]], seconds: float) -> None:
    print("| Request | Workers | Clients | Median, ms | 99th percentile, ms | Requests a second |")
    for workers, numbers_of_clients in (1, [1, 8]), (2, [8]):
        with serving(folder, workers) as (_, port):
            for name, own in cases.items():
                for clients in numbers_of_clients:
                    times, outcomes = zip(*load(port, own, seconds, clients), strict=True)
                    assert set(outcomes) == {"200"}, Counter(outcomes)
                    median, slow = 1e3 * np.quantile(times, [0.5, 0.99])
                    figures = f"{median:.1f} | {slow:.1f} | {len(times) / seconds:.0f}"
                    print(f"| {name} | {workers} | {clients} | {figures} |")


def endurance(folder: Path, cases: dict[str, list[Case]], minutes: int) -> None:
    mixed = [*(case for own in cases.values() for case in own), *bad_cases() * 9]
    outcomes: Counter[str] = Counter()
    with serving(folder, 1) as (process, port):
        for minute in range(1, minutes + 1):
            outcomes.update(outcome for _, outcome in load(port, mixed, 60, 8))
            megabytes = process.memory_info().rss / 1e6
            print(f"Minute {minute}: {megabytes:,.0f} MB, {dict(outcomes)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["batch", "latency", "endurance"])
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--models", nargs="+", default=["sage", "gcn", "gat", "graph-trees"])
    parser.add_argument("--seconds", type=float, default=15, help="The length of each timed load.")
    parser.add_argument("--minutes", type=int, default=10, help="The length of the mixed load.")
    arguments = parser.parse_args()
    graph = random_graph(arguments.nodes)
    if arguments.part == "batch":
        print(
            "| Model | Hops | Holding, s | Batch, ms | Five new nodes, ms | Ratio | Largest gap |"
        )
        for model in arguments.models:
            against_the_batch(model, graph)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        predictor = fitted(arguments.models[0])
        predictor.save(folder / "model.vicinal")
        for table, rows in graph.items():
            rows.write_parquet(folder / f"{table}.parquet")
        cases = good_cases(predictor, graph)
        if arguments.part == "latency":
            latency(folder, cases, arguments.seconds)
        else:
            endurance(folder, cases, arguments.minutes)


if __name__ == "__main__":
    main()
