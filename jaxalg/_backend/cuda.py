"""The launcher on a GPU: one CUDA thread for each item, or one block."""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxalg._backend import limbs, ptx
from jaxalg._backend.choice import target
from jaxalg._backend.float_mma import WarpTiles
from jaxalg._backend.threads import Body, Index, Output, Ref, Threads, divide, launch
from jaxalg._backend.tiles import SIDE
from jaxalg._backend.warps import Warp, stride
from jaxalg._bits import round_up

WARP, WARPGROUP = 32, 128
WIDEST_STAGED_ROW = 32  # of 8-byte entries, a block's rows then take 33 kB of shared memory


def _call(
    blocks: int,
    body: Body,
    inputs: Sequence[jax.Array],
    outputs: Sequence[Output],
    *,
    name: str,
    auto_barriers: bool = False,
    **options: Any,
) -> Sequence[jax.Array]:
    """Run `body(block, *inputs, *outputs, *scratch)` as a Mosaic GPU kernel."""
    is_fresh = [isinstance(x, jax.ShapeDtypeStruct) for x in outputs]
    # An automatic barrier around each store would deadlock threads that have diverged.
    parameters = plgpu.CompilerParams(
        lowering_semantics=plgpu.LoweringSemantics.Lane,
        unsafe_no_auto_barriers=not auto_barriers,
    )

    def run(held: Sequence[Ref]) -> None:
        def kernel(*refs: Ref) -> None:
            rest = iter(refs[len(inputs) :])
            own = [next(rest) if fresh else ref for ref, fresh in zip(held, is_fresh, strict=True)]
            body(lax.axis_index("block"), *refs[: len(inputs)], *own, *rest)

        call = plgpu.kernel(
            kernel,
            out_type=list(compress(outputs, is_fresh)),
            grid=(blocks,),
            grid_names=("block",),
            compiler_params=parameters,
            kernel_name=f"jaxalg_{name}",
            **options,
        )
        for ref, result in zip(compress(held, is_fresh), call(*inputs), strict=True):
            ref[...] = result

    # Unlike `jax.new_ref`, this leaves no effect, which custom derivatives would refuse.
    starts = [jnp.zeros_like(x) if isinstance(x, jax.ShapeDtypeStruct) else x for x in outputs]
    return pl.run_state(run)(starts)


def _by_threads(count: int, body: Body, *arrays: Any, **options: Any) -> Sequence[jax.Array]:
    def block_body(block: jax.Array, *refs: Ref) -> None:
        i = block * WARPGROUP + ptx.thread_index()
        pl.when(i < count)(lambda: body(i, *refs))

    return _call(pl.cdiv(count, WARPGROUP), block_body, *arrays, name=body.__name__, **options)


def for_each_block(
    count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output], **options: Any
) -> Sequence[jax.Array]:
    """`Threads.for_each` with a block or cluster per item. Options go to `plgpu.kernel`."""
    return launch(
        functools.partial(_call, name=body.__name__, **options), count, body, inputs, outputs
    )


def block_min(x: jax.Array, scratch: Ref) -> jax.Array:
    """The least int32 of a block. `scratch`, an entry per warp, needs a barrier before reuse."""
    warp, lane = divide(ptx.thread_index(), WARP)
    # Every lane writes: a branch here makes ptxas copy all registers.
    scratch[warp] = ptx.warp_reduce("min.s32", x)
    ptx.barrier()
    return ptx.warp_reduce("min.s32", scratch[divide(lane, scratch.shape[0])[1]])


def _alignment(ref: Ref, count: int) -> int:
    return math.gcd(16, math.gcd(count, ref.shape[-1]) * ref.dtype.itemsize)


