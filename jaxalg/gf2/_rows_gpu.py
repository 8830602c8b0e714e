"""What the elimination kernels share: a block whose threads each hold a row in registers.

Registers cannot be indexed, so rows turn by a word whenever one is finished, and the loops always
work on word 0.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxalg._backend import Ref, divide, ptx
from jaxalg._backend.cuda import CUDA, WARP, block_min
from jaxalg._bits import WORD

Row = list[jax.Array]
MOST_THREADS = 1024
NOBODY = WORD * MOST_THREADS


def load_row(matrix: Ref, index: jax.Array) -> Row:
    """Zero for an index out of range."""
    rows, words = matrix.shape
    safe = jnp.clip(index, 0, rows - 1)
    keep = _mask(safe == index)
    return [x & keep for x in CUDA.load(matrix, (safe, 0), words)]


def turn(row: Row) -> Row:
    return row[1:] + row[:1]


def lowest_bit(word: jax.Array) -> jax.Array:
    """Its place, or 32 for zero."""
    return WORD - lax.clz(~word & word - 1).astype(jnp.int32)


def add_if_set(row: Row, bit: jax.Array, pivot: Row, allowed: jax.Array | bool = True) -> Row:
    mask = _mask((row[0] >> bit.astype(jnp.uint32) & 1 == 1) & allowed)
    return [x ^ y & mask for x, y in zip(row, pivot, strict=True)]


def _mask(condition: jax.Array) -> jax.Array:
    return lax.select(condition, jnp.uint32(2**WORD - 1), jnp.uint32(0))


def ballot_box(threads: int) -> Ref:
    return plgpu.SMEM((threads // WARP,), jnp.int32)


def vote(word: jax.Array, box: Ref) -> jax.Array:
    """For the lowest bit of any thread's word, and the first thread that has it. See `outcome`.

    It is `NOBODY` or more if all words are zero.
    """
    return block_min(lowest_bit(word) * MOST_THREADS + ptx.thread_index(), box)


def outcome(choice: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The bit, and whether this thread won."""
    bit, winner = divide(choice.astype(jnp.uint32), MOST_THREADS)
    return bit.astype(jnp.int32), winner.astype(jnp.int32) == ptx.thread_index()
