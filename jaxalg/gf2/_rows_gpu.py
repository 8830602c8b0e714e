"""What the elimination kernels share: a block whose threads each have a row, and vote."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref
from jaxalg._backend.cuda import CUDA, WARP
from jaxalg._bits import WORD

Row = list[jax.Array]
ROW_BITS = 10
MOST_ROWS = 2**ROW_BITS
NOBODY = WORD * MOST_ROWS


def load_row(matrix: Ref, index: jax.Array) -> Row:
    """Zero for an index out of range."""
    rows, words = matrix.shape
    safe = jnp.clip(index, 0, rows - 1)
    return [jnp.where(safe == index, x, 0) for x in CUDA.load(matrix, (safe, 0), words)]


def lowest_place(word: jax.Array) -> jax.Array:
    """That of its lowest one, or 32 for zero."""
    ones_below_it = ~word & (word - 1)
    return WORD - lax.clz(ones_below_it).astype(jnp.int32)


def ballot_box(threads: int) -> jax.ShapeDtypeStruct:
    """The shared memory that `block_min` needs to count a vote."""
    return jax.ShapeDtypeStruct((threads // WARP,), jnp.int32)


def ballot(word: jax.Array, row: jax.Array) -> jax.Array:
    """The least ballot is the first row with the lowest bit. Zero words give `NOBODY` or more."""
    return lowest_place(word) * MOST_ROWS + row


def outcome(least: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The bit and the row of a ballot."""
    return least >> ROW_BITS, least & (MOST_ROWS - 1)
