"""Predicts a property of whole graphs, such as molecules."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.clock import Clock
from vicinal.data.collection import Collection
from vicinal.data.drift import OUT_OF_DOMAIN, Watched
from vicinal.data.examples import Examples
from vicinal.data.labels import Label, stack_values, warn_of_leaks
from vicinal.data.nodes import ids_of
from vicinal.data.profile import Profile
from vicinal.data.splits import (
    Split,
    check_split_options,
    describe_periods,
    split_rows,
    warn_of_missing_classes,
)
from vicinal.data.table import require_in_any
from vicinal.data.target import Predicted
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted
from vicinal.estimators import Ensemble
from vicinal.features.ceiling import graph_classes
from vicinal.features.domain import Domain
from vicinal.features.encoded import EncodedGraphs, TrainingRows
from vicinal.features.molecules import full_descriptors
from vicinal.io.collections.in_memory import DescribedCollection
from vicinal.io.collections.reading import read_collections
from vicinal.notes import Notes, count
from vicinal.options import ColumnRoles
from vicinal.registry.specs import FEATURES
from vicinal.settings import Request
from vicinal.store.checking import checked
from vicinal.store.records import GraphTaskRecord, State
from vicinal.tasks import graph_recipes, keeping
from vicinal.tasks.base import Query, Question, Recipes, Task, embedding_columns
from vicinal.tasks.forms import Form, HeldSample
from vicinal.tasks.graph_forms import form_for_graphs
from vicinal.tasks.graph_labels import graph_label_names, graphs_to_split, read_graph_labels
from vicinal.tasks.molecule_groups import groups_of
from vicinal.tasks.observing import observed_graphs, profile_of_graphs
from vicinal.tasks.problem import Problem, Problems, Traits
from vicinal.tasks.reading import graph_columns, read_graphs, text_inputs
from vicinal.training import Run

_MOLECULES_AT_ONCE = 2000


@dataclass(frozen=True)
class GraphTask(Task):
    example_option = "row"
    first_rung_epochs = 12

    directed: bool
    graph_columns: list[str]
    smiles_columns: list[str]
    graph_id_column: str | None
    domain: Domain | None = None

    @classmethod
    def problems(cls, request: Request, run: Run) -> Problems:
        notes = run.notes
        check_split_options(request.split)
        graphs = read_graphs(request, notes)
        table = graphs.table
        kept = keeping.columns_of(table, request.data.keep)
        features = _check_features(graphs, request, notes)
        time_column = request.split.time_column
        # With times, the labels are read again from the past alone, and the notes come from that.
        labels = read_graph_labels(graphs, request, Notes(quiet=True) if time_column else notes)
        groups = groups_of(graphs.molecules, request.split, run)
        times = None
        if time_column:
            table.require(time_column, "--time-column")
            clock = Clock.fit(time_column, {"graphs": table})
            clock.warn_of_disguised_dates({"graphs": table}, notes)
            times = clock.read("graphs", table)
        candidates = graphs_to_split(graphs, labels, groups, run)._replace(times=times)
        splits = split_rows(candidates, request.split, request.split_seed, notes)
        whole = EncodedGraphs(graphs, None, features)
        if graph_recipes.takes_full_descriptors(graphs, request):  # All the folds share this work.
            from vicinal.io.collections.descriptors import full_names

            full_descriptors(whole, full_names())
        task = cls(
            directed=are_directed(graphs, request),
            graph_columns=graph_columns(request),
            smiles_columns=graphs.molecules.column_names if graphs.molecules else [],
            graph_id_column=None if graphs.molecules else graphs.key,
        )

        def build(split: Split, run: Run, like: Problem | None = None) -> Problem:
            past_rows = None
            if times is not None:
                describe_periods(split, times, clock, run.notes)
                past_rows = np.flatnonzero(times <= split.last_fitted_time(times))
                hidden = count(len(table) - len(past_rows), "row")
                run.notes.say(f"{table.name}: hid {hidden} from fitting.")
            return task._problem(whole, labels, split, past_rows, request, run, like)

        return Problems(splits, build, kept)

    def _problem(
        self,
        whole: EncodedGraphs,
        labels: list[Label],
        split: Split,
        past_rows: Array | None,
        request: Request,
        run: Run,
        like: Problem | None,
    ) -> Problem:
        """With times, fitting sees only `past_rows`. No graph's prediction depends on another."""
        notes = run.notes
        past = whole
        past_split = split
        if past_rows is not None:
            past = replace(whole, graphs=whole.graphs.take(past_rows))
            past_split = split.among(past_rows)
            labels = read_graph_labels(past.graphs, request, notes)
        graphs = past.graphs
        if graphs.sizes[past_split.train].sum() < 2:
            raise InputError("There are too few labelled graphs to train on.")
        warn_of_leaks(graphs.table, list(past.graph_features), labels, past_split.train, notes)
        targets = like.targets if like else Targets.fit(labels, past_split.train)
        warn_of_missing_classes(past_split, labels, notes)
        ignored = list(request.data.ignore)
        ignored += _idle_atom_columns(graphs, past_split.train, run)
        text = text_inputs(request, run)
        training = TrainingRows({}, ignored, request.data.categorical, text=text)
        data = replace(past, training=training)
        truth = stack_values(labels)
        if like and past_rows is not None:  # Its classes may be fewer than these rows have.
            truth = like.rows.truth[past_rows]
        rows = past_examples = _every_graph(graphs, truth)
        if past_rows is not None:
            rows = _every_graph(whole.graphs, targets.read(whole.graphs.table, notes))
        node_columns, edge_columns = (
            table.without(table.find_all(ignored)) for table in (graphs.nodes, graphs.edges)
        )
        arcs = len(graphs.sources)
        domain = Domain.fit(data, past_split.train) if graphs.molecules else None
        return Problem(
            task=replace(self, domain=domain),
            request=request,
            targets=targets,
            traits=Traits(
                nodes=int(graphs.sizes.sum()),
                arcs=arcs,
                has_features=bool(node_columns),
                has_edge_features=bool(edge_columns and arcs),
            ),
            data=data,
            train=past_examples.take(past_split.train),
            validation=past_examples.take(past_split.validation),
            scoring_data=data if past_rows is None else whole,
            test=rows.take(split.test),
            rows=rows,
            split=split,
        )

    def candidates(self, problem: Problem, budget: float) -> Recipes:
        return graph_recipes.candidates(problem, budget)

    def baselines(self, problem: Problem) -> Recipes:
        return graph_recipes.baselines(problem)

    def novelty(self, data: EncodedGraphs, examples: Examples) -> Array | None:
        return self.domain.standing(data, examples.seeds[0]).novelty if self.domain else None

    def wl_classes(
        self, data: EncodedGraphs, rounds: int | None, with_cycles: bool
    ) -> Array | None:
        return graph_classes(data, rounds, with_cycles) if data.training else None

    def names(self, data: EncodedGraphs, examples: Examples) -> list[str]:
        return data.graphs.names(examples.seeds[0])

    def sizes(self, data: EncodedGraphs, examples: Examples) -> Array:
        return data.graphs.sizes[examples.seeds[0]]

    def smiles(self, data: EncodedGraphs, examples: Examples) -> list[str] | None:
        molecules = data.graphs.molecules
        return molecules.smiles.gather(examples.seeds[0]).to_list() if molecules else None

    def columns(
        self,
        data: EncodedGraphs,
        examples: Examples,
        targets: Targets,
        predicted: list[Predicted],
        split: list[pl.Series],
    ) -> list[pl.Series]:
        rows = examples.seeds[0]
        columns = _row_columns(data.graphs, rows, targets.columns(predicted), split)
        if self.domain is None:
            return columns
        similarity, outside = self.domain.standing(data, rows)
        is_unread = pl.Series(~data.graphs.is_readable()[rows])
        of_domain = pl.Series("similarity", similarity, pl.Float32), outside
        return [*columns, *(each.set(is_unread, None) for each in of_domain)]

    def read(self, query: Query, ensemble: Ensemble) -> Iterator[Question]:
        """Molecules are read a few thousand at a time, so that memory stays bounded."""
        sources = query.sources
        run = query.run
        unread = 0
        for graphs in read_collections(
            sources.graphs,
            sources.nodes,
            sources.edges,
            query.roles,
            run.notes,
            directed=self.directed,
            of_graphs=[*self.graph_columns, *query.keep],
            known=ColumnRoles(smiles=tuple(self.smiles_columns), graph_id=self.graph_id_column),
            rows=_MOLECULES_AT_ONCE,
        ):
            kept = keeping.columns_of(graphs.table, query.keep)
            if query.drift:
                query.drift.see(observed_graphs(graphs))
            yield Question(EncodedGraphs(graphs), _every_graph(graphs), run, kept)
            gc.collect(1)  # A graph and its caches refer to each other, so they would pile up.
            run = replace(run, notes=Notes(quiet=True))
            unread += int((~graphs.is_readable()).sum())
        if unread:
            query.run.notes.warn(f"{count(unread, 'row')} could not be read; 'problem' says why.")

    def answer(
        self, question: Question, query: Query, ensemble: Ensemble
    ) -> Iterator[pl.DataFrame]:
        yield from super().answer(question, query, ensemble)
        graphs = question.data.graphs
        rows = np.flatnonzero(graphs.is_readable())
        if self.domain and query.drift and len(rows):
            is_outside = self.domain.standing(question.data, rows).novelty >= 1
            watched = Watched(OUT_OF_DOMAIN, graphs.table.name, "", usual=0.05)
            query.drift.add(watched, is_outside.mean(), len(rows))

    def form(self, ensemble: Ensemble, held: HeldSample | None) -> Form:
        return form_for_graphs(ensemble, self.smiles_columns, self.graph_id_column)

    def profile(self, problem: Problem, ensemble: Ensemble) -> Profile:
        return profile_of_graphs(problem.data.graphs, ensemble)

    def read_example(self, query: Query, ensemble: Ensemble, which: Any) -> Question:
        if not isinstance(which, Integral):
            raise InputError("--row takes a whole number, counting from 0.")
        before = 0
        for data, examples, *_ in self.read(query, ensemble):
            row = int(which) - before
            if 0 <= row < len(examples):
                graph = data.graphs.take(np.array([row]))
                if graph.molecules and (problem := graph.molecules.problems[0]):
                    raise InputError(f"Row {which} cannot be read: {problem}.")
                graph = replace(graph, table=replace(graph.table, rows_before=int(which)))
                return Question(EncodedGraphs(graph), _every_graph(graph), query.run)
            before += len(examples)
        raise InputError(
            f"There is no row {which}: rows count from 0, and there are {count(before, 'graph')}."
        )

    def embed(self, query: Query, ensemble: Ensemble) -> Iterator[pl.DataFrame]:
        for data, examples, run, _ in self.read(query, ensemble):
            vectors = embedding_columns(ensemble.lead.embed(data, run))
            yield pl.DataFrame(_row_columns(data.graphs, examples.seeds[0], vectors, []))

    def state(self, ensemble: Ensemble) -> GraphTaskRecord:
        return {
            "directed": self.directed,
            "graph_columns": self.graph_columns,
            "smiles_column": next(iter(self.smiles_columns), None),
            "more_smiles_columns": self.smiles_columns[1:],
            "graph_id_column": self.graph_id_column,
            "domain": self.domain.state() if self.domain else None,
        }

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(GraphTaskRecord, state)
        first = record["smiles_column"]
        domain = record.get("domain")
        return cls(
            directed=record["directed"],
            graph_columns=record["graph_columns"],
            smiles_columns=[] if first is None else [first, *record.get("more_smiles_columns", [])],
            graph_id_column=record["graph_id_column"],
            domain=Domain.load(domain) if domain else None,
        )


