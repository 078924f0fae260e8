"""ComplEx, with or without a relational encoder, trained against all the entities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import dropout

from vicinal.arrays import Array, distinct
from vicinal.data.examples import Examples
from vicinal.data.nodes import numbers_among
from vicinal.data.rankings import Asked
from vicinal.data.triples import RelationCodes
from vicinal.estimators.heuristics import logistic_line
from vicinal.estimators.link_network import link_outputs
from vicinal.estimators.link_validation import STOPPING_MEASURE, LinkValidation
from vicinal.estimators.network import Network
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import EncodedTables
from vicinal.features.link_rows import from_each_end, links_of
from vicinal.features.matrices import as_network_input
from vicinal.features.screens import Screen
from vicinal.graph import Adjacency
from vicinal.models.triples import ComplEx, TripleGraph, cubed_norms
from vicinal.notes import Notes
from vicinal.ops import edge_dot
from vicinal.ops.features import Features
from vicinal.settings import Settings
from vicinal.store.checking import checked
from vicinal.store.records import Shape, State, TripleEncoderRecord
from vicinal.training import History, Objective, Run


class TripleInputs(NamedTuple):
    ids: Tensor  # These are the model's numbers for the data's entities.
    codes: Tensor  # These are the model's codes for the data's.
    x: Features
    graph: TripleGraph | None  # With times there is none, since it would hold later triples.


@dataclass(frozen=True)
class TripleEncoder:
    """The entities and the relations that have learnt vectors."""

    entities: list[str]
    relations: list[str]
    columns_by_table: ClassVar[dict[str, ColumnEncoders]] = {}

    @classmethod
    def fit(cls, data: EncodedTables, train: Examples, settings: Settings, notes: Notes) -> Self:
        assert train.relation is not None
        entities = _keys(data).gather(distinct(train.seeds.ravel()))
        return cls(
            entities.to_list(), _relations(data).names_of(distinct(train.relation)).to_list()
        )

    def encode(self, data: EncodedTables, device: torch.device) -> TripleInputs:
        ids = numbers_among(_keys(data), pl.Series(self.entities, dtype=pl.String))
        codes = torch.tensor(_relations(data).codes_among(self.relations), device=device)
        x = as_network_input(data.features[data.subject.seed_types[0]], device)
        graph = None if data.clock else _graph_of(data, links_of(data), codes)
        return TripleInputs(torch.tensor(ids, device=device), codes, x, graph)

    def state(self) -> TripleEncoderRecord:
        return {"entities": self.entities, "relations": self.relations}

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(TripleEncoderRecord, state)
        return cls(record["entities"], record["relations"])


class ComplExModel(Network):
    encoder_class = TripleEncoder
    stopping_measure = STOPPING_MEASURE
    has_encoder: ClassVar[bool] = False
    _earlier_line: Tensor | None = None

    def take_choices(self, earlier: Self) -> None:
        self._earlier_line = earlier.module.line

    @torch.no_grad()
    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        history = super().fit(data, train, validation, run)
        if len(validation):
            scores = _scores(self.module, self.embed(data, run), self.inputs(data, run), validation)
            line = logistic_line(scores.numpy(force=True), validation.truth[:, 0])
            self.module.line.copy_(torch.tensor(line))
        elif self._earlier_line is not None:
            self.module.line.copy_(self._earlier_line)
        return history

    def encode(self, data: EncodedTables, run: Run) -> TripleInputs:
        return self.encoder.encode(data, run.device)

    def measure(self, data: EncodedTables, inputs: TripleInputs, examples: Examples) -> Shape:
        return {"in_channels": inputs.x.shape[1], "edge_channels": None}

    def build(self, settings: Settings) -> nn.Module:
        sizes = len(self.encoder.entities), len(self.encoder.relations)
        return ComplEx(*sizes, self.shape["in_channels"], settings.hidden, self.has_encoder)

    def objective(
        self, data: EncodedTables, examples: Examples, validation: Examples, run: Run
    ) -> Objective:
        inputs = self.inputs(data, run)
        held_out = LinkValidation.of(data, validation, self.targets.metric)
        return _Objective(inputs, _graph_of(data, examples, inputs.codes), held_out, self.settings)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        module = self.ready(run)
        slope, intercept = module.line
        scores = _scores(module, self.embed(data, run), self.inputs(data, run), examples)
        return link_outputs(slope * scores + intercept).cpu()

    def embed(self, data: EncodedTables, run: Run) -> Tensor:
        module = self.ready(run)
        ids, _, x, graph = self.inputs(data, run)
        return data.derive((module, "vectors"), lambda: module(ids, x, graph).detach())

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        return [partial(_screen, self.ready(run), self.embed(data, run), self.inputs(data, run))]

    def ranks_by_first_screen(self, data: EncodedTables) -> bool:
        return True


class CompGCNModel(ComplExModel):
    has_encoder = True


class _Objective:
    """Each triple's tail is to be found among all the entities, and so is its head."""

    def __init__(
        self,
        inputs: TripleInputs,
        graph: TripleGraph,
        validation: LinkValidation,
        settings: Settings,
    ) -> None:
        self._inputs = inputs
        self._graph = graph
        self._validation = validation
        self._settings = settings
        queries, tails = graph.to_tails.edge_index().numpy(force=True)
        shape = len(graph.heads), len(inputs.ids)
        self._answers = sparse.csr_array((np.ones(len(tails)), (queries, tails)), shape)
        heads = graph.heads.numpy(force=True)[queries]
        _, self._pair_of_arc = np.unique(
            np.minimum(heads, tails) * shape[1] + np.maximum(heads, tails), return_inverse=True
        )
        self._query_of_arc = queries

    def training_losses(self, network: ComplEx) -> Iterator[Tensor]:
        settings = self._settings
        ids, _, x, _ = self._inputs
        graph = self._graph
        batches = torch.randperm(len(graph.heads)).split(settings.batch_size)
        for batch in batches:
            rows, tails = map(torch.tensor, self._answers[batch.numpy()].nonzero())
            rows = rows.long().to(ids.device)
            tails = tails.long().to(ids.device)
            heads = graph.heads[batch]
            codes = graph.codes[batch]
            e = network(ids, x, self._without(batch.numpy()) if network.messages else None)
            scores = dropout(network.queries(e, heads, codes), settings.dropout) @ e.T
            # A query is scored once, for all of its triples.
            losses = scores.logsumexp(1)[rows] - scores[rows, tails]
            of_entities = cubed_norms(e)
            of_queries = of_entities[heads] + cubed_norms(network.weights(codes))
            losses = losses + (settings.penalty or 0) * (of_queries[rows] + of_entities[tails])
            yield losses.sum() * len(batches) / self._answers.nnz

    def validation_loss(self, network: ComplEx) -> float | None:
        pairs = self._validation.pairs
        if len(pairs) == 0:
            return None
        inputs = self._inputs
        e = network(inputs.ids, inputs.x, inputs.graph)
        logits = _scores(network, e, inputs, pairs).numpy(force=True)
        return self._validation.error_by_screen(logits, partial(_screen, network, e, inputs))

    def _without(self, queries: Array) -> TripleGraph:
        """The encoder must not see the pairs of entities that it is to find."""
        is_hidden = np.zeros(self._pair_of_arc.max() + 1, bool)
        is_hidden[self._pair_of_arc[np.isin(self._query_of_arc, queries)]] = True
        arcs = self._graph.to_tails
        kept = torch.from_numpy(np.flatnonzero(~is_hidden[self._pair_of_arc])).to(arcs.device)
        visible = Adjacency(arcs.sources[kept], arcs.destinations[kept], arcs.shape)
        return self._graph._replace(to_tails=visible)


