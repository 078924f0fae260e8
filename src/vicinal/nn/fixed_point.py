"""The recurrent graph network of Scarselli et al. (2009)."""

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import GraphLike, resolve
from vicinal.graph.tracing import refuse_tracing
from vicinal.kernels.precision import wide
from vicinal.nn.linear import Linear, reset_all
from vicinal.ops.activation import IDENTITY, RELU, Activation
from vicinal.ops.autograd import uncompiled
from vicinal.ops.contraction import Solution, check_solver, fixed_point
from vicinal.ops.features import Features, as_features, dtype_of
from vicinal.ops.messages import rectified_sum
from vicinal.ops.operators import check_non_negative, gcn_matrix, per_head, require_square
from vicinal.ops.products import linear


class FixedPointConv(nn.Module):
    """The recurrent layer of Scarselli et al. (2009), which runs until its state stops changing.

    Its output is the one state H with h_i = mean_j φ(h_j, x_i, e_ij, x_j), where

    φ = relu(W h_j + B x_j + C e_ij) + A x_i.

    Whatever the parameters, ‖W‖₂ ≤ `modulus` < 1. The rectifier and the (weighted) mean stretch
    nothing, so the map contracts by `modulus` in the norm max_i ‖h_i‖₂. A node with no neighbours
    has the state A x_i. There is no bias, since it would outweigh the signal from distant nodes.

    Args:
        in_channels: The width of the input. With -1, the first call sets it.
        out_channels: The width of the state.
        edge_dim: The width of the edge features, if there are any.
        modulus: The contraction factor γ, below 1. A higher one reaches further, and takes more
            steps.
        tolerance: Stop once the error bound is at most this share of the state's norm.
        steps: Take exactly this many steps instead.
        gradient: "implicit" or "unrolled", as in `vicinal.ops.fixed_point`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        edge_dim: int | None = None,
        modulus: float = 0.95,
        tolerance: float = 1e-4,
        steps: int | None = None,
        gradient: str = "implicit",
    ) -> None:
        super().__init__()
        check_solver(modulus, tolerance, steps, gradient)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.modulus = modulus
        self.tolerance = tolerance
        self.steps = steps
        self.gradient = gradient
        self.lin_own = Linear(in_channels, out_channels, bias=False, glorot=True)
        self.lin_neighbour = Linear(in_channels, out_channels, bias=False, glorot=True)
        self.lin_edge = None if edge_dim is None else Linear(edge_dim, out_channels, bias=False)
        self.rotation = nn.Parameter(torch.empty(out_channels, out_channels))
        self.leak = nn.Parameter(torch.empty(out_channels, out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new initial weights.

        W starts diagonal, with channels that reach from one hop to as far as any can.
        """
        reset_all(self)
        with torch.no_grad():
            self.rotation.zero_()
            self.leak.copy_(torch.linspace(0, 1, self.out_channels).square().diag())

    def recurrent_weight(self) -> Tensor:
        """Compute W = γ (I + S)⁻¹ (I − S).

        Its norm is at most γ, since S + Sᵀ is positive semidefinite.

        Returns:
            The matrix W, `[out_channels, out_channels]`.
        """
        s = (self.rotation - self.rotation.T) / self.out_channels + self.leak.T @ self.leak
        identity = torch.eye(self.out_channels).to(s)
        return self.modulus * torch.linalg.solve(identity + s, identity - s)

    def solve(
        self,
        x: Features,
        edge_index: GraphLike,
        edge_attr: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
        start: Tensor | None = None,
    ) -> Solution:
        """Find the fixed point, and say how closely it was found.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            edge_index: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_attr: The edge features, `[edges, edge_dim]`.
            edge_weight: A weight of 0 or more for each edge, `[edges]`.
            start: The first state, `[nodes, out_channels]`. By default it is zero.

        Returns:
            A named tuple of the `state`, `[nodes, out_channels]`, the number of `steps` taken, and
                an `error_bound` in the layer's norm.
        """
        refuse_tracing("A fixed point")
        if torch.is_autocast_enabled(device := self.leak.device.type):  # 16 bits cannot converge
            x = wide(x) if isinstance(x, Tensor) else x
            attr = wide(edge_attr)
            with torch.autocast(device, enabled=False):
                return self.solve(x, edge_index, attr, edge_weight=edge_weight, start=start)
        x = as_features(x)
        arcs, weight = resolve(edge_index, x.shape[0], None, edge_weight)
        require_square(arcs, "A fixed point")
        if (edge_attr is None) != (self.lin_edge is None):
            raise InputError("Give both edge_dim and edge_attr, or neither.")
        if weight is not None:
            check_non_negative(arcs, weight)
        mean = gcn_matrix(arcs, weight, dtype_of(x), None, powers=(1, 0))
        w = self.recurrent_weight()
        own = self.lin_own(x)
        sent = self.lin_neighbour(x)
        e, c = self._edge_term(edge_attr, own.dtype)

        def step(h: Tensor) -> Tensor:
            z = linear(h, w, plus=sent.clone())
            if e is None:
                return mean.times(RELU(z, inplace=True), plus=own)
            return rectified_sum(arcs, z, e, c, mean.values) + own

        if start is not None and start.shape != own.shape:
            raise InputError(f"start must have shape {list(own.shape)}, not {list(start.shape)}.")
        return fixed_point(
            step,
            torch.zeros_like(own) if start is None else start,
            modulus=self.modulus,
            tolerance=self.tolerance,
            steps=self.steps,
            gradient=self.gradient,
        )

    def _edge_term(
        self, edge_attr: Tensor | None, dtype: torch.dtype
    ) -> tuple[Tensor | None, Tensor | None]:
        """e and C for the kernel to multiply, or C e alone if the map has to be called."""
        if edge_attr is None or self.lin_edge is None:
            return None, None
        if self.lin_edge.is_plain:
            return edge_attr, self.lin_edge.weight_for(edge_attr[:1].numel())
        return self.lin_edge(per_head(edge_attr).to(dtype)), None

    @uncompiled
    def forward(
        self,
        x: Features,
        edge_index: GraphLike,
        edge_attr: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
        activation: Activation = IDENTITY,
    ) -> Tensor:
        """Find the fixed point.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            edge_index: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_attr: The edge features, `[edges, edge_dim]`.
            edge_weight: A weight of 0 or more for each edge, `[edges]`.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The state, `[nodes, out_channels]`.
        """
        return activation(self.solve(x, edge_index, edge_attr, edge_weight=edge_weight).state)
