"""One graph as tensors: features, labels, splits and negatives, with and without types."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch

import vicinal
from vicinal import InputError
from vicinal.io.digests import digest_of

pyg = pytest.importorskip("torch_geometric")

RATES = "user", "rates", "movie"
USERS, MOVIES = 30, 20
RING = pl.DataFrame({"source": range(40), "target": [*range(1, 40), 0]})
PEOPLE = pl.DataFrame(
    {
        "id": range(40),
        "age": np.arange(40.0) ** 1.1,
        "town": ["a", "b"] * 19 + ["c", "c"],
        "vote": ["yes", "no", "no", None] * 10,
    }
)


def hetero_data():
    """Users rate the movies of their own parity. Each rating has a reverse, as is usual in PyG."""
    users, movies = torch.cartesian_prod(torch.arange(USERS), torch.arange(MOVIES)).T
    is_rated = ((users + movies) % 2 == 0) & ((users + 2 * movies) % 5 > 0)
    data = pyg.data.HeteroData()
    data["user"].num_nodes = USERS
    data["user"].user_id = torch.arange(USERS).roll(1)
    data["user"].y = torch.arange(USERS) % 2
    data["user"].train_mask = torch.arange(USERS) < 20
    data["user"].test_mask = torch.arange(USERS) >= 20
    data["movie"].x = torch.eye(2)[torch.arange(MOVIES) % 2]
    data[RATES].edge_index = torch.stack([users, movies])[:, is_rated]
    data[RATES].stars = movies[is_rated] % 2 * 3.5
    return pyg.transforms.ToUndirected()(data)


def pairs_of(tensor):
    return set(map(tuple, tensor.T.tolist()))


def joined_pairs(graph):
    """Return every pair that an arc of any relation joins, both ways round."""
    starts = {"node": 0, "user": 0, "movie": USERS}
    found = set()
    for (source, _, destination), arcs in graph.edge_index_dict.items():
        ends = arcs + torch.tensor([[starts[source]], [starts[destination]]])
        found |= pairs_of(ends) | pairs_of(ends.flip(0))
    return found


def links_of(part, is_link=1):
    return pairs_of(part.pairs[:, part.y == is_link])


def test_features_are_learnt_from_the_training_nodes():
    tables = vicinal.read(nodes=PEOPLE, edges=RING, label="vote")
    x = tables.to_features(torch.arange(20))
    assert x.shape == (40, 3)  # These are the age and two towns, without the vote.
    assert (x[:20, 0].mean().abs(), x[:20, 0].std(correction=0)) == pytest.approx((0, 1), abs=1e-5)
    assert x[38, 1:].tolist() == [0, 0]
    assert torch.equal(x, tables.to_features(torch.arange(40) < 20))
    assert tables.to_features().shape == (40, 4)
    assert torch.equal(tables.to_features(ids=True).to_dense()[:, 4:], torch.eye(40))
    with pytest.raises(InputError, match="some of the 40 nodes"):
        tables.to_features([40])


def test_labels_and_their_split_are_those_of_fit():
    tables = vicinal.read(nodes=PEOPLE, edges=RING, label="vote")
    assert (tables.classes, tables.to_labels()[:4].tolist()) == (["no", "yes"], [1, 0, 0, -100])
    options = {"label": "vote", "model": "linear", "baselines": False, "seed": 4}
    parts = vicinal.fit("node", nodes=PEOPLE, edges=RING, **options).predictions["split"]
    for name, rows in zip(["train", "validation", "test"], tables.split_nodes(seed=4), strict=True):
        assert sorted(rows.tolist()) == (parts == name).arg_true().to_list()
    with pytest.raises(InputError, match="no labels"):
        vicinal.read(edges=RING).split_nodes()


@pytest.mark.parametrize("directed", [False, True])
def test_no_held_out_link_is_in_a_graph(directed):
    both_ways = nx.karate_club_graph().to_directed()
    tables = vicinal.read(edges=both_ways, directed=directed)
    train, validation, test = tables.split_links(val_fraction=0.2, disjoint_fraction=0.3)
    every_link = joined_pairs(tables.to_graph())
    for part in train, validation, test:
        assert len(links_of(part)) == len(links_of(part, 0)) > 0
        assert links_of(part) <= every_link - joined_pairs(part.graph)
        assert len(part.edge_weight) == part.graph.num_edges
    held_out = links_of(validation) | links_of(test)
    assert every_link - joined_pairs(test.graph) == held_out | {(v, u) for u, v in held_out}
    assert joined_pairs(train.graph) | links_of(train) <= joined_pairs(test.graph)
    assert not (links_of(validation, 0) | links_of(test.resampled(negatives=20), 0)) & every_link

    again = train.resampled(negatives=100)
    assert links_of(again) == links_of(train)
    assert not links_of(again, 0) & joined_pairs(test.graph)
    assert held_out <= links_of(again, 0)  # Avoiding those would tell the network of them.


def test_a_typed_split_hides_links_in_every_relation():
    ratings = hetero_data()[RATES].edge_index.numpy()
    edges = {
        RATES: pl.DataFrame({"user": ratings[0], "movie": ratings[1]}),
        ("movie", "seen_by", "user"): pl.DataFrame({"movie": ratings[1], "user": ratings[0]}),
    }
    tables = vicinal.read(edges=edges)
    train, _, test = tables.split_links(RATES)
    assert len(test.graph.relations) == 4
    assert not links_of(test) & joined_pairs(test.graph)
    assert links_of(train) <= joined_pairs(train.graph)
    types = tables.nodes["type"]
    for part in train, train.resampled(), test:
        assert [set(types[end.numpy()]) for end in part.pairs] == [{"user"}, {"movie"}]
    assert torch.equal(train.resampled(seed=1).pairs, train.resampled(seed=1).pairs)
    assert links_of(train.resampled(), 0) != links_of(train.resampled(), 0)
    with pytest.raises(InputError, match="without types"):
        tables.to_scipy()


def test_a_split_follows_the_seed_of_pytorch():
    tables = vicinal.read(nodes=PEOPLE, edges=RING, label="vote")
    graphs = vicinal.read(graphs=[nx.path_graph(n) for n in range(2, 32)], labels=[0, 1] * 15)

    def held_out_parts(seed):
        torch.manual_seed(seed)
        sizes = [each.graph.num_nodes for each in graphs.split()[2]]
        return tables.split_nodes()[2].tolist(), links_of(tables.split_links()[2]), sizes

    assert held_out_parts(0) == held_out_parts(0)
    assert all(a != b for a, b in zip(held_out_parts(0), held_out_parts(1), strict=True))


def test_pairs_may_be_an_edge_index(caplog):
    options = {"relation": RATES, "model": "popularity", "baselines": False}
    predictor = vicinal.fit("link", edges=hetero_data(), **options).predictor
    pairs = torch.tensor([[0, 1, 2], [5, 6, 7]])
    for given in pairs, pairs.T:
        rows = predictor.predict(edges=hetero_data(), pairs=given)
        assert rows.select("source", "target").rows() == [(0, 5), (1, 6), (2, 7)]
    predictor.predict(edges=hetero_data(), pairs=pairs[:, :2])
    assert "one pair of nodes in each row" in caplog.text


def test_sample_negatives():
    path = vicinal.builders.sequence(4)
    assert pairs_of(vicinal.sample_negatives(path, 99)) == {
        (u, v) for u in range(4) for v in range(4) if abs(u - v) > 1
    }
    graph = vicinal.read(edges=hetero_data()).to_graph()
    users, movies = negatives = vicinal.sample_negatives(graph, of=RATES)
    assert len(pairs_of(negatives) - joined_pairs(graph)) == graph.num_edges // 2
    assert users.max() < USERS <= movies.min()
    with pytest.raises(InputError, match="Name the relation"):
        vicinal.sample_negatives(graph)
    with pytest.raises(InputError, match="two graphs of a batch"):
        vicinal.sample_negatives(vicinal.Graph.batch([path, path]))


def test_read_takes_hetero_data(caplog):
    data = hetero_data()
    tables = vicinal.read(edges=data, ignore="user_id")
    graph = tables.to_graph()
    assert graph.relations == [RATES, ("movie", "rates:reversed", "user")]
    assert pairs_of(graph.edge_index_dict[RATES]) == pairs_of(data[RATES].edge_index)
    # Each type has a channel that marks it. Neither y nor the masks have one.
    assert tables.to_features()[[0, USERS]].tolist() == [[1, 0, 0, 0], [0, 1, 0, 1]]
    assert tables.to_labels().tolist() == data["user"].y.tolist() + [-100] * MOVIES
    assert tables.split_nodes(split_column="split")[2].tolist() == list(range(20, USERS))
    assert not caplog.text.count("split of its own")
    tables.split_nodes()
    assert "split of its own" in caplog.text

    before = digest_of(data)
    data[RATES].edge_index = data[RATES].edge_index[:, 5:]
    del data[RATES].stars
    assert vicinal.read(edges=data).to_graph().num_edges == graph.num_edges - 10
    assert "though their edges differ" in caplog.text
    assert digest_of(data) != before


def test_fit_takes_hetero_data():
    data = hetero_data()
    quick = {"edges": data, "ignore": "user_id", "baselines": False}
    network = {"model": "sage", "epochs": 40, "hidden": 16}
    nodes = vicinal.fit("node", label="y", split_column="split", **network, **quick)
    assert nodes.predictions["split"][20:].to_list() == ["test"] * 10
    assert nodes.predictor.predict(edges=data)["prediction"].to_list() == data["user"].y.tolist()
    edges = vicinal.fit("edge", label="stars", model="linear", **quick)
    assert edges.metrics["test"]["accuracy"] == 1
    links = vicinal.fit("link", model="lightgcn", epochs=2, **quick)
    assert len(links.predictions) == data[RATES].num_edges


def test_a_directed_node_task_keeps_the_reverses_that_it_is_given():
    data = hetero_data()
    data["movie", "follows", "movie"].edge_index = torch.tensor([[0], [2]])
    options = {"label": "y", "ignore": "user_id", "model": "sage", "epochs": 40, "hidden": 16}
    result = vicinal.fit("node", edges=data, baselines=False, **options)
    assert result.predictor.predict(edges=data)["prediction"].to_list() == data["user"].y.tolist()
