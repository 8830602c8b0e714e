"""Products of whole elements at an odd prime, as one body that serves both CPU and GPU."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, choose_threads, divide, jit, merge_batches, when
from jaxalg._bits import pack_bytes, unpack_bytes
from jaxalg._types import Tree
from jaxalg.steenrod._core.odd import each_matrix, each_move
from jaxalg.steenrod._core.odd_tables import (
    OddTables,
    OddWindow,
    Term,
    unrank_term,
)

Lookups = tuple[OddTables, OddWindow]


@jit("words")
def multiply_rows(
    a: jax.Array, b: jax.Array, degrees: jax.Array, lookups: Lookups, words: int
) -> jax.Array:
    """Row p is a[p] b[p] in so many words, for factors of `degrees[p]`."""

    def run(threads: Threads, *args: Tree) -> jax.Array:
        return merge_batches(functools.partial(_multiply, threads, words))(*args)

    return choose_threads(run, lookups, a, b, degrees)


def _multiply(
    threads: Threads, words: int, lookups: Lookups, a: jax.Array, b: jax.Array, degrees: jax.Array
) -> jax.Array:
    """A warp takes a term on the left, and its lanes share those on the right."""
    if not (count := len(a)):
        return jnp.zeros_like(a, shape=(0, words))
    leaves, structure = jax.tree.flatten(lookups)
    prime = lookups[0].prime[0].astype(jnp.uint32)
    factors = [lax.rem(unpack_bytes(x), prime).astype(jnp.int32) for x in (a, b)]

    def one_term(warp: Warp, p: jax.Array, i: jax.Array, *refs: Ref) -> None:
        lefts, rights, degrees, sizes, *table_refs, out = refs
        tables, window = jax.tree.unflatten(structure, table_refs)

        def emit(index: jax.Array, coefficient: jax.Array) -> None:
            threads.add_to(out, (p, index), coefficient.astype(jnp.uint32))

        def times_term(left: Term, j: jax.Array) -> None:
            right = unrank_term(tables, window, degrees[p, 1], j)
            own = tables.logarithms[lefts[p, i]] + tables.logarithms[rights[p, j]]

            def times_powers(moved: Term, sign: jax.Array) -> None:
                each_matrix(tables, window, moved, right.r, own + sign, emit)

            each_move(tables, window, left, right.qs, times_powers)

        def times_all() -> None:
            left = unrank_term(tables, window, degrees[p, 0], i)
            warp.by_lanes(
                sizes[p, 1], lambda j, _: when(rights[p, j] > 0, lambda: times_term(left, j)), None
            )

        when((lefts[p, i] > 0) & (i < sizes[p, 0]), times_all)

    def odd_product(warp: Warp, widest: Ref, *refs: Ref) -> None:
        width = widest[0]
        warp.by_warps(0, count * width, lambda item: one_term(warp, *divide(item, width), *refs))

    sizes = lookups[1].counts[-1][degrees]
    inputs = [sizes[:, 0].max(keepdims=True), *factors, degrees, sizes, *leaves]
    zeros = jnp.zeros_like(a, shape=(count, 4 * words))
    (sums,) = threads.on_drawing_warps(odd_product, inputs, [zeros])
    return pack_bytes(lax.rem(sums, prime))
