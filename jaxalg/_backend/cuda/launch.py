"""The launcher on a GPU: one CUDA thread for each item, or one block."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.typing import DTypeLike

from jaxalg._backend.cuda import mosaic, ptx
from jaxalg._backend.cuda.float_mma import WarpTiles
from jaxalg._backend.cuda.thread import CudaThread
from jaxalg._backend.cuda.warps import WARP, WARPGROUP, CudaTeam, CudaWarp, DrawingWarp
from jaxalg._backend.devices import target
from jaxalg._backend.launch.batching import launch
from jaxalg._backend.launch.scalars import Body, Output, Ref, divide, stride
from jaxalg._backend.launch.threads import Threads
from jaxalg._backend.launch.tiles import SIDE
from jaxalg._bits import round_up
from jaxalg._types import Tree

MOST_WARPS = 32  # of a block
MOSAICS_SHARED_BYTES = 4 * 2**10  # which it may take for itself
SHARED_ALIGNMENT = 2**10  # of each array
GLOBAL_SCRATCH_BYTES = 2**28  # for all warps together
TEAMS_SCRATCH_BYTES = 2**30  # and for all teams
WIDEST_STAGED_ROW = 32  # of 8-byte entries, a block's rows then take 33 kB of shared memory


def _by_threads(
    count: int, body: Body, *arrays: Any, warpgroups: int = 1, **options: Any
) -> Sequence[jax.Array]:
    """Run `body(i, *refs)` on thread i, in blocks of so many warpgroups."""
    size = warpgroups * WARPGROUP

    def block_body(block: jax.Array, *refs: Ref) -> None:
        i = block * size + ptx.thread_index()
        pl.when(i < count)(lambda: body(i, *refs))

    if warpgroups > 1:
        options |= {"num_threads": warpgroups, "thread_name": "warpgroup"}
    return mosaic.call(pl.cdiv(count, size), block_body, *arrays, name=body.__name__, **options)


def for_each_block(
    count: int,
    body: Body,
    inputs: Sequence[jax.Array],
    outputs: Sequence[Output],
    warpgroups: int,
    shared: Sequence[jax.ShapeDtypeStruct] = (),
    **options: Any,
) -> Sequence[jax.Array]:
    """`Threads.for_each` with a block or a cluster of blocks for each item.

    The body gets the block's `shared` arrays after its outputs. Options go to `plgpu.kernel`.
    """
    options |= {"num_threads": warpgroups, "thread_name": "warpgroup"}
    scratch = [plgpu.SMEM(x.shape, x.dtype) for x in shared]
    run = functools.partial(mosaic.call, name=body.__name__, scratch_types=scratch, **options)
    return launch(run, count, body, inputs, outputs)


def _shared_bytes(arrays: Sequence[jax.ShapeDtypeStruct], copies: int = 1) -> int:
    return sum(round_up(copies * x.size * x.dtype.itemsize, SHARED_ALIGNMENT) for x in arrays)


def _shared_room() -> int:
    return target().shared_bytes - MOSAICS_SHARED_BYTES


class CudaThreads(CudaThread, Threads):
    """Gives each item of a body its own thread."""

    lanes = WARP

    @property
    def resident(self) -> int:
        return target().resident_threads

    @property
    def resident_warps(self) -> int:
        return self.resident // WARP

    def for_each(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        return launch(_by_threads, count, body, inputs, outputs)

    def for_each_row(
        self, count: int, body: Body, inputs: Sequence[jax.Array], width: int, dtype: DTypeLike
    ) -> jax.Array:
        """Rows pass through shared memory, so that the writes to global memory coalesce."""
        if width > WIDEST_STAGED_ROW:
            return super().for_each_row(count, body, inputs, width, dtype)

        size = jnp.dtype(dtype).itemsize
        length = math.gcd(width, 16 // size)  # of the vectors that are copied
        vectors = width // length
        padding = 1 - vectors % 2  # an odd stride meets every bank

        def fill(i: jax.Array, *refs: Ref) -> None:
            body(i, *refs[:-2], refs[-1])

        def run(rows: int, row_body: Body, inputs: Tree, outputs: Tree) -> Sequence[jax.Array]:
            def block_body(block: jax.Array, *refs: Ref) -> None:
                def copy(k: jax.Array) -> None:
                    """Vector k of the block, by an index that runs on past the first row."""
                    place = k + divide(k, vectors)[0] if padding else k
                    vector = ptx.load(staged.at[0, length * place], length, length * size)
                    ptx.store(table.at[first, length * k], vector, length * size)

                *refs, staged = refs  # type: ignore[assignment]
                first, thread = block * WARPGROUP, ptx.thread_index()
                pl.when(first + thread < rows)(
                    lambda: row_body(first + thread, *refs, staged.at[thread])
                )
                ptx.barrier()
                table, own_rows = (
                    refs[-1].reshape(rows, width),
                    jnp.minimum(rows - first, WARPGROUP),
                )
                for k in (step * WARPGROUP + thread for step in range(vectors)):
                    pl.when(k < own_rows * vectors)(functools.partial(copy, k))

            scratch = [plgpu.SMEM((WARPGROUP, width + padding * length), dtype)]
            blocks = pl.cdiv(rows, WARPGROUP)
            return mosaic.call(
                blocks, block_body, inputs, outputs, name=body.__name__, scratch_types=scratch
            )

        return launch(run, count, fill, inputs, [jax.ShapeDtypeStruct((count, width), dtype)])[0]

    def for_each_team(
        self,
        count: int,
        body: Body,
        inputs: Sequence[jax.Array],
        outputs: Sequence[Output],
        members: int,
        shared: Sequence[jax.ShapeDtypeStruct] = (),
    ) -> Sequence[jax.Array]:
        """Arrays that are too large for shared memory lie in global memory, for a few blocks."""
        size = self.team_size(members)
        box = plgpu.SMEM((size // WARP,), jnp.int32)
        options: Any = {
            "name": body.__name__,
            "num_threads": size // WARPGROUP,
            "thread_name": "warpgroup",
        }

        def together(i: jax.Array, *refs: Ref) -> None:
            body(i, CudaTeam(size, refs[-1]), *refs[:-1])

        def in_shared(count: int, body: Body, inputs: Tree, outputs: Tree) -> Sequence[jax.Array]:
            scratch = [*(plgpu.SMEM(x.shape, x.dtype) for x in shared), box]
            return mosaic.call(count, body, inputs, outputs, scratch_types=scratch, **options)

        def in_global(count: int, body: Body, inputs: Tree, outputs: Tree) -> Sequence[jax.Array]:
            affordable = max(TEAMS_SCRATCH_BYTES // _shared_bytes(shared), 1)
            blocks = min(count, self.resident // size, affordable)

            def in_turn(block: jax.Array, *refs: Ref) -> None:
                first = len(refs) - len(shared) - 1
                own = *refs[:first], *(x.at[block] for x in refs[first:-1]), refs[-1]

                def one_item(i: jax.Array, _: None) -> None:
                    body(i, *own)
                    ptx.barrier()

                stride(block, count, blocks, one_item, None)

            arrays = [*outputs, *(x.update(shape=(blocks, *x.shape)) for x in shared)]
            return mosaic.call(blocks, in_turn, inputs, arrays, scratch_types=[box], **options)[
                : len(outputs)
            ]

        fits = _shared_bytes(shared) + SHARED_ALIGNMENT <= _shared_room()
        return launch(in_shared if fits else in_global, count, together, inputs, outputs)

    def team_size(self, members: int) -> int:
        return min(round_up(members, WARPGROUP), MOST_WARPS * WARP)

    def for_each_in_tiles(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        @functools.wraps(body)
        def in_warps(i: jax.Array, *refs: Ref) -> None:
            body(WarpTiles(self, i, count, refs[-1]), *refs[:-1])

        run = functools.partial(_by_threads, scratch_types=[plgpu.SMEM((WARPGROUP, SIDE), float)])
        return launch(run, round_up(count, WARP), in_warps, inputs, outputs)

    def _run_on_warps(
        self, scratch: Tree, count: int, body: Body, inputs: Tree, outputs: Tree
    ) -> Sequence[jax.Array]:
        """Warps draw their items from a counter, so that none waits for a slower one.

        A block has as many warps as its shared memory serves, which also makes ptxas frugal with
        registers. Scratch that is too large for it lies in global memory.
        """

        size, room, sm_count = (
            functools.partial(_shared_bytes, scratch),
            _shared_room(),
            target().sm_count,
        )
        wanted = min(pl.cdiv(count, sm_count), MOST_WARPS)
        fitting = [x for x in range(1, wanted + 1) if size(x) <= room]
        is_shared = len(fitting) >= min(wanted, 2)
        affordable = max(1, GLOBAL_SCRATCH_BYTES // (sm_count * size(1)))
        warps = fitting[-1] if is_shared else min(wanted, affordable)
        blocks = min(pl.cdiv(count, warps), sm_count)
        shared = [plgpu.SMEM((warps, *x.shape), x.dtype) for x in scratch if is_shared]
        spare = [x.update(shape=(blocks * warps, *x.shape)) for x in scratch if not is_shared]

        def block_body(block: jax.Array, *refs: Ref) -> None:
            (*arrays, counter), (index, _) = refs[: -len(scratch)], divide(ptx.thread_index(), WARP)
            place = index if is_shared else block * warps + index
            own, warp = [x.at[place] for x in refs[-len(scratch) :]], DrawingWarp(counter)
            pl.when(index < warps)(
                lambda: warp.by_warps(0, count, lambda i: body(i, *arrays, *own, warp))
            )

        arrays = [*outputs, jnp.zeros(1, jnp.int32), *spare]
        options: dict[str, Any] = {"name": body.__name__, "scratch_types": shared}
        options |= {"num_threads": pl.cdiv(warps * WARP, WARPGROUP), "thread_name": "warpgroup"}
        return mosaic.call(blocks, block_body, inputs, arrays, **options)[: len(outputs)]

    def on_warps(
        self,
        count: int,
        body: Body,
        inputs: Sequence[jax.Array],
        outputs: Sequence[Output],
        per_block: int = 1,
    ) -> Sequence[jax.Array]:
        @functools.wraps(body)
        def in_warps(thread: jax.Array, *refs: Ref) -> None:
            body(CudaWarp(thread, count, per_block), *refs)

        run = functools.partial(_by_threads, warpgroups=pl.cdiv(per_block * WARP, WARPGROUP))
        return launch(run, count * WARP, in_warps, inputs, outputs)

    def on_pool(
        self,
        most: int,
        per_core: int,
        body: Body,
        inputs: Sequence[jax.Array],
        outputs: Sequence[Output],
    ) -> Sequence[jax.Array]:
        """A block fills its core, which sets the registers of each thread."""

        @functools.wraps(body)
        def as_warp(_: jax.Array, *refs: Ref) -> None:
            body(CudaWarp(jnp.int32(0), 1, 1), *refs)

        def run(members: int, member: Body, *arrays: Any) -> Sequence[jax.Array]:
            @functools.wraps(body)
            def join(thread: jax.Array, *refs: Ref) -> None:
                member(divide(divide(thread, WARP)[0], members)[1], *refs)

            warps = max(members, min(members * most, per_core * target().sm_count))
            return _by_threads(warps * WARP, join, *arrays, warpgroups=per_core * WARP // WARPGROUP)

        return launch(run, 1, as_warp, inputs, outputs)

    def on_drawing_warps(
        self, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        """A warp with a fixed share would keep its whole block's places until it was done."""

        @functools.wraps(body)
        def with_counter(_: CudaWarp, *refs: Ref) -> None:
            body(DrawingWarp(refs[-1]), *refs[:-1])

        arrays = [*outputs, jnp.zeros(1, jnp.int32)]
        return self.on_pool(self.resident_warps, MOST_WARPS, with_counter, inputs, arrays)[:-1]


CUDA = CudaThreads()
