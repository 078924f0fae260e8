"""These modules read tables of nodes and edges as one graph."""