def are_directed(graphs: Collection, request: Request) -> bool:
    """Say whether the graphs were read with their edges running one way."""
    if isinstance(graphs, DescribedCollection):
        return graphs.directed
    return bool(request.data.directed)


def _every_graph(graphs: Collection, y: Array | None = None) -> Examples:
    return Examples(np.arange(len(graphs))[None], y)


def _check_features(graphs: Collection, request: Request, notes: Notes) -> tuple[str, ...]:
    """Return the --feature columns, and say which columns the named model cannot use."""
    table = graphs.table
    settings = request.settings
    for name in request.data.feature:
        require_in_any([table], name, "--feature")
    named = table.find_all(request.data.feature)
    features = tuple(name for name in named if name not in table.set_aside)
    if set(features) & set(map(table.find, graph_label_names(graphs, request))):
        raise InputError("A --label cannot also be a --feature.")
    if features and not settings.spec.takes_graph_features:
        raise InputError(f"{settings.model} cannot use --feature columns.")
    edges = graphs.edges
    unused = edges.without(edges.find_all(request.data.ignore))
    if unused and FEATURES not in settings.edge_inputs:
        notes.say(f"{edges.name}: {settings.model} has no use for {quoted(unused)}.")
    return features


def _idle_atom_columns(graphs: Collection, train: Array, run: Run) -> list[str]:
    """Name the handedness, if no training atom has one, or an older checkpoint did without it."""
    if graphs.molecules is None:
        return []
    from vicinal.io.collections.chemistry import HANDEDNESS

    has_any = graphs.nodes[HANDEDNESS].to_numpy()[np.isin(graphs.graph_of_node(), train)].any()
    return [] if has_any and not run.checkpoint.is_from_format_1 else [HANDEDNESS]


def _row_columns(
    graphs: Collection, rows: Array, values: list[pl.Series], split: list[pl.Series]
) -> list[pl.Series]:
    """A row that could not be read has its reason in place of `values`."""
    is_unread = pl.Series(~graphs.is_readable()[rows])
    numbers = pl.Series("row", rows + graphs.table.rows_before)
    columns = [numbers, *(each.set(is_unread, None) for each in values), *split]
    if graphs.molecules is not None:
        smiles = [each.gather(rows) for each in graphs.molecules.columns]
        names = [f"smiles_{each.name}" for each in smiles] if len(smiles) > 1 else ["smiles"]
        return [
            *columns,
            graphs.molecules.problems.gather(rows),
            *map(pl.Series.alias, smiles, names),
        ]
    if graphs.key is not None:
        return [*columns, ids_of(graphs.table, graphs.key).gather(rows).alias("graph")]
    return columns
