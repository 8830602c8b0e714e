"""Upper bounds on the distance of a code."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg import gf2
from jaxalg._backend import default_device, jit
from jaxalg._bits import ceil_div
from jaxalg._checks import is_concrete, owned, static_int
from jaxalg._types import Integer, MatrixLike
from jaxalg._values import Record
from jaxalg.codes._information_sets import Code, batch_for, best_trial, lightest, priorities
from jaxalg.codes._matrices import as_matrix

TRIALS_PER_KEY = 2**30  # so that their numbers fit int32


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class DistanceBound(Record):
    """The result of `distance_bound`.

    Attributes:
        weight: int32, the least that was found. It is n + 1 if the code has no such vector at all.
        witness: uint8[n], a vector of that weight with `h @ witness = 0` that the logicals detect,
            or else zero.

    Examples:
        >>> distance_bound([[1, 1, 0], [0, 1, 1]], None, jax.random.key(0), 1).witness.tolist()
        [1, 1, 1]
    """

    weight: jax.Array
    witness: jax.Array


def distance_bound(
    h: MatrixLike, logicals: MatrixLike, key: jax.Array, trials: int
) -> DistanceBound:
    """The lightest undetected error in some random information sets. The distance is at most that.

    Each trial reduces a basis of the null space of h in a random order of the columns, and weighs
    its rows. A CSS code's distance is the lesser of those for `(hx, x)` and for `(hz, z)`.

    Args:
        h: the check matrix, of shape (m, n).
        logicals: shape (k, n). A vector counts if its product with them is not zero. For a
            classical code they are None, and any vector but zero counts.
        key: a key of `jax.random`. More trials with the same key never give a higher weight.
        trials: from 1 to 2**30. For more, or for a progress bar, see `distance_search`.

    Returns:
        The least weight, and the witness from the first trial that has it.

    Raises:
        ValueError: if the lengths differ.

    Examples:
        >>> hamming = [[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]]
        >>> int(distance_bound(hamming, None, jax.random.key(0), trials=10).weight)
        3

    References:
        L. P. Pryadko, V. A. Shabashov and V. K. Kozin, QDistRnd: a GAP package for computing the
        distance of quantum error-correcting codes, Journal of Open Source Software 7 (2022).
    """
    code, trials = checked_code(h, logicals), static_int("trials", trials, 1, TRIALS_PER_KEY)
    batches = ceil_div(trials, batch_for(code, default_device().platform == "gpu"))
    return _distance_bound(code, owned(key), trials, ceil_div(trials, batches))


def checked_code(h: MatrixLike, logicals: MatrixLike) -> Code:
    if not (h := as_matrix("h", h)).columns:
        raise ValueError("h must have at least one column")
    if logicals is None:
        return Code(h.T, None)
    if (logicals := as_matrix("logicals", logicals)).columns != h.columns:
        raise ValueError(f"logicals must have the {h.columns} columns of h, not {logicals.columns}")
    if is_concrete(logicals.words):  # and so the rows of padding need not ride along
        words: Any = np.asarray(logicals.words)
        logicals = gf2.BitMatrix(words[words.any(axis=1)], h.columns)
    return Code(h.T, logicals.T)


@jit("batch")
def _distance_bound(code: Code, key: jax.Array, trials: Integer, batch: int) -> DistanceBound:
    span = jnp.int32(0), jnp.int32(trials)
    return found_by(code, key, 0, best_trial(code, jax.random.fold_in(key, 0), span, 0, batch)[1])


@jit()
def found_by(code: Code, key: jax.Array, key_number: Integer, trial: Integer) -> DistanceBound:
    return DistanceBound(
        *lightest(code, priorities(jax.random.fold_in(key, key_number), trial, len(code.h)))
    )
