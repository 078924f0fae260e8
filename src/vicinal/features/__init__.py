"""Turns columns and the graph's structure into the numbers that models take."""