class CudaWarp(Warp):
    lanes = WARP

    def __init__(self, block: jax.Array, blocks: int, per_block: int) -> None:
        self.block, self.blocks, self.per_block = block, blocks, per_block
        self.index, self.lane = divide(ptx.thread_index(), WARP)

    def once(self, body: Callable[[], None]) -> None:
        pl.when(self.lane == 0)(body)

    def max(self, x: jax.Array) -> jax.Array:
        return ptx.warp_reduce("max.s32", x)

    def xor(self, x: jax.Array) -> jax.Array:
        return ptx.warp_reduce("xor.b32", x)

    def sum(self, x: jax.Array) -> jax.Array:
        for distance in (16, 8, 4, 2, 1):
            x += ptx.from_lane(x, jnp.bitwise_xor(self.lane, distance))
        return x

    def from_lane(self, tree: Any, lane: jax.Array) -> Any:
        return jax.tree.map(lambda x: ptx.from_lane(x, lane), tree)

    def each_lane(self, wanted: jax.Array, tree: Any, body: Callable[[Any], None]) -> None:
        def visit(lanes: jax.Array) -> jax.Array:
            lane = WARP - 1 - lax.clz(lanes)
            body(self.from_lane(tree, lane))
            return lanes ^ jnp.uint32(1) << lane

        lanes = self.xor(wanted.astype(jnp.uint32) << jnp.uint32(self.lane))
        lax.while_loop(lambda lanes: lanes != 0, visit, lanes)

    def sync(self) -> None:
        ptx.warp_barrier()

    def sync_block(self) -> None:
        ptx.barrier()


