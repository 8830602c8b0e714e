"""Powers and inverses, element by element."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads, choose, eager, jit, loop
from jaxalg._bits import WORD, bit_at, ceil_div, low_ones, pad_to, place_of, word_of
from jaxalg._checks import broadcast_batches, integers, static_int
from jaxalg.stark._field.extension import Field, Planes, adjugate_and_norm, times
from jaxalg.stark._field.planes import broadcast
from jaxalg.stark._field.ring import PrimeField

GROUP = 16  # elements that share one inversion

_in_air = contextvars.ContextVar("in_air", default=False)


@contextlib.contextmanager
def refusing_zero_divisors() -> Iterator[None]:
    """For an AIR. Elsewhere the inverse of zero is zero, which here would cancel a rule."""
    token = _in_air.set(True)
    try:
        yield
    finally:
        _in_air.reset(token)


def checked_divisor(a: Planes, divides: Any = True) -> Planes:
    """A prover's may be traced, but a verifier's never are."""
    is_known = _in_air.get() and not any(isinstance(x, jax.core.Tracer) for x in (*a, divides))
    if is_known and (~np.any(jax.device_get(a), axis=0) & np.asarray(divides)).any():
        raise ValueError("the AIR divides by zero")
    return a


def raised(a: Planes, exponent: Any, field: Field) -> Planes:
    """`a ** exponent`, for any integer or an array of them."""
    if isinstance(exponent, jax.Array | np.ndarray | list):
        return _raised_each(a, integers("the exponents", exponent), field)
    exponent = static_int("the exponent", exponent, None)
    order = field.base.p ** len(a) - 1
    reduced = (abs(exponent) - 1) % order + 1 if exponent else 0  # so that 0**order stays 0
    a = inverse(checked_divisor(a), field) if exponent < 0 else a
    if reduced < 2**64 and eager.is_small(*a) and eager.is_rare(power, a[0].shape, reduced):
        return powers(a, np.full(a[0].shape, reduced, np.uint64), field)
    return power(a, reduced, field)


def _raised_each(a: Planes, exponents: Any, field: Field) -> Planes:
    shape = broadcast_batches(base=a[0].shape, exponents=exponents.shape)
    if exponents.dtype == object:
        if not all(0 <= e < 2**64 for e in exponents.flat):
            raise ValueError("an array of exponents must fit int64 or uint64: pass one integer")
        exponents = exponents.astype(np.uint64)
    checked_divisor(a, exponents < 0)
    exponents = jnp.broadcast_to(exponents, shape)
    if jnp.issubdtype(exponents.dtype, jnp.signedinteger):
        where_negative = functools.partial(jnp.where, exponents < 0)
        a = jax.tree.map(where_negative, *broadcast((inverse(a, field), a), shape))
    magnitudes = abs(exponents).astype(f"uint{8 * exponents.dtype.itemsize}")
    return powers(broadcast(a, shape), magnitudes, field)


def _power(a: Planes, exponent: int, field: Field) -> Planes:
    """Square and multiply, as one loop over the bits, for arrays or inside a kernel."""
    if exponent == 0:
        return tuple(jnp.full_like(x, k == 0) for k, x in enumerate(a))
    if exponent.bit_count() == 1:
        return loop(exponent.bit_length() - 1, lambda _, x: times(x, x, field), a)

    def step(i: jax.Array, x: Planes) -> Planes:
        place = exponent.bit_length() - 2 - i
        word = jnp.uint32(0)
        for k in range(ceil_div(exponent.bit_length(), WORD)):
            own = jnp.uint32((exponent >> (WORD * k)) & low_ones(WORD))
            word = lax.select(word_of(place) == k, own, word)
        x = times(x, x, field)
        is_set = bit_at(word, place_of(place).astype(jnp.uint32)) == 1
        return lax.cond(is_set, lambda: times(x, a, field), lambda: x)

    return loop(exponent.bit_length() - 1, step, a)


def _entry_by_entry(f: Callable[..., Planes], size: int, *arrays: jax.Array) -> Planes:
    """`f(*arrays)`, which gives `size` planes like the last array, with a thread for each entry."""

    def kernel(threads: Threads, *arrays: jax.Array) -> Planes:
        @functools.wraps(f)
        def one_entry(i: jax.Array, *refs: Ref) -> None:
            for ref, x in zip(refs[-size:], f(*(ref[i] for ref in refs[:-size])), strict=True):
                ref[i] = x

        like = arrays[-1]
        shapes = [jax.ShapeDtypeStruct((like.size,), like.dtype)] * size
        planes = threads.for_each(like.size, one_entry, [x.ravel() for x in arrays], shapes)
        return tuple(x.reshape(like.shape) for x in planes)

    return choose(f, kernel, *arrays)


@jit("exponent", "field")
def power(a: Planes, exponent: int, field: Field) -> Planes:
    def field_power(*planes: jax.Array) -> Planes:
        return _power(planes, exponent, field)

    return _entry_by_entry(field_power, len(a), *a)


@jit("field")
def powers(a: Planes, exponents: Any, field: Field, factor: Planes | None = None) -> Planes:
    """`power` with an unsigned exponent for each element, and times a factor."""
    bits, size = 8 * exponents.dtype.itemsize, len(a)
    factor = _power(a, 0, field) if factor is None else factor

    def field_powers(exponent: jax.Array, *planes: jax.Array) -> Planes:
        def step(i: jax.Array, state: tuple[Planes, Planes]) -> tuple[Planes, Planes]:
            (x, product), wanted = state, bit_at(exponent, i.astype(exponent.dtype)) == 1
            choice = functools.partial(lax.select, wanted)
            return times(x, x, field), jax.tree.map(choice, times(product, x, field), product)

        return loop(bits, step, (planes[:size], planes[size:]))[1]

    arrays = broadcast((exponents.astype(jnp.uint64), *a, *factor), exponents.shape)
    return _entry_by_entry(field_powers, size, *arrays)


@jit("field")
def inverse(a: Planes, field: Field) -> Planes:
    """1 / a, and zero where a is zero."""
    if len(a) > 1:
        adjugate, norm = adjugate_and_norm(a, field)
        return times(adjugate, inverse((norm,), Field(field.base)), field)
    (x,) = a
    group = max(min(GROUP, x.size), 1)
    columns = ceil_div(x.size, group)
    # Ones stand in for zeros, which would wipe out their whole group.
    table = pad_to(x.ravel(), group * columns).reshape(group, columns)
    table = jnp.maximum(table, 1)
    inverses = choose(_invert_columns, _invert_columns_by_threads, table, base=field.base)
    return (jnp.where(x == 0, 0, inverses.ravel()[: x.size].reshape(x.shape)),)


def reciprocal(x: jax.Array, base: PrimeField) -> jax.Array:
    """By Fermat's theorem, for an array or inside a kernel."""
    return _power((x,), base.p - 2, Field(base))[0]


