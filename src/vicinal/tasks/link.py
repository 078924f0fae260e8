"""Predicts which pairs of nodes are linked."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from vicinal.arrays import Array, distinct
from vicinal.data import timeline
from vicinal.data.clock import table_key
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Examples, Subject
from vicinal.data.labels import Label
from vicinal.data.metrics import Scores, link_scores
from vicinal.data.nodes import keys_of
from vicinal.data.splits import Split, SplitCandidates
from vicinal.data.target import Predicted
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted
from vicinal.estimators import Ensemble
from vicinal.estimators.link_network import MOST_LINKS_PER_EPOCH
from vicinal.features.encoded import EncodedTables
from vicinal.graph.graph import ORDINARY
from vicinal.io.graphs.ends import edge_ends, with_first_row_restored
from vicinal.io.reading import read_table
from vicinal.notes import Notes, count
from vicinal.options import ColumnRoles, Recipe
from vicinal.settings import Request
from vicinal.tasks import keeping, tabular_recipes, with_time
from vicinal.tasks.base import Query, Question, Recipes
from vicinal.tasks.non_links import held_out_with_time, held_out_without_time
from vicinal.tasks.pair_task import PairTask, relation_of, renamed
from vicinal.tasks.problem import Problem
from vicinal.tasks.recommending import best_links
from vicinal.tasks.split_table import SplitTable
from vicinal.tasks.table_task import DEFAULTS_FOR_TYPES

_MIN_LINKS_TO_JUDGE = 20


class LinkTask(PairTask):
    @classmethod
    def subject_of(cls, dataset: Dataset, request: Request) -> Subject:
        if request.label:
            raise InputError(
                "Links have no --label. To predict a column of the edges, use fit edge."
            )
        name = request.data.relation
        fitting = [each for each in dataset.edges if name in (None, each.name, table_key(each))]
        if not fitting or (name and len(fitting) > 1):
            raise InputError(f"--relation must be one of {quoted(map(table_key, dataset.edges))}.")
        return Subject.of_edges(fitting[0])

    @classmethod
    def read_labels(
        cls, dataset: Dataset, subject: Subject, request: Request, notes: Notes
    ) -> list[Label]:
        return [Label("link", ["no link", "link"], np.ones(len(subject.rows_in(dataset))))]

    @classmethod
    def read_truth(
        cls, dataset: Dataset, subject: Subject, targets: Targets, notes: Notes
    ) -> Array:
        return np.ones((len(subject.rows_in(dataset)), 1))

    @classmethod
    def splits(
        cls, dataset: Dataset, subject: Subject, labels: list[Label], request: Request, notes: Notes
    ) -> list[Split]:
        table = subject.table_in(dataset)
        is_loop = subject.pair_space(dataset).is_loop(subject.seeds_in(dataset))
        if is_loop.all():
            raise InputError(f"{table.name} has no edge between two different nodes.")
        candidates = SplitCandidates(table, ~is_loop, strata=np.zeros(len(table), int))
        splits = cls.split_pairs(dataset, subject, candidates, request, notes)
        if is_loop.any():
            notes.say(f"{count(int(is_loop.sum()), 'self-loop')} stay in the graph, unscored.")
        if request.has_time:
            return splits
        loops = np.flatnonzero(is_loop)
        return [split._replace(train=distinct(np.r_[split.train, loops])) for split in splits]

    @classmethod
    def visible(
        cls, table: SplitTable, subject: Subject, seed: int, notes: Notes
    ) -> tuple[Dataset, None]:
        """Without times, no held-out link is in the graph, in its own relation or any other."""
        if table.rows.time is not None:
            return table.dataset, None
        relation = relation_of(subject)
        dataset = cls.without_held_out_mirrors(table, subject, notes)
        dataset = dataset.with_edges(relation, dataset.edges[relation].take(table.split.train))
        return renamed(dataset, relation, "training rows"), None

    @classmethod
    def examples(
        cls, past: SplitTable, whole: SplitTable, subject: Subject, seed: int, notes: Notes
    ) -> tuple[Examples, Examples, Examples]:
        """Each held-out link is matched by a non-link. Training draws its own in each epoch."""
        train = replace(past.rows.take(past.split.train), x=None)
        if train.time is not None:
            return train, *held_out_with_time(past, whole, subject, seed)
        space = subject.pair_space(whole.dataset)
        links = space.pairs(distinct(space.numbers(train.seeds)))
        train = Examples(links, np.ones((links.shape[1], 1)))
        return train, *held_out_without_time(whole, subject, seed, notes)

    @classmethod
    def defaults(cls, dataset: Dataset, subject: Subject, has_time: bool) -> Recipe:
        if has_time:
            return with_time.DEFAULTS
        has_roles = subject.pair_space(dataset).is_ordered or len(dataset.edges) > 1
        return DEFAULTS_FOR_TYPES if has_roles else {}

    @classmethod
    def rows_per_epoch(cls, train: Examples) -> int:
        return min(len(train), MOST_LINKS_PER_EPOCH)

    def check_for_leaks(self, problem: Problem, past: SplitTable, notes: Notes) -> None:
        super().check_for_leaks(problem, past, notes)
        sources, targets = past.rows.seeds
        has_two_sides = len(sources) >= _MIN_LINKS_TO_JUDGE and not np.isin(sources, targets).any()
        is_settled = problem.request.data.bipartite is not None
        if self.relation == ORDINARY and has_two_sides and not is_settled:
            notes.warn(
                "No source is ever a target. Without --bipartite, two sources count as a possible "
                "link, which flatters the scores and spoils the recommendations."
            )

    def candidates(self, problem: Problem, budget: float) -> Recipes:
        networks = tabular_recipes.with_bins(self._networks(problem), problem)
        return tabular_recipes.candidates(problem, budget) | networks

    def _networks(self, problem: Problem) -> Recipes:
        if problem.request.has_time:
            return {
                "shallow sage": {"model": "sage", "layers": 1},
                "history alone": {"model": "mlp"},
                "gcn with ids": {"model": "gcn", "layers": 1, "id_embeddings": "all"},
                "sage": {"model": "sage"},
            }
        recipes: Recipes = {
            "gcn": {"model": "gcn"},
            "sage": {"model": "sage"},
            "shallow gcn": {"model": "gcn", "layers": 1, "hidden": 128, "dropout": 0.5},
            "gat": {"model": "gat"},
        }
        if problem.traits.has_features:
            return recipes | {"gcn with ids": {"model": "gcn", "id_embeddings": "all"}}
        return recipes | {"gcn without ids": {"model": "gcn", "id_embeddings": "none"}}

    def baselines(self, problem: Problem) -> Recipes:
        is_one_type = self.relation.source == self.relation.destination
        local = "adamic_adar" if is_one_type else "paths_of_three"
        heuristics = {local: {"model": "adamic-adar"}, "popularity": {"model": "popularity"}}
        return heuristics | tabular_recipes.baselines(problem)

    def scores(self, targets: Targets, predicted: list[Predicted], truth: Array) -> Scores:
        no_link, link = np.log(predicted[0].estimate.clip(1e-300)).T
        return link_scores(truth[:, 0] == 1, link - no_link)

    def count(self, examples: Examples) -> int:
        return int(examples.truth.sum())

    def offered_metrics(self) -> Collection[str]:
        return "roc_auc", "average_precision", "mrr"

    def verdict_metrics(self, problem: Problem) -> list[str]:
        """Users look at the top of a ranking, of which the AUC says little."""
        return ["roc_auc", "mrr"]

    def columns(
        self,
        data: EncodedTables,
        examples: Examples,
        targets: Targets,
        predicted: list[Predicted],
        split: list[pl.Series],
    ) -> list[pl.Series]:
        probability = pl.Series("probability", predicted[0].estimate[:, 1])
        prediction = (probability > 0.5).cast(pl.Int64).alias("prediction")
        return [*self.id_columns(data, examples), prediction, probability, *split]

    def check_query(self, query: Query) -> None:
        top = query.top
        if top is not None and (
            query.pairs is not None or not isinstance(top, Integral) or top < 1
        ):
            raise InputError("--top takes a whole number of at least 1, and no --pairs.")

    def question(self, dataset: Dataset, query: Query, targets: Targets) -> Question:
        """Ask about the given pairs, or else about the edges themselves."""
        subject = self.encoder.subject
        notes = query.run.notes
        seeds = subject.seeds_in(dataset)
        times = subject.rows_in(dataset).times
        if query.pairs is not None:
            dataset, seeds, times = self._with_pairs(dataset, query)
        if self.encoder.clock:
            dataset = with_time.with_pairs_dated(dataset, subject, self.encoder.clock)
            times = np.full(seeds.shape[1], np.nan) if times is None else times
            times = np.nan_to_num(times, nan=timeline.present(dataset))
        data = self.encoder.encode(dataset, None, notes)
        return Question(data, Examples(seeds, time=times), query.run)

    def predict(self, query: Query, ensemble: Ensemble) -> Iterator[pl.DataFrame]:
        if query.top is None:
            yield from super().predict(query, ensemble)
            return
        ((data, _, run, _),) = self.read(query, ensemble)
        for examples, outputs, ranks in best_links(ensemble, data, int(query.top), run):
            predicted = ensemble.targets.predicted(outputs)
            columns = self.columns(data, examples, ensemble.targets, predicted, [])
            kept = keeping.columns_of_examples(
                None, data.dataset, data.subject, examples.seeds, query.keep
            )
            yield keeping.with_kept(pl.DataFrame([*columns, pl.Series("rank", ranks)]), kept)

    def read_example(self, query: Query, ensemble: Ensemble, which: Any) -> Question:
        ((data, _, run, _),) = self.read(query, ensemble)
        time = np.array([timeline.present(data.dataset)]) if data.clock else None
        return Question(data, Examples(self.find_pair(data, which), time=time), run)

    def _with_pairs(self, dataset: Dataset, query: Query) -> tuple[Dataset, Array, Array | None]:
        """Read the pairs and any times that they have, and add the nodes that only they name."""
        notes = query.run.notes
        types = self.relation.source, self.relation.destination
        pairs = read_table(query.pairs, "pairs", query.roles.encoding, notes)
        known_ids = [dataset.nodes[name].keys for name in types]
        pairs = with_first_row_restored(pairs, known_ids, ColumnRoles(), notes)
        clock = self.encoder.clock
        time_columns = [clock.column] if clock else []
        trained = dataset.edges[self.relation].roles
        columns = edge_ends(pairs, ColumnRoles(), trained, notes, types, time_columns)
        if unused := pairs.without([*columns, *pairs.find_all(time_columns)]):
            notes.warn(f"{pairs.name}: {quoted(unused)} has no effect on a pair's score.")
        ends = [(name, keys_of(pairs, column)) for name, column in zip(types, columns, strict=True)]
        before = dataset.num_nodes
        for name, keys in ends:
            dataset = dataset.including(name, keys)
        if added := dataset.num_nodes - before:
            notes.warn(f"{pairs.name} names {count(added, 'node')} with no row and no edge.")
        seeds = np.stack([dataset.nodes[name].numbers(keys).to_numpy() for name, keys in ends])
        return dataset, seeds, clock.read(table_key(self.relation), pairs) if clock else None