class CudaThreads(Threads):
    """Gives each item of a body its own thread."""

    @property
    def resident(self) -> int:
        return 2048 * target().sm_count

    def for_each(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        return launch(_by_threads, count, body, inputs, outputs)

    def for_each_row(
        self, count: int, body: Body, inputs: Sequence[jax.Array], width: int, dtype: Any
    ) -> jax.Array:
        """Rows pass through shared memory, so that the writes to global memory coalesce."""
        if width > WIDEST_STAGED_ROW:
            return super().for_each_row(count, body, inputs, width, dtype)

        def fill(i: jax.Array, *refs: Ref) -> None:
            body(i, *refs[:-2], refs[-1])

        def run(rows: int, row_body: Body, inputs: Any, outputs: Any) -> Sequence[jax.Array]:
            def block_body(block: jax.Array, *refs: Ref) -> None:
                *refs, staged = refs  # type: ignore[assignment]
                first, thread = block * WARPGROUP, ptx.thread_index()
                pl.when(first + thread < rows)(
                    lambda: row_body(first + thread, *refs, staged.at[thread])
                )
                ptx.barrier()
                table = refs[-1].reshape(rows, width)
                for step in range(width):
                    row, column = divide(step * WARPGROUP + thread, width)
                    copy = functools.partial(
                        _copy, staged.at[row, column], table.at[first + row, column]
                    )
                    pl.when(first + row < rows)(copy)

            scratch = [plgpu.SMEM((WARPGROUP, width | 1), dtype)]  # an odd stride meets every bank
            blocks = pl.cdiv(rows, WARPGROUP)
            return _call(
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
        shared: jax.ShapeDtypeStruct,
    ) -> Sequence[jax.Array]:
        warpgroups = min(pl.cdiv(members, WARPGROUP), 8)

        def share(n: int, f: Callable[[jax.Array], None]) -> None:
            if n == warpgroups * WARPGROUP:
                f(ptx.thread_index())
            else:
                stride(ptx.thread_index(), n, warpgroups * WARPGROUP, lambda j, _: f(j), None)
            ptx.barrier()

        @functools.wraps(body)
        def together(i: jax.Array, *refs: Ref) -> None:
            body(i, share, *refs)

        shape = {"num_threads": warpgroups, "thread_name": "warpgroup"}
        scratch = [plgpu.SMEM(shared.shape, shared.dtype)]
        return for_each_block(count, together, inputs, outputs, scratch_types=scratch, **shape)

    def for_each_in_tiles(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        @functools.wraps(body)
        def in_warps(i: jax.Array, *refs: Ref) -> None:
            body(WarpTiles(self, i, count, refs[-1]), *refs[:-1])

        run = functools.partial(_by_threads, scratch_types=[plgpu.SMEM((WARPGROUP, SIDE), float)])
        return launch(run, round_up(count, WARP), in_warps, inputs, outputs)

    def on_warps(
        self, most: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        count = min(most, self.resident // WARP)

        @functools.wraps(body)
        def in_warps(i: jax.Array, *refs: Ref) -> None:
            warp = CudaWarp(divide(i, WARP)[0], count, 1)
            warp.index = 0  # each counts as a block of its own
            body(warp, *refs)

        return self.for_each(count * WARP, in_warps, inputs, outputs)

    def for_warps(
        self,
        body: Body,
        inputs: Sequence[jax.Array],
        outputs: Sequence[Output],
        large_blocks: bool = False,
    ) -> Sequence[jax.Array]:
        # Small blocks are several times more than fit at once, since items differ in their work.
        warpgroups, blocks_per_sm = (8, 1) if large_blocks else (1, 32)
        blocks = blocks_per_sm * target().sm_count

        def block_body(block: jax.Array, *refs: Ref) -> None:
            body(CudaWarp(block, blocks, warpgroups * WARPGROUP // WARP), *refs)

        shape: dict[str, Any] = {"num_threads": warpgroups, "thread_name": "warpgroup"}
        return _call(blocks, block_body, inputs, outputs, name=body.__name__, **shape)

    def load(self, ref: Ref, index: Index, count: int) -> list[jax.Array]:
        return ptx.load(ref.at[index], count, _alignment(ref, count))

    def store(self, ref: Ref, index: Index, values: Sequence[jax.Array]) -> None:
        ptx.store(ref.at[index], values, _alignment(ref, len(values)))

    def gather(self, ref: Ref, index: Index, offsets: Sequence[int]) -> list[jax.Array]:
        return ptx.gather(ref.at[index], offsets) if offsets else []

    def scatter(
        self, ref: Ref, index: Index, offsets: Sequence[int], values: Sequence[jax.Array]
    ) -> None:
        ptx.scatter(ref.at[index], offsets, values)

    def in_limbs(self, formula: limbs.Formula, words: Sequence[jax.Array]) -> list[jax.Array]:
        text, results = limbs.assemble(formula, len(words))
        return ptx.asm(text, [jnp.uint64] * results, *words)

    def xor_into(self, ref: Ref, index: Index, bits: jax.Array) -> None:
        pl.when(bits != 0)(lambda: ptx.atomic_xor(ref.at[index], bits))

    def dot(self, a: Sequence[jax.Array], b: Sequence[jax.Array], total: jax.Array) -> jax.Array:
        steps = [f"fma.rn.f64 sum, ${2 + k}, ${2 + len(a) + k}, sum;" for k in range(len(a))]
        text = f"{{ .reg .f64 sum; mov.f64 sum, $1; {' '.join(steps)} mov.f64 $0, sum; }}"
        return ptx.asm(text, [jnp.float64], total, *a, *b)[0]

    def log2(self, x: jax.Array) -> jax.Array:
        return ptx.asm("lg2.approx.ftz.f32 $0, $1;", [jnp.float32], x)[0]

    def exp2(self, x: jax.Array) -> jax.Array:
        return ptx.asm("ex2.approx.ftz.f32 $0, $1;", [jnp.float32], x)[0]

    def add_wide_product(
        self, total: Sequence[jax.Array], a: jax.Array, b: jax.Array
    ) -> list[jax.Array]:
        text = """{
            .reg .u64 low, high;
            mad.lo.cc.u64 low, $6, $7, $3;
            madc.hi.cc.u64 high, $6, $7, $4;
            addc.u64 $2, $5, 0;
            mov.u64 $0, low;
            mov.u64 $1, high;
        }"""
        return ptx.asm(text, [jnp.uint64] * 3, *total, a, b)


def _copy(source: Ref, destination: Ref) -> None:
    destination[...] = source[...]


CUDA = CudaThreads()
