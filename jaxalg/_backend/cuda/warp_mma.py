"""The one-bit tensor core instruction of a warp, which cards have from capability 8.0.

It multiplies 16 rows by 8 columns, 8 words deep. Lane 4 g + q holds words q and q + 4 of rows g
and g + 8, and of column g. It gets columns 2 q and 2 q + 1 of those rows.
"""

import itertools
from typing import Any

import jax
import jax.numpy as jnp

from jaxalg._backend.cuda import ptx
from jaxalg._backend.cuda.warps import WARP
from jaxalg._backend.launch.scalars import Ref, divide, loop
from jaxalg._types import Carry

SIDE, WORDS = 64, 8  # of a warp's square of the result, and the depth of one step
GROUPS = SIDE // 16  # of rows or columns, of which a lane holds four words each


def row_of_column(word: jax.Array, bit: int) -> jax.Array:
    """The row of b's transpose for a column of the result, so that a lane gets half a word."""
    square, own = divide(word, 2)
    half, rest = divmod(bit, 16)
    return square * SIDE + 8 * (rest // 2) + 2 * (2 * own + half) + rest % 2


def fragments(a: jax.Array, bt: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each as [square, step, group, 4 * lane + register], so that a warp loads whole lines."""

    def arranged(x: jax.Array, registers: tuple[int, int]) -> jax.Array:
        squares, steps = len(x) // SIDE, x.shape[1] // WORDS
        x = x.reshape(squares, GROUPS, 2, 8, steps, 2, 4).transpose(0, 4, 1, 3, 6, *registers)
        return x.reshape(squares, steps, GROUPS, 4 * WARP)

    return arranged(a, (5, 2)), arranged(bt, (2, 5))


def _add_popcounts(counts: list[jax.Array], a: list[jax.Array], b: list[jax.Array]) -> Any:
    text = (
        "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
        "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};"
    )
    return ptx.asm(text, [jnp.uint32] * 4, *a, *b, *counts, pure=False)


def product(a: Ref, bt: Ref) -> list[tuple[jax.Array, jax.Array, jax.Array]]:
    """This lane's words of a square, each as (row, word, bits), from the `fragments` of it."""
    steps, lane = a.shape[0], divide(ptx.thread_index(), WARP)[1]

    def load(step: Any) -> Any:
        return [[ptx.load(x.at[step, k, 4 * lane], 4, 16) for k in range(GROUPS)] for x in (a, bt)]

    def add_step(step: jax.Array, state: Carry) -> Carry:
        (counts, (rows, pairs)), following = state, load(jnp.minimum(step + 1, steps - 1))
        columns = [pair[k : k + 2] for pair in pairs for k in (0, 2)]
        tiles = zip(counts, itertools.product(rows, columns), strict=True)
        return [_add_popcounts(own, *operands) for own, operands in tiles], following

    counts, _ = loop(steps, add_step, ([[jnp.uint32(0)] * 4] * (2 * GROUPS**2), load(0)))

    def half_word(group: int, lower: int) -> jax.Array:
        """In the upper half. A funnel shift moves it down, and puts a count's last bit on top."""
        bits = jnp.uint32(0)
        for tile, k in itertools.product(range(2 * GROUPS), range(2)):
            count = counts[2 * GROUPS * group + tile][2 * lower + k]
            (bits,) = ptx.asm("shf.r.wrap.b32 $0, $1, $2, 1;", [jnp.uint32], bits, count)
        return bits

    # Two lanes swap halves, so that the even one has a word of row g and the odd one of g + 8.
    words, is_odd = [], lane & 1 == 1
    for group in range(GROUPS):
        upper, lower = half_word(group, 0), half_word(group, 1)
        other = ptx.from_lane(jnp.where(is_odd, upper, lower), lane ^ 1)
        bits = jnp.where(is_odd, lower | (other >> 16), other | (upper >> 16))
        words.append((16 * group + 8 * (lane & 1) + (lane >> 2), (lane >> 1) & 1, bits))
    return words
