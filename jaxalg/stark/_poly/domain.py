"""Cosets of the subgroups of order 2**k, in natural and in bit-reversed order."""

import itertools
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._bits import swap_groups
from jaxalg._checks import is_concrete, require_x64, static_int
from jaxalg._types import Integer
from jaxalg.stark._field import (
    Field,
    FieldArray,
    PrimeField,
    as_field,
    base_named,
    in_field,
    require_field,
    wrap_base,
)
from jaxalg.stark._types import AnyFieldArray, FieldLike, FieldName

T = TypeVar("T", bound=FieldArray)

LARGEST = 2**32  # domain of any field


class Coset(NamedTuple):
    """The points offset * omega**i for i < size, as Python integers."""

    size: int
    offset: int
    omega: int
    base: PrimeField

    def power(self, exponent: int, size: int) -> "Coset":
        """The first `size` points, each raised to a power."""
        offset, omega = (pow(x, exponent, self.base.p) for x in (self.offset, self.omega))
        return Coset(size, offset, omega, self.base)

    def on_host(self) -> list[int]:
        steps, p = range(self.size - 1), self.base.p
        return list(
            itertools.accumulate(steps, lambda x, _: x * self.omega % p, initial=self.offset)
        )

    def table(self) -> np.ndarray:
        return np.array(self.on_host(), self.base.dtype)

    def factors(self, bit_reversed: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Two tables of about sqrt(size) entries, whose outer product lists the points."""
        inner = 2 ** (self.size.bit_length() // 2)
        coarse = self.power(inner, self.size // inner)._replace(offset=self.offset)
        a, b = coarse.table(), self._replace(size=inner, offset=1).table()
        if bit_reversed:
            a, b = (x[reverse_bits(np.arange(len(x), dtype=np.uint32), len(x))] for x in (b, a))
        return a, b

    def points(self, bit_reversed: bool = False) -> jax.Array:
        # The barrier keeps XLA from folding the whole coset into a constant.
        coarse, fine = jax.lax.optimization_barrier(self.factors(bit_reversed))
        return self.base.multiply(coarse[:, None], fine[None]).ravel()


def power_of_two(name: str, size: Any) -> int:
    size = static_int(name, size, None)
    if size <= 0 or size.bit_count() != 1:
        raise ValueError(f"{name} must be a power of two, not {size}")
    if size > LARGEST:
        raise ValueError(
            f"{name} is 2**{size.bit_length() - 1}, but a field has no domain past 2**32"
        )
    return size


def length_of(name: str, x: Any) -> int:
    """The length of the last axis of a field array, which must be that of a domain."""
    require_field(name, x)
    return power_of_two(f"the last axis of {name}", x.shape[-1])


def split_offset(offset: FieldLike, base: PrimeField) -> tuple[Any, FieldArray | None]:
    """An offset as an integer, or else as 1 and a factor that is not known at trace time."""
    if not isinstance(offset, FieldArray | jax.core.Tracer):
        return offset, None
    if (factor := in_field(as_field("offset", offset, base), Field(base))).shape:
        raise ValueError(f"offset must be one element, not of shape {factor.shape}")
    return (int(factor.to_numpy()), None) if is_concrete(factor.to_jax()) else (1, factor)


def coset(size: int, offset: FieldLike, base: PrimeField, root: Any = None) -> Coset:
    offset = static_int("offset", offset, None) % base.p
    if offset == 0:
        raise ValueError("offset must not be zero modulo p: use 1 for the subgroup itself")
    return Coset(size, offset, omega_of(size, base, root), base)


def coset_of(
    name: str, x: FieldArray, offset: FieldLike, root: Any, blowup: int = 1
) -> tuple[Coset, FieldArray | None]:
    """That of an array's last axis, and the factor from `split_offset`."""
    size = length_of(name, x) * power_of_two("blowup", blowup)
    offset, factor = split_offset(offset, x._field.base)
    return coset(size, offset, x._field.base, root), factor


def omega_of(n: int, base: PrimeField, root: Any = None) -> int:
    root = base.root if root is None else static_int("root", root, None)
    order = f"2**{base.largest_domain.bit_length() - 1}"
    if pow(root, base.largest_domain // 2, base.p) != base.p - 1:
        raise ValueError(f"root must have order {order}, whatever the size, and {root} has not")
    if n > base.largest_domain:
        raise ValueError(
            f"{base} has no domain past {order}, and this needs 2**{n.bit_length() - 1}"
        )
    return pow(root, base.largest_domain // n, base.p)


def root_of_unity(n: int, *, root: int | None = None, field: FieldName = None) -> int:
    """The generator omega of the subgroup of order n.

    Args:
        n: a power of two that divides p - 1.
        root: in place of the field's own root of unity, of which omega is a power.
        field: by default `Goldilocks`.

    Returns:
        A Python integer.

    Raises:
        ValueError: if n is no such power, or `root` has another order.

    Examples:
        >>> root_of_unity(4) == 2**48
        True
    """
    return omega_of(power_of_two("n", n), base_named(field), root)


def domain(
    n: int,
    offset: FieldLike = 3,
    *,
    bit_reversed: bool = False,
    root: int | None = None,
    field: FieldName = None,
) -> AnyFieldArray:
    """A coset: the n points offset * omega**i, where omega is `root_of_unity(n)`.

    Args:
        n: a power of two that divides p - 1.
        offset: nonzero. With 1, the coset is the subgroup itself.
        bit_reversed: gives the points in bit-reversed order.
        root: in place of the field's own root of unity, of which omega is a power.
        field: by default that of the offset, or `Goldilocks` for an integer.

    Returns:
        Shape (n,).

    Raises:
        ValueError: if n is no such power, the offset is zero, or `root` has another order.

    Examples:
        >>> domain(2) == [3, -3]
        Array([ True,  True], dtype=bool)
    """
    require_x64("jaxalg.stark")
    base = base_named(field, offset)
    offset, factor = split_offset(offset, base)
    points = wrap_base(
        _points(coset(power_of_two("n", n), offset, base, root), bool(bit_reversed)), base
    )
    return points if factor is None else points * factor


def ascending_powers(x: FieldArray, n: int) -> Any:
    """1, x, ..., x**(n - 1) along a new last axis, from two tables of about sqrt(n) powers."""
    inner = 2 ** (n.bit_length() // 2)
    exponents = np.r_[:inner, :n:inner].astype(np.uint32)
    table = x.reshape(*x.shape, 1) ** exponents
    return (table[..., inner:, None] * table[..., None, :inner]).reshape(*x.shape, n)


@jit("coset", "bit_reversed")
def _points(coset: Coset, bit_reversed: bool) -> jax.Array:
    return coset.points(bit_reversed)


def reverse_bits(i: Integer, size: int) -> Any:
    """The place of a uint32 or Python integer i in the bit-reversed order of `size` entries."""
    for width in (1, 2, 4, 8, 16):
        i = swap_groups(i, width)
    # The unused places go in two shifts, since for a size of 1 there are 32 of them.
    return (i >> 1) >> (32 - size.bit_length()) if size < LARGEST else i


def reverse_index(i: jax.Array, size: int) -> jax.Array:
    """The same for an int32."""
    return reverse_bits(i.astype(jnp.uint32), size).astype(jnp.int32)


def bit_reverse(x: T) -> T:
    """Move each entry of the last axis to the index with its bits reversed, or back.

    Args:
        x: a field array of shape (..., n).

    Returns:
        An array of the same field and shape.

    Raises:
        ValueError: if n is no power of two.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> bit_reverse(Goldilocks([0, 1, 2, 3, 4, 5, 6, 7]))
        Goldilocks([0, 4, 2, 6, 1, 5, 3, 7])
    """
    length_of("x", x)
    return jax.tree.map(reversed_order, x)


@jit()
def reversed_order(x: jax.Array) -> jax.Array:
    places = reverse_bits(jnp.arange(x.shape[-1], dtype=jnp.uint32), x.shape[-1])
    return x.at[..., places].get(mode="promise_in_bounds")
