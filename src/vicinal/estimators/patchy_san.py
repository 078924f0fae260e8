"""PATCHY-SAN for whole graphs, on receptive fields that are assembled once."""

from dataclasses import replace

import numpy as np
from torch import nn

from vicinal.estimators.graph_network import GraphNetwork
from vicinal.features.encoded import EncodedGraphs
from vicinal.features.packed_graphs import PackedGraphs
from vicinal.models.graphs import PatchySanOnFields
from vicinal.settings import Settings
from vicinal.training import Run
from vicinal.wl import receptive_fields


class PatchySanNetwork(GraphNetwork):
    @property
    def _fields_per_graph(self) -> int:
        return max(round(self.shape["mean_size"]), 1)

    def graphs(self, data: EncodedGraphs, run: Run) -> PackedGraphs:
        def with_fields() -> PackedGraphs:
            packed = self.encoder.with_labels(self.inputs(data, run), data)
            fields = receptive_fields(
                packed.labelled(np.arange(len(packed.sizes))),
                width=self._fields_per_graph,
                size=self.settings.field_size,
                labelling=self.settings.labelling,
            )
            return replace(packed, fields=fields)

        return data.derive((self, "fields"), with_fields)

    def build(self, settings: Settings) -> nn.Module:
        edge_channels = self.shape["edge_channels"]
        assert not isinstance(edge_channels, list)
        return PatchySanOnFields(
            self.shape["in_channels"],
            self.targets.width,
            width=self._fields_per_graph,
            size=settings.field_size,
            labelling=settings.labelling,
            edge_dim=edge_channels,
            hidden_channels=settings.hidden,
            dropout=settings.dropout,
        )
