"""A trial in the registers of one block, whose threads hold some columns each.

No column moves. Row by row, the one of lowest priority that has a one becomes the pivot, which
gives the same reduced matrix as taking them in order. Registers cannot be indexed, so the columns
turn by a word whenever one is finished.
"""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, loop
from jaxalg._backend.cuda import CUDA, WARP, WARPGROUP, block_min, for_each_block, ptx, when
from jaxalg._bits import WORD, ceil_div, pad_to, round_up, unit
from jaxalg._types import Carry

THREAD_WORDS = 96  # of columns, which leave a thread some registers to work in
NOBODY = 2**31 - 1


def least_weights(code: Any, priority: jax.Array) -> jax.Array:
    """See `_information_sets.least_weights`."""
    (n, m), upper = code.h.shape, code.h.words.shape[1]
    table = jnp.concatenate([x.words for x in code if x is not None], axis=1)
    words = table.shape[1]
    threads = round_up(ceil_div(n, THREAD_WORDS // (words + 1)), WARPGROUP)
    share = ceil_div(n, threads)

    def codes_information_set(
        trial: jax.Array, table: Ref, priority: Ref, out: Ref, shared: Ref, box: Ref
    ) -> None:
        own = [ptx.thread_index() + k * threads for k in range(share)]
        ranks = [jnp.where(j < n, priority[trial, jnp.minimum(j, n - 1)], NOBODY) for j in own]

        def clear_row(bit: jax.Array, state: Carry) -> Carry:
            columns, ranks = state
            has_one = [column[0] & unit(bit) != 0 for column in columns]
            ballots = (jnp.where(*vote, NOBODY) for vote in zip(has_one, ranks, strict=True))
            winner = block_min(functools.reduce(jnp.minimum, ballots), box)
            for rank, (first, *rest) in zip(ranks, columns, strict=True):
                when(rank == winner)(functools.partial(CUDA.store, shared, (0,), [first, *rest]))
            ptx.barrier()
            pivot = CUDA.load(shared, (0,), words)
            pivot[0] ^= unit(bit)
            masks = (-x.astype(jnp.uint32) for x in has_one)
            columns = [
                [ptx.xor_masked(x, y, mask) for x, y in zip(column, pivot, strict=True)]
                for column, mask in zip(columns, masks, strict=True)
            ]
            return columns, [jnp.where(rank == winner, NOBODY, rank) for rank in ranks]

        def clear_word(word: jax.Array, state: Carry) -> Carry:
            columns, ranks = loop(jnp.minimum(m - WORD * word, WORD), clear_row, state)
            return [[*x[1:upper], x[0], *x[upper:]] for x in columns], ranks

        def weight(column: list[jax.Array], rank: jax.Array) -> jax.Array:
            ones = sum(map(ptx.count_ones, column[:upper]), jnp.uint32(1)).astype(jnp.int32)
            detected = functools.reduce(
                operator.or_, column[upper:], jnp.uint32(code.logicals is None)
            )
            return lax.select((rank != NOBODY) & (detected != 0), ones, jnp.int32(n + 1))

        start = [CUDA.load(table, (j, 0), words) for j in own], ranks
        weights = map(weight, *loop(upper, clear_word, start))
        out[trial] = block_min(functools.reduce(jnp.minimum, weights), box)

    inputs = [pad_to(table, share * threads, words), priority]
    shared = (
        jax.ShapeDtypeStruct((words,), jnp.uint32),
        jax.ShapeDtypeStruct((threads // WARP,), jnp.int32),
    )
    out = jax.ShapeDtypeStruct(priority.shape[:1], jnp.int32)
    return for_each_block(
        len(priority), codes_information_set, inputs, [out], threads // WARPGROUP, shared
    )[0]
