"""Scoring pairs, and recommending links, with a trained model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph.graph import Relation
from vicinal.modelfile import SavedModel
from vicinal.models import GAE, VGAE
from vicinal.models.links import LinkNetwork
from vicinal.models.spec import build_backbone
from vicinal.notes import Notes, count
from vicinal.ops import edge_dot
from vicinal.options import Architecture, Layout
from vicinal.tables.network import Network
from vicinal.tables.nodes import keys_of
from vicinal.tables.reading import read_table
from vicinal.tables.roles import edge_ends, with_first_row_restored
from vicinal.tasks.heuristics import NUM_PAIR_FEATURES, Neighbourhoods, Similarity
from vicinal.tasks.inputs import GraphEncoder, node_embeddings
from vicinal.tasks.job import Query
from vicinal.tasks.metrics import Array
from vicinal.tasks.pairs import PairSpace, key_columns
from vicinal.tasks.wiring import GraphInputs, adjacency_of, floats

AUTOENCODERS = {"gae": GAE, "vgae": VGAE}
_PAIRS_AT_ONCE = 1 << 16
_CELLS_AT_ONCE = 1 << 22
_MAX_DECODED_PAIRS = 10_000_000
_SHORTLIST = 100


def build_link_network(
    options: Architecture, in_channels: int, edge_channels: Any, ordered: bool, samples: int | None
) -> nn.Module:
    if kind := AUTOENCODERS.get(options.model):
        widths = in_channels, options.hidden, options.latent
        return kind(*widths, dropout=options.dropout, loss=options.loss, samples=samples)
    backbone = build_backbone(options, in_channels, options.hidden, edge_channels)
    features = NUM_PAIR_FEATURES * options.pair_features
    return LinkNetwork(backbone, options.hidden, features, options.decoder, ordered)


@dataclass(frozen=True)
class Scorer:
    """Scores pairs of one relation, on one graph."""

    inputs: GraphInputs
    relation: Relation
    space: PairSpace
    similarity: Similarity | None  # None if the decoder takes no pair features

    @classmethod
    def of(
        cls,
        tables: Network,
        encoder: GraphEncoder,
        relation: Relation,
        options: Architecture,
        device: torch.device,
        notes: Notes,
    ) -> "Scorer":
        inputs = encoder.encode(tables, options, device, notes)
        space, similarity = PairSpace.of(tables, relation, encoder.relations[0].directed), None
        if options.pair_features and options.model not in AUTOENCODERS:
            (node,) = (each for each in encoder.nodes if each.name == relation.source)
            own = node.columns.encode(tables.nodes[node.name].table, Notes(quiet=True))
            similarity = Similarity(own if space.one_type else None)
        return cls(inputs, relation, space, similarity)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self.inputs.merged)

    def among_all(self, a: Array, b: Array) -> tuple[Array, Array]:
        starts = self.inputs.starts
        return a + starts[self.relation.source], b + starts[self.relation.destination]

    def ends(self, network: nn.Module) -> tuple[Tensor, Tensor]:
        """A vector for each source, and one for each target."""
        if isinstance(network, LinkNetwork):
            s, t = network.ends(self.inputs.through(network.backbone))
        else:
            s = t = self.inputs.through(network)
        rows_of = self.inputs.rows_of
        return s[rows_of(self.relation.source)], t[rows_of(self.relation.destination)]

    def logits(self, network: nn.Module, ends: tuple[Tensor, Tensor], pairs: Array) -> Tensor:
        (s, t), parts = ends, []
        for part in np.split(pairs, range(_PAIRS_AT_ONCE, len(pairs), _PAIRS_AT_ONCE)):
            a, b = self.space.ends(part)
            arcs = adjacency_of(a, b, (len(t), len(s)), s.device)
            if isinstance(network, LinkNetwork):
                parts.append(network.decode(s, t, arcs, floats(self._features(a, b), s.device)))
            else:
                parts.append(edge_dot(s, t, arcs))
        return torch.cat(parts)

    def _features(self, a: Array, b: Array) -> Array:
        if self.similarity is None:
            return np.empty((len(a), 0))
        u, v = self.among_all(a, b)
        return self.neighbourhoods.features(u, v, self.space.ordered, self.similarity(a, b))


class LinkModel:
    def __init__(self, saved: SavedModel) -> None:
        manifest = saved.manifest
        self.architecture = Architecture(**manifest["architecture"])
        self.encoder, self.relation = (
            GraphEncoder.from_data(manifest),
            Relation(*manifest["relation"]),
        )
        self.network = build_link_network(self.architecture, **manifest["channels"]).eval()
        self.network.load_state_dict(saved.tensors)

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        tables = self.encoder.read(query)
        a, b = (edges := tables.edges[self.relation]).sources, edges.targets
        if query.pairs is not None:
            tables, a, b = self._with_pairs(tables, query)
        scorer = self._scorer(tables, query)
        ends = scorer.ends(self.network)
        if query.top is None:
            logits = scorer.logits(self.network, ends, scorer.space.numbers(a, b))
            yield pl.DataFrame(link_columns(tables, self.relation, a, b, logits))
            return
        for sources, targets, logits, rank in self._best(scorer, ends, a, b, query):
            columns = link_columns(tables, self.relation, sources, targets, logits)
            yield pl.DataFrame([*columns, pl.Series("rank", rank)])

    def embed(self, query: Query) -> Iterator[pl.DataFrame]:
        tables = self.encoder.read(query)
        encoder = getattr(self.network, "backbone", self.network)
        yield node_embeddings(tables, self._scorer(tables, query).inputs.through(encoder))

    def _scorer(self, tables: Network, query: Query) -> Scorer:
        self.network.to(query.device)
        return Scorer.of(
            tables, self.encoder, self.relation, self.architecture, query.device, query.notes
        )

    def _with_pairs(self, tables: Network, query: Query) -> tuple[Network, Array, Array]:
        types, used = self.relation[::2], tables.edges[self.relation].layout
        pairs = read_table(query.pairs, "pairs", query.layout.encoding, query.notes)
        known = [tables.nodes[name].keys for name in types]
        pairs = with_first_row_restored(pairs, known, Layout(), query.notes)
        keys = [keys_of(pairs, column) for column in edge_ends(pairs, Layout(), used, types)]
        before = sum(tables.sizes.values())
        for name, each in zip(types, keys, strict=True):
            tables = tables.including(name, each.unique(maintain_order=True))
        if added := sum(tables.sizes.values()) - before:
            query.notes.warn(f"{pairs.name} names {count(added, 'node')} with no row and no edge.")
        a, b = (
            tables.nodes[t].numbers(each).to_numpy() for t, each in zip(types, keys, strict=True)
        )
        return tables, a, b

    def _best(
        self, scorer: Scorer, ends: tuple[Tensor, Tensor], a: Array, b: Array, query: Query
    ) -> Iterator[tuple[Array, Array, Tensor, Array]]:
        """Each source's `top` targets that it has no link with, a block of sources at a time."""
        (s, t), space, top = ends, scorer.space, int(query.top or 0)
        linked = sparse.csr_array((np.ones(len(a)), (a, b)), shape=space[:2])
        linked = linked if space.ordered else linked + linked.T
        linked = linked + sparse.eye_array(space.sources) if space.one_type else linked
        is_plain_dot = self.architecture.model in AUTOENCODERS
        is_small = space.sources * space.targets <= _MAX_DECODED_PAIRS
        listed = top if is_plain_dot else space.targets if is_small else max(_SHORTLIST, 2 * top)
        if not (is_plain_dot or is_small):
            query.notes.say(f"Scoring each node's {listed} most alike and {listed} nearest others.")

        block = max(_CELLS_AT_ONCE // space.targets, 1)
        for rows in np.split(np.arange(space.sources), range(block, space.sources, block)):
            views = [(s[rows] @ t.T).cpu()]
            if not (is_plain_dot or is_small):
                near = scorer.neighbourhoods.nearness(scorer.among_all(rows, rows)[0])
                views.append(
                    floats(
                        near[:, scorer.inputs.rows_of(self.relation.destination)].toarray(), "cpu"
                    )
                )
            taken, chosen = linked[rows].nonzero(), torch.zeros(views[0].shape, dtype=torch.bool)
            for view in views:
                view[taken] = -torch.inf
                chosen.scatter_(
                    1, view.topk(min(listed, space.targets), sorted=False).indices, True
                )
            chosen[taken] = False
            u, v = chosen.nonzero().numpy().T
            logits = scorer.logits(self.network, ends, rows[u] * space.targets + v).cpu()
            order = np.lexsort([-logits.numpy(), u])
            rank = 1 + np.arange(len(u)) - np.searchsorted(u, u)
            kept = order[rank <= top]
            yield rows[u[kept]], v[kept], logits[kept], rank[rank <= top]


def link_columns(
    tables: Network, relation: Relation, a: Array, b: Array, logits: Tensor
) -> list[pl.Series]:
    if not bool(logits.isfinite().all()):
        raise InputError("The network's outputs overflowed. Check for extreme weights or features.")
    probability = pl.Series("probability", logits.cpu().double().sigmoid().numpy())
    prediction = (probability > 0.5).cast(pl.Int64).alias("prediction")
    return [*key_columns(tables, relation, a, b), prediction, probability]
