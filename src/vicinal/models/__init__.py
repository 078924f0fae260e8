"""Whole networks."""

from vicinal.models.gnn import GNN

__all__ = ["GNN"]
