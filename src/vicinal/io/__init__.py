"""This package reads files and frames into tables and graphs, and writes results."""
