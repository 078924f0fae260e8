"""A network that gives an output for each whole graph."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.estimators.backbones import build_backbone
from vicinal.estimators.network import Network
from vicinal.features.collection_encoder import CollectionEncoder
from vicinal.features.encoded import EncodedGraphs
from vicinal.features.packed_graphs import PackedGraphs
from vicinal.models.graphs import GraphBatch, GraphReadout
from vicinal.notes import count
from vicinal.settings import Settings
from vicinal.store.records import Shape
from vicinal.training import Objective, Run
from vicinal.training.shares import shuffled_shares

_HUGE = 4  # A molecule is huge if it has this many times the atoms of nearly every other.
_FEWEST_ATOMS = 20


class GraphNetwork(Network):
    encoder_class = CollectionEncoder

    def encode(self, data: EncodedGraphs, run: Run) -> PackedGraphs:
        return self.encoder.encode(data, self.settings, run.device, run.notes)

    def graphs(self, data: EncodedGraphs, run: Run) -> PackedGraphs:
        """Return what batches are cut from. This is asked for only once the shape is known."""
        return self.inputs(data, run)

    def measure(self, data: EncodedGraphs, inputs: PackedGraphs, examples: Examples) -> Shape:
        sizes = inputs.sizes[examples.seeds[0]]
        shape: Shape = {
            "in_channels": inputs.in_channels,
            "edge_channels": inputs.edge_channels,
            "extra_channels": inputs.extras.shape[1],
        }
        if data.graphs.molecules:
            shape["most_size"] = _most_size(sizes)
            sizes = sizes[sizes <= shape["most_size"]]
        shape["mean_size"] = float(sizes.mean())
        return shape

    def build(self, settings: Settings) -> nn.Module:
        shape = self.shape
        width = settings.hidden
        backbone = build_backbone(
            replace(settings, output_linear=True),
            shape["in_channels"],
            width,
            shape["edge_channels"],
        )
        return GraphReadout(
            backbone,
            width,
            shape["extra_channels"],
            self.targets.width,
            pool=settings.pool,
            mean_size=shape["mean_size"],
            most_size=shape.get("most_size", math.inf),
            dropout=settings.dropout,
        )

    def objective(
        self, data: EncodedGraphs, examples: Examples, validation: Examples, run: Run
    ) -> Objective:
        graphs = self.graphs(data, run)
        most_size = self.shape.get("most_size", math.inf)
        # A huge molecule would set its batch's statistics, or decide when training stops.
        train, held_out = (
            each.take(graphs.sizes[each.seeds[0]] <= most_size) for each in (examples, validation)
        )
        if huge := len(examples) + len(validation) - len(train) - len(held_out):
            run.notes.say(
                f"Networks do not learn from {count(huge, 'molecule')} of more than "
                f"{most_size:.0f} atoms, which is far more than the others have."
            )
        return GraphObjective(graphs, train, held_out, self.settings, self.targets)

    def predict(self, data: EncodedGraphs, examples: Examples, run: Run) -> Tensor:
        return _in_parts(self.ready(run), self.graphs(data, run), examples.seeds[0])

    def embed(self, data: EncodedGraphs, run: Run) -> Tensor:
        return self.embed_examples(data, Examples(np.arange(len(data.graphs))[None]), run)

    def attention(self, data: EncodedGraphs, run: Run) -> list[Any]:
        batch = self.graphs(data, run).batch(np.arange(len(data.graphs)))
        backbone = self.ready(run).backbone
        return backbone.attention(
            batch.x, batch.graph, batch.edge_weight, edge_attr=batch.edge_attr
        )

    def embed_examples(self, data: EncodedGraphs, examples: Examples, run: Run) -> Tensor:
        return _in_parts(self.ready(run).embed, self.graphs(data, run), examples.seeds[0])


def _most_size(sizes: Array) -> float:
    return _HUGE * max(float(np.quantile(sizes, 0.95, method="lower")), _FEWEST_ATOMS)


def _in_parts(
    function: Callable[[GraphBatch], Tensor], graphs: PackedGraphs, rows: Array
) -> Tensor:
    parts = scratch.map_parts(lambda own: function(graphs.batch(own)).cpu(), graphs.in_parts(rows))
    return torch.cat(list(parts))


class GraphObjective:
    def __init__(
        self,
        graphs: PackedGraphs,
        train: Examples,
        validation: Examples,
        settings: Settings,
        targets: Targets,
    ) -> None:
        self._graphs = graphs
        self._train = train
        self._validation = validation
        self._settings = settings
        self._targets = targets
        self._validation_batches = list(map(graphs.batch, graphs.in_parts(validation.seeds[0])))

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        train = self._train
        for share in shuffled_shares(len(train), len(train) // self._settings.batch_size):
            outputs = network(self._graphs.batch(train.seeds[0, share.rows]))
            yield share.weighted(self._targets.loss(outputs, train.truth[share.rows]), train.truth)

    def validation_loss(self, network: nn.Module) -> float | None:
        if len(self._validation) == 0:
            return None
        parts = scratch.map_parts(lambda batch: network(batch).cpu(), self._validation_batches)
        outputs = torch.cat(list(parts))
        return self._targets.validation_loss(
            outputs, self._validation.truth, self._settings.tempered
        )
