"""Samples, and what they are drawn from, act the same after a copy or in another process."""

import copy
import multiprocessing
import pickle

import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

from tests.graphs import cycle
from tests.sampling.test_blocks import LAYERS, case
from vicinal import Graph, InputError, nn
from vicinal.graph.graph import relations_of
from vicinal.models import GNN
from vicinal.ops import aggregate
from vicinal.ops.features import as_features
from vicinal.sampling import NeighbourSampler
from vicinal.spectral import FourierBasis


def pickled(value):
    return pickle.loads(pickle.dumps(value))


COPIES = pickled, copy.deepcopy


def star(leaves):
    return torch.stack([torch.arange(1, leaves + 1), torch.zeros(leaves, dtype=torch.long)])


@pytest.mark.parametrize("copied", COPIES)
def test_a_copy_estimates_the_whole_sum(copied):
    (block,) = copied(copied(NeighbourSampler(star(100), [5]).sample([0]).blocks))
    assert aggregate(torch.ones(6, 1), block).item() == 100
    with pytest.raises(InputError, match="give the sampler edge_weight"):
        nn.GCNConv(1, 1)(torch.ones(6, 1), block, torch.ones(5))


def test_a_copy_leaves_the_graph_behind():
    assert len(pickle.dumps(NeighbourSampler(star(100_000), [5]).sample([0]))) < 10_000


class Samples:
    """Weighted samples of pairs at a time, with sparse features, and the networks to run."""

    def __init__(self, cases):
        self.cases, self.samplers = cases, []
        for _, graph, x, values in cases:
            times = {key: torch.rand(arcs.num_arcs) for key, arcs in relations_of(graph).items()}
            weight = values.get("edge_weight")
            given = {"features": x.to_sparse(), "edge_weight": weight, "edge_time": times}
            self.samplers.append(NeighbourSampler(graph, [2] * 3, **given))

    def __len__(self):
        return len(self.cases)

    def __getitem__(self, number):
        return self.samplers[number].sample([[2, 1], [5, 22]], time=[0.7, 0.9], seed=number)

    def output(self, number, sample):
        network, _, _, values = self.cases[number]
        return network(sample.x, sample.blocks, **values)[sample.index]


@pytest.mark.parametrize("is_typed", [False, True])
@pytest.mark.parametrize(("conv", "options"), LAYERS, ids=str)
def test_every_layer_on_a_copied_sample(conv, options, is_typed):
    samples = Samples([case(conv, options, is_typed, has_values=True)])
    sample = samples[0]
    expected = samples.output(0, sample)
    expected.sum().backward()  # which fills the caches
    for copied in COPIES:
        assert torch.equal(samples.output(0, copied(sample)), expected)
        assert torch.equal(copied(samples).output(0, copied(samples)[0]), expected)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_samples_from_a_worker(start):
    if start not in multiprocessing.get_all_start_methods():
        pytest.skip(f"needs {start}")
    samples = Samples([case(conv, {}, typed, True) for conv in ("gcn", "gin") for typed in (0, 1)])
    expected = [samples.output(k, samples[k]) for k in range(len(samples))]
    loader = DataLoader(samples, None, num_workers=1, multiprocessing_context=start, timeout=120)
    assert_close([samples.output(*each) for each in enumerate(loader)], expected, rtol=0, atol=0)


def test_a_sampler_survives_its_weights_being_sent_to_a_worker():
    weight = torch.ones(100)
    sampler = NeighbourSampler(star(100), [1], edge_weight=weight, weighted=True)
    weight.share_memory_()  # this frees the memory that it had
    weight[1:] = 0  # only a sampler that reads the new memory can see this
    assert sampler.sample([0], seed=0).nodes.tolist() == [0, 1]


@pytest.mark.parametrize("copied", COPIES)
def test_used_graphs_matrices_and_bases(copied):
    graph = Graph.batch([cycle(5), cycle(6)])
    x = as_features(torch.randn(11, 4).to_sparse())
    network = GNN("spectral", 4, 4, 2, basis=FourierBasis(graph), input_linear=True)
    head = nn.GraphHead(2, 2)
    expected = head(network(x, graph), graph)
    expected.sum().backward()
    x.products.get(expected, None, list)
    assert_close(head(copied(network)(copied(x), copied(graph)), copied(graph)), expected)
