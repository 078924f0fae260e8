"""Predicts which pairs of nodes are linked."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from vicinal.arrays import Array, Matrix, distinct
from vicinal.data import timeline
from vicinal.data.additions import Additions
from vicinal.data.clock import table_key
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Examples, Subject
from vicinal.data.labels import Label
from vicinal.data.metrics import Scores, link_scores
from vicinal.data.nodes import keys_of
from vicinal.data.rankings import Lists
from vicinal.data.splits import Split, SplitCandidates
from vicinal.data.target import Predicted
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted
from vicinal.estimators import Ensemble
from vicinal.estimators.link_network import MOST_LINKS_PER_EPOCH
from vicinal.features.encoded import EncodedTables
from vicinal.features.link_rows import LinkRows, held_out_lists
from vicinal.graph.graph import ORDINARY
from vicinal.notes import Notes, count
from vicinal.options import Recipe, no_effect
from vicinal.registry import imported
from vicinal.settings import Request
from vicinal.tasks import asked_nodes, keeping, link_recipes, with_time
from vicinal.tasks.base import Query, Question, Recipes
from vicinal.tasks.forms import Form, HeldSample
from vicinal.tasks.graph_forms import GraphForms
from vicinal.tasks.non_links import held_out_with_time, held_out_without_time
from vicinal.tasks.pair_task import PairTask, relation_of, renamed
from vicinal.tasks.problem import Part, Problem, Problems
from vicinal.tasks.recognising import with_any_triples
from vicinal.tasks.recommending import best_links
from vicinal.tasks.split_table import SplitTable
from vicinal.tasks.table_task import DEFAULTS_FOR_TYPES, Asked
from vicinal.training import Run

_MIN_LINKS_TO_JUDGE = 20
_SURE = 8.0  # Beyond this, a logit grows by its logarithm, so that no probability rounds to 1.


class LinkTask(PairTask):
    query_options = ("pairs", "top", "for", "repeats")

    @classmethod
    def problems_of(cls, dataset: Dataset, request: Request, run: Run) -> Problems:
        if request.data.repeats and not request.split.time_column:
            run.notes.warn(no_effect("repeats", "without --time-column"))
        if not request.has_triples:
            request = with_any_triples(dataset, request, run.notes)
            if request.has_triples and request.task.build_for_triples:
                return imported(request.task.build_for_triples).problems_of(dataset, request, run)
        return super().problems_of(dataset, request, run)

    @classmethod
    def subject_of(cls, dataset: Dataset, request: Request) -> Subject:
        if request.label:
            raise InputError(
                "Links have no --label. To predict a column of the edges, use fit edge."
            )
        name = request.data.relation
        fitting = [each for each in dataset.edges if name in (None, each.name, table_key(each))]
        if not fitting or (name and len(fitting) > 1):
            raise InputError(
                f"--relation must be one of {quoted(map(table_key, dataset.edges))}. "
                "To name a column of relations, give --relation-column."
            )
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
    def planned(cls, request: Request, data: EncodedTables, train: Examples, run: Run) -> Request:
        if request.is_auto and link_recipes.has_many_sources(data):
            request = request.with_defaults(link_recipes.DEFAULTS_FOR_MANY_SOURCES)
        return super().planned(request, data, train, run)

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
        return link_recipes.candidates(problem, budget)

    def baselines(self, problem: Problem) -> Recipes:
        return link_recipes.baselines(problem)

    def scores(self, targets: Targets, predicted: list[Predicted], truth: Array) -> Scores:
        return link_scores(truth[:, 0] == 1, _logits(predicted))

    def count(self, examples: Examples) -> int:
        return int(examples.truth.sum())

    def offered_metrics(self) -> Collection[str]:
        of_lists = "ndcg_at_10", "ndcg_at_20", "recall_at_10", "recall_at_20", "source_mrr"
        return *of_lists, "roc_auc", "average_precision", "mrr"

    def lists(self, problem: Problem, part: Part) -> Lists:
        """With times the data holds every earlier link. Without, it lacks those of validation."""
        if part == "validation":
            return held_out_lists(problem.data, problem.validation)
        also_known = None if problem.request.has_time else problem.validation
        return held_out_lists(problem.scoring_data, problem.test, also_known)

    def verdict_metric(self, problem: Problem) -> str:
        """Users look at the top of a ranking, of which the AUC says little."""
        return "ndcg_at_10"

    def columns(
        self,
        data: EncodedTables,
        examples: Examples,
        targets: Targets,
        predicted: list[Predicted],
        split: list[pl.Series],
    ) -> list[pl.Series]:
        logits = _logits(predicted)
        limited = np.minimum(logits, _SURE) + np.log1p((logits - _SURE).clip(0))
        probability = pl.Series("probability", expit(limited))
        prediction = (probability > 0.5).cast(pl.Int64).alias("prediction")
        return [*self.id_columns(data, examples), prediction, probability, *split]

    def check_query(self, query: Query) -> None:
        top = query.top
        if top is not None and (
            query.pairs is not None or not isinstance(top, Integral) or top < 1
        ):
            raise InputError("--top takes a whole number of at least 1, and no --pairs.")
        for flag, value in ("--for", query.ids), ("--repeats", query.repeats):
            if top is None and value is not None:
                raise InputError(f"{flag} must go with --top.")
        if query.repeats and not self.encoder.clock:
            raise InputError("--repeats needs a model that was fitted with --time-column.")

    def asked(self, dataset: Dataset, query: Query) -> Asked:
        """Ask about the sources of `top`, or the given pairs, or else the edges themselves."""
        if query.top is not None:
            return Asked(*self._asked_sources(dataset, query))
        if query.pairs is not None:
            return self.asked_pairs(dataset, query)._replace(table=None)
        edges = dataset.edges[self.relation]
        every = replace(self.encoder.subject.examples_in(dataset), time=edges.times)
        return Asked(dataset, every, edges.table)

    def encoded(self, dataset: Dataset, targets: Targets, notes: Notes) -> EncodedTables:
        if self.encoder.clock:
            dataset = with_time.with_pairs_dated(dataset, self.encoder.subject, self.encoder.clock)
        return self.encoder.encode(dataset, None, notes)

    def question_on(
        self, data: EncodedTables, asked: Asked, query: Query, ensemble: Ensemble
    ) -> Question:
        if query.repeats is not None and query.repeats != data.allows_repeats:
            switched = partial(replace, data, allows_repeats=bool(query.repeats))
            data = data.derive("with repeats switched", switched)
        return self.settled(super().question_on(data, asked, query, ensemble), ensemble)

    def about_additions(self, query: Query, additions: Additions) -> Query:
        """With `top`, it asks about the sources that have a new row or a new link."""
        if query.top is None:
            return super().about_additions(query, additions)
        if query.ids is not None or not additions:
            return query
        keys = []
        if (new := additions.nodes.get(self.relation.source)) is not None:
            keys.append(new.rows.keys)
        if (edges := additions.edges.get(self.relation)) is not None:
            keys.append(keys_of(edges.table, str(edges.roles.source)))
        if not keys:
            raise InputError("The rows name no source of links. Give the ids to recommend for.")
        return asked_nodes.with_ids(query, pl.concat(keys))

    def form(self, ensemble: Ensemble, held: HeldSample | None) -> Form:
        return GraphForms(self.encoder, ensemble, held).for_pairs(has_top=True)

    def settled(self, question: Question, ensemble: Ensemble) -> Question:
        """Fill in whatever the model itself must choose about the pairs."""
        return question

    def excluded(self, data: EncodedTables, queries: Examples) -> Matrix:
        """Mark the targets that are never recommended."""
        return LinkRows.of(data).excluded(queries, data.allows_repeats)

    def answer(
        self, question: Question, query: Query, ensemble: Ensemble
    ) -> Iterator[pl.DataFrame]:
        if query.top is None:
            yield from super().answer(question, query, ensemble)
            return
        data, queries, run, _ = question
        excluded = partial(self.excluded, data)
        unserved = len(queries)
        for pairs, outputs, ranks in best_links(ensemble, data, queries, excluded, query.top, run):
            unserved -= int((ranks == 1).sum())
            predicted = ensemble.targets.predicted(outputs)
            rows = pl.DataFrame(self.columns(data, pairs, ensemble.targets, predicted, []))
            kept = keeping.columns_of_examples(
                None, data.dataset, data.subject, pairs.seeds, query.keep
            )
            yield self.listed(keeping.with_kept(rows.with_columns(rank=ranks), kept), queries)
        if unserved:
            run.notes.warn(
                f"Nothing is left to offer {count(unserved, 'source')}. The targets on offer are "
                "those in --edges and --nodes."
            )

    def listed(self, recommendations: pl.DataFrame, queries: Examples) -> pl.DataFrame:
        """Make any last change to the rows of `top`."""
        return recommendations

    def read_example(self, query: Query, ensemble: Ensemble, which: Any) -> Question:
        ((data, _, run, _),) = self.read(query, ensemble)
        time = np.array([timeline.present(data.dataset)]) if data.clock else None
        pair = Examples(self.find_pair(data, which), time=time)
        return self.settled(Question(data, pair, run), ensemble)

    def _asked_sources(self, dataset: Dataset, query: Query) -> tuple[Dataset, Examples]:
        source_type = self.relation.source
        if query.ids is None:
            return dataset, Examples(np.arange(dataset.sizes[source_type])[None])
        notes = query.run.notes
        table = asked_nodes.read_ids(dataset, self.relation, query, [])
        column = asked_nodes.source_column(dataset, self.relation, table, [], notes)
        dataset, (sources,) = asked_nodes.with_nodes(dataset, table, [(source_type, column)], notes)
        first = np.sort(np.unique(sources, return_index=True)[1])
        return dataset, Examples(sources[None, first])


def _logits(predicted: list[Predicted]) -> Array:
    no_link, link = np.log(predicted[0].estimate.clip(1e-300)).T
    return link - no_link
