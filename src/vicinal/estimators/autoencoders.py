"""The graph autoencoders of Kipf and Welling (2016), which reconstruct the training graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from vicinal.data.examples import Examples
from vicinal.data.metrics import Ranking
from vicinal.estimators.dot_product import DotProductNetwork
from vicinal.estimators.link_network import dot_products
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_inputs import GraphInputs
from vicinal.models import GAE, VGAE
from vicinal.settings import Settings
from vicinal.store.records import Shape
from vicinal.training import History, Objective, Run

_MAX_EXACT_PAIRS = 100_000_000


class Autoencoder(DotProductNetwork):
    module_class: ClassVar[type[GAE]] = GAE
    stopping_measure = "1 − AUC"

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        space = data.subject.pair_space(data.dataset)
        if space.is_one_type and space.is_ordered:
            run.notes.warn(f"{self.settings.model} gives both directions the same score.")
        return super().fit(data, train, validation, run)

    def measure(self, data: EncodedTables, inputs: GraphInputs, examples: Examples) -> Shape:
        arcs = inputs.merged
        is_sampled = self.settings.sampled
        if is_sampled is None:
            is_sampled = arcs.num_sources**2 > _MAX_EXACT_PAIRS
        samples = 4 * (arcs.num_arcs + arcs.num_sources) if is_sampled else None
        return {"in_channels": inputs.in_channels, "edge_channels": None, "samples": samples}

    def build(self, settings: Settings) -> nn.Module:
        return self.module_class(
            self.shape["in_channels"],
            settings.hidden,
            settings.latent,
            dropout=settings.dropout,
            loss=settings.loss,
            samples=self.shape["samples"],
        )

    def objective(
        self, data: EncodedTables, examples: Examples, validation: Examples, run: Run
    ) -> Objective:
        return _Reconstruction(data, self.inputs(data, run), validation)


class VariationalAutoencoder(Autoencoder):
    module_class = VGAE


@dataclass(frozen=True)
class _Reconstruction:
    data: EncodedTables
    inputs: GraphInputs
    validation: Examples

    def training_losses(self, network: GAE) -> Iterator[Tensor]:
        yield self.inputs.apply(network.loss)

    def validation_loss(self, network: GAE) -> float | None:
        if len(self.validation) == 0:
            return None
        logits = dot_products(self.inputs.apply(network), self.data.global_seeds(self.validation))
        is_link = self.validation.truth[:, 0] == 1
        return 1 - Ranking(is_link, logits.numpy(force=True)).scores()["roc_auc"]
