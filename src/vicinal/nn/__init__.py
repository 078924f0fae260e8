"""Graph layers and heads. Those with PyG's names take its arguments and load its state dicts."""

from vicinal.nn.cheb import ChebConv
from vicinal.nn.fixed_point import FixedPointConv
from vicinal.nn.gat import GATConv
from vicinal.nn.gatv2 import GATv2Conv
from vicinal.nn.gcn import GCNConv
from vicinal.nn.gin import GINConv
from vicinal.nn.gine import GINEConv
from vicinal.nn.heads import EdgeHead, GraphHead, NodeHead
from vicinal.nn.message import MessageConv
from vicinal.nn.relational import RelationalConv
from vicinal.nn.sage import SAGEConv
from vicinal.nn.spectral import SpectralConv
from vicinal.nn.transformer import TransformerConv

__all__ = [
    "ChebConv",
    "EdgeHead",
    "FixedPointConv",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GINEConv",
    "GraphHead",
    "MessageConv",
    "NodeHead",
    "RelationalConv",
    "SAGEConv",
    "SpectralConv",
    "TransformerConv",
]
