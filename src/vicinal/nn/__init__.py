"""Graph layers. Each takes PyG's constructor arguments and loads its state dicts."""

from vicinal.nn.gat import GATConv
from vicinal.nn.gcn import GCNConv
from vicinal.nn.gin import GINConv
from vicinal.nn.sage import SAGEConv

__all__ = ["GATConv", "GCNConv", "GINConv", "SAGEConv"]
