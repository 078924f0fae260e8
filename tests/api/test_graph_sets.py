"""Sets of graphs in Python: data sets, their batches, and lists of other libraries' graphs."""

import pickle

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset, random_split

import vicinal
from vicinal import InputError
from vicinal.io.digests import digest_of

Data = pytest.importorskip("torch_geometric.data").Data

QUICK = {"model": "linear", "baselines": False}
SMILES = ["C" * (1 + k % 6) + end for k in range(6) for end in ("O", "N", "c1ccccc1", "C1CC1")]
MOLECULES = pl.DataFrame({"smiles": SMILES, "size": [len(each) + 0.5 for each in SMILES]})


def shapes(count=40):
    """Paths and stars take turns. Every node of a graph carries that graph's number."""
    graphs = []
    for k in range(count):
        graph = nx.star_graph(3 + k % 5) if k % 2 else nx.path_graph(4 + k % 5)
        graph.graph["y"] = "star" if k % 2 else "path"
        nx.set_node_attributes(graph, k + 0.5, "origin")
        nx.set_edge_attributes(graph, k + 1.0, "weight")
        nx.set_edge_attributes(graph, {edge: sum(edge) + 0.5 for edge in graph.edges}, "length")
        graphs.append(graph)
    return graphs


def as_data(graph):
    arcs = torch.tensor(list(graph.to_directed().edges), dtype=torch.long).view(-1, 2).T
    degrees = torch.tensor([[float(degree > 2), 1] for _, degree in graph.degree])
    return Data(x=degrees, edge_index=arcs, y=torch.tensor([int(graph.graph["y"] == "star")]))


def tensors(batch):
    parts = batch.x, batch.graph.edge_index, batch.edge_attr, batch.edge_weight, batch.y
    return [*(each.tolist() for each in parts), batch.graph.num_graphs]


@pytest.fixture(scope="module")
def dataset():
    return vicinal.read(graphs=shapes())


def test_a_batch_holds_its_graphs_in_order(dataset):
    rows = [7, 2, 2, 31]
    graphs = [shapes()[row] for row in rows]
    (batch,) = DataLoader(dataset[rows], batch_size=4)
    union = nx.disjoint_union_all(graphs)
    arcs = list(map(tuple, batch.graph.edge_index.T.tolist()))
    assert sorted(arcs) == sorted(union.to_directed().edges)
    assert batch.edge_weight.tolist() == [union.edges[arc]["weight"] for arc in arcs]
    lengths = [union.edges[arc]["length"] for arc in arcs]
    assert np.corrcoef(batch.edge_attr[:, 0], lengths)[0, 1] == pytest.approx(1)
    origins = vicinal.ops.segment_reduce(batch.x, batch.graph, "mean")[:, 0]
    assert np.corrcoef(origins, rows)[0, 1] == pytest.approx(1)
    assert [dataset.classes[y] for y in batch.y] == [graph.graph["y"] for graph in graphs]
    moved = batch.to("meta")
    parts = moved.x, moved.y, moved.edge_attr, moved.edge_weight, moved.graph.edge_index
    assert all(each.is_meta for each in parts)


def test_every_way_to_choose_graphs_gives_the_same_batch(dataset):
    mask = torch.zeros(40, dtype=torch.bool).index_fill(0, torch.tensor([4, 5, 6]), True)
    choices = [
        dataset[4:7],
        dataset[mask],
        dataset[np.array([4, 5, -34])],
        dataset[2:][torch.tensor([2, 3, 4])],
        Subset(Subset(dataset, range(1, 9)), torch.tensor([3, 4, 5])),
        ConcatDataset([dataset[4:5], dataset[5:7]]),
        [dataset[4], dataset[np.int64(5)], dataset[torch.tensor(6)]],
        pickle.loads(pickle.dumps(dataset[4:7])),
    ]
    first, *others = (tensors(*DataLoader(each, batch_size=3)) for each in choices)
    assert others == [first] * len(others)
    (items,) = DataLoader(dataset[4:7], batch_size=3, collate_fn=list)
    assert [item.y.tolist() for item in items] == [[0], [1], [0]]
    with pytest.raises(IndexError):
        dataset[40]
    with pytest.raises(InputError, match="Index a data set"):
        dataset[1.5]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers(dataset):
    part, _ = random_split(dataset, [0.5, 0.5])
    in_workers = DataLoader(part, batch_size=8, num_workers=1)
    assert list(map(tensors, in_workers)) == list(map(tensors, DataLoader(part, batch_size=8)))


def test_files_and_grouped_tables(tmp_path):
    path = tmp_path / "shapes.g6"
    path.write_bytes(b"".join(nx.to_graph6_bytes(each, header=False) for each in shapes(6)))
    from_file = vicinal.read(graphs=path, labels=[0, 1] * 3)
    rows = [(k, u, v, k % 2) for k, each in enumerate(shapes(6)) for u, v in each.edges]
    edges = pl.DataFrame(rows, ["shape", "source", "target", "is_star"], orient="row")
    grouped = vicinal.read(edges=edges, graph_id="shape", label="is_star")
    for each in from_file, grouped:
        assert each.y.tolist() == [0, 1] * 3
        assert each.num_edge_features == 0
        assert [item.graph.num_nodes for item in each] == list(map(len, shapes(6)))
    assert vicinal.read(graphs=path).y is None


