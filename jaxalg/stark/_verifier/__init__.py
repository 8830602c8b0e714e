"""The verifier, on the host."""
