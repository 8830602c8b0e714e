import numpy as np


def reduced_basis(rng, n, d):
    return rng.integers(-20, 21, (n, d)) + round(40 * d**0.5) * np.eye(n, d, dtype=int)
