"""Keccak-f[1600], on states of shape (LANES, messages).

Lane (x, y) is number x + 5 y, and holds eight bytes of the state, lowest first.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import loop

LANES, RATE, DIGEST = 25, 17, 4
ROUNDS = 24
FEEDBACK = 0b1_0111_0001  # x**8 + x**6 + x**5 + x**4 + 1


def _round_constants() -> Iterator[int]:
    """Bit 2**j - 1 of each comes from a shift register, as in FIPS 202."""
    register = 1
    for _ in range(ROUNDS):
        constant = 0
        for j in range(7):
            constant |= (register & 1) << (2**j - 1)
            register = (register << 1) ^ (FEEDBACK * (register >> 7))
        yield constant


def _moves() -> tuple[np.ndarray, np.ndarray]:
    """For each lane, the lane that a round moves there, and by how many bits it is rotated."""
    sources, rotations, x, y = np.zeros(LANES, np.int32), np.zeros(LANES, np.uint64), 1, 0
    for bits in itertools.accumulate(range(1, LANES)):
        source, x, y = x + 5 * y, y, (2 * x + 3 * y) % 5
        sources[x + 5 * y], rotations[x + 5 * y] = source, bits % 64
    return sources, rotations


CONSTANTS = np.fromiter(_round_constants(), np.uint64)
SOURCES, ROTATIONS = _moves()


def _rotate(a: jax.Array, bits: Any) -> jax.Array:
    return (a << bits) | (a >> ((64 - bits) % 64))


def _take(a: jax.Array, lanes: np.ndarray) -> jax.Array:
    return a.at[lanes].get(mode="promise_in_bounds")


def _round(a: jax.Array, constant: jax.Array) -> jax.Array:
    """Theta from the parities of the columns, rho and pi at once, and then chi and iota."""
    # The barriers stop XLA from computing a value again for each use.
    parities = lax.optimization_barrier(a[:5] ^ a[5:10] ^ a[10:15] ^ a[15:20] ^ a[20:])
    left, right = (_take(parities, (SOURCES + k) % 5) for k in (-1, 1))
    b = _rotate(_take(a, SOURCES) ^ left ^ _rotate(right, 1), ROTATIONS[:, None])
    b, (y, x) = lax.optimization_barrier(b), divmod(np.arange(LANES), 5)
    second, third = (_take(b, 5 * y + (x + k) % 5) for k in (1, 2))
    return b ^ (~second & third) ^ constant


def permuted(a: jax.Array) -> jax.Array:
    constants = jnp.asarray(np.pad(CONSTANTS[:, None, None], [(0, 0), (0, LANES - 1), (0, 0)]))
    return loop(ROUNDS, lambda i, a: _round(a, constants[i]), a)
