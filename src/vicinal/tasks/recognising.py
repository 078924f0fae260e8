"""Decides whether a table of links is a knowledge graph."""

from dataclasses import replace

from vicinal.data.dataset import Dataset
from vicinal.data.nodes import as_keys
from vicinal.graph.graph import ORDINARY
from vicinal.io.formats.headers import default_names
from vicinal.io.graphs.ends import are_words
from vicinal.notes import Notes
from vicinal.registry import MODELS
from vicinal.settings import Request

RELATION_COLUMNS = "relation", "predicate", "rel"


def with_any_triples(dataset: Dataset, request: Request, notes: Notes) -> Request:
    """It is one if the user says so, or if it has no header and its ends are its outer columns."""
    spec = MODELS.get(request.model)
    if not request.data.relation_column:
        takes_triples = not spec or spec.estimator_of_triples or spec.stand_in_with_triples
        if not _is_bare_triples(dataset, request):
            _mention_relations(dataset, request, notes)
            return request
        if not takes_triples or request.data.directed is False:
            reason = "--no-directed" if takes_triples else f"--model {request.model}"
            notes.warn(f"With {reason}, the triples are plain links, without their relations.")
            return request
        notes.say("The edges are read as triples of a head, a relation and a tail.")
        request = request.with_given({"relation_column": "column_2"})
    if spec and spec.stand_in_with_triples:
        notes.warn(
            f"{spec.name} cannot tell relations apart, so {spec.stand_in_with_triples['model']} "
            "takes its place."
        )
    return replace(request, has_triples=True)


def _is_bare_triples(dataset: Dataset, request: Request) -> bool:
    edges = dataset.edges.get(ORDINARY)
    if edges is None:
        return False
    if [each.name for each in edges.table.frame if each.count()] != default_names(3):
        return False
    is_guessed = not (request.roles.source or request.roles.target)
    is_free = not edges.table.find_all(request.reserved_columns) and edges.weights is None
    has_outer_ends = (edges.roles.source, edges.roles.target) == ("column_1", "column_3")
    has_words = are_words(as_keys(edges.table["column_2"]).drop_nulls())
    return is_guessed and is_free and has_outer_ends and has_words


def _mention_relations(dataset: Dataset, request: Request, notes: Notes) -> None:
    for edges in dataset.edges.values():
        column = edges.table.find(*RELATION_COLUMNS)
        if column in edges.other_columns and column not in request.reserved_columns:
            notes.warn(
                f"{edges.table.name}: every edge counts as the same kind of link. To predict "
                f"each {column!r} apart, give --relation-column."
            )
