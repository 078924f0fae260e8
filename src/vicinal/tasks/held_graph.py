"""Holds one graph's tables, and answers from what was precomputed or from neighbourhoods."""

import gc
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from vicinal.data import additions as adding
from vicinal.data.additions import Additions
from vicinal.data.clock import tables_by_key
from vicinal.data.dataset import Dataset
from vicinal.data.profile import Observed
from vicinal.data.targets import Outputs
from vicinal.errors import InputError, quoted
from vicinal.estimators import Ensemble
from vicinal.features.encoded import EncodedTables
from vicinal.io.graphs.additions import AdditionsReader
from vicinal.notes import Notes
from vicinal.tasks.base import Query, Question
from vicinal.tasks.forms import HeldSample
from vicinal.tasks.graph_parts import GraphParts
from vicinal.tasks.holding import Holder

if TYPE_CHECKING:
    from vicinal.tasks.table_task import TableTask


class HeldGraph(Holder):
    """A query is answered in the first of these ways that gives the batch's result.

    1. If it leaves the graph as it is, from the encoded graph and all that was derived from it.
    2. If the model sees only a few hops, from the part of the graph around what is asked.
    3. From the whole graph with the query's rows, of which only those are encoded.
    """

    def __init__(
        self, task: "TableTask", ensemble: Ensemble, dataset: Dataset, notes: Notes
    ) -> None:
        self._task = task
        self._ensemble = ensemble
        self._subject = task.encoder.subject
        self._notes = notes
        self._dataset = adding.held(task.completed(dataset))
        self._is_precomputed = False
        self._outputs: Outputs | None = None
        self._suited = ensemble
        if task.has_lost_labels(self._dataset, ensemble.targets):
            self._suited = ensemble.for_another_graph(notes)
        # The dates of a mirror of the predicted edges depend on all of its rows.
        may_have_mirrors = self._subject.is_pairs and task.encoder.clock and len(dataset.edges) > 1
        self.hops = None if may_have_mirrors else self._suited.reach

    def precompute(self, query: Query) -> None:
        run = query.run
        data = self._data
        self._is_precomputed = True
        if not (self._subject.is_pairs or data.clock):
            self._outputs = self._suited.predict(data, self._subject.examples_in(data.dataset), run)
            data.forget()
        elif len(examples := self._task.usual_examples(data)):
            self._suited.predict(data, examples, run)
        if self.hops is not None:
            self._parts.precompute()
            return
        unbounded = (each.name for each in self._suited.members_without_reach)
        run.notes.say(
            f"The model needs the whole graph, because of {quoted(unbounded) or 'its relations'}. "
            "What is held is precomputed, but a call that changes the graph passes over all of it."
        )

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        task = self._task
        additions = self._read_additions(query)
        query = task.about_additions(task.with_pairs_seen(self._dataset, query), additions)
        if not task.is_changed_by(additions, self._ensemble.targets) and self._is_precomputed:
            asked = task.asked(self._dataset, query)
            if asked.dataset is self._dataset:
                yield from self._answer(
                    task.question_on(self._data, asked, query, self._ensemble), query
                )
                return
        if self._may_take_part(additions, query):
            query, named = task.named_nodes(self._dataset, query)
            task, dataset = self._parts.around(named, additions, self.hops or 0)
        else:
            dataset = adding.with_additions(self._dataset, additions)
        question = task.question(dataset, query, self._ensemble)
        try:
            yield from task.answer(question, query, self._ensemble)
        finally:
            question.data.forget()
            gc.collect(0)  # A graph and its caches refer to each other, so they would pile up.

    def with_tables(self, query: Query) -> Query:
        dataset = adding.with_additions(self._dataset, self._read_additions(query))
        return query._replace(already_read=dataset)

    def count_examples(self, has_top: bool) -> int:
        if has_top:
            return self._dataset.sizes[self._subject.seed_types[0]]
        return len(self._subject.rows_in(self._dataset))

    def sample(self) -> HeldSample:
        dataset = self._dataset
        ids = {name: nodes.ids[:2].to_list() for name, nodes in dataset.nodes.items()}
        time = dataset.latest_time if np.isfinite(dataset.latest_time) else None
        lists = (cells.name for t in dataset.tables for cells in t.frame if cells.dtype.is_nested())
        return HeldSample(ids, time, frozenset(lists))

    @cached_property
    def _data(self) -> EncodedTables:
        data = self._task.encoded(self._dataset, self._ensemble.targets, self._notes)
        # Every node is predicted once, but pairs are too many, so their folds are kept instead.
        return replace(data, keeps_folds=self._subject.is_pairs)

    @cached_property
    def _parts(self) -> GraphParts:
        task = self._task.for_parts(self._dataset, self._ensemble.targets, self._notes)
        return GraphParts(task, self._dataset)

    def _answer(self, question: Question, query: Query) -> Iterator[pl.DataFrame]:
        if self._outputs is None:
            return self._task.answer(question, query, self._ensemble)
        data, examples, _, kept = question
        outputs = self._outputs.take(examples.seeds[0])
        return self._task.frames(data, examples, self._suited.targets, outputs, kept=kept)

    def _read_additions(self, query: Query) -> Additions:
        sources = query.sources
        if sources.graphs is not None:
            raise InputError("This model takes --edges and --nodes, not --graphs.")
        encoder = self._task.encoder
        notes = query.run.notes
        reader = AdditionsReader(self._dataset, self._subject, encoder.clock, query.roles, notes)
        additions = reader.read(sources.nodes, sources.edges)
        self._task.check_rows(additions.rows, query, self._ensemble)
        if query.drift:
            query.drift.see(Observed(tables_by_key(additions.rows)))
        return additions

    def _may_take_part(self, additions: Additions, query: Query) -> bool:
        """A new label moves others to other folds, and a replaced row may have been the latest."""
        if self.hops is None or (query.ids is None and query.pairs is None) or query.top:
            return False
        task = self._task
        if additions.replaces_rows(self._dataset) and (task.labels or task.encoder.clock):
            return False
        table = self._subject.table_if_in(additions.rows)
        if table is None or task.labels is None or task.encoder.clock:
            return True
        return bool(np.isnan(self._ensemble.targets.read(table, Notes(quiet=True))).all())
