"""The matrix product on one-bit tensor cores."""

import functools

import jax
import jax.numpy as jnp

from jaxalg._backend import Output, Ref, divide, loop, target
from jaxalg._backend.cuda import CUDA, WARP, WARPGROUP, bit_mma, for_each_block, ptx, warp_mma, when
from jaxalg._bits import WORD, bit_at, ceil_div, pad_to, place_of, round_up, word_of
from jaxalg.gf2._transpose import by_threads

TILE_ROWS, TILE_WORDS = bit_mma.CLUSTER * bit_mma.BLOCK_ROWS, bit_mma.COLUMNS // WORD
WARPS_DOWN, WARPS_ACROSS = 2, 4  # in a block of a card before Hopper
BAND = 8  # rows of tiles that are swept together, so that their part of a stays in L2
SHALLOW = 64  # up to this many columns in a, padding it to a tile costs more than the product


def add_product(c: Output, a: jax.Array, b: jax.Array, corner: jax.Array) -> jax.Array:
    """c + a @ b, skipping tiles before `corner`; or just a @ b, where c is only a shape."""
    if b.shape[0] <= SHALLOW:
        return _word_by_word(c, a, b)
    return (_tile_by_tile if target().capability == (9, 0) else _warp_by_warp)(c, a, b, corner)


def _word_by_word(c: Output, a: jax.Array, b: jax.Array) -> jax.Array:
    depth, words = b.shape

    def gf2_matmul_shallow(item: jax.Array, a: Ref, b: Ref, out: Ref) -> None:
        row, word = divide(item, words)

        def add_row(k: jax.Array, total: jax.Array) -> jax.Array:
            entry = bit_at(a[row, word_of(k)], place_of(k).astype(jnp.uint32))
            return total ^ (b[k, word] * entry)

        start = jnp.uint32(0) if isinstance(c, jax.ShapeDtypeStruct) else out[row, word]
        out[row, word] = loop(depth, add_row, start)

    return CUDA.for_each(a.shape[0] * words, gf2_matmul_shallow, [a, b], [c])[0]


def _write(c: Output, out: Ref, row: jax.Array, word: jax.Array, bits: jax.Array) -> None:
    @when((row < c.shape[0]) & (word < c.shape[1]))
    def _() -> None:
        if isinstance(c, jax.ShapeDtypeStruct):
            CUDA.store(out, (row, word), [bits])
        else:
            CUDA.xor_into(out, (row, word), bits)


def _warp_by_warp(c: Output, a: jax.Array, b: jax.Array, corner: jax.Array) -> jax.Array:
    """A warp for each square of the result. Those of a block find each other's operands in L1."""
    side, depth = warp_mma.SIDE, round_up(a.shape[1], warp_mma.WORDS)
    down = ceil_div(c.shape[0], WARPS_DOWN * side)
    across = ceil_div(WORD * c.shape[1], WARPS_ACROSS * side)

    def gf2_matmul_by_warps(block: jax.Array, a: Ref, bt: Ref, corner: Ref, out: Ref) -> None:
        band, place = divide(block, BAND * across)
        j, i = divide(place, jnp.minimum(BAND, down - band * BAND))
        below, beside = divide(divide(ptx.thread_index(), WARP)[0], WARPS_ACROSS)
        i, j = (band * BAND + i) * WARPS_DOWN + below, j * WARPS_ACROSS + beside

        @when(((i + 1) * side > corner[0]) & ((j + 1) * side > WORD * corner[1]))
        def _() -> None:
            for row, word, bits in warp_mma.product(a.at[i], bt.at[j]):
                _write(c, out, i * side + row, j * (side // WORD) + word, bits)

    rows, words = down * WARPS_DOWN * side, across * WARPS_ACROSS * side // WORD
    bt = by_threads(CUDA, pad_to(b, WORD * depth, words), warp_mma.row_of_column)
    inputs = [*warp_mma.fragments(pad_to(a, rows, depth), bt), corner]
    warpgroups = WARPS_DOWN * WARPS_ACROSS * WARP // WARPGROUP
    return for_each_block(down * across, gf2_matmul_by_warps, inputs, [c], warpgroups)[0]


def _tile_by_tile(c: Output, a: jax.Array, b: jax.Array, corner: jax.Array) -> jax.Array:
    """As many clusters as fit on the GPU take the tiles of the result in turn, band by band."""
    rows, words = c.shape
    step = next((w for w in (8, 16) if a.shape[1] <= w), 32)  # words of depth in a pipeline stage
    depth = round_up(a.shape[1], step)
    down, across = ceil_div(rows, TILE_ROWS), ceil_div(words, TILE_WORDS)
    clusters = min(down * across, target().sm_count // bit_mma.CLUSTER)

    def gf2_matmul(cluster: jax.Array, a: Ref, bt: Ref, corner: Ref, out: Ref) -> None:
        above, before = divide(corner[0], TILE_ROWS)[0], divide(corner[1], TILE_WORDS)[0]
        tall, wide = down - above, across - before  # in tiles, what is not skipped

        def tile_corner(turn: jax.Array) -> tuple[jax.Array, jax.Array]:
            band, place = divide(cluster + turn * clusters, BAND * wide)
            j, i = divide(place, jnp.minimum(BAND, tall - band * BAND))
            return (above + band * BAND + i) * TILE_ROWS, (before + j) * bit_mma.COLUMNS

        turns = divide(tall * wide + clusters - 1 - cluster, clusters)[0]
        bit_mma.multiply_tiles(a, bt, step, turns, tile_corner, functools.partial(_write, c, out))

    bt = by_threads(CUDA, pad_to(b, WORD * depth, across * TILE_WORDS), bit_mma.row_of_column)
    inputs = [pad_to(a, down * TILE_ROWS, depth), bt, corner]
    return for_each_block(clusters, gf2_matmul, inputs, [c], **bit_mma.LAUNCH)[0]
