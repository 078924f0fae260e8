"""What the tasks that predict pairs of nodes share."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.additions import Additions
from vicinal.data.clock import table_key
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Examples, Subject
from vicinal.data.nodes import keys_of
from vicinal.data.pairs import mirror_relations, warn_of_near_copies, without_pairs
from vicinal.data.splits import Split, SplitCandidates, split_rows
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.features.encoded import EncodedTables
from vicinal.graph.graph import Relation
from vicinal.notes import Notes, count
from vicinal.settings import Request
from vicinal.tasks import asked_nodes
from vicinal.tasks.base import Query
from vicinal.tasks.problem import Problem
from vicinal.tasks.split_table import SplitTable
from vicinal.tasks.table_task import Asked, NamedNodes, TableTask

_USUAL_EXAMPLES = 64


class PairTask(TableTask):
    example_option = "pair"
    first_rung_epochs = 40
    seconds_per_work = 8e-7
    network_without_graph: ClassVar[str | None] = "no-graph"

    @property
    def relation(self) -> Relation:
        return relation_of(self.encoder.subject)

    @classmethod
    def split_pairs(
        cls,
        dataset: Dataset,
        subject: Subject,
        candidates: SplitCandidates,
        request: Request,
        notes: Notes,
    ) -> list[Split]:
        """Without times, the rows of one pair stay together. With times, each goes by its own."""
        identities = subject.identities(dataset, subject.seeds_in(dataset))
        times = subject.rows_in(dataset).times
        candidates = candidates._replace(identities=identities, times=times)
        splits = split_rows(candidates, request.split, request.split_seed, notes)
        if times is not None:
            return splits
        return [split.without_repeats(identities, notes) for split in splits]

    @classmethod
    def without_held_out_mirrors(cls, table: SplitTable, subject: Subject, notes: Notes) -> Dataset:
        """Remove the held-out pairs from every other relation that repeats them."""
        dataset, rows, split = table
        held_out = subject.identities(dataset, rows.seeds[:, np.r_[split.validation, split.test]])
        visible = without_pairs(dataset, held_out, mirror_relations(dataset, relation_of(subject)))
        for relation, edges in dataset.edges.items():
            if hidden := len(edges) - len(visible.edges[relation]):
                notes.say(f"{edges.table.name}: hid {count(hidden, 'row')} of held-out pairs.")
        return visible

    @classmethod
    def training_nodes(cls, visible: Dataset, subject: Subject, split: Split) -> dict[str, Array]:
        """Take the nodes that have a visible edge, or all of a type in which none has."""
        connected = {name: visible.connected_nodes(name) for name in visible.nodes}
        return {
            name: nodes if len(nodes) else np.arange(visible.sizes[name])
            for name, nodes in connected.items()
        }

    def check_for_leaks(self, problem: Problem, past: SplitTable, notes: Notes) -> None:
        warn_of_near_copies(past.dataset, self.relation, notes)

    def names(self, data: EncodedTables, examples: Examples) -> list[str]:
        return [f"{u} → {v}" for u, v in zip(*self.id_columns(data, examples), strict=True)]

    def sizes(self, data: EncodedTables, examples: Examples) -> Array:
        ends = zip(data.subject.seed_types, examples.seeds, strict=True)
        return np.minimum(*(data.dataset.degrees(name)[nodes] for name, nodes in ends))

    def id_columns(self, data: EncodedTables, examples: Examples) -> list[pl.Series]:
        ends = zip(["source", "target"], data.subject.seed_types, examples.seeds, strict=True)
        return [
            data.dataset.nodes[name].ids.gather(nodes).alias(role) for role, name, nodes in ends
        ]

    def columns_beside_ends(self, dataset: Dataset, pairs: Table, query: Query) -> list[str]:
        """List the other columns that a table of pairs may have."""
        return [self.encoder.clock.column] if self.encoder.clock else []

    def asked_pairs(self, dataset: Dataset, query: Query) -> Asked:
        """Read the pairs' ends, and any times that they have."""
        table, ends = self._pair_ends(dataset, query)
        dataset, seeds = asked_nodes.with_nodes(dataset, table, ends, query.run.notes)
        clock = self.encoder.clock
        times = clock.read(table_key(self.relation), table) if clock else None
        return Asked(dataset, Examples(seeds, time=times), table)

    def about_additions(self, query: Query, additions: Additions) -> Query:
        if query.pairs is not None or not additions:
            return query
        if self.relation not in additions.edges:
            raise InputError("The rows have none of the predicted edges. Give the pairs to score.")
        edges = additions.edges[self.relation]
        # The columns of the ends may have had other names when the tables were held.
        table = edges.table
        trained = self.encoder.schema.edges[self.relation]
        others = table.find_all(self.columns_beside_ends(additions.rows, table, query))
        columns = {str(trained.source): edges.roles.source, str(trained.target): edges.roles.target}
        columns |= {name: name for name in others}
        frame = pl.DataFrame({name: table[str(column)] for name, column in columns.items()})
        return query._replace(pairs=table.with_frame(frame))

    def named_nodes(self, dataset: Dataset, query: Query) -> tuple[Query, NamedNodes]:
        table, ends = self._pair_ends(dataset, query)
        return query._replace(pairs=table), [(n, keys_of(table, column)) for n, column in ends]

    def usual_examples(self, data: EncodedTables) -> Examples:
        """Take some of the edges, which have labels in every fold, and one more pair."""
        edges = data.subject.examples_in(data.dataset)
        rows = np.linspace(0, len(edges) - 1, min(len(edges), _USUAL_EXAMPLES), dtype=int)
        examples = edges.take(np.r_[rows, rows[:1]])
        examples.seeds[:, -1:] = np.array(
            [[data.dataset.sizes[n] - 1] for n in data.subject.seed_types]
        )
        x = np.zeros((len(examples), len(data.example_columns.channel_names())), np.float32)
        time = np.full(len(examples), self.present(data)) if data.clock else None
        return replace(examples, x=x, time=time)

    def _pair_ends(self, dataset: Dataset, query: Query) -> tuple[Table, list[tuple[str, str]]]:
        table = asked_nodes.read_pairs(dataset, self.relation, query)
        used = self.columns_beside_ends(dataset, table, query)
        return table, asked_nodes.pair_ends(dataset, self.relation, table, used, query.run.notes)

    def find_pair(self, data: EncodedTables, which: Any) -> Array:
        if isinstance(which, str | int) or len(which) != 2:
            raise InputError("--pair takes two ids.")
        return self.find_seeds(data, list(which))


def relation_of(subject: Subject) -> Relation:
    assert subject.relation is not None
    return subject.relation


def renamed(dataset: Dataset, relation: Relation, remark: str) -> Dataset:
    """Say in a table's name that it is only part of what the user gave."""
    edges = dataset.edges[relation]
    table = replace(edges.table, name=f"{edges.table.name} ({remark})")
    return dataset.with_edges(relation, replace(edges, table=table))
