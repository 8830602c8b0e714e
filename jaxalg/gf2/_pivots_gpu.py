"""The search for a panel's pivots, as a tournament between blocks: no barrier spans the grid."""

import math

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Output, Ref, divide
from jaxalg._backend.cuda import CUDA, WARPGROUP, for_each_block, ptx, when
from jaxalg._bits import WORD, ceil_div, round_up
from jaxalg.gf2._tableau_gpu import Tableau

FEW_ROWS = 2048  # one block takes this many sooner than two rounds would
SPARE_ROWS = 128  # of candidates, beyond one for each column, so that one pass finds all pivots
COMPLETE = 2**16  # what a heat adds to the tally if it has a pivot in every column, beside its 1


def find_pivots(panel: jax.Array) -> tuple[jax.Array, jax.Array]:
    """See `_pivots.find_pivots`. In a heat, a block spans some of the rows.

    The first complete heat wins. If there is none, the last block to finish runs a final between
    the sources of all heats.
    """
    (rows, width), size = panel.shape, WORD * panel.shape[1]
    heats = 1 if rows <= FEW_ROWS else math.isqrt(ceil_div(rows, size) - 1) + 1
    length = ceil_div(rows, heats)
    threads = round_up(size + min(length, size + SPARE_ROWS), WARPGROUP)

    def gf2_pivots(
        heat: jax.Array, panel: Ref, sources: Ref, transforms: Ref, won: Ref, *shared: Ref
    ) -> None:
        tableau, thread = Tableau(*shared), ptx.thread_index()

        def race(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            def candidate(k: jax.Array) -> jax.Array:
                return lax.cond(
                    is_final & (k < count),
                    lambda: sources[divide(k, size)],
                    lambda: jnp.where(k < count, heat * length + k, -1),
                )

            is_final = state[0] > 0
            count = jnp.where(is_final, heats * size, jnp.minimum(length, rows - heat * length))
            is_complete, source, transform = tableau.span(panel, count, candidate)

            @when(thread < size)
            def _() -> None:
                sources[heat, thread] = source
                CUDA.store(transforms, (heat, thread, 0), transform)
                won[heat] = (is_complete | is_final).astype(jnp.int32)

            ptx.barrier()
            change = jnp.where(is_complete, jnp.int32(1 + COMPLETE), 1)
            tally = ptx.count_up(won.at[heats], change, thread == 0, "acq_rel") + change
            has_final = (thread == 0) & (tally == heats) & ~is_final & (heats > 1)
            return state[0] + 1, 1 - ptx.barrier_for_all((~has_final).astype(jnp.int32))

        lax.while_loop(lambda state: state[1] > 0, race, (jnp.int32(0), jnp.int32(1)))

    outputs: list[Output] = [
        jax.ShapeDtypeStruct((heats, size), jnp.int32),
        jax.ShapeDtypeStruct((heats, size, width), jnp.uint32),
        jnp.zeros(heats + 1, jnp.int32),  # whether each has won, and then the tally
    ]
    sources, transforms, won = for_each_block(
        heats, gf2_pivots, [panel], outputs, threads // WARPGROUP, Tableau.shapes(threads, width)
    )
    winner = lax.argmax(won[:heats], 0, jnp.int32)
    return sources[winner], transforms[winner]
