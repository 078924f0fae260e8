"""A network that predicts the labels of edges from the labels of others, never from their own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.examples import FOLDS, Examples
from vicinal.data.pairs import mirror_relations
from vicinal.estimators.backbones import build_backbone
from vicinal.estimators.biases import best_shrinkage, terms_of
from vicinal.estimators.network import Network
from vicinal.features.biases import USUAL_SHRINKAGE, Biases, fit_biases, is_symmetric
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_inputs import GraphInputs, PairHider
from vicinal.features.matrices import as_floats
from vicinal.features.relations import mean_by_edge
from vicinal.models.edges import EdgeLabeller, LabelEvidence
from vicinal.models.layerwise import Sweep, by_rows
from vicinal.ops.features import device_of
from vicinal.registry.specs import FEATURES
from vicinal.sampling import NeighbourSampler
from vicinal.sampling.sampler import draw
from vicinal.settings import Settings
from vicinal.store.records import NetworkRecord, Shape, State
from vicinal.training import History, Objective, Run, numpy_random
from vicinal.training.loaders import Batch, loader_for

_PAIRS_AT_ONCE = 1 << 16
_MOST_HIDDEN = 1 << 16
_LEAST_SHARE_HIDDEN = 0.02  # Hiding labels costs a pass over all of them, so enough must go.


def labels_per_epoch(labels: int) -> int:
    most = max(_MOST_HIDDEN, int(_LEAST_SHARE_HIDDEN * labels))
    return int(np.clip(labels // FOLDS, 1, most))


class VisibleGraph(NamedTuple):
    """What the network may see while some labels are hidden."""

    inputs: GraphInputs
    biases: Biases
    evidence: LabelEvidence


class EdgeNetwork(Network):
    _shrinkage = USUAL_SHRINKAGE

    @property
    def uses_labels(self) -> bool:
        return True

    @property
    def passes_for_all_rows(self) -> int:
        return 2 * FOLDS  # This allows for decoding the rows, as well as for a pass in each fold.

    def take_choices(self, earlier: Self) -> None:
        self._shrinkage = earlier._shrinkage

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        if len(validation) and self.uses_labels:
            self._shrinkage = best_shrinkage(data, validation, self.targets)
        return super().fit(data, train, validation, run)

    def encode(self, data: EncodedTables, run: Run) -> GraphInputs:
        """A backbone that takes edge features gets the known labels as such."""
        inputs = self.encode_graph(data, run)
        if FEATURES not in self.settings.edge_inputs:
            return inputs
        labels = self.targets.encoded(data.labels.truth).nan_to_num().numpy()
        relations = dict(inputs.relations)
        for name, edges in relations.items():
            if edges.origin == data.subject.relation:
                attr = mean_by_edge(labels, edges.edge_of_row)[edges.edge_of_arc]
                relations[name] = replace(edges, attr=as_floats(attr, device_of(inputs.x)))
        return replace(inputs, relations=relations)

    def measure(self, data: EncodedTables, inputs: GraphInputs, examples: Examples) -> Shape:
        return {
            "in_channels": inputs.in_channels,
            "edge_channels": inputs.edge_channels,
            "pair_channels": self.encoder.example_inputs(examples.take(slice(1))).shape[1],
            "symmetric": is_symmetric(data),
        }

    def build(self, settings: Settings) -> nn.Module:
        width = settings.hidden
        inner = replace(settings, input_dropout=0.0, input_linear=False)
        return EdgeLabeller(
            build_backbone(inner, width, width, self.shape["edge_channels"]),
            self.shape["in_channels"],
            width,
            self.targets.width,
            self.shape["pair_channels"],
            symmetric=self.shape["symmetric"],
            dropout=settings.dropout,
            input_dropout=settings.input_dropout or 0.0,
        )

    def objective(
        self, data: EncodedTables, examples: Examples, validation: Examples, run: Run
    ) -> Objective:
        return EdgeObjective(self, data, examples, validation, run)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        outputs = torch.empty(len(examples), self.targets.width)
        for rows, is_hidden in data.by_fold(examples):
            outputs[rows] = self._predict_without(is_hidden, data, examples.take(rows), run)
        return outputs

    def embed(self, data: EncodedTables, run: Run) -> Tensor:
        return self._states(self.visible(data, np.zeros(len(data.labels), bool), run), run)

    def attention(self, data: EncodedTables, run: Run) -> list[Any]:
        inputs, _, evidence = self.visible(data, np.zeros(len(data.labels), bool), run)
        module = self.module.to(device_of(inputs.x))
        h = module.initial_states(evidence, inputs.x)
        graph, weight, attr = inputs.topology
        return module.backbone.attention(h, graph, weight, edge_attr=attr)

    def bias_terms(self, data: EncodedTables, example: Examples) -> Tensor | None:
        return terms_of(data, example, self.targets, self._shrinkage) if self.uses_labels else None

    def embed_examples(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return self.embed(data, run).cpu()[torch.from_numpy(data.global_seeds(examples))].sum(0)

    def visible(self, data: EncodedTables, is_hidden: Array, run: Run) -> VisibleGraph:
        """Hide some of the known labels, and every arc between their pairs."""
        inputs = self.inputs(data, run)
        if is_hidden.any():
            hider, pair_of_label = data.derive((self, "hider"), lambda: _hider(inputs, data))
            inputs = hider.without(np.bincount(pair_of_label, is_hidden) > 0)
        biases = fit_biases(data, is_hidden, self.targets, self._shrinkage, device_of(inputs.x))
        return VisibleGraph(inputs, biases, biases.evidence(is_symmetric(data)))

    def decode(
        self,
        module: EdgeLabeller,
        visible: VisibleGraph,
        pairs: Array,
        states: list[Tensor],
        examples: Examples,
    ) -> Tensor:
        """`states` are those of the pairs' sources, and of their targets."""
        device = module.input.weight.device
        node_biases = visible.evidence.node_biases
        ends = torch.from_numpy(pairs).to(node_biases.device)
        return module.decode(
            [each.to(device) for each in states],
            [node_biases.index_select(0, end).to(device) for end in ends],
            self.targets.outputs_for(visible.biases.expected(ends)).to(device),
            as_floats(self.encoder.example_inputs(examples), device),
        )

    def state(self) -> NetworkRecord:
        return {**super().state(), "shrinkage": self._shrinkage}

    def load(self, state: State) -> None:
        super().load(state)
        self._shrinkage = state["shrinkage"]

    def _predict_without(
        self, is_hidden: Array, data: EncodedTables, examples: Examples, run: Run
    ) -> Tensor:
        visible = data.for_fold(self, is_hidden, lambda: self.visible(data, is_hidden, run))
        h = data.for_fold((self, "states"), is_hidden, lambda: self._states(visible, run))

        def part(start: int) -> Tensor:
            own = examples.take(slice(start, start + _PAIRS_AT_ONCE))
            pairs = data.global_seeds(own)
            states = [h.index_select(0, end) for end in torch.from_numpy(pairs).to(h.device)]
            return self.decode(self.module, visible, pairs, states, own).cpu()

        return torch.cat(list(scratch.map_parts(part, range(0, len(examples), _PAIRS_AT_ONCE))))

    def _states(self, visible: VisibleGraph, run: Run) -> Tensor:
        module = self.ready(run)
        inputs, _, evidence = visible
        if not inputs.is_in_parts:
            h = module.initial_states(evidence, inputs.x)
            return h + inputs.outputs(module.backbone, h)
        h = Sweep(evidence.graph, None, run.device).hop(
            lambda x, block, nodes: module.initial_states(
                evidence.within(block, nodes, run.device), x
            ),
            inputs.x,
        )
        return by_rows(torch.add, h, inputs.outputs(module.backbone, h), device=torch.device("cpu"))


