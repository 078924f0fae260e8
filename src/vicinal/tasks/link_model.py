"""Scoring pairs, and recommending links, with a trained model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor, nn

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.nodes import keys_of
from vicinal.data.pairs import PairSpace, key_columns
from vicinal.data.targets import Targets
from vicinal.graph.graph import Relation
from vicinal.io.graphs.roles import edge_ends, with_first_row_restored
from vicinal.io.reading import read_table
from vicinal.modelfile import SavedModel
from vicinal.models import GAE, VGAE
from vicinal.models.layerwise import by_rows
from vicinal.models.links import LinkNetwork
from vicinal.models.spec import build_backbone
from vicinal.notes import Notes, count
from vicinal.ops import edge_dot
from vicinal.options import BASELINES, Architecture, ColumnRoles
from vicinal.tasks.blend import Blend, require_network
from vicinal.tasks.heuristics import NUM_PAIR_FEATURES, Neighbourhoods, Similarity
from vicinal.tasks.inputs import GraphEncoder, Scene, columns_from_data, node_embeddings
from vicinal.tasks.job import Query, in_parts
from vicinal.tasks.wiring import GraphInputs, adjacency_of, floats

AUTOENCODERS = {"gae": GAE, "vgae": VGAE}
_PAIRS_AT_ONCE = 1 << 16
_CELLS_AT_ONCE = 1 << 22
_MAX_DECODED_PAIRS = 10_000_000
_SHORTLIST = 100


class Heuristic(nn.Module):
    """logit = slope · log(1 + score / unit) + intercept."""

    line: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.register_buffer("line", torch.tensor([1.0, 1.0, -1.0], dtype=torch.float64))

    def forward(self, score: Array) -> Tensor:
        unit, slope, intercept = self.line.cpu()
        return (slope * (torch.from_numpy(score) / unit).log1p() + intercept).float()


def build_link_network(
    options: Architecture, in_channels: int, edge_channels: Any, ordered: bool, samples: int | None
) -> nn.Module:
    if options.model in BASELINES:
        return Heuristic(options.model)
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
        scene: Scene,
        encoder: GraphEncoder,
        relation: Relation,
        options: Architecture,
        device: torch.device,
        notes: Notes,
    ) -> "Scorer":
        inputs = encoder.encode(scene, options, device, notes)
        space, similarity = (
            PairSpace.of(scene.tables, relation, encoder.relations[0].directed),
            None,
        )
        if options.pair_features and options.model not in (*AUTOENCODERS, *BASELINES):
            similarity = Similarity(scene.features[relation.source] if space.one_type else None)
        return cls(inputs, relation, space, similarity)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self.inputs.merged)

    def among_all(self, a: Array, b: Array) -> tuple[Array, Array]:
        starts = self.inputs.starts
        return a + starts[self.relation.source], b + starts[self.relation.destination]

    def ends(self, network: nn.Module) -> tuple[Tensor, Tensor]:
        """A vector for each source, and one for each target."""
        if isinstance(network, LinkNetwork) and self.inputs.in_parts:
            h, device = self.inputs.outputs(network.backbone), network.f.output.weight.device
            s = t = by_rows(lambda part: network.ends(part)[0], h, device=device).to(device)
            if network.roles:
                t = by_rows(lambda part: network.ends(part)[1], h, device=device).to(device)
        elif isinstance(network, LinkNetwork):
            s, t = network.ends(self.inputs.outputs(network.backbone))
        elif isinstance(network, Heuristic):  # so that the popular count as the most alike
            s = t = self.inputs.merged.in_degree[:, None].float()
        else:
            s = t = self.inputs.through(network)
        rows_of = self.inputs.rows_of
        return s[rows_of(self.relation.source)], t[rows_of(self.relation.destination)]

    def logits(self, network: nn.Module, ends: tuple[Tensor, Tensor], pairs: Array) -> Tensor:
        s, t = ends
        if len(pairs) > _PAIRS_AT_ONCE and (pairs[1:] < pairs[:-1]).any():
            # Paths are counted once for each source in a part, so its pairs should share one.
            order = pairs.argsort()
            logits = self.logits(network, ends, pairs[order])
            return torch.empty_like(logits).index_put((torch.from_numpy(order),), logits)

        def part(rows: slice) -> Tensor:
            if isinstance(network, Heuristic):
                return network(self.heuristic(network.name, pairs[rows]))
            a, b = self.space.ends(pairs[rows])
            arcs = adjacency_of(a, b, (len(t), len(s)), s.device)
            if isinstance(network, LinkNetwork):
                return network.decode(s, t, arcs, floats(self.features(a, b), s.device))
            return edge_dot(s, t, arcs)

        parts = [slice(k, k + _PAIRS_AT_ONCE) for k in range(0, max(len(pairs), 1), _PAIRS_AT_ONCE)]
        if torch.is_grad_enabled():
            return torch.cat(list(map(part, parts)))
        return torch.cat(list(scratch.map_parts(lambda rows: part(rows).cpu(), parts)))

    def heuristic(self, name: str, pairs: Array) -> Array:
        return self.neighbourhoods.score(
            name, *self.among_all(*self.space.ends(pairs)), self.space.one_type
        )

    def features(self, a: Array, b: Array) -> Array:
        if self.similarity is None:
            return np.empty((len(a), 0))
        u, v = self.among_all(a, b)
        return self.neighbourhoods.features(u, v, self.space.ordered, self.similarity(a, b))


class LinkMember:
    def __init__(self, saved: SavedModel) -> None:
        self.architecture = Architecture(**saved.manifest["architecture"])
        self.encoder = GraphEncoder.from_data(saved.manifest)
        self.network = build_link_network(self.architecture, **saved.manifest["channels"]).eval()
        self.network.load_state_dict(saved.tensors)

    def scorer(self, scene: Scene, relation: Relation, query: Query) -> Scorer:
        self.network.to(query.device)
        return Scorer.of(
            scene, self.encoder, relation, self.architecture, query.device, query.notes
        )


def as_outputs(logits: Tensor) -> Tensor:
    """Those of the classes 0 and 1."""
    return torch.stack([torch.zeros_like(logits), logits], dim=1).cpu()


class LinkModel:
    def __init__(self, saved: SavedModel) -> None:
        self.blend, self.relation = Blend(saved, LinkMember), Relation(*saved.manifest["relation"])
        self._columns = columns_from_data(saved.manifest)

    def read(self, query: Query) -> tuple[Scene, Array, Array]:
        """With the pairs that are asked about, or else the edges."""
        used = [name for member in self.blend for name in member.encoder.edge_columns]
        tables = self.blend.lead.encoder.read(query, self._columns, used)
        a, b = (edges := tables.edges[self.relation]).sources, edges.targets
        if query.pairs is not None:
            tables, a, b = self._with_pairs(tables, query)
        return Scene.of(tables, self._columns, query.notes), a, b

    def scoring(self, scene: Scene, query: Query) -> Callable[[Array, Array], Tensor]:
        """Outputs for any pairs, with the nodes' vectors computed once."""

        @cache
        def ready(member: LinkMember) -> tuple[Scorer, tuple[Tensor, Tensor]]:
            return (scorer := member.scorer(scene, self.relation, query)), scorer.ends(
                member.network
            )

        def outputs(member: LinkMember, a: Array, b: Array) -> Tensor:
            scorer, ends = ready(member)
            return as_outputs(scorer.logits(member.network, ends, scorer.space.numbers(a, b)))

        return lambda a, b: self.blend.outputs(lambda member: outputs(member, a, b))

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        scene, a, b = self.read(query)
        score, keys = self.scoring(scene, query), (scene.tables, self.relation)
        if query.top is None:
            every, targets = score(a, b), self.blend.targets
            yield from in_parts(lambda k: link_columns(*keys, a[k], b[k], targets, every[k]), every)
            return
        for u, v in self._shortlists(scene, a, b, query):
            outputs = score(u, v)
            order = np.lexsort([-outputs[:, 1].numpy(), u])
            rank = 1 + np.arange(len(u)) - np.searchsorted(u, u)
            kept = order[rank <= query.top]
            columns = link_columns(*keys, u[kept], v[kept], self.blend.targets, outputs[kept])
            yield pl.DataFrame([*columns, pl.Series("rank", rank[rank <= query.top])])

    def embed(self, query: Query) -> Iterator[pl.DataFrame]:
        (scene, *_), lead = self.read(query), self.blend.lead
        require_network(lead.architecture)
        inputs = lead.scorer(scene, self.relation, query).inputs
        return node_embeddings(
            scene.tables, inputs.outputs(getattr(lead.network, "backbone", lead.network))
        )

    def _with_pairs(self, tables: Dataset, query: Query) -> tuple[Dataset, Array, Array]:
        types, used = self.relation[::2], tables.edges[self.relation].roles
        pairs = read_table(query.pairs, "pairs", query.roles.encoding, query.notes)
        known = [tables.nodes[name].keys for name in types]
        pairs = with_first_row_restored(pairs, known, ColumnRoles(), query.notes)
        keys = [keys_of(pairs, column) for column in edge_ends(pairs, ColumnRoles(), used, types)]
        before = sum(tables.sizes.values())
        for name, each in zip(types, keys, strict=True):
            tables = tables.including(name, each.unique(maintain_order=True))
        if added := sum(tables.sizes.values()) - before:
            query.notes.warn(f"{pairs.name} names {count(added, 'node')} with no row and no edge.")
        a, b = (
            tables.nodes[t].numbers(each).to_numpy() for t, each in zip(types, keys, strict=True)
        )
        return tables, a, b

    def _shortlists(
        self, scene: Scene, a: Array, b: Array, query: Query
    ) -> Iterator[tuple[Array, Array]]:
        """The unlinked pairs that may be among a source's `top`, a block of sources at a time."""
        lead, top = self.blend.lead, int(query.top or 0)
        scorer = lead.scorer(scene, self.relation, query)
        (s, t), space = scorer.ends(lead.network), scorer.space
        linked = sparse.csr_array((np.ones(len(a)), (a, b)), shape=space[:2])
        linked = linked if space.ordered else linked + linked.T
        linked = linked + sparse.eye_array(space.sources) if space.one_type else linked
        is_plain_dot = lead.architecture.model in AUTOENCODERS and len(self.blend.members) == 1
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
            yield rows[u], v


def link_columns(
    tables: Dataset, relation: Relation, a: Array, b: Array, targets: Targets, outputs: Tensor
) -> list[pl.Series]:
    probability = pl.Series("probability", targets.estimates(outputs)[0][:, 1])
    prediction = (probability > 0.5).cast(pl.Int64).alias("prediction")
    return [*key_columns(tables, relation, a, b), prediction, probability]
