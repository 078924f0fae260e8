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
    for relation, each in found.items():
        check_non_negative(relations[relation], each)
    return {r: each if each.dtype == torch.float32 else each.double() for r, each in found.items()}


def edge_times(given: Any, relations: Relations) -> dict[Relation, Tensor]:
    found = _by_relation("edge_time", given, relations)
    return {relation: times("edge_time", each) for relation, each in found.items()}


def times(name: str, given: Any) -> Tensor:
    """Whole numbers stay so, since a float cannot hold a count of nanoseconds."""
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
        found[Relation(*relation)] = values = torch.as_tensor(values).detach().cpu()
        check_per_arc(name, values, relations[relation])
    return found


def stacked_seeds(seeds: Any, of: str | Sequence[str] | None, counts: dict[str, int]) -> Array:
    """[1 or 2, seeds], numbered over all the types."""
    given = torch.as_tensor(seeds).cpu()
    given = given.nonzero()[:, 0] if given.dtype == torch.bool and given.ndim == 1 else given
    is_whole = given.numel() == 0 or not (given.is_floating_point() or given.dtype == torch.bool)
    if not is_whole or not (given.ndim == 1 or (given.ndim == 2 and len(given) == 2)):
        raise InputError(
            "seeds must be a vector of nodes, a mask of them, or a [2, pairs] tensor, "
            f"not {given.dtype} of shape {list(given.shape)}."
        )
    ends = np.atleast_2d(given.numpy()).astype(np.int64)
    types = [of] * len(ends) if of is None or isinstance(of, str) else [of[0], of[-1]]
    if len(types) != len(ends):
        raise InputError("For nodes, `of` names one type.")
    for end, name in zip(ends, types, strict=True):
        if name is not None and name not in counts:
            raise InputError(
                f"Unknown node type {name!r}. `of` is one of {quoted(counts)}, or for pairs a "
                "(source type, name, destination type)."
            )
        size = sum(counts.values()) if name is None else counts[name]
        if len(strays := end[(end < 0) | (end >= size)]):
            raise InputError(f"The seeds hold {strays[0]}, but there are {size} nodes.")
        end += 0 if name is None else sum(list(counts.values())[: list(counts).index(name)])
    return ends
