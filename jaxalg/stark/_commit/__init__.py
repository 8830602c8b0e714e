"""Merkle commitments to tables."""
