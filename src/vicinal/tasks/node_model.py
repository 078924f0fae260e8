"""Predicting nodes with a trained model."""

from collections.abc import Callable, Iterator

import polars as pl
from torch import Tensor, nn

from vicinal.data.targets import Targets
from vicinal.modelfile import SavedModel
from vicinal.models.spec import build_backbone
from vicinal.options import BASELINES, Architecture
from vicinal.spectral.fourier import blank_basis
from vicinal.tasks.blend import Blend, require_network
from vicinal.tasks.inputs import GraphEncoder, Scene, columns_from_data, node_embeddings
from vicinal.tasks.job import Query, in_parts
from vicinal.tasks.known_labels import KnownLabels, diffused, propagate_labels
from vicinal.tasks.trees import Trees
from vicinal.tasks.wiring import GraphInputs, floats


def network_outputs(network: nn.Module, inputs: GraphInputs, options: Architecture) -> Tensor:
    outputs = inputs.outputs(network)
    return diffused(outputs, inputs, options.diffusion) if options.diffusion else outputs


class NodeMember:
    def __init__(self, saved: SavedModel) -> None:
        self._manifest, tensors = saved.manifest, dict(saved.tensors)
        self.architecture = Architecture(**self._manifest["architecture"])
        self.encoder, self.known = GraphEncoder.from_data(self._manifest), None
        if "known" in self._manifest:
            self.known = KnownLabels(**self._manifest["known"], encoded=tensors.pop("known"))
        if self.architecture.model == "trees":
            self._trees = Trees(**tensors)
        elif self.architecture.model not in BASELINES:
            vectors, channels = (
                tensors.get("convs.0.basis.eigenvectors"),
                self._manifest["channels"],
            )
            basis = None if vectors is None else blank_basis(*vectors.shape)
            self._network = build_backbone(self.architecture, **channels, basis=basis).eval()
            self._network.load_state_dict(tensors)

    def outputs(self, scene: Scene, node_type: str, targets: Targets, query: Query) -> Tensor:
        if self.architecture.model == "trees":
            return self._trees.outputs(scene.features[node_type], targets)
        if self.architecture.model == "label-propagation":
            assert self.known is not None
            inputs = self.encoder.wire(scene.tables, self.architecture, query.device, query.notes)
            labels = floats(self.known.channels(scene.tables), query.device)
            outputs = propagate_labels(labels, inputs, self._manifest["restart"], targets)
        else:
            inputs = self._inputs(scene, query)
            outputs = network_outputs(self._network.to(query.device), inputs, self.architecture)
        return outputs[inputs.rows_of(node_type)]

    def embed(self, scene: Scene, query: Query) -> Tensor:
        require_network(self.architecture)
        return self._inputs(scene, query).embeddings(self._network.to(query.device))

    def _inputs(self, scene: Scene, query: Query) -> GraphInputs:
        labels = self.known.channels(scene.tables) if self.known else None
        return self.encoder.encode(scene, self.architecture, query.device, query.notes, labels)


class NodeModel:
    def __init__(self, saved: SavedModel) -> None:
        self.blend, self.node_type = Blend(saved, NodeMember), saved.manifest["node_type"]
        self._columns = columns_from_data(saved.manifest)
        self._lead_targets = Targets.from_data(saved.manifest.get("lead_targets", []))

    def read(self, query: Query) -> Scene:
        used = [name for member in self.blend for name in member.encoder.edge_columns]
        tables = self.blend.lead.encoder.read(query, self._columns, used)
        return Scene.of(tables, self._columns, query.notes)

    def predictor(
        self, scene: Scene, query: Query
    ) -> tuple[Targets, Callable[[Scene, Query], Tensor]]:
        """The blend, or where its remembered labels are of no use, the lead alone."""
        targets, known = self.blend.targets, next((m.known for m in self.blend if m.known), None)
        if known is None or known.belong_to(scene.tables):
            return targets, lambda s, q: self.blend.outputs(
                lambda m: m.outputs(s, self.node_type, targets, q)
            )
        lead = self.blend.lead
        outcome = (
            "predictions will be poor"
            if lead.known
            else f"{lead.architecture.model} predicts alone"
        )
        query.notes.warn(
            f"This is not the training graph, so its labels are of no use, and {outcome}."
        )
        return self._lead_targets, lambda s, q: lead.outputs(s, self.node_type, targets, q).cpu()

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        scene = self.read(query)
        ids, (targets, outputs) = (
            scene.tables.nodes[self.node_type].ids,
            self.predictor(scene, query),
        )
        every = outputs(scene, query)
        return in_parts(lambda k: [ids[k].alias("id"), *targets.columns(every[k])], every)

    def embed(self, query: Query) -> Iterator[pl.DataFrame]:
        scene = self.read(query)
        return node_embeddings(scene.tables, self.blend.lead.embed(scene, query))
