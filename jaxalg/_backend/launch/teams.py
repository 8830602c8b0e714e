"""Teams whose members share an item, and some memory to work on it in.

What a body does outside `share` and `fold`, each member does alike. The team here has one member.
Its subclass in `cuda` is a block.
"""

from collections.abc import Callable
from typing import TypeVar

import jax

from jaxalg._backend.launch.scalars import Int, loop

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

    def min(self, x: jax.Array) -> jax.Array:
        """The least int32 of the members, who also see what all of them wrote."""
        return x

    def sum(self, x: jax.Array) -> jax.Array:
        """The same for their sum."""
        return x

    def all(self, x: jax.Array) -> jax.Array:
        """The same for whether none of theirs is zero."""
        return x != 0
