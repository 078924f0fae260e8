"""Completes a knowledge graph, whose links are triples of a head, a relation and a tail."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.arrays import Array, Matrix, distinct, positions
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Examples, Subject
from vicinal.data.labels import Label
from vicinal.data.splits import Split, SplitCandidates, split_rows
from vicinal.data.table import Table
from vicinal.data.target import Predicted
from vicinal.data.targets import Targets
from vicinal.data.triples import RelationCodes, inverse, is_inverse, relation_names
from vicinal.errors import InputError, quoted
from vicinal.estimators import Ensemble
from vicinal.estimators.ranking import link_logits
from vicinal.features.encoded import EncodedTables
from vicinal.features.link_rows import one_hot
from vicinal.io.formats.headers import default_names
from vicinal.notes import Notes
from vicinal.options import Recipe
from vicinal.settings import Request
from vicinal.tasks import asked_nodes
from vicinal.tasks.base import Query, Question, Recipes
from vicinal.tasks.link import LinkTask
from vicinal.tasks.non_links import with_false_triples
from vicinal.tasks.problem import Problem
from vicinal.tasks.recognising import RELATION_COLUMNS
from vicinal.tasks.split_table import SplitTable
from vicinal.tasks.table_task import Asked
from vicinal.training import Run

_ANY_RELATION = -1
_MOSTLY = 0.5
_TAIL_COLUMNS = "tail", "object", "target"


class TripleTask(LinkTask):
    first_rung_epochs = 10
    network_without_graph = None

    def text_probe(self, problem: Problem) -> Recipe:
        return {"model": "compgcn", "epochs": self.first_rung_epochs}

    @classmethod
    def prepare(cls, dataset: Dataset, request: Request) -> tuple[Dataset, Request]:
        (relation, edges), *others = dataset.edges.items()
        if others or relation.source != relation.destination:
            raise InputError(
                "--relation-column takes one table, whose heads and tails share one set of ids. "
                "Leave out --bipartite and any types."
            )
        if request.data.directed is False:
            raise InputError("A triple runs from its head to its tail. Leave out --no-directed.")
        column = edges.table.require(str(request.data.relation_column), "--relation-column")
        if column in (edges.roles.source, edges.roles.target):
            raise InputError(f"{column!r} cannot hold both the relations and an end of each edge.")
        edges = replace(edges, relations=RelationCodes.read(edges.table, column))
        return replace(dataset.with_edges(relation, edges), directed=True), request

    @classmethod
    def splits(
        cls, dataset: Dataset, subject: Subject, labels: list[Label], request: Request, notes: Notes
    ) -> list[Split]:
        """All the triples between two entities stay together, unless the user gave the split."""
        table = subject.table_in(dataset)
        triples = subject.examples_in(dataset)
        candidates = SplitCandidates(
            table,
            is_eligible=np.ones(len(table), bool),
            strata=np.zeros(len(table), int),
            identities=subject.identities(dataset, triples.seeds),
            times=subject.rows_in(dataset).times,
        )
        splits = split_rows(candidates, request.split, request.split_seed, notes)
        if request.has_time:
            return splits
        numbers = subject.triple_numbers(dataset, triples)
        return [split.without_repeats(numbers, notes) for split in splits]

    @classmethod
    def examples(
        cls, past: SplitTable, whole: SplitTable, subject: Subject, seed: int, notes: Notes
    ) -> tuple[Examples, Examples, Examples]:
        """Each held-out triple is matched by one with a false tail."""
        return (
            replace(past.rows.take(past.split.train), x=None),
            with_false_triples(past, past.split.validation, subject, [seed, 1]),
            with_false_triples(whole, whole.split.test, subject, [seed, 2]),
        )

    @classmethod
    def defaults(cls, dataset: Dataset, subject: Subject, has_time: bool) -> Recipe:
        return {}

    @classmethod
    def planned(cls, request: Request, data: EncodedTables, train: Examples, run: Run) -> Request:
        """No neighbourhood is ever sampled."""
        return request

    def check_for_leaks(self, problem: Problem, past: SplitTable, notes: Notes) -> None:
        train, _, test = (past.rows.seeds[:, part] for part in past.split)
        space = self.encoder.subject.pair_space(past.dataset)
        is_mirrored = positions(space.numbers(test[::-1]), distinct(space.numbers(train))) >= 0
        if is_mirrored.sum() > _MOSTLY * len(is_mirrored):
            notes.warn(
                f"For {is_mirrored.mean():.0%} of the test triples, a training triple runs the "
                "other way. If it is the same fact, it flatters the scores."
            )

    def candidates(self, problem: Problem, budget: float) -> Recipes:
        recipes: Recipes = {
            "complex": {"model": "complex"},
            "compgcn": {"model": "compgcn"},
            "complex with less penalty": {"model": "complex", "penalty": 0.004},
            "complex with more penalty": {"model": "complex", "penalty": 0.03},
        }
        if problem.request.has_time:
            del recipes["compgcn"]
        return recipes

    def baselines(self, problem: Problem) -> Recipes:
        return {"popularity": {"model": "popularity"}}

    def epoch_seconds(self, problem: Problem) -> float:
        """An epoch can be stopped after any few steps."""
        return 0.0

    def offered_metrics(self) -> Collection[str]:
        return "mrr", "hits_at_1", "hits_at_3", "hits_at_10", "roc_auc", "average_precision"

    def verdict_metric(self, problem: Problem) -> str:
        return "mrr"

    def names(self, data: EncodedTables, examples: Examples) -> list[str]:
        return [
            " → ".join(map(str, row)) for row in zip(*self.id_columns(data, examples), strict=True)
        ]

    def id_columns(self, data: EncodedTables, examples: Examples) -> list[pl.Series]:
        assert data.relations is not None
        assert examples.relation is not None
        heads, tails = super().id_columns(data, examples)
        return [heads, data.relations.names_of(examples.relation).alias("relation"), tails]

    def columns(
        self,
        data: EncodedTables,
        examples: Examples,
        targets: Targets,
        predicted: list[Predicted],
        split: list[pl.Series],
    ) -> list[pl.Series]:
        """A triple whose relation was not in training has no prediction, and `problem` says why."""
        head, relation, tail, *values = super().columns(data, examples, targets, predicted, [])
        is_unknown = ~relation.is_in(self._learnt_relations)
        problem = ("no training triple has the relation '" + relation + "'").set(~is_unknown, None)
        values = [each.set(is_unknown, None) for each in values]
        return [head, relation, tail, *values, *split, problem.alias("problem")]

    def completed(self, dataset: Dataset) -> Dataset:
        edges = dataset.edges[self.relation]
        if edges.relations is not None:
            return dataset
        column = self._relation_column(edges.table, [edges.roles.source, edges.roles.target])
        column = column or edges.table.require(self._column_names[0], "the relations")
        edges = replace(edges, relations=RelationCodes.read(edges.table, column))
        return dataset.with_edges(self.relation, edges)

    def asked(self, dataset: Dataset, query: Query) -> Asked:
        asked = super().asked(dataset, query)
        codes = asked.examples.relation
        assert codes is not None
        names = _relations(asked.dataset, self).names_of(distinct(codes[codes >= 0]))
        if unknown := names.filter(~names.is_in(self._learnt_relations)).to_list():
            query.run.notes.warn(
                f"No training triple has the relation {quoted(unknown)}. "
                "Such a row has no prediction, and 'problem' says so."
            )
        return asked

    def settled(self, question: Question, ensemble: Ensemble) -> Question:
        """A pair that was given without a relation gets its likeliest one."""
        data, pairs, run, _ = question
        if pairs.relation is not None and not (pairs.relation == _ANY_RELATION).any():
            return question
        relations = _relations(data.dataset, self)
        codes = 2 * relations.names.is_in(self._learnt_relations).arg_true().to_numpy().astype(int)
        asked = (replace(pairs, relation=np.full(len(pairs), code)) for code in codes)
        logits = [link_logits(ensemble.predict(data, each, run).mean) for each in asked]
        return question._replace(examples=replace(pairs, relation=codes[np.argmax(logits, axis=0)]))

    def excluded(self, data: EncodedTables, queries: Examples) -> Matrix:
        """A head is its own tail only in a relation that has such triples."""
        assert queries.relation is not None
        triples = data.subject.examples_in(data.dataset)
        assert triples.relation is not None
        reflexive = triples.relation[np.equal(*triples.seeds)]
        is_reflexive = np.isin(queries.relation, [reflexive, inverse(reflexive)])
        itself = one_hot(queries.seeds[0], data.dataset.num_nodes) * ~is_reflexive[:, None]
        return super().excluded(data, queries) + itself

    def listed(self, recommendations: pl.DataFrame, queries: Examples) -> pl.DataFrame:
        """A query with an unknown relation keeps one row, which has no answer."""
        assert queries.relation is not None
        is_known = pl.col("problem").is_null()
        kept = recommendations.filter(is_known | (pl.col("rank") == 1))
        kept = kept.with_columns(pl.when(is_known).then(pl.col("target", "rank", "^target_.*$")))
        return _with_ends_swapped(kept) if is_inverse(queries.relation).any() else kept

    def columns_beside_ends(self, dataset: Dataset, pairs: Table, query: Query) -> list[str]:
        column = self._relation_column(pairs, [None, None])
        return [*filter(None, [column]), *super().columns_beside_ends(dataset, pairs, query)]

    def asked_pairs(self, dataset: Dataset, query: Query) -> Asked:
        dataset, pairs, table, _ = super().asked_pairs(dataset, query)
        assert table is not None
        column = self._relation_column(table, [None, None])
        if column is None:
            query.run.notes.say(f"{table.name} has no relations, so each pair gets its likeliest.")
            dataset, _ = self._including(dataset, pl.Series(self._learnt_relations))
            return Asked(dataset, replace(pairs, relation=np.full(len(pairs), _ANY_RELATION)))
        dataset, codes = self._including(dataset, relation_names(table, column))
        return Asked(dataset, replace(pairs, relation=codes))

    def _asked_sources(self, dataset: Dataset, query: Query) -> tuple[Dataset, Examples]:
        """An entity is asked about the relations that it has, unless others are given with it.

        A table of tails asks for their heads, which are the tails of the inverse relations.
        """
        triples = self.encoder.subject.examples_in(dataset)
        assert triples.relation is not None
        if query.ids is None:
            asked = np.unique([triples.seeds[0], triples.relation], axis=1)
            return dataset, Examples(asked[:1], relation=asked[1])
        notes = query.run.notes
        other_names = [*self._column_names, *_TAIL_COLUMNS]
        table = asked_nodes.read_ids(dataset, self.relation, query, other_names)
        column = self._relation_column(table, [None])
        used = [column] if column else []
        of_tails = self._column_of_tails(dataset, table, used, notes)
        of_ids = of_tails or asked_nodes.source_column(dataset, self.relation, table, used, notes)
        ends = [(self.relation.source, of_ids)]
        dataset, (entities,) = asked_nodes.with_nodes(dataset, table, ends, notes)
        if column:
            dataset, codes = self._including(dataset, relation_names(table, column))
            asked_rows = pl.DataFrame({"entity": entities, "code": codes})
        else:
            dataset, every = self._including(dataset, pl.Series(self._learnt_relations))
            same_ends = triples.seeds[1 if of_tails else 0]
            asked_rows = _with_relations(entities, same_ends, triples.relation, every)
        entities, codes = asked_rows.unique(maintain_order=True).to_numpy(writable=True).T
        return dataset, Examples(entities[None], relation=inverse(codes) if of_tails else codes)

    def _column_of_tails(
        self, dataset: Dataset, table: Table, also_used: list[str], notes: Notes
    ) -> str | None:
        """Return the column of tails in a --for table that has none of heads."""
        if table.find(*asked_nodes.source_names(dataset, self.relation), "subject"):
            return None
        column = table.find(dataset.edges[self.relation].roles.target, *_TAIL_COLUMNS)
        if column is None or column in also_used or column in default_names(len(table.columns)):
            return None
        asked_nodes.mention_unused(table, column, also_used, notes)
        return column

    @property
    def _learnt_relations(self) -> list[str]:
        assert self.encoder.triples is not None
        return self.encoder.triples["relations"]

    @property
    def _column_names(self) -> list[str]:
        assert self.encoder.triples is not None
        return [self.encoder.triples["column"], *RELATION_COLUMNS]

    def _relation_column(self, table: Table, ends: list[Any]) -> str | None:
        """In a table with no header, it is the second column, if that is not one of the `ends`."""
        if table.columns != default_names(len(table.columns)):
            return table.find(*self._column_names)
        is_wide_enough = len(table.columns) > len(ends)
        column = table.find(*self._column_names, "column_2") if is_wide_enough else None
        return None if column in ends else column

    def _including(self, dataset: Dataset, names: pl.Series) -> tuple[Dataset, Array]:
        before = _relations(dataset, self)
        relations, codes = before.including(names)
        if len(relations.names) == len(before.names):
            return dataset, codes
        edges = replace(dataset.edges[self.relation], relations=relations)
        return dataset.with_edges(self.relation, edges), codes


def _relations(dataset: Dataset, task: TripleTask) -> RelationCodes:
    relations = dataset.edges[task.relation].relations
    assert relations is not None
    return relations


def _with_relations(entities: Array, ends: Array, codes: Array, every: Array) -> pl.DataFrame:
    """Pair each entity with its relations, or with `every` one if it has none.

    `ends` and `codes` hold one end of each known triple, and its relation.
    """
    own = pl.DataFrame({"entity": ends, "code": codes}).cast(pl.Int64)
    by_entity = own.group_by("entity").agg(pl.col("code").unique().sort())
    asked = pl.DataFrame({"entity": entities})
    rows = asked.join(by_entity, "entity", "left", maintain_order="left")
    return rows.with_columns(pl.col("code").fill_null(every.tolist())).explode("code")


def _with_ends_swapped(rows: pl.DataFrame) -> pl.DataFrame:
    """Swap `source` with `target`, and the columns that were kept for each."""
    other_end = {"source": "target", "target": "source"}
    swapped = rows.rename(lambda name: re.sub("^(source|target)", lambda m: other_end[m[0]], name))
    return swapped.select(
        "source", "relation", "target", pl.exclude("source", "relation", "target")
    )
