"""Mini-batches of a large graph: the nodes or pairs to learn from, and some of their neighbours."""

from vicinal.graph.block import Block
from vicinal.sampling.sampler import NeighbourSampler, Sample

__all__ = ["Block", "NeighbourSampler", "Sample"]
