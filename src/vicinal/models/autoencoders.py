"""The graph autoencoders of Kipf and Welling (2016)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from vicinal.errors import InputError, check_choice
from vicinal.graph import Adjacency, GraphLike, resolve
from vicinal.graph.tracing import refuse_tracing
from vicinal.models.factories import build_layer, check_layer_factory
from vicinal.nn import GCNConv
from vicinal.nn.foreign import call_layer
from vicinal.nn.hooks import is_plain
from vicinal.nn.linear import reset_all
from vicinal.ops import Activation, edge_dot
from vicinal.ops.activation import check_rate
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features
from vicinal.ops.reconstruction import LOSSES, reconstruction_loss

_MAX_LOG_SIGMA = 10


class GAE(nn.Module):
    """The graph autoencoder of Kipf and Welling (2016).

    It encodes Z = GCN(relu(GCN(X))), and decodes Â = sigmoid(Z Zᵀ).

    Args:
        in_channels: The width of the node features.
        hidden_channels: The width of the hidden layer.
        out_channels: The width of the latent vectors.
        dropout: The dropout rate after the hidden layer.
        loss: The paper's "cross-entropy", in which links and non-links weigh the same, or
            "squared", which is ‖Â − A‖²_F / n².
        samples: Estimate the loss from this many random pairs. By default it runs over all n²
            pairs, in blocks.
        self_loops: Whether the target is A + I, as in the paper's code. If False, it is A as given.
            The encoder is the same either way.
        conv: A class or function that builds a layer from `(in_channels, out_channels)`, to take
            the place of GCN.
    """

    _self_loops = True  # A model that version 0.1.0 pickled has no value of its own.

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int = 32,
        out_channels: int = 16,
        *,
        dropout: float = 0.0,
        loss: str = "cross-entropy",
        samples: int | None = None,
        self_loops: bool = True,
        conv: Callable[..., nn.Module] | None = None,
    ) -> None:
        super().__init__()
        check_choice("loss", loss, LOSSES)
        check_rate("dropout", dropout)
        if samples is not None and samples < 1:
            raise InputError(f"samples must be at least 1, not {samples}.")
        self._dropout = dropout
        self._loss = loss
        self._samples = samples
        self._self_loops = self_loops
        self.shared = _layer(conv, in_channels, hidden_channels)
        self.mean = _layer(conv, hidden_channels, out_channels)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    def forward(self, x: Features, graph: GraphLike, edge_weight: Tensor | None = None) -> Tensor:
        """Encode the nodes.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_weight: A weight for each edge, `[edges]`.

        Returns:
            The latent vectors Z, or in a `VGAE` their mean, `[nodes, out_channels]`.
        """
        return _apply(self.mean, self._hidden(x, graph, edge_weight), graph, edge_weight)

    def decode(self, z: Tensor, pairs: GraphLike) -> Tensor:
        """Score some pairs of nodes.

        Args:
            z: The latent vectors, `[nodes, out_channels]`.
            pairs: A `[2, pairs]` tensor or a `Graph`.

        Returns:
            The logit of a link for each pair, `[pairs]`.
        """
        return edge_dot(z, z, pairs)

    @uncompiled
    def loss(self, x: Features, graph: GraphLike, edge_weight: Tensor | None = None) -> Tensor:
        """Encode the graph, and measure how well it is reconstructed.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_weight: A weight for each edge, `[edges]`. Only the encoder uses it, so the target
                still holds 0 and 1.

        Returns:
            The loss, as a scalar.
        """
        return self._reconstruction(self(x, graph, edge_weight), graph)

    def _hidden(self, x: Features, graph: GraphLike, edge_weight: Tensor | None) -> Tensor:
        activation = Activation(relu=True, dropout=self._dropout if self.training else 0.0)
        if not is_plain(self.shared, GCNConv):  # A hook sees the output before the activation.
            return activation(_apply(self.shared, x, graph, edge_weight))
        return self.shared(x, graph, edge_weight, activation=activation)

    def _reconstruction(self, z: Tensor, graph: GraphLike) -> Tensor:
        refuse_tracing("An autoencoder's loss")
        num_nodes = len(z)
        arcs, _ = resolve(graph, num_nodes, num_nodes)

        def distinct_links() -> Adjacency:
            target = arcs.with_single_loops().adjacency if self._self_loops else arcs
            sources, destinations = target.edge_index()
            cells = (destinations * num_nodes + sources).unique()
            return Adjacency(cells % num_nodes, cells // num_nodes, arcs.shape)

        links = arcs.derive(("distinct links", self._self_loops), distinct_links)
        return reconstruction_loss(z, z, links, self._loss, self._samples)


class VGAE(GAE):
    """The variational graph autoencoder of Kipf and Welling (2016).

    Each latent vector is z ~ N(μ, diag σ²), where μ and log σ share their first layer. Calling the
    model gives μ, and `posterior` gives σ and draws.

    Args:
        in_channels: The width of the node features.
        hidden_channels: The width of the hidden layer.
        out_channels: The width of the latent vectors.
        dropout: The dropout rate after the hidden layer.
        loss: The paper's "cross-entropy", in which links and non-links weigh the same, or
            "squared", which is ‖Â − A‖²_F / n².
        samples: Estimate the loss from this many random pairs. By default it runs over all n²
            pairs, in blocks.
        self_loops: Whether the target is A + I, as in the paper's code. If False, it is A as given.
            The encoder is the same either way.
        conv: A class or function that builds a layer from `(in_channels, out_channels)`, to take
            the place of GCN.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int = 32,
        out_channels: int = 16,
        *,
        dropout: float = 0.0,
        loss: str = "cross-entropy",
        samples: int | None = None,
        self_loops: bool = True,
        conv: Callable[..., nn.Module] | None = None,
    ) -> None:
        super().__init__(
            in_channels,
            hidden_channels,
            out_channels,
            dropout=dropout,
            loss=loss,
            samples=samples,
            self_loops=self_loops,
            conv=conv,
        )
        self.log_sigma = _layer(conv, hidden_channels, out_channels)

    @uncompiled
    def loss(self, x: Features, graph: GraphLike, edge_weight: Tensor | None = None) -> Tensor:
        """Compute the negative ELBO for each pair.

        It is the reconstruction loss of one draw of z, plus KL(q ‖ N(0, I)) / n², where KL = ½ Σ
        (μ² + σ² − 1 − 2 log σ).

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_weight: A weight for each edge, `[edges]`. Only the encoder uses it, so the target
                still holds 0 and 1.

        Returns:
            The loss, as a scalar.
        """
        mu, log_sigma = self._mu_and_log_sigma(x, graph, edge_weight)
        z = mu + log_sigma.exp() * torch.randn_like(mu)
        kl = (mu.square() + (2 * log_sigma).exp() - 1 - 2 * log_sigma).sum() / 2
        return self._reconstruction(z, graph) + kl / len(z) ** 2

    def posterior(self, x: Features, graph: GraphLike, edge_weight: Tensor | None = None) -> Normal:
        """Return q(Z | X, A), the distribution of the latent vectors.

        Args:
            x: The node features, `[nodes, in_channels]`.
            graph: The graph.
            edge_weight: A weight for each edge, `[edges]`.

        Returns:
            A `torch.distributions.Normal`. Its `mean` is μ and its `stddev` is σ, both
                `[nodes, out_channels]`. Its `sample()` draws Z, and `rsample()` does so with
                gradients.
        """
        mu, log_sigma = self._mu_and_log_sigma(x, graph, edge_weight)
        return Normal(mu, log_sigma.exp(), validate_args=False)  # σ may underflow to 0.

    def _mu_and_log_sigma(
        self, x: Features, graph: GraphLike, edge_weight: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        h = self._hidden(x, graph, edge_weight)
        mu = _apply(self.mean, h, graph, edge_weight)
        return mu, _apply(self.log_sigma, h, graph, edge_weight).clamp(max=_MAX_LOG_SIGMA)


def _layer(conv: Callable[..., nn.Module] | None, in_channels: int, out_channels: int) -> nn.Module:
    if conv is None:
        return GCNConv(in_channels, out_channels, bias=False)
    check_layer_factory(conv)
    return build_layer(conv, in_channels, out_channels)


def _apply(layer: nn.Module, x: Features, graph: GraphLike, edge_weight: Tensor | None) -> Tensor:
    if type(layer) is GCNConv:
        return layer(x, graph, edge_weight)
    return call_layer(layer, x, graph, {} if edge_weight is None else {"edge_weight": edge_weight})
