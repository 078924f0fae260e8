"""Reads tables of nodes and edges as one graph."""
