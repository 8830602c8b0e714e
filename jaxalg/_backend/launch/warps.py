"""Warps whose lanes work together, on lists whose lengths only the device knows.

A body that shares out all its loops through a `Warp` runs unchanged on the one here, which has a
single lane and is alone. Its subclass in `cuda` has 32 lanes and many siblings.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxalg._backend.launch.scalars import Int, Ref, stride, when
from jaxalg._backend.launch.teams import Team
from jaxalg._types import Carry, Tree

T = TypeVar("T")
Work = Callable[[Any, Any], None]


class Warp(Team):
    """Warp `index` of `per_block` in block `block` of `blocks`, as seen by one of its lanes."""

    per_block, blocks = 1, 1
    index: Int = 0
    block: Int = 0

    def by_warps(self, start: Int, stop: Int, body: Callable[[jax.Array], None]) -> None:
        """All warps share a loop."""
        own, warps = self.block * self.per_block + self.index, self.blocks * self.per_block
        stride(start + own, stop, warps, lambda i, _: body(i), None)

    def by_threads(self, start: Int, stop: Int, body: Callable[[jax.Array], None]) -> None:
        """All lanes of all warps share a loop."""
        own = (self.block * self.per_block + self.index) * self.lanes + self.lane
        threads = self.blocks * self.per_block * self.lanes
        stride(start + own, stop, threads, lambda i, _: body(i), None)

    def once(self, body: Callable[[], None]) -> None:
        """Run on one lane."""
        body()

    def least(self, key: jax.Array, index: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The lanes' least float64 key, none negative, and the least int32 index that has it."""
        return key, index

    def from_lane(self, tree: T, lane: jax.Array) -> T:
        """The scalars that another lane holds."""
        return tree

    def each_lane(self, wanted: jax.Array, tree: Tree, body: Callable[[Any, T], T], state: T) -> T:
        """Call `body` on all lanes with the `tree` of each lane that is `wanted`, in turn."""
        return stride(0, wanted.astype(jnp.int32), 1, lambda _, state: body(tree, state), state)

    def new_queue(self, like: Any) -> Any:
        """For work that few lanes have at a time. It waits there until most lanes can take some."""

    def enqueue(self, queue: Carry, wanted: jax.Array, first: Int, common: Any, work: Work) -> Any:
        """For each lane that is `wanted`, some lane is to call `work(first + lane, common)`.

        All lanes have the same `first` and `common`. This gives the queue as it is afterwards.
        """
        when(wanted, lambda: work(first, common))

    def drain(self, queue: Carry, work: Work) -> None:
        """Do what still waits."""

    def draw_until(
        self, counters: Ref, stop: jax.Array, body: Callable[[jax.Array, T], T], state: T
    ) -> None:
        """All warps share a loop, by drawing its turns in order from the first of the counters."""
        stride(counters[0], stop, 1, body, state)

    def report(self, counters: Ref, index: jax.Array) -> None:
        """Add one to a counter."""

    def wait_for(self, counters: Ref, index: jax.Array, count: jax.Array) -> None:
        """Wait until a counter reaches a count, and see what those wrote who reported to it.

        They must be in earlier turns of `draw_until`, which a lone warp has finished.
        """

    def sync_block(self) -> None:
        """Wait for this block's warps, and see what they wrote."""