class EdgeNetworkWithoutGraph(EdgeNetwork):
    """The same network with every label and edge hidden, so that it has the columns alone."""

    @property
    def uses_labels(self) -> bool:
        return False

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return self._predict_without(np.empty(0), data, examples, run)

    def embed(self, data: EncodedTables, run: Run) -> Tensor:
        return self._states(self.visible(data, np.empty(0), run), run)

    def visible(self, data: EncodedTables, is_hidden: Array, run: Run) -> VisibleGraph:
        def build() -> VisibleGraph:
            inputs = self.inputs(data, run)
            no_labels = torch.empty(0, self.targets.width, device=device_of(inputs.x))
            biases = Biases.fit(inputs.topology.graph, no_labels, 1.0, is_symmetric(data))
            return VisibleGraph(inputs, biases, biases.evidence(is_symmetric(data)))

        return data.derive((self, "visible"), build)


def _hider(inputs: GraphInputs, data: EncodedTables) -> tuple[PairHider, Array]:
    """Return a hider of the known labels' pairs, and which of those pairs each label has."""
    assert data.subject.relation is not None
    origins = [data.subject.relation]
    if data.labels.hides_mirrors:
        origins += mirror_relations(data.dataset, data.subject.relation)
    pairs, pair_of_label = np.unique(data.identities(data.labels), return_inverse=True)
    return PairHider(inputs, pairs, origins), pair_of_label


