"""Link splits and negative sampling, for a training loop of one's own."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.api.topology import graph_and_weights
from vicinal.arrays import Array, distinct
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Subject
from vicinal.data.pairs import PairSpace, mirror_relations, warn_of_near_copies, without_pairs
from vicinal.errors import InputError, check_choice, quoted
from vicinal.graph import Graph
from vicinal.graph.graph import Relation, node_counts, not_a_graph, relations_of
from vicinal.notes import Notes
from vicinal.sampling.arguments import first_numbers
from vicinal.sampling.sampler import random_seed
from vicinal.settings import Request
from vicinal.tasks.link import LinkTask
from vicinal.tasks.pair_task import relation_of
from vicinal.tasks.split_table import SplitTable


class _NonLinks(NamedTuple):
    """These are the pairs of a relation's ends that are not among its links."""

    space: PairSpace
    links: Array  # These are the sorted numbers of the linked pairs.
    starts: tuple[int, int]  # The types of the two ends are numbered from here.

    def stacked(self, pairs: Array) -> Tensor:
        """Number the ends of [2, pairs] over the nodes of all types."""
        return torch.from_numpy(pairs + np.array(self.starts)[:, None])

    def draw(self, count: int, seed: int | None) -> Tensor:
        numbers = self.space.non_links(count, self.links, np.random.default_rng(random_seed(seed)))
        return self.stacked(self.space.pairs(numbers))


@dataclass(frozen=True, eq=False, repr=False)
class LinkSplit:
    """One part of a split of links: the graph to pass messages on, and the pairs to score.

    `GraphTables.split_links` returns three of these, and the constructor is internal.

    Attributes:
        graph: The message edges. No validation or test link is among them, in either direction.
        edge_weight: Their weights, in the form that `GraphTables.to_edge_weight` gives.
        pairs: The supervision edges as `[2, pairs]`: this part's links, and then non-links. With
            types, nodes are numbered over all the types, as the rows of the features are.
        y: A float for each of the `[pairs]`, which is 1 for a link and 0 for a non-link.
    """

    graph: Graph
    edge_weight: Any
    pairs: Tensor
    y: Tensor
    _non_links: _NonLinks

    def resampled(self, *, negatives: int = 1, seed: int | None = None) -> "LinkSplit":
        """Draw new non-links, uniformly and without repeats, as for each epoch of training.

        Those of the training part avoid only the training links, so that they reveal nothing of
        the held-out ones. Those of the other parts avoid every link.

        Args:
            negatives: The number of non-links for each link. If the graph has fewer, all are taken.
            seed: The random seed, which by default follows `torch.manual_seed`.

        Returns:
            The same graph and links, with other non-links in `pairs` and `y`.
        """
        _check_count("negatives", negatives)
        links = self.pairs[:, self.y == 1]
        non_links = self._non_links.draw(negatives * links.shape[1], seed)
        y = torch.cat([torch.ones(links.shape[1]), torch.zeros(non_links.shape[1])])
        return replace(self, pairs=torch.cat([links, non_links], dim=1), y=y)

    def __repr__(self) -> str:
        links = int(self.y.sum())
        return f"LinkSplit({self.graph}, links={links}, non_links={len(self.y) - links})"


def split_links(
    dataset: Dataset, request: Request, disjoint_fraction: float, notes: Notes
) -> tuple[LinkSplit, LinkSplit, LinkSplit]:
    """Split a relation's links by the rules of `fit link`."""
    if not 0 <= disjoint_fraction < 1:
        raise InputError(f"disjoint_fraction must be from 0 to below 1, not {disjoint_fraction}.")
    seed = request.split_seed
    subject = LinkTask.subject_of(dataset, request)
    relation = relation_of(subject)
    labels = LinkTask.read_labels(dataset, subject, request, notes)
    (split,) = LinkTask.splits(dataset, subject, labels, request, notes)
    table = SplitTable(dataset, subject.examples_in(dataset), split)
    visible, _ = LinkTask.visible(table, subject, seed, notes)
    train, validation, test = LinkTask.examples(table, table, subject, seed, notes)
    warn_of_near_copies(dataset, relation, notes)

    space = subject.pair_space(dataset)
    starts = dataset.starts[relation.source], dataset.starts[relation.destination]
    of_all = _NonLinks(space, distinct(space.numbers(table.rows.seeds)), starts)
    of_training = of_all._replace(links=distinct(space.numbers(train.seeds)))

    messages = training_messages = graph_and_weights(visible)
    links = train.seeds[:, ~space.is_loop(train.seeds)]
    if disjoint_fraction:
        links, remaining = _set_apart(visible, subject, links, disjoint_fraction, seed)
        training_messages = graph_and_weights(remaining)
    is_link = torch.ones(links.shape[1])
    training = LinkSplit(*training_messages, of_all.stacked(links), is_link, of_training)
    held_out = (
        LinkSplit(
            *messages, of_all.stacked(each.seeds), torch.tensor(each.truth[:, 0]).float(), of_all
        )
        for each in (validation, test)
    )
    return training.resampled(seed=seed), next(held_out), next(held_out)


def _set_apart(
    dataset: Dataset, subject: Subject, links: Array, fraction: float, seed: int
) -> tuple[Array, Dataset]:
    """Choose some of the links, and return them with the graph that lacks their pairs."""
    identities = subject.identities(dataset, links)
    pairs = np.random.default_rng([seed, 3]).permutation(distinct(identities))
    chosen = pairs[: max(round(fraction * len(pairs)), 1)]
    relation = relation_of(subject)
    remaining = without_pairs(dataset, chosen, [relation, *mirror_relations(dataset, relation)])
    return links[:, np.isin(identities, chosen)], remaining


def sample_negatives(
    graph: Graph,
    count: int | None = None,
    *,
    of: tuple[str, str, str] | None = None,
    seed: int | None = None,
) -> Tensor:
    """Draw pairs of nodes that no arc joins, uniformly and without repeats.

    A pair is ordered, and is never a node with itself.

    Args:
        graph: The graph, which is not a batch of several.
        count: The number of pairs, which by default is that of the arcs. If the graph has fewer
            such pairs, all are returned.
        of: In a graph with several relations, the `(source, name, destination)` to draw pairs for.
        seed: The random seed, which by default follows `torch.manual_seed`.

    Returns:
        The pairs as `[2, count]`, on the graph's device. With types, nodes are numbered over all
        the types, in the graph's order.
    """
    if not isinstance(graph, Graph):
        raise not_a_graph(graph, "The graph must be a vicinal.Graph")
    if graph.num_graphs > 1:
        raise InputError("A pair could join two graphs of a batch. Give one graph at a time.")
    if of is None and len(graph.relations) > 1:
        raise InputError(f"Name the relation as `of`: {quoted(graph.relations)}.")
    named = graph.relations[0] if of is None else tuple(of)
    check_choice("relation", named, graph.relations)
    relation = Relation(*named)
    arcs = relations_of(graph)[relation]
    count = arcs.num_arcs if count is None else count
    _check_count("count", count)

    is_one_type = relation.source == relation.destination
    space = PairSpace(arcs.num_sources, arcs.num_destinations, is_one_type, is_ordered=True)
    links = distinct(space.numbers(arcs.edge_index().numpy(force=True)))
    starts = first_numbers(node_counts(graph))
    non_links = _NonLinks(space, links, (starts[relation.source], starts[relation.destination]))
    return non_links.draw(int(count), seed).to(arcs.device)


def _check_count(name: str, given: Any) -> None:
    if not isinstance(given, Integral) or given < 0:
        raise InputError(f"{name} must be a whole number of 0 or more, not {given!r}.")