def _graph_of(data: EncodedTables, triples: Examples, codes: Tensor) -> TripleGraph:
    """Leave out repeats, and the relations that the model does not know."""
    asked = Asked.of(replace(from_each_end(data, triples), time=None))
    entities = data.dataset.num_nodes
    own_codes = codes[asked.queries.relation]
    is_known = (own_codes >= 0).numpy(force=True)[asked.rows]
    arcs = np.divmod(distinct((asked.rows * entities + asked.targets)[is_known]), entities)
    queries, tails = (torch.tensor(end, device=codes.device) for end in arcs)
    heads = torch.tensor(asked.queries.seeds[0], dtype=torch.int64, device=codes.device)
    return TripleGraph(heads, own_codes, Adjacency(queries, tails, (entities, len(heads))))


def _query_vectors(module: ComplEx, e: Tensor, inputs: TripleInputs, queries: Examples) -> Tensor:
    heads = torch.tensor(queries.seeds[0], dtype=torch.int64, device=e.device)
    return module.queries(e, heads, inputs.codes[queries.relation])


def _scores(module: ComplEx, e: Tensor, inputs: TripleInputs, triples: Examples) -> Tensor:
    asked = Asked.of(triples)
    q = _query_vectors(module, e, inputs, asked.queries)
    rows, tails = (torch.tensor(asked.in_given_order(each), device=e.device) for each in asked[2:])
    return edge_dot(e, q, Adjacency(tails, rows, (len(q), len(e))))


@torch.no_grad()
def _screen(module: ComplEx, e: Tensor, inputs: TripleInputs, queries: Examples) -> Array:
    return (_query_vectors(module, e, inputs, queries) @ e.T).numpy(force=True)


def _keys(data: EncodedTables) -> pl.Series:
    return data.dataset.nodes[data.subject.seed_types[0]].keys


def _relations(data: EncodedTables) -> RelationCodes:
    assert data.relations is not None
    return data.relations
