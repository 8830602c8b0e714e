"""The K-best search: breadth first, keeping the least partial norms of each level.

A parent's children come in the order of their norms. So the best children of all parents are a
merge of sorted lists, which a tournament among each parent's next child does.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, loop, stride
from jaxalg._types import Carry
from jaxalg.lattice._babai.step import rounded
from jaxalg.lattice._closest.frame import Errors, Frame
from jaxalg.lattice._closest.ranking import Ranking, tie_width
from jaxalg.lattice._closest.step import next_offset, partial_norm
from jaxalg.lattice._closest.tournament import Tournament
from jaxalg.lattice._exact import greater, times


class Beam(NamedTuple):
    """A warp's scratch, with an entry for each parent or child. The ranking has their offsets."""

    norms: Ref
    centers: Ref
    waiting: Ref  # the offset of each parent's next child
    child_norms: Ref
    child_offsets: Ref
    child_parents: Ref  # int32
    tournament: Tournament

    @staticmethod
    def shapes(width: int, lanes: int) -> "Beam":
        real, whole = (jax.ShapeDtypeStruct((width,), x) for x in (float, jnp.int32))
        return Beam(real, real, real, real, real, whole, Tournament.shapes(width, lanes))


def keep_best(
    frame: Frame, errors: Errors, best: Ranking, beam: Beam, _: None
) -> tuple[jax.Array, jax.Array]:
    """Fill the ranking. Gives the number of its vectors, and that the search came to its end."""
    warp, n, (width,), tournament = frame.warp, frame.n, beam.norms.shape, beam.tournament

    def one_level(step: jax.Array, state: tuple[jax.Array, jax.Array]) -> Any:
        (count, largest), level = state, n - 1 - step
        weight, room = frame.work.weights[level], frame.room(level)

        def first_child(parent: jax.Array) -> jax.Array:
            def use(k: jax.Array, z: jax.Array) -> jax.Array:
                i = n - 1 - k
                return z - times(best.offsets[parent, i], frame.basis.mu[i, level])

            beam.centers[parent] = center = loop(step, use, frame.work.y[level])
            beam.waiting[parent] = offset = rounded(center, room)
            return partial_norm(beam.norms[parent], center, offset, weight)

        def keep_winner(state: Carry) -> Carry:
            kept, largest, norm, parent = state
            center, offset = beam.centers[parent], beam.waiting[parent]
            following = next_offset(center, offset, room)
            key = partial_norm(beam.norms[parent], center, following, weight)
            warp.sync()
            warp.put((beam.waiting, parent, following), (beam.child_offsets, kept, offset))
            beam.child_norms[kept], beam.child_parents[kept] = norm, parent
            return (
                kept + 1,
                greater(largest, jnp.abs(offset)),
                *tournament.replay(warp, parent, key),
            )

        def take_place(child: jax.Array) -> None:
            beam.norms[child] = beam.child_norms[child]
            best.offsets[child, level] = beam.child_offsets[child]

        def inherit(i: jax.Array, _: None) -> None:
            """One level's offsets, by way of an array that is free by now."""

            def fetch(child: jax.Array) -> None:
                beam.waiting[child] = best.offsets[beam.child_parents[child], i]

            def put(child: jax.Array) -> None:
                best.offsets[child, i] = beam.waiting[child]

            warp.share(kept, fetch)
            warp.share(kept, put)

        kept, largest, _, _ = lax.while_loop(
            lambda state: (state[0] < width) & (state[2] < jnp.inf),
            keep_winner,
            (jnp.int32(0), largest, *tournament.play(warp, count, first_child)),
        )
        warp.share(kept, take_place)
        stride(level + 1, n, 1, inherit, None)
        return kept, largest

    def order_ties(rank: jax.Array, _: None) -> None:
        norm = beam.norms[rank]
        best.insert(n, rank, norm, tie_width(frame, errors, norm, largest))

    beam.norms[0] = zero = jnp.float64(0)  # the root
    warp.sync()
    count, largest = loop(n, one_level, (jnp.int32(1), zero))
    warp.once(lambda: loop(count, order_ties, None))
    warp.sync()
    return count, jnp.bool_(True)
