"""Complete networks, built from the layers in `vicinal.nn`."""

from vicinal.models.autoencoders import GAE, VGAE
from vicinal.models.dmpnn import DMPNN
from vicinal.models.fixed_point import FixedPointGNN
from vicinal.models.gnn import GNN
from vicinal.models.patchy_san import PatchySan

__all__ = ["DMPNN", "GAE", "GNN", "VGAE", "FixedPointGNN", "PatchySan"]
