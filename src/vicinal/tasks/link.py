"""Learning which links are missing."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.labels import Label
from vicinal.data.metrics import Scores, link_scores
from vicinal.data.pairs import PairSpace, distinct, pair_degrees, pair_names, training_nodes
from vicinal.data.splits import Candidates, Split, split_rows, training_times
from vicinal.data.targets import Targets
from vicinal.defaults import FOR_TYPES
from vicinal.errors import InputError, quoted
from vicinal.graph.graph import Relation
from vicinal.notes import count
from vicinal.tasks.inputs import (
    GraphEncoder,
    Scene,
    columns_to_data,
    read_for,
    settle_input_dropout,
    traits_of,
)
from vicinal.tasks.job import Job, as_one, in_parts
from vicinal.tasks.link_model import (
    AUTOENCODERS,
    Heuristic,
    Scorer,
    as_outputs,
    build_link_network,
    link_columns,
)
from vicinal.tasks.link_training import MAX_HIDDEN, HideAndSeek, SampledLinks, Trial
from vicinal.tasks.problem import Fitted, Problem
from vicinal.tasks.supervision import Supervision
from vicinal.training import History, Objective, seeded

_MAX_EXACT_PAIRS = 100_000_000


class _Trials(Supervision):
    def scores(self, calibrated: Targets, outputs: Tensor) -> dict[str, Scores]:
        logits, is_link = outputs[:, 1].numpy(), self.truth[:, 0] == 1
        return {
            name: link_scores(logits[rows[is_link[rows]]], logits[rows[~is_link[rows]]])
            for name, rows in self.split.held_out.items()
        }

    @property
    def sizes(self) -> dict[str, int]:
        return {name: int(self.truth[rows].sum()) for name, rows in self.split._asdict().items()}


class LinkProblem(Problem):
    """Its rows are those of the edges, then each held-out part's links and non-links."""

    def __init__(self, job: Job) -> None:
        if job.label:
            raise InputError(
                "Links have no --label. To predict a column of the edges, use fit edge."
            )
        tables = read_for(job)
        self._relation = relation = _chosen_relation(tables, job.meaning.relation)
        self._edges = edges = tables.edges[relation]
        self._space = space = PairSpace.of(tables, relation, job.directed)
        job.settle(FOR_TYPES if space.ordered or len(tables.edges) > 1 else {})
        if space.one_type and space.ordered and job.asked in AUTOENCODERS:
            job.notes.warn(f"{job.asked} gives both directions the same score.")
        self._split, self._trials = split_links(job, tables, relation, space)

        parts = [space.numbers(edges.sources, edges.targets), *chain(*self._trials.values())]
        self._pairs, bounds = np.concatenate(parts), np.cumsum(list(map(len, parts)))
        train = self._split.train[np.unique(parts[0][self._split.train], return_index=True)[1]]
        rows = Split(train, np.arange(bounds[0], bounds[2]), np.arange(bounds[2], bounds[4]))
        truth = np.repeat([1.0, 1, 0, 1, 0], list(map(len, parts)))
        self.supervision = _Trials.of([Label("link", ["no link", "link"], truth)], rows)

        kept = edges.take(self._split.train)
        table = replace(kept.table, name=f"{kept.table.name} (training rows)")
        seen = tables.with_edges(relation, replace(kept, table=table))
        per_epoch = min(len(train), MAX_HIDDEN)
        self._scene = Scene.fit(seen, training_nodes(seen), job).settled(job, per_epoch)
        self.manifest, self.tensors = (
            {"relation": list(relation)} | columns_to_data(self._scene),
            {},
        )
        self.traits = traits_of(self._scene, job)
        self.degrees = pair_degrees(seen, relation, *space.ends(self._pairs))
        local = "adamic_adar" if space.one_type else "paths_of_three"
        self.baselines = {local: "adamic-adar", "popularity": "popularity"}

    def fit(self, job: Job) -> Fitted:
        scene = self._scene
        encoder = GraphEncoder.fit(scene, training_nodes(scene.tables), job)
        scorer = Scorer.of(scene, encoder, self._relation, job.architecture, job.device, job.notes)
        settle_input_dropout(job, scorer.inputs)
        channels: dict[str, Any] = {
            "in_channels": scorer.inputs.x.shape[1],
            "edge_channels": scorer.inputs.edge_channels,
            "ordered": self._space.ordered,
            "samples": _samples(job, scorer),
        }
        with seeded(job.training.seed):
            network = build_link_network(job.architecture, **channels)
            if isinstance(network, Heuristic):
                history = History(is_finished=True)
                _fit_line(network, scorer, self._trials["validation"])
            else:
                history = job.train(network, self._objective(scorer, job))
        with torch.no_grad():
            s, t = scorer.ends(network)
            outputs = as_outputs(scorer.logits(network, (s, t), self._pairs))
        saved = {"channels": channels} | encoder.to_data(), network.state_dict()

        def embed(rows: Array) -> Tensor:
            a, b = self._space.ends(self._pairs[rows])
            return s[a] * t[b]

        return Fitted(*saved, outputs, history, embed)

    def _objective(self, scorer: Scorer, job: Job) -> Objective:
        links, validation = self._pairs[self._split.train], self._trials["validation"]
        if not scorer.inputs.in_parts:
            return HideAndSeek(scorer, links, validation)
        times = training_times(self._edges.table, job.splitting, self._split.train)
        return SampledLinks(scorer, links, times, validation, job)

    def predictions(self, targets: Targets, outputs: Tensor) -> pl.DataFrame:
        (a, b), keys = (
            (self._edges.sources, self._edges.targets),
            (self._scene.tables, self._relation),
        )
        split = self._split.column(len(a))

        def columns(k: slice) -> list[pl.Series]:
            return [*link_columns(*keys, a[k], b[k], targets, outputs[k]), split[k]]

        return as_one(in_parts(columns, outputs[: len(a)]))

    def names(self, rows: Array) -> list[str]:
        return pair_names(self._scene.tables, self._relation, *self._space.ends(self._pairs[rows]))


