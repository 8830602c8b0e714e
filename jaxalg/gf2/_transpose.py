"""Transposition, in blocks of 32 x 32 bits."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, choose, divide, jit, vectorize
from jaxalg._bits import WORD, ceil_div, even_groups, pad_to, round_up
from jaxalg.gf2._packed import Matrix, check_matrix, like
from jaxalg.gf2._padded import resized, shared_side, squared

SECTOR = 8  # words that a GPU reads or writes together
SWAPS = 16, 8, 4, 2, 1  # swapping ever smaller off-diagonal blocks transposes


def transpose(a: Matrix) -> Matrix:
    """`a.T`: the transpose of each member of the batch.

    Args:
        a: shape (..., m, n).

    Returns:
        A matrix of shape (..., n, m).

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> transpose(pack([[1, 0, 1]]))
        BitMatrix(shape=(3, 1))
        1
        0
        1
    """
    check_matrix("a", a)
    if side := shared_side(transpose, a):
        return resized(_transpose(squared(a, side)), *a.shape[::-1])
    return _transpose(a)


@jit()
def _transpose(a: Matrix) -> Matrix:
    def one(words: jax.Array) -> jax.Array:
        depth = ceil_div(words.shape[0], WORD)

        def kernel(threads: Threads, words: jax.Array) -> jax.Array:
            return by_threads(threads, words)[: WORD * words.shape[1], :depth]

        return choose(_by_swaps, kernel, pad_to(words, WORD * depth, words.shape[1]))[: a.columns]

    return like(a, vectorize(one, "(m,w)->(n,v)")(a.words), a.shape[-2])


def _swap(upper: jax.Array, lower: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    """A delta swap: exchange the odd groups of bits of `upper` with the even ones of `lower`."""
    difference = ((upper >> size) ^ lower) & even_groups(size)
    return upper ^ (difference << size), lower ^ difference


def _by_swaps(a: jax.Array) -> jax.Array:
    depth, words = a.shape[0] // WORD, a.shape[1]
    for size in SWAPS:
        halves = a.reshape(WORD * depth // (2 * size), 2, size, words)
        a = jnp.stack(_swap(halves[:, 0], halves[:, 1], size), axis=1)
    return a.reshape(depth, WORD, words).transpose(2, 1, 0).reshape(WORD * words, depth)


def by_threads(
    threads: Threads,
    a: jax.Array,
    row_of_column: Callable[[jax.Array, int], jax.Array] = lambda word, bit: WORD * word + bit,
) -> jax.Array:
    """The transpose of a multiple of 32 rows, with a thread for each block. It may gain padding."""
    # Neighbouring threads take a square of blocks, and so read and write whole sectors.
    tall, wide = (SECTOR if size >= SECTOR else 1 for size in (a.shape[0] // WORD, a.shape[1]))
    depth, words = round_up(a.shape[0] // WORD, tall), round_up(a.shape[1], wide)

    def gf2_transpose(item: jax.Array, a: Ref, out: Ref) -> None:
        rest, k = divide(item, tall)
        band, word = divide(rest, words)
        k += tall * band
        rows = [a[WORD * k + i, word] for i in range(WORD)]
        for size in SWAPS:
            for i in (i for i in range(WORD) if not i & size):
                rows[i], rows[i + size] = _swap(rows[i], rows[i + size], size)
        for bit, column in enumerate(rows):
            out[row_of_column(word, bit), k] = column

    shape = jax.ShapeDtypeStruct((WORD * words, depth), jnp.uint32)
    return threads.for_each(
        depth * words, gf2_transpose, [pad_to(a, WORD * depth, words)], [shape]
    )[0]
