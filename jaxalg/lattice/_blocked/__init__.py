"""LLL for large bases, in passes that each factor the basis once and reduce its blocks apart."""
