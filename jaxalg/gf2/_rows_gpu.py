"""What the elimination kernels share: a block whose threads hold rows in registers.

Registers cannot be indexed, so rows turn by a word whenever one is finished, and the loops always
work on word 0.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxalg._backend import Ref, ptx
from jaxalg._backend.cuda import CUDA, WARP
from jaxalg._bits import WORD

Row = list[jax.Array]
MOST_ROWS = 1024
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
    return WORD - lax.clz(~word & word - 1).astype(jnp.int32)


def add_if_set(row: Row, bit: jax.Array, pivot: Row, allowed: jax.Array | bool = True) -> Row:
    is_set = row[0] >> bit.astype(jnp.uint32) & 1 == 1
    mask = lax.select(is_set & allowed, jnp.uint32(2**WORD - 1), jnp.uint32(0))
    return [ptx.xor_masked(x, y, mask) for x, y in zip(row, pivot, strict=True)]


def ballot_box(threads: int) -> Ref:
    return plgpu.SMEM((threads // WARP,), jnp.int32)


def ballot(word: jax.Array, row: jax.Array) -> jax.Array:
    """The least ballot is the first row with the lowest bit. Zero words give `NOBODY` or more."""
    return lowest_bit(word) * MOST_ROWS + row


def outcome(least: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The bit and the row of a ballot."""
    return least >> MOST_ROWS.bit_length() - 1, least & MOST_ROWS - 1
