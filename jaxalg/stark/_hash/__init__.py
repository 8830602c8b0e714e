"""Keccak: its permutation, and the sponge on top of it."""
