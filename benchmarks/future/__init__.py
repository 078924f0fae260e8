"""Benchmarks of `fit future`."""