def _invert_columns(table: jax.Array, base: PrimeField) -> jax.Array:
    """Montgomery's trick: invert each column's product, and peel its factors off one by one."""
    ones = jnp.ones_like(table[0])
    product, before = lax.scan(lambda product, x: (base.multiply(product, x), product), ones, table)

    def peel(inverse: jax.Array, row: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        x, before = row
        return base.multiply(inverse, x), base.multiply(inverse, before)

    return lax.scan(peel, reciprocal(product, base), (table, before), reverse=True)[1]


def _invert_columns_by_threads(threads: Threads, table: jax.Array, base: PrimeField) -> jax.Array:
    rows, columns = table.shape

    def field_inverse(i: jax.Array, table: Ref, out: Ref) -> None:
        def gather(row: jax.Array, product: jax.Array) -> jax.Array:
            out[row, i] = product
            return base.multiply(product, table[row, i])

        def peel(step: jax.Array, inverse: jax.Array) -> jax.Array:
            row = rows - 1 - step
            out[row, i] = base.multiply(inverse, out[row, i])
            return base.multiply(inverse, table[row, i])

        product = loop(rows, gather, base.constant(1))
        loop(rows, peel, reciprocal(product, base))

    shape = jax.ShapeDtypeStruct(table.shape, base.dtype)
    return threads.for_each(columns, field_inverse, [table], [shape])[0]
