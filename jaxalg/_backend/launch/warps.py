"""Warps whose lanes work together, on lists whose lengths only the device knows.

A body that shares out all its loops through a `Warp` runs unchanged on the one here, which has a
single lane and is alone. Its subclass in `cuda` has 32 lanes and many siblings.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend.launch.scalars import Int, Ref, stride, when
from jaxalg._types import Carry, Tree

T = TypeVar("T")
Work = Callable[[Any, Any], None]


def write_all(writes: Sequence[tuple[Ref, Any, jax.Array]]) -> None:
    for ref, index, value in writes:
        ref[index] = value


class Warp:
    """Warp `index` of `per_block` in block `block` of `blocks`, as seen by one of its lanes."""

    lanes, per_block, blocks = 1, 1, 1
    lane: Int = 0
    index: Int = 0
    block: Int = 0

    def by_lanes(self, count: Int, body: Callable[[jax.Array, T], T], state: T) -> T:
        """This warp's lanes share a loop. Each ends with its own state."""
        return stride(self.lane, count, self.lanes, body, state)

    def by_warps(self, start: Int, stop: Int, body: Callable[[jax.Array], None]) -> None:
        """All warps share a loop."""
        own, warps = self.block * self.per_block + self.index, self.blocks * self.per_block
        stride(start + own, stop, warps, lambda i, _: body(i), None)

    def by_threads(self, start: Int, stop: Int, body: Callable[[jax.Array], None]) -> None:
        """All lanes of all warps share a loop."""
        own = (self.block * self.per_block + self.index) * self.lanes + self.lane
        threads = self.blocks * self.per_block * self.lanes
        stride(start + own, stop, threads, lambda i, _: body(i), None)

    def share(self, count: Int, body: Callable[[jax.Array], None]) -> None:
        """The lanes share a loop that writes, and then see what all of them wrote."""
        self.by_lanes(count, lambda i, _: body(i), None)
        self.sync()

    def share_row(self, count: Int, body: Callable[[Any], None]) -> None:
        """`share` for a body that works on entries of rows, and does no harm past `count`.

        A lone lane gets a slice of all the entries, which a CPU takes in vector instructions.
        """
        body(slice(None))

    def share_rows(self, count: Int, width: int, body: Callable[[jax.Array, Any], None]) -> None:
        """`share` for `body(i, j)` on the entries of rows. A lone lane gets slices for j."""
        self.share(count, lambda i: body(i, slice(0, width)))

    def put(self, *writes: tuple[Ref, Any, jax.Array]) -> None:
        """`ref[index] = value` for each, where the values were computed from those arrays.

        On a CPU this takes a loop of one turn, without which XLA would copy the arrays.
        """
        when(lax.optimization_barrier(jnp.bool_(True)), lambda: write_all(writes))

    def all(self, count: Int, holds: Callable[[jax.Array], jax.Array]) -> jax.Array:
        """Whether `holds(i)` for each i < count. The lanes share the loop, and then sync."""
        fails = self.by_lanes(count, lambda i, fails: jnp.where(holds(i), fails, 1), jnp.int32(0))
        self.sync()
        return self.max(fails) == 0

    def once(self, body: Callable[[], None]) -> None:
        """Run on one lane."""
        body()

    def max(self, x: jax.Array) -> jax.Array:
        """The greatest int32 of the lanes. All must call this, as they must the methods below."""
        return x

    def least(self, key: jax.Array, index: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The lanes' least float64 key, none negative, and the least int32 index that has it."""
        return key, index

    def xor(self, x: jax.Array) -> jax.Array:
        """The XOR of the lanes' uint32."""
        return x

    def union(self, x: jax.Array) -> jax.Array:
        """Their OR."""
        return x

    def sum(self, x: jax.Array) -> jax.Array:
        """The sum of the lanes' numbers, in one fixed order."""
        return x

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

    def sync(self) -> None:
        """Wait for this warp's lanes, and see what they wrote."""

    def sync_block(self) -> None:
        """Wait for this block's warps, and see what they wrote."""
