"""The search for sparse guesses that bring a target near the lattice."""
