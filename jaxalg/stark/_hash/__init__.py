"""Keccak and Poseidon2, and the sponge that either can drive."""
