"""The matrix product on Hopper's one-bit tensor cores."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxalg._backend import Ref, bit_mma, divide, loop, target
from jaxalg._backend.cuda import CUDA, for_each_block
from jaxalg._backend.threads import Output
from jaxalg._bits import WORD, ceil_div, pad_to, round_up
from jaxalg.gf2._transpose import by_threads

WARPGROUPS, CLUSTER = 2, 2  # they share a tile of b, and each has its own rows of a
BLOCK_ROWS = WARPGROUPS * bit_mma.ROWS
TILE_ROWS, TILE_WORDS = CLUSTER * BLOCK_ROWS, bit_mma.COLUMNS // WORD
STAGES = 4
BAND = 8  # rows of tiles that are swept together, so that their part of a stays in L2
SHALLOW = 64  # up to this many columns in a, padding it to a tile costs more than the product


def add_product(c: Output, a: jax.Array, b: jax.Array, corner: jax.Array) -> jax.Array:
    """c + a @ b, skipping tiles before `corner`; or just a @ b, where c is only a shape."""
    if b.shape[0] <= SHALLOW:
        return _word_by_word(c, a, b)
    return _tile_by_tile(c, a, b, corner)


def _word_by_word(c: Output, a: jax.Array, b: jax.Array) -> jax.Array:
    depth, words = b.shape

    def gf2_matmul_shallow(item: jax.Array, a: Ref, b: Ref, out: Ref) -> None:
        row, word = divide(item, words)

        def add_row(k: jax.Array, total: jax.Array) -> jax.Array:
            return total ^ b[k, word] * (a[row, k >> 5] >> (k & 31).astype(jnp.uint32) & 1)

        start = jnp.uint32(0) if isinstance(c, jax.ShapeDtypeStruct) else out[row, word]
        out[row, word] = loop(depth, add_row, start)

    return CUDA.for_each(a.shape[0] * words, gf2_matmul_shallow, [a, b], [c])[0]


def _tile_by_tile(c: Output, a: jax.Array, b: jax.Array, corner: jax.Array) -> jax.Array:
    rows, words = c.shape
    step = next((w for w in (8, 16) if a.shape[1] <= w), 32)  # words of depth in a pipeline stage
    depth = round_up(a.shape[1], step)
    down, across = ceil_div(rows, TILE_ROWS), ceil_div(words, TILE_WORDS)
    clusters = min(down * across, target().sm_count // CLUSTER)

    def pipeline(compute: Callable[..., None]) -> Any:
        def add_step(_: Any, a: Ref, b: Ref, counts: jax.Array) -> Any:
            own_rows = pl.ds(lax.axis_index("warpgroup") * bit_mma.ROWS, bit_mma.ROWS)
            return bit_mma.add_popcounts(counts, a.at[own_rows], b)

        spec = functools.partial(
            plgpu.BlockSpec,
            index_map=lambda k: (0, k),
            transforms=bit_mma.swizzled(step),
            memory_space=plgpu.SMEM,
        )
        return plgpu.emit_pipeline_warp_specialized(
            add_step,
            grid=(depth // step,),
            in_specs=[
                spec((BLOCK_ROWS, step)),
                spec((bit_mma.COLUMNS, step), collective_axes=("cta",)),
            ],
            memory_registers=40,
            wg_axis="warpgroup",
            num_compute_wgs=WARPGROUPS,
            max_concurrent_steps=STAGES,
            compute_context=compute,
        )

    def write(out: Ref, row: jax.Array, word: jax.Array, bits: jax.Array) -> None:
        @pl.when((row < rows) & (word < words))
        def _() -> None:
            if isinstance(c, jax.ShapeDtypeStruct):
                CUDA.store(out, (row, word), [bits])
            else:
                CUDA.xor_into(out, (row, word), bits)

    def gf2_matmul(cluster: jax.Array, a: Ref, bt: Ref, corner: Ref, out: Ref) -> None:
        above, before = divide(corner[0], TILE_ROWS)[0], divide(corner[1], TILE_WORDS)[0]
        lines, columns = down - above, across - before

        def one_tile(buffers: Any, turn: jax.Array) -> None:
            band, place = divide(cluster + turn * clusters, BAND * columns)
            j, i = divide(place, jnp.minimum(BAND, lines - band * BAND))
            top = (above + band * BAND + i) * TILE_ROWS + lax.axis_index("cta") * BLOCK_ROWS
            j += before

            def compute(run: Callable[[jax.Array], jax.Array]) -> None:
                own_top = top + lax.axis_index("warpgroup") * bit_mma.ROWS
                for row, word, pair in bit_mma.parities(run(bit_mma.zero_counts())):
                    for k, bits in enumerate(pair):
                        write(out, own_top + row, j * TILE_WORDS + word + k, bits)

            operands = (
                a.at[pl.ds(top, BLOCK_ROWS)],
                bt.at[pl.ds(j * bit_mma.COLUMNS, bit_mma.COLUMNS)],
            )
            pipeline(compute)(*operands, allocations=buffers)

        def sweep(buffers: Any) -> None:
            turns = divide(lines * columns + clusters - 1 - cluster, clusters)[0]
            loop(turns, lambda turn, _: one_tile(buffers, turn), None)

        pl.run_scoped(
            sweep, pipeline(lambda _: None).get_allocations(a, bt), collective_axes="warpgroup"
        )

    bt = by_threads(CUDA, pad_to(b, WORD * depth, across * TILE_WORDS), bit_mma.row_of_column)
    return for_each_block(
        clusters,
        gf2_matmul,
        [pad_to(a, down * TILE_ROWS, depth), bt, corner],
        [c],
        cluster=(CLUSTER,),
        cluster_names=("cta",),
        num_threads=WARPGROUPS + 1,
        thread_name="warpgroup",
        auto_barriers=True,
    )[0]
