"""What the elimination kernels share: a block whose threads hold rows in registers.

Registers cannot be indexed, so rows turn by a word whenever one is finished, and the loops always
work on word 0.
"""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref
from jaxalg._backend.cuda import CUDA, WARP, ptx
from jaxalg._bits import WORD, bit_at

Row = list[jax.Array]
ROW_BITS = 10
MOST_ROWS = 2**ROW_BITS
NOBODY = WORD * MOST_ROWS


def load_row(matrix: Ref, index: jax.Array) -> Row:
    """Zero for an index out of range."""
    rows, words = matrix.shape
    safe = jnp.clip(index, 0, rows - 1)
    return [jnp.where(safe == index, x, 0) for x in CUDA.load(matrix, (safe, 0), words)]


def turn(row: Row) -> Row:
    return row[1:] + row[:1]


def lowest_bit(word: jax.Array) -> jax.Array:
    """Its place, or 32 for zero."""
    ones_below_it = ~word & (word - 1)
    return WORD - lax.clz(ones_below_it).astype(jnp.int32)


def without_lowest_bit(word: jax.Array) -> jax.Array:
    return word & (word - 1)


def add_if_set(row: Row, bit: jax.Array, pivot: Row, allowed: jax.Array | bool = True) -> Row:
    """Add the pivot row if word 0 has the bit. A mask does it with no branch."""
    is_set = bit_at(row[0], bit.astype(jnp.uint32)) == 1
    mask = lax.select(is_set & allowed, jnp.uint32(2**WORD - 1), jnp.uint32(0))
    return [ptx.xor_masked(x, y, mask) for x, y in zip(row, pivot, strict=True)]


def ballot_box(threads: int) -> jax.ShapeDtypeStruct:
    """The shared memory that `block_min` needs to count a vote."""
    return jax.ShapeDtypeStruct((threads // WARP,), jnp.int32)


def ballot(word: jax.Array, row: jax.Array) -> jax.Array:
    """The least ballot is the first row with the lowest bit. Zero words give `NOBODY` or more."""
    return lowest_bit(word) * MOST_ROWS + row


def outcome(least: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The bit and the row of a ballot."""
    return least >> ROW_BITS, least & (MOST_ROWS - 1)
