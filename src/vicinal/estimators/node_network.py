"""A network that gives an output for each node."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vicinal.arrays import Array
from vicinal.data.examples import FOLDS, Examples
from vicinal.data.targets import Targets
from vicinal.estimators.backbones import build_backbone
from vicinal.estimators.network import Network
from vicinal.features.diffusion import diffused_on
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_inputs import GraphInputs
from vicinal.features.label_inputs import label_channels, without_labels
from vicinal.ops.features import Features
from vicinal.settings import Settings
from vicinal.store.records import Shape
from vicinal.training import Objective, Run
from vicinal.training.loaders import Batch, Loader, loader_for

_SHARPENING = 3


class NodeNetwork(Network):
    @property
    def uses_labels(self) -> bool:
        return self.settings.label_inputs

    @property
    def passes_for_all_rows(self) -> int:
        return FOLDS + 1 if self.uses_labels else 1

    @property
    def reach(self) -> int | None:
        return self.encoder.reach(self.settings)

    def encode(self, data: EncodedTables, run: Run) -> GraphInputs:
        labels = label_channels(data, self.targets) if self.uses_labels else None
        return self.encode_graph(data, run, labels)

    def measure(self, data: EncodedTables, inputs: GraphInputs, examples: Examples) -> Shape:
        return {"in_channels": inputs.in_channels, "edge_channels": inputs.edge_channels}

    def build(self, settings: Settings) -> nn.Module:
        shape = self.shape
        return build_backbone(
            settings, shape["in_channels"], self.targets.width, shape["edge_channels"]
        )

    def objective(
        self, data: EncodedTables, examples: Examples, validation: Examples, run: Run
    ) -> Objective:
        loader = loader_for(self.inputs(data, run), self.settings, run.device)
        validation = validation.take(loader.validation_rows(len(validation)))
        return NodeObjective(data, loader, examples, validation, self.settings, self.targets)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        (nodes,) = data.global_seeds(examples)
        if not self.uses_labels:
            return self._with_every_label(data, run)[nodes]
        (labelled,) = data.global_seeds(data.labels)
        outputs = torch.empty(len(examples), self.targets.width)
        for rows, is_hidden in data.by_fold(examples):
            if is_hidden.any():
                x = without_labels(self.inputs(data, run).x, labelled[is_hidden], self.targets)
                outputs[rows] = self._for_every_node(data, run, x)[nodes[rows]]
            else:
                outputs[rows] = self._with_every_label(data, run)[nodes[rows]]
        return outputs

    def embed(self, data: EncodedTables, run: Run) -> Tensor:
        return self.inputs(data, run).embeddings(self.ready(run))

    def embed_examples(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        module = self.ready(run)
        loader = loader_for(self.inputs(data, run), self.settings, run.device)
        return loader.evaluate(
            data.global_seeds(examples), lambda batch: batch.apply(module.embed)[batch.index[0]]
        )

    def _with_every_label(self, data: EncodedTables, run: Run) -> Tensor:
        """Validation, test and all other rows are asked for in turn, and one pass serves them."""
        return self.once_for_module(data, lambda: self._for_every_node(data, run))

    def _for_every_node(self, data: EncodedTables, run: Run, x: Features | None = None) -> Tensor:
        inputs = self.inputs(data, run)
        outputs = inputs.outputs(self.ready(run), x)
        return diffused_on(inputs, outputs, self.settings.diffusion).cpu()


@dataclass(frozen=True)
class NodeObjective:
    """With label inputs, each step learns at most half of the labels, from the others."""

    data: EncodedTables
    loader: Loader
    train: Examples
    validation: Examples
    settings: Settings
    targets: Targets

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        seeds = self.data.global_seeds(self.train)
        truth = self.train.truth
        most = (len(self.train) + 1) // 2 if self.settings.label_inputs else None
        for batch in self.loader.batches(seeds, most):
            x = batch.x
            if self.settings.label_inputs:
                learnt = batch.input_rows(seeds[0, batch.share.whole_batch])
                x = without_labels(x, learnt, self.targets)
            yield batch.share.weighted(self._loss(network, batch, x, truth), truth)

    def validation_loss(self, network: nn.Module) -> float | None:
        if len(self.validation) == 0:
            return None
        outputs = self.loader.evaluate(
            self.data.global_seeds(self.validation),
            lambda batch: self._outputs(network, batch, batch.x).index_select(0, batch.index[0]),
        )
        return self.targets.validation_loss(outputs, self.validation.truth, self.settings.tempered)

    def _loss(self, network: nn.Module, batch: Batch, x: Features, truth: Array) -> Tensor:
        if self.settings.consistency:
            with torch.no_grad():
                without_dropout = self._outputs(network.eval(), batch, batch.x)
        outputs = self._outputs(network.train(), batch, x)
        loss = self.targets.loss(outputs.index_select(0, batch.index[0]), truth[batch.share.rows])
        if not self.settings.consistency:
            return loss
        rows = self.data.dataset.rows_of(self.data.subject.seed_types[0])
        gap = _inconsistency(outputs[rows], without_dropout[rows], self.targets)
        return loss + self.settings.consistency * gap

    def _outputs(self, network: nn.Module, batch: Batch, x: Features) -> Tensor:
        return diffused_on(batch.inputs, batch.apply(network, x), self.settings.diffusion)


def _inconsistency(outputs: Tensor, without_dropout: Tensor, targets: Targets) -> Tensor:
    """Measure how far dropout moves classes from sharpened ones (GRAND; Feng et al., 2020)."""
    pairs = zip(targets.split(outputs), targets.split(without_dropout), strict=True)
    gaps = [
        (noisy.T.softmax(0) - (_SHARPENING * clean.T).softmax(0)).square().sum(0).mean()
        for (_, noisy), (_, clean) in pairs
    ]
    return torch.stack(gaps).mean()
