"""Real generators that are dependent but for their rounding. Matrices are FLINT's, and exact."""

from typing import Any

import numpy as np

from jaxalg.lattice._small.noise import DOUBTFUL, rounded_columns

ROUNDINGS = 32  # of its terms, within which a combination is a relation


def as_matrix(rows: Any) -> Any:
    try:
        import flint
    except ModuleNotFoundError:
        raise ImportError(
            "these rows are dependent, or beyond the precision of floats, and for such rows lll "
            "needs python-flint: pip install 'jaxalg[lll]'"
        ) from None
    return flint.fmpz_mat(list(map(list, rows)))


def entries_of(matrix: Any) -> np.ndarray:
    """As Python's integers."""
    return np.array([list(map(int, row)) for row in matrix.tolist()], object)


class Generators:
    """`rows` are some floats over one denominator, which were rounded to within `epsilon`."""

    def __init__(self, rows: Any, floats: np.ndarray, epsilon: float) -> None:
        self._rows, self._epsilon = rows, epsilon
        self._sizes = abs(entries_of(rows)).max(axis=1)
        self._is_rounded = rounded_columns(floats, epsilon)

    def may_give_noise(self, transform: Any) -> bool:
        return bool(self._cancels(transform, self._epsilon**DOUBTFUL).any())

    def without_relations(self) -> Any:
        """Combinations that generate the same lattice, but for rounding.

        Beside its coefficients, which weigh far less than a generator and far more than its
        rounding, a relation is a short vector.
        """
        weight = round(self._epsilon**-0.5)
        weighted = np.diag(np.maximum(self._sizes, 1)), entries_of(self._rows) * weight
        transform = as_matrix(np.hstack(weighted)).lll(True)[1]
        is_relation = self._cancels(transform, ROUNDINGS * self._epsilon)
        return as_matrix(entries_of(transform)[~is_relation])

    def _cancels(self, transform: Any, share: float) -> np.ndarray:
        """Which combinations are within this share of their terms."""
        terms = np.outer(abs(entries_of(transform)) @ self._sizes, self._is_rounded)
        return (abs(entries_of(transform * self._rows)) * round(1 / share) <= terms).all(axis=1)
