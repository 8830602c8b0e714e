"""Teams whose members share an item, and some memory to work on it in.

What a body does outside `share` and `fold`, each member does alike. The team here has one member.
Its subclass in `cuda` is a block.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import lax

from jaxalg._backend.launch.scalars import Int, Ref, loop

T = TypeVar("T")


class Team:
    size = 1

    def fold(self, count: Int, body: Callable[[jax.Array, T], T], state: T) -> T:
        """The members share a loop, each in ascending order. Each ends with its own state."""
        return loop(count, body, state)

    def each(self, count: Int, body: Callable[[jax.Array], None]) -> None:
        """The members share a loop that writes, and do not wait for each other."""
        self.fold(count, lambda i, _: body(i), None)

    def share(self, count: Int, body: Callable[[jax.Array], None]) -> None:
        """`each`, after which they see what all of them wrote."""
        self.each(count, body)

    def share_rows(self, count: Int, width: int, body: Callable[[jax.Array, Any], None]) -> None:
        """`share` for `body(i, j)` on the entries of rows.

        A lone member gets a slice of a row's entries, which a CPU takes in vector instructions.
        """
        self.share(count, lambda i: body(i, slice(0, width)))

    def kept(self, values: T) -> T:
        """Values that are needed after a write to the array that they come from."""
        return lax.optimization_barrier(values)  # or XLA would copy that array

    def put(self, ref: Ref, index: Any, value: jax.Array) -> None:
        """Write a value that was computed from the same array."""
        ref[index] = self.kept(value)

    def min(self, x: jax.Array) -> jax.Array:
        """The least int32 of the members, who also see what all of them wrote."""
        return x

    def sum(self, x: jax.Array) -> jax.Array:
        """The same for their sum."""
        return x

    def all(self, x: jax.Array) -> jax.Array:
        """The same for whether none of theirs is zero."""
        return x != 0
