"""Why a model predicts what it does: each part of the input is taken away in turn."""

from vicinal.explaining.networks import explain_edge, explain_link, explain_node
from vicinal.explaining.occlusion import Reasons
from vicinal.explaining.whole_graphs import explain_graph

__all__ = ["Reasons", "explain_edge", "explain_graph", "explain_link", "explain_node"]
