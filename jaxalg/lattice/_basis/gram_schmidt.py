"""Gram-Schmidt on the host, to the full precision of a float64."""

import itertools

import numpy as np

from jaxalg.lattice._doubled import Doubled, two_sum
from jaxalg.lattice._exact import LIMBS, limb_bits, power_above, split

# How short a Gram-Schmidt vector may be, beside its row.
LEAST_REAL, LEAST_INTEGRAL = 2.0**-44, 2.0**-60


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
    """Orthonormal columns q and a lower triangular b @ q, with a positive diagonal."""
    q, lengths = _rough_frame(b)
    norms = np.linalg.norm(b, axis=1)
    doubtful = lengths < LEAST_REAL * norms
    # Rounding makes dependent reals independent in their last bits. Integers get a closer look.
    if not doubtful.any() or np.array_equal(b, np.round(b)):
        frame = None if doubtful.any() else _refined(Doubled(b, np.zeros_like(b)), q)
        if frame is None and (rows := _nearly_orthogonal(b)):
            frame = _refined(rows, _rough_frame(rows.high)[0])
        if frame:
            (q, step), product = frame, accurate_product(b, frame[0])
            lower = np.tril(product + product @ step)[:, : len(b)]
            if (lower.diagonal() > LEAST_INTEGRAL * norms).all():
                return (q + q @ step)[:, : len(b)], lower
    if doubtful.any():
        raise ValueError(
            "the rows of basis are dependent, or too nearly so: "
            f"row {doubtful.argmax()} lies in the span of earlier ones"
        )
    raise ValueError(
        "the rows of basis are dependent, or too ill-conditioned for float64: reduce it first"
    )


def _rough_frame(b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A square q, and the lengths. They lose as many bits as the basis is ill-conditioned."""
    q, upper = np.linalg.qr(b.T, mode="complete")
    q[:, : len(b)] *= np.sign(np.diag(upper))
    return q, np.abs(np.diag(upper))


def _refined(rows: Doubled, q: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Newton's method may win the bits back. It turns q by what is left above the diagonal.

    Rounding leaves q askew, and long parts of a row would leak into its short ones. So the last
    step comes apart, and the frame is q + q @ step.
    """
    eye = np.eye(len(q))
    for _ in range(6):
        product = accurate_product(rows.high, q) + rows.low @ q
        turn = _turn(product)
        error = np.abs(turn).max()
        if not error < 0.25:
            break
        if error < 2.0**-40:
            step = (eye - accurate_product(q.T, q)) / 2
            return q, step + _turn(product + product @ step)
        q = q + q @ (turn + (eye - q.T @ q) / 2)
    return None


def _nearly_orthogonal(b: np.ndarray) -> Doubled | None:
    """Rows with the same Gram-Schmidt vectors, for a basis on which a QR factorization fails.

    Even a reduced one does so in a high dimension. But any multiples of earlier rows may be taken
    from each, if that is done accurately, and those of the failed factorization still gain some 45
    bits of the condition number. This is Rump's idea for inverting ill-conditioned matrices.
    """
    from scipy.linalg import solve_triangular

    rows, eye, bits = Doubled(b, np.zeros_like(b)), np.eye(len(b)), limb_bits(len(b))
    for _ in range(4):
        if (np.linalg.norm(rows.high, axis=1) <= LEAST_INTEGRAL * np.linalg.norm(b, axis=1)).any():
            break
        scales = power_above(np.abs(rows.high).max(axis=1), np)
        scaled = Doubled(*(x / scales[:, None] for x in rows))
        lower = np.linalg.qr(scaled.high.T, mode="r").T
        diagonal = np.where(np.abs(lower.diagonal()) > 2.0**-60, lower.diagonal(), 2.0**-60)
        if np.abs(np.tril(lower / diagonal, -1)).sum(axis=1).max() < 0.5:
            return rows
        inverse = solve_triangular(lower / diagonal, eye, lower=True, unit_diagonal=True)
        if not np.abs(inverse).max() < 2.0**90:
            break
        left = split(inverse, power_above(np.abs(inverse).max(axis=1)[:, None], np), bits, 5, np)
        right = split(scaled.high, 1.0, bits, 5, np)
        high = low = np.zeros_like(b)
        for i, j in sorted(itertools.product(range(5), repeat=2), key=sum):
            if left[i].any() and right[j].any():
                high, error = two_sum(high, left[i] @ right[j])
                low = low + error
        low = low + inverse @ (scaled.high - sum(reversed(right)) + scaled.low)
        rows = Doubled(*(x * scales[:, None] for x in two_sum(high, low)))
    return None
