"""Bases on the host: reading, building and reducing them, and their Gram-Schmidt data."""
