"""Teams, whose threads share an item and some memory to work on it in. Each thread is a lane.

What a body does outside the shared loops, each lane does alike. The team here has one lane. In
`cuda`, a team is a block or a warp.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend.launch.scalars import Int, Ref, divide, stride, when

T = TypeVar("T")
Reduction = Literal["min", "max", "xor", "or"]


class Team:
    """As seen by one of its lanes. All must call a method that gives them a common result."""

    lanes = 1
    lane: Int = 0

    def by_lanes(self, count: Int, body: Callable[[jax.Array, T], T], state: T) -> T:
        """The lanes share a loop, each in ascending order. Each ends with its own state."""
        return stride(self.lane, count, self.lanes, body, state)

    def each(self, count: Int, body: Callable[[jax.Array], None]) -> None:
        """The lanes share a loop that writes, and do not wait for each other."""
        self.by_lanes(count, lambda i, _: body(i), None)

    def sync(self) -> None:
        """Wait for the other lanes, and see what they wrote."""

    def share(self, count: Int, body: Callable[[jax.Array], None]) -> None:
        """`each`, and then `sync`."""
        self.each(count, body)
        self.sync()

    def share_row(self, count: Int, body: Callable[[Any], None]) -> None:
        """`share` for a body that works on entries of rows, and does no harm past `count`.

        A lone lane gets a slice of all the entries, which a CPU takes in vector instructions.
        """
        if self.lanes == 1:
            body(slice(None))
        else:
            self.share(count, body)

    def share_rows(self, count: Int, width: int, body: Callable[[jax.Array, Any], None]) -> None:
        """`share` for `body(i, j)` on the entries of rows. A lone lane gets slices for j."""
        if self.lanes == 1:
            self.share(count, lambda i: body(i, slice(0, width)))
        else:
            self.share(count * width, lambda place: body(*divide(place, width)))

    def kept(self, values: T) -> T:
        """Values that are needed after a write to the array that they come from.

        On a CPU they pass a barrier, without which XLA would copy that array.
        """
        return lax.optimization_barrier(values) if self.lanes == 1 else values

    def put(self, *writes: tuple[Ref, Any, jax.Array]) -> None:
        """`ref[index] = value` for each, where the values were computed from those arrays.

        On a CPU this takes a loop of one turn, for the same reason.
        """

        def write_all() -> None:
            for ref, index, value in writes:
                ref[index] = value

        if self.lanes == 1:
            when(self.kept(jnp.bool_(True)), write_all)
        else:
            write_all()

    def all(self, count: Int, holds: Callable[[jax.Array], jax.Array]) -> jax.Array:
        """Whether `holds(i)` for each i < count. The lanes share the loop, and then sync."""
        fails = self.by_lanes(count, lambda i, fails: jnp.where(holds(i), fails, 1), jnp.int32(0))
        return self._none(fails)

    def _none(self, fails: jax.Array) -> jax.Array:
        self.sync()
        return self.reduce("max", fails) == 0

    def reduce(self, operation: Reduction, x: jax.Array) -> jax.Array:
        """The least or the greatest of the lanes' int32, or the XOR or the OR of their words."""
        return x

    def sum(self, x: jax.Array) -> jax.Array:
        """That of the lanes' numbers, in one fixed order. A block takes only int32."""
        return x
