"""Predicts a column of a node table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.additions import Additions
from vicinal.data.dataset import Dataset
from vicinal.data.examples import FOLDS, NO_FOLD, Examples, KnownLabels, Subject
from vicinal.data.labels import Label, labelled_table, read_labels, warn_of_leaks
from vicinal.data.nodes import keys_of
from vicinal.data.splits import Split
from vicinal.data.target import Predicted
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.features.ceiling import node_classes
from vicinal.features.encoded import EncodedTables
from vicinal.notes import Notes
from vicinal.options import Recipe
from vicinal.settings import Request, Sources
from vicinal.tasks import asked_nodes, node_recipes, tabular_recipes, with_time
from vicinal.tasks.asked_nodes import with_ids
from vicinal.tasks.base import Query, Question, Recipes
from vicinal.tasks.forms import Form, HeldSample
from vicinal.tasks.graph_forms import GraphForms
from vicinal.tasks.problem import Problem
from vicinal.tasks.split_table import SplitTable, earlier_labels, in_folds
from vicinal.tasks.stored_labels import StoredLabels
from vicinal.tasks.table_task import DEFAULTS_FOR_TYPES, Asked, NamedNodes, TableTask
from vicinal.training import Run
from vicinal.training.planning import is_huge


class NodeTask(TableTask):
    example_option = "node"
    query_options = ("for",)
    first_rung_epochs = 80
    seconds_per_work = 1e-7

    @classmethod
    def subject_of(cls, dataset: Dataset, request: Request) -> Subject:
        listed = {name: nodes.table for name, nodes in dataset.nodes.items() if nodes.id_column}
        if not listed:
            raise InputError(
                "Predicting nodes needs --nodes, a table with their ids and the label."
            )
        return Subject((labelled_table(listed, request.label),))

    @classmethod
    def read_labels(
        cls, dataset: Dataset, subject: Subject, request: Request, notes: Notes
    ) -> list[Label]:
        nodes = dataset.nodes[subject.seed_types[0]]
        label_type = request.data.label_type
        return read_labels(nodes.table, request.label, [nodes.id_column], label_type, notes)

    @classmethod
    def visible(
        cls, table: SplitTable, subject: Subject, seed: int, notes: Notes
    ) -> tuple[Dataset, KnownLabels]:
        """The whole graph is visible. Held-out labels are not, unless they are in the past."""
        if table.rows.time is not None:
            return table.dataset, earlier_labels(table, subject)
        train = table.rows.take(table.split.train)
        return table.dataset, in_folds(train, train.seeds[0], seed)

    @classmethod
    def training_nodes(cls, visible: Dataset, subject: Subject, split: Split) -> dict[str, Array]:
        every = {name: np.arange(size) for name, size in visible.sizes.items()}
        return every | {subject.seed_types[0]: split.train}

    @classmethod
    def defaults(cls, dataset: Dataset, subject: Subject, has_time: bool) -> Recipe:
        if has_time:
            return {**with_time.DEFAULTS, "label_inputs": True}
        return DEFAULTS_FOR_TYPES if len(dataset.nodes) + len(dataset.edges) > 2 else {}

    def check_for_leaks(self, problem: Problem, past: SplitTable, notes: Notes) -> None:
        subject = self.encoder.subject
        columns = self.encoder.node_columns[subject.seed_types[0]].columns
        labels = problem.targets.as_labels(past.rows.truth)
        warn_of_leaks(subject.table_in(past.dataset), columns, labels, past.split.train, notes)
        if problem.traits.is_huge:
            notes.say("Label propagation and the WL ceiling would hold every arc, so are left out.")

    def candidates(self, problem: Problem, budget: float) -> Recipes:
        return tabular_recipes.candidates(problem, budget) | node_recipes.networks(problem)

    def baselines(self, problem: Problem) -> Recipes:
        names = ["constant"] if problem.traits.is_huge else ["label_propagation", "constant"]
        others = {name: {"model": name.replace("_", "-")} for name in names}
        return tabular_recipes.baselines(problem) | others

    def variants(self, problem: Problem, run: Run) -> Recipes:
        request = problem.request
        settings = request.settings
        has_inputs = problem.traits.has_features or settings.structure or settings.has_time
        if has_inputs or not settings.spec.is_network:
            is_sparse = problem.traits.is_sparse
            return {request.model: settings.spec.defaults_if_sparse if is_sparse else {}}
        run.notes.say("Where nodes have no features, structural ones are used.")
        kinds = ["degrees"] if problem.traits.is_huge else ["degrees", "positions"]
        return {f"{request.model} on {kind}": {"structure": kind} for kind in kinds}

    def with_cycles(self, recipes: Recipes) -> Recipes:
        residual = {name: recipe for name, recipe in recipes.items() if name.startswith("residual")}
        with_cycles = super().with_cycles(residual or recipes)
        return {name: {**recipe, "label_inputs": False} for name, recipe in with_cycles.items()}

    def wl_classes(
        self, data: EncodedTables, rounds: int | None, with_cycles: bool
    ) -> Array | None:
        if data.clock or is_huge(data.dataset):  # With times, each node sees another graph.
            return None
        return node_classes(data, rounds, with_cycles)

    def names(self, data: EncodedTables, examples: Examples) -> list[str]:
        return data.dataset.nodes[self._node_type].keys.gather(examples.seeds[0]).to_list()

    def sizes(self, data: EncodedTables, examples: Examples) -> Array:
        return data.dataset.degrees(self._node_type)[examples.seeds[0]]

    def columns(
        self,
        data: EncodedTables,
        examples: Examples,
        targets: Targets,
        predicted: list[Predicted],
        split: list[pl.Series],
    ) -> list[pl.Series]:
        ids = data.dataset.nodes[self._node_type].ids.gather(examples.seeds[0])
        return [ids.alias("id"), *targets.columns(predicted), *split]

    def predict(self, query: Query, ensemble: Ensemble) -> Iterator[pl.DataFrame]:
        if query.ids is None:
            return super().predict(query, ensemble)
        return self.hold(query, ensemble).predict(query._replace(sources=Sources()))

    def asked(self, dataset: Dataset, query: Query) -> Asked:
        nodes = dataset.nodes[self._node_type]
        if query.ids is None:
            every = Examples(np.arange(len(nodes))[None], time=nodes.times)
            return Asked(dataset, every, nodes.table)
        table, column = asked_nodes.read_node_ids(nodes, self._node_type, query)
        numbers = nodes.numbers(keys_of(table, column))
        table.refuse(column, numbers.is_null(), "is not a node of the graph. Give its row too.")
        rows = numbers.to_numpy(writable=True)
        times = None if nodes.times is None else nodes.times[rows]
        return Asked(dataset, Examples(rows[None], time=times), nodes.table, rows)

    def encoded(self, dataset: Dataset, targets: Targets, notes: Notes) -> EncodedTables:
        if self.labels is None:
            return self.encoder.encode(dataset, None, notes)
        known, are_lost = self._known_labels(self.labels, dataset, targets, notes)
        return replace(self.encoder.encode(dataset, known, notes), has_lost_labels=are_lost)

    def about_additions(self, query: Query, additions: Additions) -> Query:
        """Without rows of nodes, it asks about the ends of the added edges."""
        if query.ids is not None or not additions:
            return query
        if self._node_type in additions.nodes:
            return with_ids(query, additions.nodes[self._node_type].rows.keys)
        ends = [
            keys_of(edges.table, str(column))
            for relation, edges in additions.edges.items()
            for name, column in zip(
                relation[::2], (edges.roles.source, edges.roles.target), strict=True
            )
            if name == self._node_type
        ]
        if not ends:
            raise InputError(f"The rows name no {self._node_type}. Give the ids to predict.")
        return with_ids(query, pl.concat(ends).unique(maintain_order=True))

    def named_nodes(self, dataset: Dataset, query: Query) -> tuple[Query, NamedNodes]:
        nodes = dataset.nodes[self._node_type]
        table, column = asked_nodes.read_node_ids(nodes, self._node_type, query)
        return query._replace(ids=table), [(self._node_type, keys_of(table, column))]

    def usual_examples(self, data: EncodedTables) -> Examples:
        return Examples(np.zeros((1, 1), np.int64), time=np.array([self.present(data)]))

    def has_lost_labels(self, dataset: Dataset, targets: Targets) -> bool:
        if self.labels is None or self.labels.belong_to(dataset):
            return False
        return self._known_labels(self.labels, dataset, targets, Notes(quiet=True))[1]

    def for_parts(self, dataset: Dataset, targets: Targets, notes: Notes) -> Self:
        """A part cannot show whether it is of the training graph, or what its labels' folds are."""
        if self.labels is None or self.encoder.clock:
            return self
        known, are_lost = self._known_labels(self.labels, dataset, targets, notes)
        if are_lost:
            return self
        keys = dataset.nodes[self._node_type].keys.gather(known.seeds[0])
        settled = replace(self.labels, keys=[keys], truth=known.truth, folds=known.folds)
        return replace(self, labels=replace(settled, landmarks=None))

    def form(self, ensemble: Ensemble, held: HeldSample | None) -> Form:
        return GraphForms(self.encoder, ensemble, held).for_nodes()

    def read_example(self, query: Query, ensemble: Ensemble, which: Any) -> Question:
        ((data, examples, run, _),) = self.read(query, ensemble)
        return Question(data, examples.take(self.find_seeds(data, [which])[0]), run)

    @property
    def _node_type(self) -> str:
        return self.encoder.subject.seed_types[0]

    def _known_labels(
        self, stored: StoredLabels, dataset: Dataset, targets: Targets, notes: Notes
    ) -> tuple[KnownLabels, bool]:
        """Take every label in the table, and the stored ones where the table has none.

        Also say whether that leaves none, because this is another graph.
        """
        is_training_graph = stored.belong_to(dataset)
        subject = self.encoder.subject
        nodes = dataset.nodes[self._node_type]
        (rows,) = stored.seeds_in(dataset, subject)
        is_found = (rows >= 0) & is_training_graph
        times = timeline.node_times(dataset, self._node_type)
        if stored.times is not None:
            is_found &= times[rows] == stored.times
        truth = np.full((len(nodes), len(targets.each)), np.nan)
        truth[rows[is_found]] = stored.truth[is_found]
        if not stored.is_from_format_1:
            given = self.read_truth(dataset, subject, targets, notes)
            truth = np.where(np.isnan(given), truth, given)
        if stored.times is not None:
            truth[times == timeline.ALWAYS] = np.nan

        labelled = np.flatnonzero(~np.isnan(truth).all(1))
        folds = np.full(len(nodes), NO_FOLD)
        new = np.setdiff1d(labelled, rows[is_found])
        # Going by the order of the ids, and not of the rows, suits the table in any order.
        folds[new[nodes.keys.gather(new).arg_sort().to_numpy()]] = np.arange(len(new)) % FOLDS
        folds[rows[is_found]] = stored.folds[is_found]
        known = KnownLabels(labelled[None], truth[labelled], folds=folds[labelled])
        return known, not is_training_graph and len(known) == 0
