"""The best vectors so far, in order. Norms that floats cannot tell apart count as equal."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, stride
from jaxalg.lattice._babai.ties.refine import WIDEST_TIE
from jaxalg.lattice._closest.frame import Errors, Frame
from jaxalg.lattice._exact import times


def tie_width(frame: Frame, errors: Errors, norm: jax.Array, largest: jax.Array) -> jax.Array:
    """How far apart equal squared norms may come out, for offsets up to the `largest`."""
    length = frame.arithmetic.sqrt(norm)
    error = errors.fixed + times(errors.per_offset, largest) + times(length, frame.rounding)
    return times(4 * error, length + error)


class Ranking(NamedTuple):
    """A warp's scratch, for a list of k vectors. Its entry k is the one that last dropped out."""

    norms: Ref  # [k + 1]
    slots: Ref  # int32[k + 1]: the row of `offsets` that holds each
    offsets: Ref  # [k + 1, n]
    widest_tie: Ref  # [1]: of those that were met

    @staticmethod
    def shapes(k: int, n: int) -> "Ranking":
        norms, offsets, tie = (
            jax.ShapeDtypeStruct(x, float) for x in ((k + 1,), (k + 1, n | 1), (1,))
        )
        return Ranking(norms, jax.ShapeDtypeStruct((k + 1,), jnp.int32), offsets, tie)

    def clear(self, frame: Frame) -> None:
        def own_slot(rank: jax.Array) -> None:
            self.slots[rank] = rank

        self.widest_tie[0] = jnp.float64(0)
        frame.warp.share(self.slots.shape[0], own_slot)

    def offset(self, rank: jax.Array, j: jax.Array) -> jax.Array:
        return self.offsets[self.slots[rank], j]

    def compare(self, n: int, slot: jax.Array, rank: jax.Array) -> jax.Array:
        """The first difference of the vector in a slot from that of a rank, or else zero."""

        def difference(j: jax.Array) -> jax.Array:
            return self.offsets[slot, j] - self.offset(rank, j)

        def agree(j: jax.Array) -> jax.Array:
            return (j < n - 1) & (difference(j) == 0)

        return difference(lax.while_loop(agree, lambda j: j + 1, jnp.int32(0)))

    def insert(self, n: int, rank: jax.Array, norm: jax.Array, tie: jax.Array) -> None:
        """On one lane, move the vector of this rank and norm up to its place."""
        slot = self.slots[rank]

        def move_up(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            def settle_tie(*_: object) -> jax.Array:
                self.widest_tie[0] = jnp.maximum(self.widest_tie[0], tie)
                return jnp.int32(self.compare(n, slot, rank - 1) < 0)

            def displace(*_: object) -> None:
                self.norms[rank], self.slots[rank] = self.norms[rank - 1], self.slots[rank - 1]

            rank, gap = state[0], self.norms[state[0] - 1] - norm
            moves = stride(0, jnp.int32(jnp.abs(gap) <= tie), 1, settle_tie, jnp.int32(gap > 0))
            stride(0, moves, 1, displace, None)
            return rank - moves, moves

        rank, _ = lax.while_loop(lambda s: (s[0] > 0) & (s[1] > 0), move_up, (rank, jnp.int32(1)))
        self.norms[rank], self.slots[rank] = norm, slot

    def is_decided(self, errors: Errors, integral: bool) -> jax.Array:
        """Whether each tie was too narrow to hold different norms that matter."""
        tie = self.widest_tie[0]
        return (tie < WIDEST_TIE * errors.least_weight) & (tie < (0.5 if integral else jnp.inf))
