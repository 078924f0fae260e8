"""Parsers for each kind of file. What the columns mean is left to `tables`."""
