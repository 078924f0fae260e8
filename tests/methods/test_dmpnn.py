"""D-MPNN against its equations, written out for each arc."""

import torch
from torch.testing import assert_close

from tests.graphs import messy_edges, output_and_gradients
from vicinal.models import DMPNN


def test_it_follows_its_equations():
    edges = messy_edges(40, 40, 300)
    sources, destinations = edges
    x = torch.randn(40, 5).double().requires_grad_()
    e = torch.randn(edges.shape[1], 2).double()
    network = DMPNN(5, 8, 3, edge_dim=2).double()

    def by_hand():
        is_onward = (sources[:, None] == destinations) & (destinations[:, None] != sources)
        first = torch.cat([x[sources], e], 1) @ network.input.weight.T
        h = first.relu()
        for _ in range(2):
            h = (first + is_onward.double() @ h @ network.message.weight.T).relu()
        arrived = h.new_zeros(40, 8).index_add(0, destinations, h)
        return network.output(network.node(torch.cat([x, arrived], 1)).relu())

    inputs = [x, *network.parameters()]
    found = output_and_gradients(lambda: network(x, edges, edge_attr=e), inputs)
    assert_close(found, output_and_gradients(by_hand, inputs))
    assert network(x, edges[:, :0], edge_attr=e[:0]).shape == (40, 3)
