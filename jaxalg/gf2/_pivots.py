"""The search for the pivots of a narrow panel."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Threads, choose, vary_like
from jaxalg._bits import WORD, pad_to
from jaxalg.gf2._matmul import product
from jaxalg.gf2._select import places_in, rows_at
from jaxalg.gf2._small import gauss_jordan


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
    """Each round reduces the sources so far, and the first rows that they do not span."""
    rows, width = panel.shape
    size = WORD * width
    State = tuple[jax.Array, jax.Array, jax.Array]

    def one_round(state: State) -> State:
        sources, _, unspanned = state
        wanted = unspanned | (places_in(sources, rows) >= 0)
        chosen = jnp.flatnonzero(wanted, size=min(rows, size + WORD), fill_value=-1).astype(
            jnp.int32
        )
        reduced, places = gauss_jordan(pad_to(rows_at(panel, chosen), 2 * width), tagged=True)
        basis, transform = jnp.split(rows_at(reduced, places), 2, axis=1)
        unspanned = lax.cond(
            jnp.all(places >= 0),
            lambda: jnp.zeros_like(unspanned),
            lambda: jnp.any(panel != product(panel, basis), axis=1),
        )
        return jnp.where(places < 0, -1, chosen[places]), transform, unspanned

    start = jnp.full(size, -1, jnp.int32), jnp.zeros((size, width), jnp.uint32), panel.any(axis=1)
    return lax.while_loop(lambda state: state[2].any(), one_round, vary_like(start, panel))[:2]