def test_molecules_are_split_and_predicted_as_their_table_is():
    dataset = vicinal.read(graphs=MOLECULES, label="size")
    assert dataset.y.tolist() == MOLECULES["size"].to_list()
    assert (dataset.num_classes, dataset.classes) == (1, None)
    options = {"test_fraction": 0.3, "seed": 3}
    result = vicinal.fit("graph", graphs=dataset, split="scaffold", **options, **QUICK)
    test = result.predictions.filter(split="test")
    assert dataset.split("scaffold", **options)[2].table["smiles"].equals(test["smiles"])
    of_subset = result.predictor.predict(graphs=Subset(dataset, [9, 0, 9]))
    assert of_subset.equals(result.predictor.predict(graphs=[SMILES[k] for k in (9, 0, 9)]))


def test_like_reuses_the_channels_and_the_classes():
    table = MOLECULES.with_columns(kind=pl.Series(["b", "a", "c", "c"] * 6))
    dataset = vicinal.read(graphs=table, label="kind")
    again = vicinal.read(graphs=table[2:3], like=dataset)
    assert torch.equal(again[0].x, dataset[2].x)
    assert again.y.tolist() == [2]
    assert vicinal.read(graphs=["CCO"], like=dataset).y is None
    with pytest.raises(InputError, match="read it with like="):
        list(DataLoader([dataset[0], vicinal.read(graphs=["CCO"])[0]], batch_size=2))
    with pytest.raises(InputError, match="`like` settles `label`"):
        vicinal.read(graphs=table, like=dataset, label="size")


@pytest.mark.parametrize("convert", [lambda graph: graph, as_data], ids=["networkx", "pyg"])
def test_fit_takes_lists_with_their_own_labels(convert):
    graphs = list(map(convert, shapes()))
    options = {"model": "gin", "epochs": 30, "layers": 1, "hidden": 16, "baselines": False}
    ignore = {} if convert is as_data else {"ignore": ["origin", "weight"]}
    result = vicinal.fit("graph", graphs=graphs, **options, **ignore)
    predicted = result.predictor.predict(graphs=graphs[::-1])["prediction"]
    assert predicted.to_list() == ([1, 0] if convert is as_data else ["star", "path"]) * 20
    vectors = result.predictor.embed(graphs=graphs)[[5, 2], 1:]
    of_subset = result.predictor.embed(graphs=vicinal.read(graphs=graphs)[[5, 2]])[:, 1:]
    assert np.allclose(vectors, of_subset, atol=1e-5)


def test_no_label_becomes_a_feature(caplog):
    nothing = torch.empty(2, 0, dtype=torch.long)
    lone_nodes = [Data(x=torch.ones(1, 1), edge_index=nothing, y=k + 0.5) for k in range(4)]
    for data in lone_nodes:
        data.y = torch.tensor([[data.y, np.nan if data.y < 1 else -data.y]])
    dataset = vicinal.read(graphs=lone_nodes)
    assert dataset.num_features == 1
    assert dataset.y[2].tolist() == [2.5, -2.5]
    assert dataset.y[0, 1].isnan()

    of_nodes = list(map(as_data, shapes(4)))
    for data in of_nodes:
        data.y = torch.arange(data.num_nodes)
    assert vicinal.read(graphs=of_nodes).num_features == 2
    assert "'y', which has a row for each node" in caplog.text

    repeated = shapes(4)
    for graph in repeated:
        nx.set_node_attributes(graph, graph.graph["y"], "y")
    assert vicinal.read(graphs=repeated).num_features == 1


def test_directions_are_kept():
    arrows = [nx.DiGraph([(0, 1), (1, 2)], y=0), nx.Graph([(0, 1)], y=1)]
    dataset = vicinal.read(graphs=arrows)
    assert [item.graph.num_edges for item in dataset] == [2, 2]
    with pytest.raises(InputError, match="read with directed=True"):
        vicinal.fit("graph", graphs=dataset, directed=False)


def test_a_checkpoint_tells_sets_of_graphs_apart(dataset):
    relabelled = shapes()
    relabelled[3].graph["y"] = "path"
    assert digest_of(shapes()) == digest_of(shapes()) != digest_of(relabelled)
    assert digest_of(dataset[:5]) == digest_of(Subset(dataset, range(5))) != digest_of(dataset[1:6])


ARC = torch.tensor([[0], [1]])


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        (nx.path_graph(3), "takes a list of graphs"),
        ([nx.path_graph(3), Data()], "item 1 is a Data"),
        ([vicinal.builders.grid(2, 2)], "has no columns"),
        ([Data(x=torch.ones(2, 1))], "item 0 has no edge_index"),
        ([Data(torch.ones(1, 1), ARC)], "names node 1, but there are 1"),
        ([Data(torch.ones(2, 1), ARC), Data(None, ARC, num_nodes=2)], "item 1 has no 'x'"),
        ([Data(torch.ones(2, 1), ARC), Data(torch.ones(2, 3), ARC)], "width of 'x' differs"),
    ],
)
def test_bad_lists(graphs, message):
    with pytest.raises(InputError, match=message):
        vicinal.read(graphs=graphs)
