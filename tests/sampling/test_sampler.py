"""What the sampler draws, against its definition."""

import threading
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.graphs import messy_edges
from tests.strategies import small_graphs
from vicinal import Graph, InputError
from vicinal.graph.adjacency import Compressed
from vicinal.kernels import Csr
from vicinal.kernels.memory import as_tensor
from vicinal.sampling import NeighbourSampler


def arcs_of(sample, layer):
    """In the whole graph's numbers. Destinations come first, so `nodes` serves every block."""
    return sample.nodes[sample.blocks[layer].edge_index]


def star(leaves):
    return torch.stack([torch.arange(1, leaves + 1), torch.zeros(leaves, dtype=torch.long)])


@given(small_graphs(), st.lists(st.integers(-1, 3), min_size=1, max_size=3), st.data())
def test_blocks_hold_distinct_arcs_of_the_graph(graph, fanout, data):
    seeds = data.draw(st.lists(st.integers(0, graph.num_nodes - 1), max_size=5))
    sample = NeighbourSampler(graph, fanout).sample(torch.tensor(seeds, dtype=torch.long))
    degree = graph.edge_index[1].bincount(minlength=graph.num_nodes)
    assert sample.nodes[sample.index].tolist() == seeds
    assert len(sample.nodes.unique()) == len(sample.nodes) == sample.blocks[0].num_sources
    for layer, (block, most) in enumerate(zip(sample.blocks, reversed(fanout), strict=True)):
        assert torch.equal(arcs_of(sample, layer), graph.edge_index[:, block.edge_ids])
        assert len(block.edge_ids.unique()) == len(block.edge_ids)
        assert torch.equal(block.degrees, degree[sample.nodes[: block.num_sources]])
        wanted = block.degrees[: block.num_destinations].clamp(max=most if most >= 0 else 99)
        assert torch.equal(block.edge_index[1].bincount(minlength=len(wanted)), wanted)


@pytest.mark.parametrize(("leaves", "fanout"), [(5, 2), (100, 70)])
def test_each_arc_is_as_likely_as_another(leaves, fanout):
    draws, star_sampler = 600, NeighbourSampler(star(leaves), [fanout])
    drawn = torch.cat([star_sampler.sample([0], seed=k).blocks[0].edge_ids for k in range(draws)])
    assert (drawn.bincount(minlength=leaves) / draws - fanout / leaves).abs().max() < 0.08


def test_weighted_draws_follow_the_weights():
    weights = torch.tensor([1.0, 0.0, 3.0, 6.0])
    by_weight = NeighbourSampler(star(4), [1], edge_weight=weights, weighted=True)
    drawn = Counter(by_weight.sample([0], seed=k).blocks[0].edge_ids.item() for k in range(1000))
    assert drawn[1] == 0
    assert [drawn[k] / 1000 for k in (0, 2, 3)] == pytest.approx([0.1, 0.3, 0.6], abs=0.05)


def test_a_seed_fixes_the_batches_whatever_the_threads():
    three_hops = NeighbourSampler(messy_edges(200, 200, 3000), [3, 2, 2])

    def epoch(**options):
        batches = three_hops.batches(torch.arange(190), 50, **options)
        return [(each.rows.tolist(), each.blocks[0].edge_ids.tolist()) for each in batches]

    first = epoch(seed=1, threads=0)
    assert first == epoch(seed=1, threads=3) != epoch(seed=2)
    assert sorted(row for rows, _ in first for row in rows) == list(range(190))
    torch.manual_seed(5)
    first, second = epoch(), epoch()
    torch.manual_seed(5)
    assert epoch() == first != second


def test_batches_are_drawn_on_other_threads(monkeypatch):
    monkeypatch.setattr(NeighbourSampler, "_part", lambda *_: threading.current_thread().name)
    names = NeighbourSampler(star(5), [2]).batches(torch.arange(6), 2, threads=1)
    assert [name.startswith("vicinal-sampler") for name in names] == [True] * 3


