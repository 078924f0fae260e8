"""A network that scores pairs of nodes. It learns by finding links that were hidden from it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from vicinal import scratch
from vicinal.arrays import Array, distinct
from vicinal.data.examples import Examples
from vicinal.estimators.backbones import build_backbone
from vicinal.estimators.link_validation import STOPPING_MEASURE, LinkValidation
from vicinal.estimators.network import Network
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_inputs import GraphInputs, PairHider
from vicinal.features.matrices import as_floats
from vicinal.features.negatives import Rivals
from vicinal.features.paths import NUM_PAIR_FEATURES, Paths, by_busier_end, pair_features
from vicinal.features.screens import Screen, general_screens
from vicinal.graph import Adjacency
from vicinal.models.layerwise import by_rows
from vicinal.models.links import LinkDecoder, binary_loss, sampled_softmax_losses
from vicinal.ops import edge_dot
from vicinal.settings import Settings
from vicinal.store.records import Shape
from vicinal.training import Objective, Run, numpy_random
from vicinal.training.loaders import Batch, loader_for

MOST_LINKS_PER_EPOCH = 1 << 15
_SHARE_HIDDEN = 0.1  # At most this share of the links is hidden from any one step.
_NON_LINKS_PER_LINK = 2
_RIVALS_PER_LINK = 4
_PAIRS_PER_LINK = [1, _RIVALS_PER_LINK, _NON_LINKS_PER_LINK]
_FOR_RANKING_LOSS = 0.3
_VALIDATED_PAIRS = 12_000
_PAIRS_AT_ONCE = 1 << 16


def link_outputs(logits: Tensor) -> Tensor:
    """Turn each pair's logit into the outputs of two classes: no link, and link."""
    return torch.stack([torch.zeros_like(logits), logits], dim=1)


def dot_products(h: Tensor, pairs: Array) -> Tensor:
    """`pairs` are rows of `h`."""
    sources, targets = torch.from_numpy(pairs).to(h.device)
    return edge_dot(h, h, Adjacency(sources, targets, (len(h), len(h))))


def vector_screen(data: EncodedTables, s: Tensor, t: Tensor) -> Screen:
    """Screen by s_u · t_v. Both have a row for each node, by its global number."""
    of_sources, of_targets = map(data.dataset.rows_of, data.subject.seed_types)

    def screen(queries: Examples) -> Array:
        sources = torch.tensor(queries.seeds[0], dtype=torch.int64)
        return (s[of_sources][sources] @ t[of_targets].T).numpy(force=True)

    return screen


