"""Predicts what happens next to the rows of one table of a database."""