@pytest.mark.parametrize("fanout", [-1, 3])
def test_pairs_and_their_reverses_are_left_out(fanout):
    edges = messy_edges()
    edges = torch.cat([edges, edges.flip(0)], dim=1)
    pairs = edges[:, ::9]
    hidden = {frozenset(pair) for pair in pairs.T.tolist()}
    sample = NeighbourSampler(edges, [fanout, fanout]).sample(pairs)
    assert torch.equal(sample.nodes[sample.index], pairs)
    left = edges[:, [frozenset(arc) not in hidden for arc in edges.T.tolist()]]
    for layer, block in enumerate(sample.blocks):
        assert not hidden & set(map(frozenset, arcs_of(sample, layer).T.tolist()))
        assert torch.equal(block.degrees, left[1].bincount()[sample.nodes[: block.num_sources]])


@pytest.mark.parametrize("start", [0.5, 2**60])
def test_no_seed_sees_its_future(start):
    edges = messy_edges()
    times = start + torch.randint(10, (edges.shape[1],))
    seeds, when = torch.tensor([2, 2, 5, 7]), start + torch.tensor([3, 8, 3, 0])
    sample = NeighbourSampler(edges, [-1, -1], edge_time=times).sample(seeds, time=when)
    for row, (node, limit) in zip(sample.index, zip(seeds, when, strict=True), strict=True):
        rows, nodes = row[None], node[None]
        for block in reversed(sample.blocks):
            heard = torch.isin(block.edge_index[1], rows)
            expected = (torch.isin(edges[1], nodes) & (times <= limit)).nonzero()[:, 0]
            assert sorted(block.edge_ids[heard].tolist()) == expected.tolist()
            assert block.degrees[rows].sum() == len(expected)
            rows = torch.cat([rows, block.edge_index[0, heard]]).unique()
            nodes = sample.nodes[rows]


def test_types():
    likes, knows = torch.tensor([[0, 1, 2, 2], [0, 0, 0, 1]]), torch.tensor([[1], [2]])
    relations = {("user", "likes", "film"): likes, ("film", "liked", "user"): likes.flip(0)}
    relations |= {("user", "knows", "user"): knows, ("film", "cites", "film"): knows[:, :0]}
    graph = Graph.from_relations(relations, {"user": 3, "film": 2})
    sample = NeighbourSampler(graph, [5]).sample([[2], [0]], of=("user", "likes", "film"))
    assert sample.nodes.tolist() == [2, 0, 1, 3, 4]
    assert sample.index.tolist() == [[0], [1]]
    ids = {name: each.tolist() for (_, name, _), each in sample.blocks[0].edge_ids.items()}
    assert ids == {"likes": [0, 1], "liked": [3], "knows": [0], "cites": []}


def test_offsets_past_two_billion(tmp_path):
    far = 2**31 + 5  # the file is a hole but for its last page
    neighbours = np.memmap(tmp_path / "sources", np.int32, "w+", shape=far + 3)
    neighbours[far:] = 3, 0, 2
    offsets = torch.tensor([0, far, far + 3, far + 3, far + 3])
    arcs = Compressed(Csr(offsets, as_tensor(neighbours), None), 4)
    sample = NeighbourSampler(arcs, [-1]).sample([1])
    assert sample.blocks[0].edge_ids.tolist() == [far, far + 1, far + 2]
    assert sample.nodes.tolist() == [1, 3, 0, 2]
    drawn = NeighbourSampler(arcs, [60]).sample([0]).blocks[0].edge_ids
    assert 2**30 < drawn.max() < far


@pytest.mark.parametrize(
    ("building", "seeds", "sampling", "words"),
    [
        ({"fanout": []}, [0], {}, "a count for each hop"),
        ({"fanout": [2.5]}, [0], {}, "a count for each hop"),
        ({"weighted": True}, [0], {}, "needs edge_weight"),
        ({"edge_weight": -torch.ones(3)}, [0], {}, "has weight -1"),
        ({"edge_time": torch.ones(2)}, [0], {}, "the graph has 3 edges"),
        ({"edge_time": torch.full((3,), torch.nan)}, [0], {}, "no NaN"),
        ({"features": torch.ones(9, 2)}, [0], {}, "9 rows"),
        ({}, [4], {}, "hold 4, but there are 4 nodes"),
        ({}, [-1], {}, "hold -1"),
        ({}, [0.5], {}, "vector of nodes"),
        ({}, [0], {"of": "user"}, "Unknown node type"),
        ({}, [0], {"time": 3}, "needs edge_time"),
    ],
)
def test_bad_input(building, seeds, sampling, words):
    with pytest.raises(InputError, match=words):
        NeighbourSampler(star(3), **{"fanout": [2]} | building).sample(seeds, **sampling)
