"""Reads many whole graphs, such as molecules."""
