"""Homogeneous elements, as packed bits over the Milnor basis."""

import dataclasses
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager
from jaxalg._bits import add_bits, unpack_host_bits
from jaxalg._checks import (
    broadcast_batches,
    checked_index,
    integers,
    is_concrete,
    owned,
    require_type,
    static_int,
)
from jaxalg._values import Operand, is_zero, with_entries
from jaxalg.steenrod._basis import dimension, index
from jaxalg.steenrod._core import (
    MAX_DEGREE,
    Exponents,
    degree_of,
    exponents_at,
    to_words,
    words_in,
    written,
)
from jaxalg.steenrod._multiply import many_products, one_product

MOST_TERMS_SHOWN = 24


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Element(Operand):
    """A homogeneous element of the Steenrod algebra, or a batch of them. `Sq` makes one.

    It has `+`, `*`, `**` and `==`, also with the integers 0 and 1, and is false if it is zero.
    Batch axes broadcast, and can be indexed.

    Attributes:
        bits: uint32[..., ceil(dimension / 32)]. The coefficient of `basis(degree)[i]` is bit i % 32
            of word i // 32, as in a row of a `gf2.BitMatrix`, and the bits past the last are zero.
        degree: from 0 to 511, and static under `jit`.

    Examples:
        >>> a = Sq(3) + Sq(0, 1)
        >>> a.degree, a.bits.tolist(), bool(a == Sq(2) * Sq(1))
        (3, [3], True)
    """

    bits: jax.Array
    degree: int = dataclasses.field(metadata={"static": True})

    def __post_init__(self) -> None:
        object.__setattr__(self, "bits", owned(self.bits))

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch axes."""
        return self.bits.shape[:-1]

    def terms(self) -> list[Exponents]:
        """The basis elements that are present. This is a host step.

        Returns:
            Their exponents, in the order of the basis.

        Raises:
            ValueError: for a batch.

        Examples:
            >>> (Sq(0, 1) + Sq(3)).terms()
            [(3,), (0, 1)]
        """
        check_single("terms()", self)
        bits = unpack_host_bits(self.bits, dimension(self.degree))
        return exponents_at(self.degree, np.flatnonzero(bits))

    def __getitem__(self, key: Any) -> "Element":
        """Index the batch axes."""
        index = *checked_index(key, self.shape), slice(None)
        return Element(eager.indexed(self.bits, index), self.degree)

    def __iter__(self) -> Any:
        if not self.shape:
            raise TypeError("one element is not a batch to iterate over: use .terms()")
        return (Element(bits, self.degree) for bits in self.bits)

    def __add__(self, other: "Element") -> "Element":
        if is_zero(other):
            return self
        check_element("the left term", self)
        check_element("each term of a sum", other)
        if self.degree != other.degree:
            raise ValueError(
                f"the terms of a sum need one degree, not {self.degree} and {other.degree}"
            )
        broadcast_batches(left=self.shape, right=other.shape)
        return Element(eager.computed(add_bits, self.bits, other.bits), self.degree)

    __radd__ = __add__

    def __mul__(self, other: "Element") -> "Element":
        return multiply(self, other)

    def __pow__(self, exponent: int) -> "Element":
        check_element("the base", self)
        exponent = static_int("the exponent", exponent)
        static_int("the degree of the power", self.degree * exponent, 0, MAX_DEGREE)
        power = Element(jnp.ones((*self.shape, 1), jnp.uint32), 0)
        for _ in range(exponent if self.degree else min(exponent, 1)):
            power = self * power
        return power

    def _equals(self, other: Any) -> jax.Array:
        """For each member of the batch. Zero has every degree, and integers count modulo 2."""
        check_element("the element", self)
        if not isinstance(other, Element):
            scalars: Any = integers("what an Element is compared with", other)[..., None]
            parities = scalars if scalars.dtype == bool else scalars & 1
            other = Element(parities.astype(np.uint32), 0)
        broadcast_batches(left=self.shape, right=other.shape)
        if self.degree == other.degree:
            return eager.computed(lambda xp, x: ~xp.any(x, axis=-1), (self + other).bits)

        def are_zero(xp: ModuleType, x: Any, y: Any) -> Any:
            return ~xp.logical_or(*xp.broadcast_arrays(xp.any(x, axis=-1), xp.any(y, axis=-1)))

        return eager.computed(are_zero, self.bits, other.bits)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """NumPy gets an array of single elements, and so computes with their own operators."""
        if function is np.shape:
            return self.shape
        args, kwargs = with_entries(Element, _as_objects, (args, kwargs))
        return function(*args, **kwargs)

    def __repr__(self) -> str:
        if not is_concrete(self.bits) or self.shape:
            return f"Element({self.bits!r}, degree={self.degree})"
        return self._written("Sq({})", "... ({} terms)")

    def _repr_latex_(self) -> str | None:
        """How a notebook shows it."""
        if not is_concrete(self.bits) or self.shape:
            return None
        return "$" + self._written(r"\mathrm{{Sq}}({})", r"\dots\ ({} \text{{ terms}})") + "$"

    def __str__(self) -> str:
        """All the terms, as `parse` reads them."""
        if not is_concrete(self.bits) or self.shape:
            return repr(self)
        return " + ".join(map(written, self.terms())) or "0"

    def _written(self, term: str, more: str) -> str:
        terms = self.terms()
        shown = [written(r, term) for r in terms[:MOST_TERMS_SHOWN]]
        if len(terms) > MOST_TERMS_SHOWN:
            shown.append(more.format(len(terms)))
        return " + ".join(shown) or "0"


def _as_objects(a: Element) -> np.ndarray:
    objects = np.empty(a.shape, object)
    for place in np.ndindex(a.shape):
        objects[place] = a[place]
    return objects


def check_element(name: str, a: Element) -> None:
    require_type(name, a, Element, "build it with steenrod.Sq")
    words = words_in(static_int(f"the degree of {name}", a.degree, 0, MAX_DEGREE))
    if a.bits.dtype != jnp.uint32 or a.bits.shape[-1:] != (words,):
        raise ValueError(
            f"the bits of {name} must be uint32[..., {words}] in degree {a.degree}, "
            f"not {a.bits.dtype}{list(a.bits.shape)}"
        )


def check_single(caller: str, a: Element) -> None:
    check_element("the element", a)
    if a.shape:
        raise ValueError(
            f"{caller} needs one element, not a batch of shape {a.shape}: index it first"
        )


def Sq(*r: int) -> Element:
    """The Milnor basis element Sq(r1, r2, ...), of degree r1 + 3 r2 + 7 r3 + ...

    Args:
        *r: its exponents. With one, it is the Steenrod square Sq^r, and with none the unit.

    Returns:
        The element.

    Raises:
        ValueError: for a negative exponent, or a degree over 511.

    Examples:
        >>> Sq(4, 2).degree
        10
    """
    return from_integer(1 << index(r), degree_of([int(e) for e in r]))


def from_integer(integer: int, degree: int) -> Element:
    """Host steps hold an element as one integer, whose bit i is the coefficient of element i."""
    return Element(jax.device_put(to_words(integer, words_in(degree))), degree)


def multiply(a: Element, b: Element) -> Element:
    """The product `a * b`, by Milnor's formula. Batch axes broadcast, and share one launch.

    The work follows the terms that are present, also under `jit`.

    Args:
        a: the left factor.
        b: the right factor.

    Returns:
        An element whose degree is the sum of theirs.

    Raises:
        ValueError: if that is over 511, or the batch shapes do not broadcast.

    Examples:
        >>> multiply(Sq(4), Sq(4))
        Sq(2, 2)

    References:
        J. Milnor, The Steenrod algebra and its dual, Annals of Mathematics 67 (1958).
    """
    if _batch_shape(a, b) == () and eager.is_small(a.bits, b.bits):
        return Element(one_product(a, b), a.degree + b.degree)
    return products([(a, b)])[0]


def products(pairs: Iterable[tuple[Element, Element]]) -> list[Element]:
    """`[a * b for a, b in pairs]` in one launch, also for degrees that differ, unlike `vmap`.

    Args:
        pairs: the factors of each product, as for `multiply`.

    Returns:
        The products, in order.

    Raises:
        ValueError: as `multiply` does.

    Examples:
        >>> products([(Sq(1), Sq(1)), (Sq(2), Sq(3))])
        [0, Sq(2, 1)]
    """
    pairs = list(pairs)
    shapes = [_batch_shape(a, b) for a, b in pairs]
    bits = many_products(pairs, shapes) if pairs else []
    return [Element(x, a.degree + b.degree) for x, (a, b) in zip(bits, pairs, strict=True)]


def _batch_shape(a: Element, b: Element) -> tuple[int, ...]:
    check_element("a", a)
    check_element("b", b)
    if a.degree + b.degree > MAX_DEGREE:
        raise ValueError(
            f"the degrees of a and b may sum to at most {MAX_DEGREE}, not {a.degree} + {b.degree}"
        )
    return broadcast_batches(a=a.shape, b=b.shape)
