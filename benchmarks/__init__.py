"""Benchmarks of every family: `python -m benchmarks --help`."""
