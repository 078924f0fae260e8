"""A sampler draws mini-batches from a large graph: some nodes or pairs, and their neighbours."""

from vicinal.graph.block import Block
from vicinal.sampling.sampler import NeighbourSampler, Sample

__all__ = ["Block", "NeighbourSampler", "Sample"]
