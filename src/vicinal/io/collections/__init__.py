"""These modules read collections of whole graphs, such as molecules."""
