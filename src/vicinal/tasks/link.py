"""Learning which links are missing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from vicinal.defaults import FOR_TYPES
from vicinal.errors import InputError, quoted
from vicinal.graph.graph import Relation
from vicinal.models import GAE
from vicinal.notes import count
from vicinal.tables.network import Network
from vicinal.tasks.inputs import GraphEncoder, read_for, settle_input_dropout
from vicinal.tasks.job import Job, Outcome
from vicinal.tasks.link_model import AUTOENCODERS, Scorer, build_link_network, link_columns
from vicinal.tasks.metrics import Array, Scores, link_scores
from vicinal.tasks.pairs import PairSpace, distinct, training_nodes
from vicinal.tasks.splits import Candidates, Split, split_rows
from vicinal.training import numpy_random, seeded

_HIDDEN_SHARE = 0.1
_MAX_HIDDEN = 1 << 15
_NON_LINKS_PER_LINK = 3
_MAX_EXACT_PAIRS = 100_000_000

Trial = tuple[Array, Array]  # links and non-links, as numbers of a `PairSpace`


@dataclass
class _HideAndSeek:
    """Each step hides some links, and learns to find them from the rest, as the test will ask."""

    scorer: Scorer
    pair_of_row: Array  # of the training rows
    validation: Trial

    def __post_init__(self) -> None:
        space = self.scorer.space
        self._links, twins = distinct(self.pair_of_row), space.twins(*space.ends(self.pair_of_row))
        self._twins, self._twin_of_row = np.unique(twins, return_inverse=True)
        self._hideable = np.flatnonzero(~space.is_loop(self._twins))

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        if isinstance(network, GAE):
            yield self.scorer.inputs.through(network.loss)
            return
        scorer, random = self.scorer, numpy_random()
        wanted = np.clip(round(_HIDDEN_SHARE * len(self._hideable)), 1, _MAX_HIDDEN)
        is_hidden = np.zeros(len(self._twins), bool)
        is_hidden[random.choice(self._hideable, wanted, replace=False)] = True
        rows = np.flatnonzero(is_hidden[self._twin_of_row])
        links = distinct(self.pair_of_row[rows])
        others = scorer.space.non_links(_NON_LINKS_PER_LINK * len(links), self._links, random)
        rest = replace(scorer, inputs=scorer.inputs.without(scorer.relation, rows))
        logits = rest.logits(network, rest.ends(network), np.r_[links, others])
        yield (softplus(-logits[: len(links)]).mean() + softplus(logits[len(links) :]).mean()) / 2

    def validation_loss(self, network: nn.Module) -> float | None:
        scores = _scores(self.scorer, network, self.validation)
        return 1 - scores["roc_auc"] if scores else None


def _scores(scorer: Scorer, network: nn.Module, trial: Trial) -> Scores:
    logits = scorer.logits(network, scorer.ends(network), np.concatenate(trial)).numpy(force=True)
    return link_scores(*np.split(logits, [len(trial[0])]))


def fit_link(job: Job) -> Outcome:
    if job.label:
        raise InputError("Links have no --label. To predict a column of the edges, use fit edge.")
    tables = read_for(job)
    relation = _chosen_relation(tables, job.meaning.relation)
    edges, space = tables.edges[relation], PairSpace.of(tables, relation, job.directed)
    job.settle(FOR_TYPES if space.ordered or len(tables.edges) > 1 else {})
    if space.one_type and space.ordered and job.architecture.model in AUTOENCODERS:
        job.notes.warn(f"{job.architecture.model} gives both directions the same score.")
    pairs = space.numbers(edges.sources, edges.targets)
    split, trials = split_links(job, tables, relation, space)

    seen = tables.with_edges(relation, edges.take(split.train))
    encoder = GraphEncoder.fit(seen, training_nodes(seen), job)
    scorer = Scorer.of(seen, encoder, relation, job.architecture, job.device, job.notes)
    settle_input_dropout(job, scorer.inputs)
    channels: dict[str, Any] = {
        "in_channels": scorer.inputs.x.shape[1],
        "edge_channels": scorer.inputs.edge_channels,
        "ordered": space.ordered,
        "samples": _samples(job, scorer),
    }
    with seeded(job.training.seed):
        network = build_link_network(job.architecture, **channels)
        objective = _HideAndSeek(scorer, pairs[split.train], trials["validation"])
        history = job.train(network, objective, job.architecture.model, 1)

    with torch.no_grad():
        scores: Scores = {part: _scores(scorer, network, trial) for part, trial in trials.items()}
        logits = scorer.logits(network, scorer.ends(network), pairs)
    scores["baselines"] = _baselines(scorer, trials) if job.training.baselines else {}
    scores["rows"] = {"train": len(distinct(pairs[split.train]))}
    scores["rows"] |= {part: len(links) for part, (links, _) in trials.items()}
    columns = link_columns(tables, relation, edges.sources, edges.targets, logits)
    manifest = {"relation": list(relation), "channels": channels} | encoder.to_data()
    return job.outcome(
        manifest, network.state_dict(), [*columns, split.column(len(edges))], scores, history
    )


def _chosen_relation(tables: Network, name: str | None) -> Relation:
    fitting = [each for each in tables.edges if name in (None, each.name, ":".join(each))]
    if not fitting or (name and len(fitting) > 1):
        raise InputError(f"--relation must be one of {quoted(map(':'.join, tables.edges))}.")
    return fitting[0]


def split_links(
    job: Job, tables: Network, relation: Relation, space: PairSpace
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


def _baselines(scorer: Scorer, trials: dict[str, Trial]) -> dict[str, dict[str, Scores]]:
    baselines: dict[str, dict[str, Scores]] = {}
    for part, trial in trials.items():
        u, v = scorer.among_all(*scorer.space.ends(np.concatenate(trial)))
        for name, score in scorer.neighbourhoods.baselines(u, v, scorer.space.one_type).items():
            baselines.setdefault(name, {})[part] = link_scores(*np.split(score, [len(trial[0])]))
    return baselines
