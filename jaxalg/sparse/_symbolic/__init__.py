"""The analysis of a pattern on the host: its order, tree, supernodes and schedule."""