class EdgeObjective:
    """Each epoch hides some of the training labels, and learns them from the rest."""

    def __init__(
        self,
        estimator: EdgeNetwork,
        data: EncodedTables,
        train: Examples,
        validation: Examples,
        run: Run,
    ) -> None:
        """The training examples must be the data's known labels, in the same order."""
        self._estimator = estimator
        self._data = data
        self._train = train
        self._run = run
        pairs, self._pair_of_label = np.unique(data.identities(train), return_inverse=True)
        self._num_pairs = len(pairs)
        self._with_every_label = _Pass(estimator, data, np.zeros(len(train), bool), run)
        rows = self._with_every_label.loader.validation_rows(len(validation))
        self._validation = validation.take(rows)

    def training_losses(self, network: EdgeLabeller) -> Iterator[Tensor]:
        order = numpy_random().permutation(self._num_pairs)
        is_hidden = (order < labels_per_epoch(self._num_pairs))[self._pair_of_label]
        learnt = self._train.take(is_hidden)
        this_epoch = _Pass(self._estimator, self._data, is_hidden, self._run)
        for batch in this_epoch.loader.batches(self._data.global_seeds(learnt)):
            outputs = this_epoch.outputs(network, batch, learnt)
            loss = self._estimator.targets.loss(outputs, learnt.truth[batch.share.rows])
            yield batch.share.weighted(loss, learnt.truth)

    def validation_loss(self, network: EdgeLabeller) -> float | None:
        examples = self._validation
        if len(examples) == 0:
            return None
        outputs = self._with_every_label.loader.evaluate(
            self._data.global_seeds(examples),
            lambda batch: self._with_every_label.outputs(network, batch, examples),
        )
        is_tempered = self._estimator.settings.tempered
        return self._estimator.targets.validation_loss(outputs, examples.truth, is_tempered)


class _Pass:
    """Computes outputs for batches, while one set of labels is hidden."""

    def __init__(
        self, estimator: EdgeNetwork, data: EncodedTables, is_hidden: Array, run: Run
    ) -> None:
        self._estimator = estimator
        self._data = data
        self._device = run.device
        self._visible = estimator.visible(data, is_hidden, run)
        inputs, _, evidence = self._visible
        self.loader = loader_for(inputs, estimator.settings, run.device)
        if inputs.is_in_parts:
            # A sample's initial states come from one more hop, along the known labels.
            fanout = estimator.settings.fanout_by_layer[-1:]
            self._label_sampler = NeighbourSampler(evidence.graph, fanout, features=inputs.x)

    def outputs(self, network: EdgeLabeller, batch: Batch, examples: Examples) -> Tensor:
        h = self._initial_states(network, batch)
        h = batch.at_outputs(h) + batch.apply(network.backbone, h)
        own = examples.take(batch.share.rows)
        states = [h.index_select(0, end) for end in batch.index]
        pairs = self._data.global_seeds(own)
        return self._estimator.decode(network, self._visible, pairs, states, own)

    def _initial_states(self, network: EdgeLabeller, batch: Batch) -> Tensor:
        evidence = self._visible.evidence
        if batch.sample is None:
            return network.initial_states(evidence, batch.x)
        nodes = batch.sample.nodes.numpy()[None]
        hop = draw(self._label_sampler, nodes, batch.random_seed + 1).to(self._device)
        return network.initial_states(
            evidence.within(hop.blocks[0], hop.nodes, self._device), hop.x
        )
