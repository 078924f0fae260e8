"""Immutable topology. Only `Graph` is public, as `vicinal.Graph`."""

from vicinal.graph.adjacency import Adjacency
from vicinal.graph.arguments import GraphLike, resolve
from vicinal.graph.graph import Graph

__all__ = ["Adjacency", "Graph", "GraphLike", "resolve"]
