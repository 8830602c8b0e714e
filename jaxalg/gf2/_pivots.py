"""The search for the pivots of a narrow panel."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Threads, choose, loop, vary_like
from jaxalg._bits import WORD, pad_to
from jaxalg.gf2._construct import eye
from jaxalg.gf2._matmul import product
from jaxalg.gf2._select import rows_at


def find_pivots(panel: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Some rows that span `panel`, and the transform that reduces them. Devices may differ in both.

    `sources[j]` is the row chosen for column j, or -1 if j is no pivot. Row j of
    `transform @ panel[sources]` is the row of the echelon form that begins at j, or zero.
    """

    def kernel(_: Threads, panel: jax.Array) -> tuple[jax.Array, jax.Array]:
        from jaxalg.gf2 import _pivots_gpu

        return _pivots_gpu.find_pivots(panel)

    return choose(_in_rounds, kernel, panel, cooperative=True)


def _in_rounds(panel: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each round reduces the first few rows that the pivots so far do not span."""
    rows, width = panel.shape
    size = WORD * width
    units = eye(size).words
    State = tuple[jax.Array, jax.Array, jax.Array]

    def one_round(state: State) -> State:
        sources, basis, unspanned = state
        count = min(rows, size + WORD)
        chosen = jnp.flatnonzero(unspanned, size=count, fill_value=-1).astype(jnp.int32)
        # To the right of each row, its tag: the sources that have been added to it.
        fresh = pad_to(rows_at(panel, chosen), 2 * width)

        def clear_column(j: jax.Array, state: State) -> State:
            sources, basis, fresh = state

            def has_bit(rows: jax.Array) -> jax.Array:
                return rows[:, j // WORD] >> (j % WORD).astype(jnp.uint32) & 1

            first = lax.argmax(has_bit(fresh), 0, jnp.int32)
            is_new = (sources[j] < 0) & (has_bit(fresh)[first] == 1)
            pivot = jnp.where(is_new, fresh[first].at[width:].add(units[j]), basis[j])
            basis = (basis ^ has_bit(basis)[:, None] * pivot[None]).at[j].set(pivot)
            sources = sources.at[j].set(jnp.where(is_new, chosen[first], sources[j]))
            return sources, basis, fresh ^ has_bit(fresh)[:, None] * pivot[None]

        sources, basis, _ = loop(size, clear_column, (sources, basis, fresh))
        return sources, basis, jnp.any(panel != product(panel, basis[:, :width]), axis=1)

    start = (
        jnp.full(size, -1, jnp.int32),
        jnp.zeros((size, 2 * width), jnp.uint32),
        panel.any(axis=1),
    )
    sources, basis, _ = lax.while_loop(lambda s: s[2].any(), one_round, vary_like(start, panel))
    return sources, basis[:, width:]
