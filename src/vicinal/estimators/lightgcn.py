"""LightGCN, which learns by finding each source's links among a sample of all the targets."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor, nn

from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.estimators.dot_product import DotProductNetwork
from vicinal.estimators.link_network import dot_products, link_outputs, vector_screen
from vicinal.estimators.link_validation import STOPPING_MEASURE, LinkValidation
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_inputs import GraphInputs
from vicinal.features.link_rows import LinkRows, from_each_end, sample_of_lists
from vicinal.features.matrices import as_floats
from vicinal.features.negatives import target_chances
from vicinal.models.links import LightGCN, binary_loss, sampled_softmax_losses
from vicinal.settings import Settings
from vicinal.store.records import Shape
from vicinal.training import Objective, Run, numpy_random

_LINKS_PER_STEP = 1 << 15
_RIVALS = 1024
_MOST_SCORES = 1 << 23  # A step with very many sources has fewer rivals.
_FOR_BINARY_LOSS = 0.2
_VALIDATED_CELLS = 1 << 22
_FEWEST_VALIDATED = 300


class LightGCNModel(DotProductNetwork):
    stopping_measure = STOPPING_MEASURE

    def measure(self, data: EncodedTables, inputs: GraphInputs, examples: Examples) -> Shape:
        return {"in_channels": inputs.in_channels, "edge_channels": None}

    def build(self, settings: Settings) -> nn.Module:
        return LightGCN(self.shape["in_channels"], settings.hidden, settings.layers)

    def objective(
        self, data: EncodedTables, examples: Examples, validation: Examples, run: Run
    ) -> Objective:
        held_out = LinkValidation.of(data, validation, self.targets.metric)
        return _Objective(data, self.inputs(data, run), examples, held_out)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        bias = link_outputs(self.module.bias.detach().cpu()[None])
        return super().predict(data, examples, run) + bias


class _Objective:
    """Each step takes some links, whose sources all rank the same sample of targets."""

    def __init__(
        self, data: EncodedTables, inputs: GraphInputs, links: Examples, validation: LinkValidation
    ) -> None:
        self._data = data
        self._space = data.subject.pair_space(data.dataset)
        self._links = from_each_end(data, links.take(~self._space.is_loop(links.seeds)))
        self._chances = target_chances(self._links.seeds[1], self._space.targets)
        most = max(_VALIDATED_CELLS // self._space.targets, _FEWEST_VALIDATED)
        self._validation = replace(validation, lists=sample_of_lists(validation.lists, most))
        self._inputs = inputs

    def training_losses(self, network: LightGCN) -> Iterator[Tensor]:
        random = numpy_random()
        data = self._data
        links = self._links.take(random.permutation(len(self._links))[:_LINKS_PER_STEP])
        h = self._inputs.apply(network)

        sources, source_of_link = np.unique(links.seeds[0], return_inverse=True)
        number = min(_RIVALS, _MOST_SCORES // len(sources))
        rivals = random.choice(self._space.targets, number, p=self._chances)
        s, t = (h[data.dataset.rows_of(name)] for name in data.subject.seed_types)
        log_counts = as_floats(self._log_counts(sources, rivals), h.device)
        of_rivals = (s[sources] @ t[rivals].T + log_counts).logsumexp(1, keepdim=True)
        of_links = dot_products(h, data.global_seeds(links))
        losses = sampled_softmax_losses(of_links[:, None], of_rivals[source_of_link])[:, 0]
        # Sources count alike in the scores, but one with more links has more to teach.
        weights = as_floats(np.bincount(source_of_link)[source_of_link] ** -0.5, h.device)
        ranking = weights @ losses / weights.sum()

        sizes = [[self._space.sources], [self._space.targets]]
        any_pairs = Examples(random.integers(sizes, size=(2, _RIVALS)))
        of_any_pairs = dot_products(h, data.global_seeds(any_pairs))
        of_pairs = binary_loss(of_links + network.bias, of_any_pairs + network.bias)
        yield ranking + _FOR_BINARY_LOSS * of_pairs

    def validation_loss(self, network: LightGCN) -> float | None:
        pairs = self._validation.pairs
        if len(pairs) == 0:
            return None
        h = self._inputs.apply(network)
        logits = dot_products(h, self._data.global_seeds(pairs)).numpy(force=True)
        return self._validation.error_by_screen(logits, vector_screen(self._data, h, h))

    def _log_counts(self, sources: Array, rivals: Array) -> Array:
        """Each rival stands for this many targets, or for none if the source is linked to it."""
        linked = LinkRows.of(self._data).excluded(Examples(sources[None]), allows_repeats=False)
        log_counts = -np.log(len(rivals) * self._chances[rivals], dtype=np.float32)
        return log_counts - 100 * linked[:, rivals].astype(np.float32).toarray()
