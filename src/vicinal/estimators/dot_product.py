"""What the networks share that score a pair by the dot product of its nodes' vectors alone."""

import torch
from torch import Tensor

from vicinal.data.examples import Examples
from vicinal.estimators.link_network import dot_products, link_outputs, vector_screen
from vicinal.estimators.network import Network
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_inputs import GraphInputs
from vicinal.features.screens import Screen
from vicinal.training import Run


class DotProductNetwork(Network):
    def encode(self, data: EncodedTables, run: Run) -> GraphInputs:
        return self.encode_graph(data, run)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return link_outputs(dot_products(self.embed(data, run), data.global_seeds(examples))).cpu()

    def embed(self, data: EncodedTables, run: Run) -> Tensor:
        module = self.ready(run)
        inputs = self.inputs(data, run)
        return data.derive((module, "vectors"), lambda: inputs.apply(module).detach())

    def embed_examples(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return self.embed(data, run).cpu()[torch.from_numpy(data.global_seeds(examples))].prod(0)

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        h = self.embed(data, run)
        return [vector_screen(data, h, h)]

    def ranks_by_first_screen(self, data: EncodedTables) -> bool:
        return True
