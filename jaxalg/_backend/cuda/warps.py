"""Threads that work together: the lanes of a warp, and the warps of a block."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

from jaxalg._backend.cuda import ptx
from jaxalg._backend.launch.scalars import Int, Ref, divide
from jaxalg._backend.launch.teams import Reduction, Team
from jaxalg._backend.launch.warps import Warp, Work
from jaxalg._bits import pop_highest
from jaxalg._types import Tree

WARP, WARPGROUP = 32, 128
REDUCTIONS = {"min": "min.s32", "max": "max.s32", "xor": "xor.b32", "or": "or.b32"}

T = TypeVar("T")


class _Waiting(NamedTuple):
    """The lanes from `start` on took the items `first + k`, for the bits k of `votes`."""

    votes: jax.Array
    start: jax.Array
    first: jax.Array
    common: Any


class _Queue(NamedTuple):
    """Each of the first so many lanes has an item."""

    length: jax.Array
    own: _Waiting


def _place_of_one(word: jax.Array, n: jax.Array) -> jax.Array:
    """That of the one which has n others below it, by bisection."""
    place = jnp.uint32(0)
    for step in (16, 8, 4, 2, 1):
        below = ptx.count_ones(word & ((jnp.uint32(1) << (place + step)) - 1))
        place = lax.select(below.astype(jnp.int32) <= n, place + step, place)
    return place.astype(jnp.int32)


class CudaWarp(Warp):
    lanes = WARP

    def __init__(self, thread: jax.Array, warps: int, per_block: int) -> None:
        """`thread` counts through all the warps."""
        self.blocks, self.per_block = warps // per_block, per_block
        self.block, self.index = divide(divide(thread, WARP)[0], per_block)
        self.lane = divide(ptx.thread_index(), WARP)[1]

    def once(self, body: Callable[[], None]) -> None:
        pl.when(self.lane == 0)(body)

    def reduce(self, operation: Reduction, x: jax.Array) -> jax.Array:
        return ptx.warp_reduce(REDUCTIONS[operation], x)

    def least(self, key: jax.Array, index: jax.Array) -> tuple[jax.Array, jax.Array]:
        # Such floats are ordered as their bits are. A lane drops out once a word of it is too high.
        text = """{
            .reg .b32 low, high, least_low, least_high, index;
            .reg .pred level;
            mov.b64 {low, high}, $2;
            redux.sync.min.u32 least_high, high, 0xffffffff;
            setp.eq.u32 level, high, least_high;
            selp.b32 low, low, 0xffffffff, level;
            redux.sync.min.u32 least_low, low, 0xffffffff;
            setp.eq.and.u32 level, low, least_low, level;
            selp.b32 index, $3, 0x7fffffff, level;
            redux.sync.min.s32 $1, index, 0xffffffff;
            mov.b64 $0, {least_low, least_high};
        }"""
        key, index = ptx.asm(text, [jnp.float64, jnp.int32], key, index, pure=False)
        return key, index

    def sum(self, x: jax.Array) -> jax.Array:
        # A butterfly: each lane adds the one whose number differs in one bit.
        for distance in (16, 8, 4, 2, 1):
            x += ptx.from_lane(x, jnp.bitwise_xor(self.lane, distance))
        return x

    def from_lane(self, tree: Tree, lane: jax.Array) -> Any:
        return jax.tree.map(lambda x: ptx.from_lane(x, lane), tree)

    def each_lane(self, wanted: jax.Array, tree: Tree, body: Callable[[Any, T], T], state: T) -> T:
        def visit(carried: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
            lane, others = pop_highest(carried[0])
            return others, body(self.from_lane(tree, lane), carried[1])

        start = ptx.votes(wanted), state
        return lax.while_loop(lambda carried: carried[0] != 0, visit, start)[1]

    def new_queue(self, like: Any) -> _Queue:
        zero = jnp.int32(0)
        return _Queue(zero, _Waiting(jnp.uint32(0), zero, zero, like))

    def enqueue(
        self, queue: _Queue, wanted: jax.Array, first: Int, common: Any, work: Work
    ) -> _Queue:
        count = ptx.count_ones(votes := ptx.votes(wanted)).astype(jnp.int32)
        is_full = queue.length + count > WARP
        pl.when(is_full)(lambda: self.drain(queue, work))
        start = lax.select(is_full, jnp.int32(0), queue.length)
        new = _Waiting(votes, start, jnp.int32(first), common)
        own = jax.tree.map(functools.partial(lax.select, self.lane >= start), new, queue.own)
        return _Queue(start + count, own)

    def drain(self, queue: _Queue, work: Work) -> None:
        @pl.when(self.lane < queue.length)
        def _() -> None:
            votes, start, first, common = queue.own
            work(first + _place_of_one(votes, self.lane - start), common)

    def draw_until(
        self, counters: Ref, stop: Int, body: Callable[[jax.Array, T], T], state: T
    ) -> None:
        def draw() -> jax.Array:
            self.sync()
            turn = ptx.count_up(counters.at[0], jnp.int32(1), jnp.equal(self.lane, 0))
            return ptx.warp_reduce("or.b32", turn)

        def visit(carried: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
            state = body(*carried)
            return draw(), state

        lax.while_loop(lambda x: jnp.uint32(x[0]) < jnp.uint32(stop), visit, (draw(), state))

    def report(self, counters: Ref, index: jax.Array) -> None:
        self.sync()
        self.once(lambda: ptx.add_one(counters.at[index]))

    def wait_for(self, counters: Ref, index: jax.Array, count: jax.Array) -> None:
        ptx.wait_for(counters.at[index], count)
        self.sync()

    def sync(self) -> None:
        ptx.warp_barrier()

    def sync_block(self) -> None:
        ptx.barrier()


class DrawingWarp(CudaWarp):
    """It takes the next turn of the loop that all share, whenever it is free."""

    def __init__(self, counter: Ref) -> None:
        super().__init__(jnp.int32(0), 1, 1)
        self._counter = counter

    def by_warps(self, start: Int, stop: Int, body: Callable[[jax.Array], None]) -> None:
        self.draw_until(self._counter, stop - start, lambda turn, _: body(start + turn), None)


def block_min(x: jax.Array, scratch: Ref) -> jax.Array:
    """The least int32 of a block. `scratch`, an entry per warp, needs a barrier before reuse."""
    return ptx.warp_reduce("min.s32", _from_each_warp("min.s32", x, scratch))


def _from_each_warp(operation: str, x: jax.Array, scratch: Ref) -> jax.Array:
    """The lanes of every warp get the results of all warps in turn."""
    warp, lane = divide(ptx.thread_index(), WARP)
    # Every lane writes: a branch here makes ptxas copy all registers.
    scratch[warp] = ptx.warp_reduce(operation, x)
    ptx.barrier()
    return scratch[divide(lane, scratch.shape[0])[1]]


class CudaTeam(Team):
    def __init__(self, lanes: int, box: Ref) -> None:
        """`box` has an entry for each warp."""
        self.lanes, self._box = lanes, box

    @property
    def lane(self) -> jax.Array:  # type: ignore[override]
        return ptx.thread_index()

    def by_lanes(self, count: Int, body: Callable[[jax.Array, T], T], state: T) -> T:
        if isinstance(count, int) and count == self.lanes:
            return body(self.lane, state)
        return super().by_lanes(count, body, state)

    def sync(self) -> None:
        ptx.barrier()

    def _none(self, fails: jax.Array) -> jax.Array:
        return ptx.barrier_for_all(1 - fails) != 0

    def reduce(self, operation: Reduction, x: jax.Array) -> jax.Array:
        return self._over_block(REDUCTIONS[operation], x)

    def sum(self, x: jax.Array) -> jax.Array:
        return self._over_block("add.s32", x)

    def _over_block(self, operation: str, x: jax.Array) -> jax.Array:
        own = _from_each_warp(operation, x, self._box)
        if operation in ("add.s32", "xor.b32"):  # to which a warp's result must count once
            own = jnp.where(divide(ptx.thread_index(), WARP)[1] < self._box.shape[0], own, 0)
        result = ptx.warp_reduce(operation, own)
        ptx.barrier()
        return result
