"""Matrix products whose sums have one order, and so the same bits on every device."""

import functools

import jax
import jax.numpy as jnp

from jaxalg._backend import SERIAL, Ref, Threads, choose, divide, jit, stride
from jaxalg._types import Carry, Integer
from jaxalg.lattice._doubled import Doubled, add_product, normalized
from jaxalg.lattice._exact import flushed, times


def product(a: jax.Array, b: jax.Array, starts: Integer, stops: Integer) -> jax.Array:
    """a @ b, where row i of a counts as zero outside `range(starts[i], stops[i])`."""
    return _product(a[None], b[None], _bounds(len(a), starts, stops), False)[0]


def doubled_product(
    a: jax.Array | Doubled, b: jax.Array | Doubled, starts: Integer, stops: Integer
) -> Doubled:
    """The same in double-doubles."""
    left, right = (jnp.stack(x) if isinstance(x, Doubled) else x[None] for x in (a, b))
    return Doubled(*_product(left, right, _bounds(left.shape[1], starts, stops), True))


def _bounds(rows: int, starts: Integer, stops: Integer) -> jax.Array:
    return jnp.stack([jnp.broadcast_to(x, rows).astype(jnp.int32) for x in (starts, stops)], axis=1)


@jit("is_doubled")
def _product(a: jax.Array, b: jax.Array, bounds: jax.Array, is_doubled: bool) -> list[jax.Array]:
    """Along their first axis, a and b have their high parts and any low ones."""
    rows, width = a.shape[1], b.shape[2]

    def entry(parts: Ref, i: Integer, j: Integer | slice) -> jax.Array | Doubled:
        return Doubled(parts[0, i, j], parts[1, i, j]) if parts.shape[0] == 2 else parts[0, i, j]

    def kernel(threads: Threads, *inputs: jax.Array, by_rows: bool = False) -> list[jax.Array]:
        def lattice_product(item: jax.Array, a: Ref, b: Ref, bounds: Ref, *results: Ref) -> None:
            i, j = (item, slice(None)) if by_rows else divide(item, width)
            zero = jnp.zeros(width) if by_rows else jnp.float64(0)

            def add(k: jax.Array, total: Carry) -> Carry:
                if is_doubled:
                    return add_product(threads.arithmetic, total, entry(a, i, k), entry(b, k, j))
                return total + times(a[0, i, k], b[0, k, j])

            start: Carry = Doubled(zero, zero) if is_doubled else zero
            total = stride(bounds[i, 0], bounds[i, 1], 1, add, start)
            parts = normalized(total) if is_doubled else [flushed(total)]
            for result, part in zip(results, parts, strict=True):
                result[i, j] = part

        count, shape = rows if by_rows else rows * width, jax.ShapeDtypeStruct((rows, width), float)
        return list(threads.for_each(count, lattice_product, inputs, [shape] * (1 + is_doubled)))

    return choose(functools.partial(kernel, SERIAL, by_rows=True), kernel, a, b, bounds)
