"""The matrix product."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh

from jaxalg._backend import Peers, Threads, choose, jit, loop, on_mesh, vary_like, vectorize
from jaxalg._bits import WORD, ceil_div, low_ones, pack_bits, pad_to, unpack_bits
from jaxalg._checks import broadcast_batches
from jaxalg._types import Integer
from jaxalg.gf2._blocks import check_blocks
from jaxalg.gf2._index import slice_columns
from jaxalg.gf2._packed import Matrix, check_matrix, like
from jaxalg.gf2._padded import resized, shared_side, squared
from jaxalg.gf2._strassen import add_by_quarters, is_worth_splitting

# Words of b's rows that are tabulated at a time. Narrow strips stay in cache, but each is copied
# out and back, which only a deep product repays.
STRIP, SHALLOW_STRIP = 64, 256
SHALLOW = 8  # words in a row of a
FEW_ROWS = 64  # of a, which do not repay the cost of large tables
DEEPEST = 2**20 // WORD  # words of a that are summed in float32, which counts exactly that far


def matmul(a: Matrix, b: Matrix, *, mesh: Mesh | None = None) -> Matrix:
    """The product `a @ b`. Batch axes broadcast.

    A GPU uses its tensor cores for bits, and a CPU the method of the Four Russians. The largest
    matrices are split by Strassen's method first.

    Args:
        a: shape (..., m, k).
        b: shape (..., k, n).
        mesh: its devices each hold a block of the rows of a, b and the product.

    Returns:
        A matrix of shape (..., m, n).

    Raises:
        ValueError: if the shapes do not fit each other, or the mesh.

    Examples:
        >>> from jaxalg.gf2 import pack
        >>> matmul(pack([[1, 1], [0, 1]]), pack([[1, 0, 1], [1, 1, 1]]))
        BitMatrix(shape=(2, 3))
        010
        111

    References:
        M. Albrecht, G. Bard and W. Hart, Efficient multiplication of dense matrices over GF(2),
        ACM Transactions on Mathematical Software 37 (2010).
        V. Strassen, Gaussian elimination is not optimal, Numerische Mathematik 13 (1969).
    """
    _check_factors(a, b)
    if mesh is not None:
        check_blocks(mesh, a=a, b=b)
        return like(a, _round_a_ring(mesh, a, b.words), b.columns)
    if side := shared_side(matmul, a, b):
        return resized(matmul(squared(a, side), squared(b, side)), len(a), b.columns)
    return like(a, _matmul(a.words, b.words), b.columns)


def addmul(c: Matrix, a: Matrix, b: Matrix) -> Matrix:
    """`c + a @ b` in one pass, and in place where `jit` may reuse c. Batch axes broadcast.

    Args:
        c: shape (..., m, n).
        a: shape (..., m, k).
        b: shape (..., k, n).

    Returns:
        A matrix of shape (..., m, n).

    Raises:
        ValueError: if the shapes do not fit.

    Examples:
        >>> from jaxalg.gf2 import eye, pack
        >>> addmul(eye(2), pack([[1], [1]]), pack([[1, 0]]))
        BitMatrix(shape=(2, 2))
        00
        11
    """
    check_matrix("c", c)
    _check_factors(a, b, c=c.shape[:-2])
    if c.shape[-2:] != (shape := (a.shape[-2], b.columns)):
        raise ValueError(f"c must have the shape of a @ b, {shape}, not {c.shape[-2:]}")
    return like(a, _addmul(c.words, a.words, b.words), b.columns)


def _check_factors(a: Matrix, b: Matrix, **other_batches: tuple[int, ...]) -> None:
    check_matrix("a", a)
    check_matrix("b", b)
    if a.columns != b.shape[-2]:
        raise ValueError(
            f"a has {a.columns} columns, so b must have as many rows, not {b.shape[-2]}"
        )
    broadcast_batches(a=a.shape[:-2], b=b.shape[:-2], **other_batches)


@jit()
def _matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    return vectorize(product, "(m,v),(k,w)->(m,w)")(a, b)


@jit()
def _addmul(c: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    return vectorize(add_product, "(m,w),(m,v),(k,w)->(m,w)")(c, a, b)


@on_mesh((0, 0), 0)
def _round_a_ring(peers: Peers, a: Matrix, b: jax.Array) -> jax.Array:
    """The blocks of b go round. Each travels on while it meets its columns of a."""
    runs = (slice(k * len(b), (k + 1) * len(b)) for k in range(peers.count))
    parts = jnp.stack([slice_columns(a, run).words for run in runs])

    def step(k: Integer, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        c, b = state
        return add_product(c, parts[(peers.index + k) % peers.count], b), peers.from_next(b)

    zeros, last = jnp.zeros_like(b, shape=(len(a), b.shape[1])), peers.count - 1
    return step(last, loop(last, step, (zeros, b)))[0]


def product(a: jax.Array, b: jax.Array) -> jax.Array:
    """a @ b, on words."""
    shape = (a.shape[0], b.shape[1])
    if a.size == 0 or b.size == 0 or is_worth_splitting(a, b):
        return add_product(vary_like(jnp.zeros(shape, jnp.uint32), (a, b)), a, b)

    def portable(a: jax.Array, *args: jax.Array) -> jax.Array:
        return _add_product(jnp.zeros_like(a, shape=shape), a, *args)

    def kernel(threads: Threads, *args: jax.Array) -> jax.Array:
        return _on_tensor_cores(threads, jax.ShapeDtypeStruct(shape, jnp.uint32), *args)

    corner = jnp.zeros(2, jnp.int32)
    return choose(portable, kernel, a, b, corner, cooperative=True, one_bit=True)


def add_product(
    c: jax.Array, a: jax.Array, b: jax.Array, top: jax.Array | int = 0, left: jax.Array | int = 0
) -> jax.Array:
    """c + a @ b in place, on words. It may skip the rows before `top` and words before `left`."""
    if a.size == 0 or b.size == 0:
        return c
    if is_worth_splitting(a, b):
        return add_by_quarters(product, *vary_like((c, a, b), (c, a, b)))
    corner = jnp.stack([jnp.int32(top), jnp.int32(left)])
    return choose(
        _add_product,
        _on_tensor_cores,
        c,
        a,
        b,
        corner,
        cooperative=True,
        one_bit=True,
    )


def _on_tensor_cores(_: Threads, *args: Any) -> jax.Array:
    from jaxalg.gf2 import _matmul_gpu

    return _matmul_gpu.add_product(*args)


def _add_product(c: jax.Array, a: jax.Array, b: jax.Array, corner: jax.Array) -> jax.Array:
    cached = STRIP if a.shape[1] > SHALLOW else SHALLOW_STRIP
    # A strip's sums, at 32 bits for each, then take no more room than c.
    affordable = max(STRIP, b.shape[1] // WORD)
    return lax.platform_dependent(
        c,
        a,
        pad_to(b, WORD * a.shape[1], b.shape[1]),
        corner[1],
        cpu=functools.partial(_by_strips, _four_russians, cached),
        default=functools.partial(_by_strips, _through_floats, affordable),
    )


def _by_strips(
    add: Callable[..., jax.Array],
    widest: int,
    c: jax.Array,
    a: jax.Array,
    b: jax.Array,
    left: jax.Array,
) -> jax.Array:
    words = b.shape[1]
    strips = ceil_div(words, widest)
    width = ceil_div(words, strips)
    if strips == 1:
        return add(c, a, b)

    def add_strip(strip: jax.Array, c: jax.Array) -> jax.Array:
        start, is_new = strip_of(words, width, strip)
        total, rows = (lax.dynamic_slice_in_dim(x, start, width, axis=1) for x in (c, b))
        total = add(total, a, jnp.where(is_new, rows, 0))
        return lax.dynamic_update_slice_in_dim(c, total, start, axis=1)

    return lax.fori_loop(left // width, jnp.int32(strips), add_strip, c)


def strip_of(words: int, width: int, index: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Where a strip starts, and a row that says which words are new: the last may overlap."""
    start = jnp.minimum(index * width, words - width)
    return start, start + jnp.arange(width, dtype=jnp.int32)[None] >= index * width


