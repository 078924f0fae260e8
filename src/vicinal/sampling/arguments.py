"""Checks what the sampler is given."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.errors import InputError, check_choice, quoted
from vicinal.graph import Adjacency, Graph, resolve
from vicinal.graph.arguments import check_per_arc
from vicinal.graph.graph import ORDINARY, Relation, node_counts, relations_of
from vicinal.ops.operators import check_non_negative

Relations = dict[Relation, Adjacency]


def topology(graph: Graph | Adjacency | Tensor) -> tuple[dict[str, int], Relations]:
    """Return the number of nodes of each type, and the arcs of each relation."""
    if isinstance(graph, Graph):
        counts = node_counts(graph)
        relations = relations_of(graph)
    else:
        arcs, weight = resolve(graph)
        if weight is not None or arcs.num_sources != arcs.num_destinations:
            raise InputError("The sampler takes a Graph, or a [2, edges] tensor.")
        counts = {ORDINARY.source: arcs.num_sources}
        relations = {ORDINARY: arcs}
    if any(arcs.device.type != "cpu" for arcs in relations.values()):
        raise InputError("The sampler needs the graph on the CPU. Move each sample with .to().")
    return counts, relations


def fanouts(given: Sequence[int]) -> list[int]:
    is_list = isinstance(given, Sequence) and len(given) > 0
    if not is_list or not all(isinstance(each, Integral) and each >= -1 for each in given):
        raise InputError(f"fanout must list a count for each hop, or -1 for all, not {given!r}.")
    return list(map(int, given))


def weights(given: Any, relations: Relations) -> dict[Relation, Tensor]:
    found = _by_relation("edge_weight", given, relations)
    for relation, values in found.items():
        check_non_negative(relations[relation], values)
    return {
        relation: values if values.dtype == torch.float32 else values.double()
        for relation, values in found.items()
    }


def edge_times(given: Any, relations: Relations) -> dict[Relation, Tensor]:
    found = _by_relation("edge_time", given, relations)
    return {relation: times("edge_time", each) for relation, each in found.items()}


def times(name: str, given: Any) -> Tensor:
    """Return times as float64 or int64. A float cannot hold a count of nanoseconds exactly."""
    values = torch.as_tensor(given if isinstance(given, Tensor) else np.array(given)).cpu()
    if values.ndim > 1 or bool(values.isnan().any()):
        raise InputError(f"{name} must be a vector of numbers, with no NaN.")
    return values.double() if values.is_floating_point() else values.long()


def _by_relation(name: str, given: Any, relations: Relations) -> dict[Relation, Tensor]:
    if given is not None and not isinstance(given, Mapping):
        if len(relations) != 1:
            raise InputError(f"In a typed graph, {name} is a map by relation.")
        given = dict.fromkeys(relations, given)
    found = {}
    for relation, values in (given or {}).items():
        check_choice("relation", tuple(relation), list(map(tuple, relations)))
        values = torch.as_tensor(values).detach().cpu()
        check_per_arc(name, values, relations[relation])
        found[Relation(*relation)] = values
    return found


def first_numbers(counts: dict[str, int]) -> dict[str, int]:
    """Return the number of each type's first node, when the types are stacked in order."""
    starts = {}
    total = 0
    for name, count in counts.items():
        starts[name] = total
        total += count
    return starts


def stacked_seeds(seeds: Any, of: str | Sequence[str] | None, counts: dict[str, int]) -> Array:
    """Return nodes as [1, seeds] or pairs as [2, seeds], numbered over all the types."""
    given = torch.as_tensor(seeds).cpu()
    is_mask = given.dtype == torch.bool and given.ndim == 1
    if is_mask:
        given = given.nonzero().flatten()
    is_whole = given.numel() == 0 or not (given.is_floating_point() or given.dtype == torch.bool)
    is_nodes = given.ndim == 1
    is_pairs = given.ndim == 2 and len(given) == 2
    if not is_whole or not (is_nodes or is_pairs):
        raise InputError(
            "seeds must be a vector of nodes, a mask of them, or a [2, pairs] tensor, "
            f"not {given.dtype} of shape {list(given.shape)}."
        )
    ends = np.atleast_2d(given.numpy()).astype(np.int64)
    if of is None or isinstance(of, str):
        types = [of] * len(ends)
    else:
        source_type = of[0]
        destination_type = of[-1]
        types = [source_type, destination_type]
    if len(types) != len(ends):
        raise InputError("For nodes, `of` names one type.")
    for end, name in zip(ends, types, strict=True):
        if name is not None and name not in counts:
            raise InputError(
                f"Unknown node type {name!r}. `of` is one of {quoted(counts)}, or for pairs a "
                "(source type, name, destination type)."
            )
        size = sum(counts.values()) if name is None else counts[name]
        out_of_range = end[(end < 0) | (end >= size)]
        if len(out_of_range) and name is not None:
            raise InputError(
                f"The seeds hold {out_of_range[0]}, but there are {size} nodes of type {name!r}. "
                "Leave out `of` if the seeds are numbered over all the types."
            )
        if len(out_of_range):
            raise InputError(f"The seeds hold {out_of_range[0]}, but there are {size} nodes.")
        if name is not None:
            end += first_numbers(counts)[name]
    return ends
