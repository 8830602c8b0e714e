"""The K-best search: breadth first, keeping the least partial norms of each level.

A parent's children come in the order of their norms. So the best children of all parents are a
merge of sorted lists, which a tournament among each parent's next child does.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import loop, stride
from jaxalg.lattice._babai.step import rounded
from jaxalg.lattice._closest.frame import Errors, Frame
from jaxalg.lattice._closest.ranking import Ranking, tie_width
from jaxalg.lattice._closest.step import next_offset, partial_norm
from jaxalg.lattice._exact import greater, times


class Beam(NamedTuple):
    """A warp's scratch. Levels take turns in two halves, here and in the ranking's offsets."""

    norms: Any  # [2 width]
    centers: Any  # [width]: of each parent
    waiting: Any  # [width]: the offset of each parent's next child
    parents: Any  # int32[width]: of each child that was kept
    # The tournament is a heap: node i has the winner of 2i and 2i + 1, and the leaves are parents.
    keys: Any  # the winner's norm
    winners: Any  # int32

    @staticmethod
    def shapes(width: int, n: int) -> tuple[Ranking, "Beam"]:
        nodes = 2 << (width - 1).bit_length()
        sizes = 2 * width, width, width, width, nodes, nodes
        dtypes = float, float, float, jnp.int32, float, jnp.int32
        arrays = (jax.ShapeDtypeStruct((x,), dtype) for x, dtype in zip(sizes, dtypes, strict=True))
        return Ranking.shapes(width, 2 * width, n), Beam(*arrays)


def keep_best(
    frame: Frame, errors: Errors, best: Ranking, beam: Beam, _: None
) -> tuple[jax.Array, jax.Array]:
    """Fill the ranking. Gives the number of its vectors, and that the search came to its end."""
    warp, n, (width,), leaves = frame.warp, frame.n, beam.centers.shape, beam.keys.shape[0] // 2
    rounds = leaves.bit_length() - 1

    def play(node: jax.Array, winner: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The winner of a node meets that of its sibling. A draw goes to the earlier parent."""
        rival, rival_key = beam.winners[node ^ 1], beam.keys[node ^ 1]
        loses = (rival_key < key) | ((rival_key == key) & (rival < winner))
        winner, key = jnp.where(loses, rival, winner), jnp.where(loses, rival_key, key)
        warp.put((beam.winners, node >> 1, winner), (beam.keys, node >> 1, key))
        return winner, key

    def play_round(k: jax.Array, _: None) -> None:
        def match(i: jax.Array) -> None:
            node = 2 * (matches + i)
            play(node, beam.winners[node], beam.keys[node])

        matches = jnp.int32(leaves) >> (k + 1)
        warp.share(matches, match)

    def one_level(step: jax.Array, state: tuple[jax.Array, jax.Array]) -> Any:
        (count, largest), level = state, n - 1 - step
        new = (level & 1) * width  # so that the last level ends in the first half
        old, weight, room = width - new, frame.work.weights[level], frame.room(level)

        def first_child(parent: jax.Array) -> None:
            def use(k: jax.Array, z: jax.Array) -> jax.Array:
                i = n - 1 - k
                return z - times(best.offsets[old + parent, i], frame.basis.mu[i, level])

            beam.centers[parent] = center = loop(step, use, frame.work.y[level])
            beam.waiting[parent] = offset = rounded(center, room)
            beam.keys[leaves + parent] = partial_norm(
                beam.norms[old + parent], center, offset, weight
            )

        def clear_leaf(parent: jax.Array) -> None:
            beam.keys[leaves + parent], beam.winners[leaves + parent] = jnp.float64(jnp.inf), parent

        def keep_winner(state: Any) -> Any:
            kept, largest, parent, norm = state
            center, offset = beam.centers[parent], beam.waiting[parent]
            following = next_offset(center, offset, room)
            key = partial_norm(beam.norms[old + parent], center, following, weight)
            warp.sync()
            warp.put(
                (beam.waiting, parent, following),
                (beam.keys, leaves + parent, key),
                (beam.parents, kept, parent),
                (beam.norms, new + kept, norm),
                (best.offsets, (new + kept, level), offset),
            )
            winner = loop(rounds, lambda k, x: play((leaves + parent) >> k, *x), (parent, key))
            warp.sync()
            return kept + 1, greater(largest, jnp.abs(offset)), *winner

        def inherit(child: jax.Array) -> None:
            def copy(i: jax.Array, _: None) -> None:
                best.offsets[new + child, i] = best.offsets[old + beam.parents[child], i]

            stride(level + 1, n, 1, copy, None)

        warp.share(leaves, clear_leaf)
        warp.share(count, first_child)
        loop(rounds, play_round, None)
        kept, largest, _, _ = lax.while_loop(
            lambda state: (state[0] < width) & (state[3] < jnp.inf),
            keep_winner,
            (jnp.int32(0), largest, beam.winners[1], beam.keys[1]),
        )
        warp.share(kept, inherit)
        return kept, largest

    def order_ties() -> None:
        def insert(rank: jax.Array, _: None) -> None:
            best.insert(
                n, rank, beam.norms[rank], tie_width(frame, errors, beam.norms[rank], largest)
            )

        loop(count, insert, None)

    beam.norms[n % 2 * width] = zero = jnp.float64(0)  # the root
    warp.sync()
    count, largest = loop(n, one_level, (jnp.int32(1), zero))
    warp.once(order_ties)
    warp.sync()
    return count, jnp.bool_(True)
