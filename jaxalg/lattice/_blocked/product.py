"""Matrix products whose sums have one order, and so the same bits on every device."""

import functools

import jax
import jax.numpy as jnp

from jaxalg._backend import SERIAL, Ref, Threads, choose, divide, jit, stride
from jaxalg._types import Carry, Integer
from jaxalg.lattice._doubled import Doubled, add_product, normalized
from jaxalg.lattice._exact import flushed, times


def product(
    a: jax.Array, b: jax.Array, starts: Integer, stops: Integer, *, is_exact: bool = False
) -> jax.Array:
    """a @ b, where row i of a counts as zero outside `range(starts[i], stops[i])`.

    If it `is_exact`, it adds in double-doubles, and rounds once.
    """
    bounds = (jnp.broadcast_to(x, len(a)).astype(jnp.int32) for x in (starts, stops))
    return _product(a, b, jnp.stack(list(bounds), axis=1), is_exact)


@jit("is_exact")
def _product(a: jax.Array, b: jax.Array, bounds: jax.Array, is_exact: bool) -> jax.Array:
    rows, width = len(a), b.shape[1]

    def kernel(threads: Threads, *inputs: jax.Array, by_rows: bool = False) -> jax.Array:
        def lattice_product(item: jax.Array, a: Ref, b: Ref, bounds: Ref, result: Ref) -> None:
            i, j = (item, slice(None)) if by_rows else divide(item, width)
            zero = jnp.zeros(width) if by_rows else jnp.float64(0)

            def add(k: jax.Array, total: Carry) -> Carry:
                if is_exact:
                    return add_product(threads.arithmetic, total, a[i, k], b[k, j])
                return total + times(a[i, k], b[k, j])

            start: Carry = Doubled(zero, zero) if is_exact else zero
            total = stride(bounds[i, 0], bounds[i, 1], 1, add, start)
            result[i, j] = normalized(total).high if is_exact else flushed(total)

        count, shape = rows if by_rows else rows * width, jax.ShapeDtypeStruct((rows, width), float)
        return threads.for_each(count, lattice_product, inputs, [shape])[0]

    return choose(functools.partial(kernel, SERIAL, by_rows=True), kernel, a, b, bounds)
