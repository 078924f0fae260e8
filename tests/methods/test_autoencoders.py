import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.testing import assert_close

from tests.graphs import output_and_gradients, weighted_graph
from vicinal.graph import Adjacency
from vicinal.models import GAE, VGAE
from vicinal.ops import reconstruction


def dense_loss(z, a, loss):
    """As the paper's code has it."""
    a, cells = ((a + torch.eye(len(a))) > 0).double(), a.numel()
    if loss == "squared":
        return ((z @ z.T).sigmoid() - a).square().mean()
    weight, norm = (cells - a.sum()) / a.sum(), cells / (2 * (cells - a.sum()))
    return norm * binary_cross_entropy_with_logits(z @ z.T, a, pos_weight=weight)


def propagation(a):
    scale = (a.sum(1) + 1).rsqrt()
    return scale[:, None] * (a + torch.eye(len(a))) * scale


@pytest.mark.parametrize("loss", ["cross-entropy", "squared"])
def test_gae(loss, monkeypatch):
    monkeypatch.setattr(reconstruction, "_CELLS_AT_ONCE", 1)  # several blocks
    (graph, w, a), x = weighted_graph(40, 0.1), torch.randn(40, 5).double()
    model, p = GAE(5, 6, 3, loss=loss).double(), propagation(a)

    def formula():
        z = p @ (p @ x @ model.shared.lin.weight.T).relu() @ model.mean.lin.weight.T
        return dense_loss(z, a, loss)

    parameters = list(model.parameters())
    ours = output_and_gradients(lambda: model.loss(x, graph, w)[None].repeat(2), parameters)
    assert_close(ours, output_and_gradients(lambda: formula()[None].repeat(2), parameters))

    sampled = GAE(5, 6, 3, loss=loss, samples=200_000).double()
    sampled.load_state_dict(model.state_dict())
    assert_close(sampled.loss(x, graph, w), formula(), rtol=0.01, atol=0)


def test_the_vgae_loss_is_the_negative_elbo():
    (graph, w, a), x = weighted_graph(), torch.randn(12, 5).double()
    model = VGAE(5, 6, 3).double()
    h = model.shared(x, graph, w).relu()
    q = Normal(model.mean(h, graph, w), model.log_sigma(h, graph, w).exp())
    torch.manual_seed(1)
    expected = (
        dense_loss(q.rsample(), a, "cross-entropy") + kl_divergence(q, Normal(0, 1)).sum() / 144
    )
    torch.manual_seed(1)
    assert_close(model.loss(x, graph, w), expected)
    assert_close(model(x, graph, w), q.mean)
    assert_close(model.decode(q.mean, graph), (q.mean @ q.mean.T)[a > 0])


def test_a_badly_missed_link_still_teaches():
    u, v = torch.tensor([[5.0]], requires_grad=True), torch.tensor([[-5.0]])
    link = Adjacency(torch.tensor([0]), torch.tensor([0]), (1, 1))
    loss = 2 * reconstruction.reconstruction_loss(u, v, link, "cross-entropy", None)  # links' half
    loss.backward()
    assert (loss.item(), u.grad.item()) == pytest.approx((25, 5))
