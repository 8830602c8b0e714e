"""Gram-Schmidt on the host, to the full precision of a float64."""

import itertools

import numpy as np

from jaxalg.lattice._exact import LIMBS, limb_bits, power_above, split


def accurate_product(b: np.ndarray, q: np.ndarray) -> np.ndarray:
    """b @ q, accurate also where nearly everything cancels."""
    bits, limbs = limb_bits(len(q)), LIMBS + 1
    left = split(b, power_above(np.abs(b).max(axis=1, keepdims=True), np), bits, limbs, np)
    right = split(q, power_above(np.abs(q).max(axis=0), np), bits, limbs, np)
    pairs = sorted(itertools.product(range(limbs), repeat=2), key=sum)
    terms = (left[i] @ right[j] for i, j in pairs if i + j <= limbs and left[i].any())
    return sum(terms, np.zeros((len(b), q.shape[1])))


def _turn(product: np.ndarray) -> np.ndarray:
    """The small rotation that clears the entries above the diagonal, to first order."""
    n, d = product.shape
    upper = np.zeros((d, d))
    upper[:n] = np.triu(np.linalg.solve(np.tril(product[:, :n]), np.triu(product, 1)), 1)
    return upper.T - upper


def orthogonalize(b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal columns q and a lower triangular b @ q, with a positive diagonal.

    A QR factorization loses as many bits as the basis is ill-conditioned, and even reduced bases
    are. Newton's method wins them back: it turns q by what is left above the diagonal.
    """
    n, d = b.shape
    q, upper = np.linalg.qr(b.T, mode="complete")
    independence = np.abs(np.diag(upper)) / np.linalg.norm(b, axis=1)
    if independence.min() < 2.0**-44:
        row = np.argmax(independence < 2.0**-44)
        raise ValueError(
            "the rows of basis are dependent, or too nearly so: "
            f"row {row} lies in the span of earlier ones"
        )
    q[:, :n] *= np.sign(np.diag(upper))
    for _ in range(6):
        product = accurate_product(b, q)
        turn = _turn(product)
        error = np.abs(turn).max()
        if not error < 0.25:
            break
        if error < 2.0**-40:
            # Rounding leaves q askew, and long parts of a row would leak into its short ones.
            step = (np.eye(d) - accurate_product(q.T, q)) / 2
            step += _turn(product + product @ step)
            return (q + q @ step)[:, :n], np.tril(product + product @ step)[:, :n]
        q = q + q @ (turn + (np.eye(d) - q.T @ q) / 2)
    raise ValueError(
        "the rows of basis are dependent, or too ill-conditioned for float64: reduce it first"
    )
