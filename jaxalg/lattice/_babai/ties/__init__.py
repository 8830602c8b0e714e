"""Exact corrections, for the few targets that lie too near a tie for the quick pass."""