def _through_floats(c: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    """For accelerators without one-bit tensor cores.

    It avoids int8, whose product XLA gets wrong on an H200 under --xla_gpu_autotune_level=0.
    """
    for start in range(0, a.shape[1], DEEPEST):
        parts = a[:, start : start + DEEPEST], b[WORD * start : WORD * (start + DEEPEST)]
        left, right = (unpack_bits(x, WORD * x.shape[1]).astype(jnp.bfloat16) for x in parts)
        counts = jnp.matmul(left, right, preferred_element_type=jnp.float32)
        c ^= pack_bits(counts.astype(jnp.int32) & 1)
    return c


def _four_russians(c: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    """Tabulate all sums of a few rows of b; then each few bits of a row of a select one sum."""
    (rows, depth), words = a.shape, b.shape[1]
    bits = 4 if rows < FEW_ROWS else 7
    tables = ceil_div(WORD, bits)
    selectors, groups = a.T, pad_to(b.reshape(depth, WORD, words), tables * bits, words)

    def add_word(k: jax.Array, c: jax.Array) -> jax.Array:
        sums = _subset_sums(groups[k].reshape(tables, bits, words)).reshape(-1, words)
        for t in range(tables):
            subset = (selectors[k] >> (t * bits)) & low_ones(bits)
            entry = subset + t * 2**bits
            c ^= sums.at[entry].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return c

    return loop(depth, add_word, c)


def _subset_sums(rows: jax.Array) -> jax.Array:
    """[t, s]: the sum of rows[t, i] over the bits i of s."""
    tables, count, width = rows.shape
    if count == 1:
        return jnp.concatenate([jnp.zeros_like(rows), rows], axis=1)
    low, high = _subset_sums(rows[:, : count // 2]), _subset_sums(rows[:, count // 2 :])
    # Without the barrier XLA would fuse the table into each lookup, and so undo it.
    return lax.optimization_barrier(high[:, :, None] ^ low[:, None]).reshape(tables, -1, width)