class LinkNetwork(Network):
    stopping_measure = STOPPING_MEASURE

    @property
    def reach(self) -> int | None:
        reach = self.encoder.reach(self.settings)
        # Paths between a pair are weighed by the degrees of the nodes on them.
        return max(reach, 2) if reach is not None and self.settings.pair_features else reach

    def encode(self, data: EncodedTables, run: Run) -> GraphInputs:
        return self.encode_graph(data, run)

    def measure(self, data: EncodedTables, inputs: GraphInputs, examples: Examples) -> Shape:
        return {
            "in_channels": inputs.in_channels,
            "edge_channels": inputs.edge_channels,
            "ordered": data.subject.pair_space(data.dataset).is_ordered,
        }

    def build(self, settings: Settings) -> nn.Module:
        shape = self.shape
        width = settings.hidden
        backbone = build_backbone(settings, shape["in_channels"], width, shape["edge_channels"])
        features = NUM_PAIR_FEATURES if settings.pair_features else 0
        return LinkDecoder(backbone, width, features, settings.decoder, shape["ordered"])

    def objective(
        self, data: EncodedTables, examples: Examples, validation: Examples, run: Run
    ) -> Objective:
        return LinkObjective(self, data, examples, validation, run)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        s, t = self.pair_vectors(data, run)
        order = by_busier_end(data.global_seeds(examples))

        def part(start: int) -> Tensor:
            own = examples.take(order[start : start + _PAIRS_AT_ONCE])
            sources, targets = torch.from_numpy(data.global_seeds(own)).to(s.device)
            pairs = Adjacency(sources, targets, (len(t), len(s)))
            features = as_floats(self.describe_pairs(data, own), s.device)
            return self.module.decode(s, t, pairs, features).cpu()

        logits = torch.empty(len(examples))
        starts = range(0, max(len(examples), 1), _PAIRS_AT_ONCE)
        logits[order] = torch.cat(list(scratch.map_parts(part, starts)))
        return link_outputs(logits)

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        by_vectors = vector_screen(data, *self.pair_vectors(data, run))
        first, *others = super().screens(data, run)
        return [first, by_vectors, *others]

    def pair_vectors(self, data: EncodedTables, run: Run) -> Tensor:
        """Return [2, nodes, width]: the vectors of the nodes as sources, and as targets."""
        return self.once_for_module(data, lambda: self._compute_pair_vectors(data, run))

    def embed(self, data: EncodedTables, run: Run) -> Tensor:
        return self.inputs(data, run).outputs(self.ready(run).backbone)

    def embed_examples(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        s, t = self.pair_vectors(data, run)
        sources, targets = data.global_seeds(examples)
        return s[sources] * t[targets]

    def describe_pairs(
        self, data: EncodedTables, examples: Examples, paths: Paths | None = None
    ) -> Array:
        if not self.settings.pair_features:
            return np.empty((len(examples), 0))
        return pair_features(data, paths or Paths.of(data), examples, self.encoder.hub_degree)

    def _compute_pair_vectors(self, data: EncodedTables, run: Run) -> Tensor:
        module = self.ready(run)
        h = self.embed(data, run)
        if not self.inputs(data, run).is_in_parts:
            return torch.stack(module.ends(h))
        side_by_side = by_rows(lambda part: torch.cat(module.ends(part), 1), h, device=run.device)
        return side_by_side.to(run.device).unflatten(1, (2, -1)).transpose(0, 1).contiguous()


class LinkObjective:
    """Each step hides some links, in every relation, and learns to find them.

    A link is to rank above its source's other targets, and to differ from any non-links.
    """

    def __init__(
        self,
        estimator: LinkNetwork,
        data: EncodedTables,
        links: Examples,
        validation: Examples,
        run: Run,
    ) -> None:
        self._estimator = estimator
        self._data = data
        self._run = run
        self._space = data.subject.pair_space(data.dataset)
        self._links = distinct(self._space.numbers(links.seeds))
        pairs = Examples(self._space.pairs(self._links))
        # Links that run both ways between two nodes are hidden together.
        self._identities, self._identity_of_link = np.unique(
            data.identities(pairs), return_inverse=True
        )
        self._hideable = distinct(self._identity_of_link[~self._space.is_loop(pairs.seeds)])

        inputs = estimator.inputs(data, run)
        self._loader = loader_for(inputs, estimator.settings, run.device)
        self._hider = None
        if not inputs.is_in_parts:
            self._hider = PairHider(inputs, self._identities, list(data.dataset.edges))
        self._rivals = Rivals(data, self._links)
        held_out = LinkValidation.of(data, validation, estimator.targets.metric)
        sample = validation.take(self._loader.validation_rows(len(validation)))
        screens = general_screens(data, estimator.settings.spec.uses_graph)
        self._validation = replace(held_out, pairs=sample).on_shortlists(screens, _VALIDATED_PAIRS)
        self._validation_features = estimator.describe_pairs(data, self._validation.examples)

    def training_losses(self, network: LinkDecoder) -> Iterator[Tensor]:
        random = numpy_random()
        per_step = int(np.clip(round(_SHARE_HIDDEN * len(self._hideable)), 1, MOST_LINKS_PER_EPOCH))
        per_epoch = per_step if self._hider else min(len(self._hideable), MOST_LINKS_PER_EPOCH)
        is_hidden = np.zeros(len(self._identities), bool)
        is_hidden[random.choice(self._hideable, per_epoch, replace=False)] = True
        links = self._links[is_hidden[self._identity_of_link]]

        settings = self._estimator.settings
        paths = None
        if self._hider:  # The whole graph is taken in one step, without any of the epoch's links.
            inputs = self._hider.without(is_hidden)
            paths = Paths(inputs.merged.edge_index().numpy(force=True), inputs.dataset.num_nodes)
        pairs, log_counts = self._with_negatives(links, paths, random)
        examples = Examples(pairs.reshape(2, -1))
        seeds = self._data.global_seeds(examples).reshape(pairs.shape)
        if self._hider:
            batches = loader_for(inputs, settings, self._run.device).batches(seeds)
        else:
            batches = self._loader.batches(seeds, per_step, hidden_pairs=seeds[:, :, 0])
        features = self._estimator.describe_pairs(self._data, examples, paths)
        features = features.reshape(*pairs.shape[1:], features.shape[1])
        for batch in batches:
            logits = _logits(network, batch, features)
            of_links, of_rivals, of_non_links = logits.split(_PAIRS_PER_LINK, dim=1)
            of_rivals = of_rivals + as_floats(log_counts[batch.share.rows], logits.device)
            ranking = sampled_softmax_losses(of_links, of_rivals).mean()
            loss = binary_loss(of_links, of_non_links) + _FOR_RANKING_LOSS * ranking
            yield batch.share.weighted(loss)

    def validation_loss(self, network: LinkDecoder) -> float | None:
        if len(self._validation.pairs) == 0:
            return None
        logits = self._loader.evaluate(
            self._data.global_seeds(self._validation.examples),
            lambda batch: _logits(network, batch, self._validation_features),
        )
        return self._validation.error(logits.numpy(force=True))

    def _with_negatives(
        self, links: Array, paths: Paths | None, random: Generator
    ) -> tuple[Array, Array]:
        """Return [2, links, pairs]: each link, its rivals and its non-links, and the log counts."""
        space = self._space
        ends = space.pairs(links)
        if not space.is_ordered:
            ends = np.where(random.random(len(links)) < 0.5, ends, ends[::-1])
        walked = paths if self._estimator.settings.spec.uses_graph else None
        targets, log_counts = self._rivals.draw(ends[0], _RIVALS_PER_LINK, walked, random)
        rivals = np.stack(np.broadcast_arrays(ends[0, :, None], targets))
        non_links = space.non_links(_NON_LINKS_PER_LINK * len(links), self._links, random)
        non_links = space.pairs(np.resize(non_links, (len(links), _NON_LINKS_PER_LINK)))
        return np.concatenate([ends[:, :, None], rivals, non_links], axis=2), log_counts


def _logits(network: LinkDecoder, batch: Batch, features: Array) -> Tensor:
    s, t = network.ends(batch.apply(network.backbone))
    sources, targets = batch.index
    pairs = Adjacency(sources.flatten(), targets.flatten(), (len(t), len(s)))
    own_features = as_floats(features[batch.share.rows], s.device).flatten(0, -2)
    return network.decode(s, t, pairs, own_features).view(sources.shape)