def _fit_line(heuristic: Heuristic, scorer: Scorer, trial: Trial) -> None:
    """Logistic regression by Newton's method, drawn towards a slope of 1 and kept rising."""
    score = scorer.heuristic(heuristic.name, np.concatenate(trial))
    unit = np.quantile(score[score > 0], 0.1) if score.any() else 1.0
    x, y = np.c_[np.log1p(score / unit), np.ones(len(score))], np.arange(len(score)) < len(trial[0])
    line = np.zeros(2)
    for _ in range(20):
        p = 1 / (1 + np.exp(-x @ line))
        line += np.linalg.solve(x.T * (p * (1 - p)) @ x + np.eye(2), x.T @ (y - p) + [1, 0] - line)
    heuristic.line = torch.tensor([unit, max(line[0], 0.01), line[1]], dtype=torch.float64)


def _chosen_relation(tables: Dataset, name: str | None) -> Relation:
    fitting = [each for each in tables.edges if name in (None, each.name, ":".join(each))]
    if not fitting or (name and len(fitting) > 1):
        raise InputError(f"--relation must be one of {quoted(map(':'.join, tables.edges))}.")
    return fitting[0]


def split_links(
    job: Job, tables: Dataset, relation: Relation, space: PairSpace
) -> tuple[Split, dict[str, Trial]]:
    """The rows, and each held-out part's distinct links with as many true non-links."""
    edges, seed = tables.edges[relation], job.training.seed
    pairs, twins = (f(edges.sources, edges.targets) for f in (space.numbers, space.twins))
    is_loop = space.is_loop(pairs)
    if is_loop.all():
        raise InputError(f"{edges.table.name} has no edge between two different nodes.")
    candidates = Candidates(edges.table, ~is_loop, np.zeros(len(edges), int), twins)
    (split,) = split_rows(candidates, job.splitting, seed, job.notes)
    split = split.apart(twins, job.notes)
    if is_loop.any():
        job.notes.say(f"{count(int(is_loop.sum()), 'self-loop')} stay in the graph, unscored.")
        split = split._replace(train=np.union1d(split.train, np.flatnonzero(is_loop)))

    validation, test = (distinct(pairs[rows]) for rows in split.held_out.values())
    wanted, random = len(validation) + len(test), np.random.default_rng([seed, 1])
    others = space.non_links(max(wanted, 1), distinct(pairs), random)
    if len(others) < max(bool(len(validation)) + bool(len(test)), 1):
        raise InputError(
            f"{edges.table.name}: all pairs of nodes, or all but one, are linked, so there are "
            "no non-links to tell the links from."
        )
    cut = len(validation)
    if len(others) < wanted:
        job.notes.warn(f"There are only {count(len(others), 'non-link')} to score against.")
        cut = max(len(others) * len(validation) // wanted, bool(len(validation)))
    return split, {"validation": (validation, others[:cut]), "test": (test, others[cut:wanted])}


def _samples(job: Job, scorer: Scorer) -> int | None:
    arcs, sampled = scorer.inputs.merged, job.architecture.sampled
    is_large = arcs.num_sources**2 > _MAX_EXACT_PAIRS
    return (
        4 * (arcs.num_arcs + arcs.num_sources)
        if sampled or (sampled is None and is_large)
        else None
    )
