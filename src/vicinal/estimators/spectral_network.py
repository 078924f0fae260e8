"""The spectral network of Bruna et al. (2014), whose filters are tied to one graph's eigenbasis."""

from dataclasses import replace

import torch
from torch import nn

from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.estimators.backbones import build_stack
from vicinal.estimators.node_network import NodeNetwork
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_encoder import global_keys
from vicinal.features.graph_inputs import GraphInputs
from vicinal.features.matrices import as_network_input
from vicinal.settings import Settings
from vicinal.spectral.fourier import FourierBasis, blank_basis
from vicinal.store.records import Shape, State
from vicinal.training import Run


class SpectralNetwork(NodeNetwork):
    def encode(self, data: EncodedTables, run: Run) -> GraphInputs:
        """Sort the nodes by id, so that the basis fits the graph with its rows in any order."""
        if data.dataset.directed:
            raise InputError(
                "An eigenbasis needs an undirected graph. Give --no-directed, or use cheb."
            )
        if self.settings.label_inputs:
            raise InputError("spectral cannot take --label-inputs.")
        arcs = self.encoder.encode_arcs(data, self.settings, run.device, run.notes)
        x = self.encoder.encode_nodes(data, arcs, self.settings, run.notes)
        order = global_keys(data).arg_sort().to_numpy()
        row_of_node = torch.tensor(order.argsort(), device=run.device)
        return replace(arcs, x=as_network_input(x[order], run.device), row_of_node=row_of_node)

    def measure(self, data: EncodedTables, inputs: GraphInputs, examples: Examples) -> Shape:
        arcs, weight, _ = inputs.topology
        self._basis = FourierBasis(arcs, weight, k=self.settings.frequencies, normalization="sym")
        return super().measure(data, inputs, examples)

    def build(self, settings: Settings) -> nn.Module:
        shape = self.shape
        return build_stack(
            settings, shape["in_channels"], self.targets.width, shape["edge_channels"], self._basis
        )

    def load(self, state: State) -> None:
        self._basis = blank_basis(*state["weights"]["convs.0.basis.eigenvectors"].shape)
        super().load(state)
