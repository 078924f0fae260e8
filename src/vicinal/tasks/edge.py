"""Predicts a column of an edge table."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.additions import Additions
from vicinal.data.clock import table_key
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Examples, KnownLabels, Subject
from vicinal.data.labels import Label, labelled_table, read_labels, warn_of_leaks
from vicinal.data.profile import Observed
from vicinal.data.splits import Split, SplitCandidates
from vicinal.data.table import Table
from vicinal.data.target import Predicted
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.estimators.edge_network import labels_per_epoch
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import EncodedTables
from vicinal.features.matrices import dense
from vicinal.features.relations import MAX_EDGE_VOCABULARY
from vicinal.notes import Notes
from vicinal.settings import Request
from vicinal.tasks import edge_labels, tabular_recipes, with_time
from vicinal.tasks.base import Query, Question, Recipes
from vicinal.tasks.forms import Form, HeldSample
from vicinal.tasks.graph_forms import GraphForms
from vicinal.tasks.pair_task import PairTask, relation_of
from vicinal.tasks.problem import Problem
from vicinal.tasks.reading import text_inputs
from vicinal.tasks.split_table import SplitTable, earlier_labels, every_label, in_folds
from vicinal.tasks.table_task import Asked
from vicinal.training import Run


class EdgeTask(PairTask):
    query_options = ("pairs",)

    @classmethod
    def subject_of(cls, dataset: Dataset, request: Request) -> Subject:
        tables = {relation: edges.table for relation, edges in dataset.edges.items()}
        return Subject.of_edges(labelled_table(tables, request.label))

    @classmethod
    def read_labels(
        cls, dataset: Dataset, subject: Subject, request: Request, notes: Notes
    ) -> list[Label]:
        edges = dataset.edges[relation_of(subject)]
        ends = [edges.roles.source, edges.roles.target]
        return read_labels(edges.table, request.label, ends, request.data.label_type, notes)

    @classmethod
    def splits(
        cls, dataset: Dataset, subject: Subject, labels: list[Label], request: Request, notes: Notes
    ) -> list[Split]:
        candidates = SplitCandidates.labelled(subject.table_in(dataset), labels)
        return cls.split_pairs(dataset, subject, candidates, request, notes)

    @classmethod
    def fit_example_columns(
        cls, dataset: Dataset, subject: Subject, rows: Array, request: Request, run: Run
    ) -> ColumnEncoders:
        edges = dataset.edges[relation_of(subject)]
        table = edges.table
        reserved = table.find_all(request.reserved_columns)
        return ColumnEncoders.fit(
            table,
            table.without([edges.roles.source, edges.roles.target, *reserved]),
            rows,
            run.notes,
            categorical=request.data.categorical,
            vocabulary=MAX_EDGE_VOCABULARY,
            text=text_inputs(request, run),
        )

    @classmethod
    def visible(
        cls, table: SplitTable, subject: Subject, seed: int, notes: Notes
    ) -> tuple[Dataset, KnownLabels]:
        """Without times, the relation's only visible edges are the training labels."""
        if table.rows.time is not None:
            return table.dataset, earlier_labels(table, subject)
        train = table.rows.take(table.split.train)
        known = in_folds(train, subject.identities(table.dataset, train.seeds), seed)
        dataset = cls.without_held_out_mirrors(table, subject, notes)
        return edge_labels.as_only_edges(dataset, subject, known), known

    @classmethod
    def rows_per_epoch(cls, train: Examples) -> int:
        return labels_per_epoch(len(train)) if train.time is None else len(train)

    def check_for_leaks(self, problem: Problem, past: SplitTable, notes: Notes) -> None:
        super().check_for_leaks(problem, past, notes)
        table = self.encoder.subject.table_in(past.dataset)
        labels = problem.targets.as_labels(past.rows.truth)
        warn_of_leaks(table, self.encoder.example_columns.columns, labels, past.split.train, notes)

    def candidates(self, problem: Problem, budget: float) -> Recipes:
        networks = tabular_recipes.with_bins(self._networks(problem), problem)
        return tabular_recipes.candidates(problem, budget) | networks

    def _networks(self, problem: Problem) -> Recipes:
        recipes: Recipes = {"sage": {"model": "sage"}, "gat": {"model": "gat"}}
        if problem.request.has_time:
            return recipes | {
                "history alone": {"model": "mlp"},
                "sage with ids": {"model": "sage", "id_embeddings": "all", "weight_decay": 1e-4},
            }
        return recipes | {
            "sage without ids": {"model": "sage", "id_embeddings": "none", "layers": 2},
            "narrow gcn": {"model": "gcn", "hidden": 32, "dropout": 0.5, "weight_decay": 5e-4},
        }

    def baselines(self, problem: Problem) -> Recipes:
        others = {name: {"model": name} for name in ("biases", "constant")}
        return tabular_recipes.baselines(problem) | others

    def columns(
        self,
        data: EncodedTables,
        examples: Examples,
        targets: Targets,
        predicted: list[Predicted],
        split: list[pl.Series],
    ) -> list[pl.Series]:
        return [*self.id_columns(data, examples), *targets.columns(predicted), *split]

    def completed(self, dataset: Dataset) -> Dataset:
        """Add the nodes that only the stored labels name."""
        if self.labels is not None:
            types = self.encoder.subject.seed_types
            for node_type, keys in zip(types, self.labels.keys, strict=True):
                dataset = dataset.including(node_type, keys)
        return dataset

    def asked(self, dataset: Dataset, query: Query) -> Asked:
        """Ask about the given pairs, which have the columns of edges, or else about the edges."""
        edges = dataset.edges[self.relation]
        if query.pairs is None:
            every = Examples(self.encoder.subject.seeds_in(dataset), time=edges.times)
            asked = Asked(dataset, every, edges.table)
        else:
            asked = self.asked_pairs(dataset, query)
        assert asked.table is not None
        x = dense(self.encoder.example_columns.encode(asked.table, query.run.notes))
        return asked._replace(examples=replace(asked.examples, x=x))

    def columns_beside_ends(self, dataset: Dataset, pairs: Table, query: Query) -> list[str]:
        others = super().columns_beside_ends(dataset, pairs, query)
        return [*others, *self.encoder.example_columns.columns, *query.keep]

    def encoded(self, dataset: Dataset, targets: Targets, notes: Notes) -> EncodedTables:
        encoder = self.encoder
        subject = encoder.subject
        if self.labels is None:
            return encoder.encode(dataset, None, notes)
        truth = self.read_truth(dataset, subject, targets, notes)
        if encoder.clock is None:
            known = edge_labels.merged(self.labels, dataset, subject, truth, notes)
            visible = edge_labels.as_only_edges(dataset, subject, known)
        else:
            visible, truth = edge_labels.with_history(self.labels, dataset, subject, truth, notes)
            visible = with_time.with_pairs_dated(visible, subject, encoder.clock)
            times = timeline.example_times(visible, subject)
            known = every_label(Examples(subject.seeds_in(visible), truth, times), subject)
        return encoder.encode(visible, known, notes)

    def present(self, data: EncodedTables) -> float:
        """An undated edge is at the same time as the others, so that it sees none of them."""
        undated = data.dataset.time_of_undated
        return super().present(data) if undated is None else undated

    def is_changed_by(self, additions: Additions, targets: Targets) -> bool:
        """Without times, a row that has no label is only a question, and no edge of the graph."""
        has_only_edges = not (additions.nodes or additions.new_keys)
        if self.encoder.clock or not has_only_edges or list(additions.edges) != [self.relation]:
            return bool(additions)
        if self.labels is None:
            return False
        truth = targets.read(additions.edges[self.relation].table, Notes(quiet=True))
        return not np.isnan(truth).all()

    def observed(self, dataset: Dataset) -> Observed:
        """The model file holds the training edges, so a short table is not a sparser graph."""
        observed = super().observed(dataset)
        others = dict(observed.degrees)
        others.pop(table_key(self.relation), None)
        return observed._replace(degrees=others)

    def form(self, ensemble: Ensemble, held: HeldSample | None) -> Form:
        return GraphForms(self.encoder, ensemble, held).for_pairs(has_top=False)

    def read_example(self, query: Query, ensemble: Ensemble, which: Any) -> Question:
        """Of several rows for the pair, take the first, or with times the latest."""
        ((data, examples, run, _),) = self.read(query, ensemble)
        pair = self.find_pair(data, which)
        rows = np.flatnonzero((examples.seeds == pair).all(0))
        if len(rows):
            row = rows[0] if examples.time is None else rows[examples.time[rows].argmax()]
            return Question(data, examples.take(np.array([row])), run)
        if self.encoder.example_columns:
            source, target = map(str, which)
            raise InputError(
                f"The model needs the columns of {source!r} → {target!r}. Give its row."
            )
        time = np.array([timeline.present(data.dataset)]) if data.clock else None
        return Question(data, Examples(pair, time=time, x=np.empty((1, 0), np.float32)), run)
