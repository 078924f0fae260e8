"""Reads files and frames into tables and graphs, and writes results."""
