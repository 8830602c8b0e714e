"""Homogeneous elements, as packed coefficients over the Milnor basis."""

import dataclasses
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxalg._backend import eager
from jaxalg._bits import pack_bits, pack_bytes, pad_to, unpack_bits, unpack_bytes
from jaxalg._checks import (
    broadcast_batches,
    checked_index,
    integers,
    is_concrete,
    owned,
    require_type,
    static_int,
)
from jaxalg._types import Array
from jaxalg._values import Operand, is_zero, with_entries
from jaxalg.steenrod._basis import checked_degree, checked_exponents, dimension
from jaxalg.steenrod._core import (
    Exponents,
    check_one_prime,
    checked_prime,
    degree_of,
    max_degree,
    q_exponents,
    require_two,
    spelled,
    to_integer,
    to_words,
    vectors_at,
    whole_basis,
    words_in,
    written,
    written_sum,
)
from jaxalg.steenrod._multiply import many_products, one_product

MOST_TERMS_SHOWN = 24


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Element(Operand):
    """A homogeneous element of the Steenrod algebra, or a batch of them.

    `Sq`, `P` and `Q` make one. It has `+`, `-`, `*`, `**` and `==`, is multiplied by and compared
    with integers, and is false if it is zero. Batch axes broadcast, and can be indexed.
    `str` writes all its terms, while `repr` and a notebook show only the first 24.

    Attributes:
        bits: uint32[..., words]. At 2, the coefficient of `basis(degree)[i]` is bit i % 32 of word
            i // 32, as in a row of a `gf2.BitMatrix`. At an odd prime it is byte i % 4 of word
            i // 4. There is at least one word, and the bits past the last coefficient are zero.
        degree: static under `jit`.
        prime: static too.

    Examples:
        >>> a = Sq(3) + Sq(0, 1)
        >>> a.degree, a.bits.tolist(), bool(a == Sq(2) * Sq(1))
        (3, [3], True)
    """

    bits: jax.Array
    degree: int = dataclasses.field(metadata={"static": True})
    prime: int = dataclasses.field(default=2, metadata={"static": True})

    def __post_init__(self) -> None:
        object.__setattr__(self, "bits", owned(self.bits))

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch axes."""
        return self.bits.shape[:-1]

    @property
    def coefficients(self) -> jax.Array:
        """uint8[..., dimension]: that of each element of `basis(degree)`."""
        count = dimension(self.degree, prime=self.prime)
        if self.prime == 2:
            return unpack_bits(self.bits, count)
        return unpack_bytes(self.bits)[..., :count].astype(jnp.uint8)

    @classmethod
    def from_coefficients(
        cls, coefficients: ArrayLike, degree: int, *, prime: int = 2
    ) -> "Element":
        """The element, or the batch, that has given coefficients. It works under `jit`.

        Args:
            coefficients: integers of shape (..., dimension), which count modulo the prime.
            degree: as for `dimension`.
            prime: from 2 to 31.

        Returns:
            The sum of each coefficient times its element of `basis(degree)`.

        Raises:
            ValueError: if the last axis has another length.

        Examples:
            >>> Element.from_coefficients([1, -1], 5, prime=3)
            Q_1 + 2 Q_0 P(1)
        """
        count, given = dimension(degree, prime=prime), integers("coefficients", coefficients)
        if given.shape[-1:] != (count,):
            raise ValueError(f"degree {degree} needs the shape (..., {count}), not {given.shape}")
        residues = jnp.asarray(_residues(given, prime))
        if prime == 2:
            return cls(pack_bits(residues), int(degree))
        return cls(
            pack_bytes(pad_to(residues, 4 * words_in(degree, prime))), int(degree), int(prime)
        )

    def terms(self) -> Any:
        """The basis elements that are present, as `basis` spells them. This is a host step.

        Returns:
            At 2 a list of them, and at an odd prime a dict of their coefficients. Both are in the
            order of the basis.

        Raises:
            ValueError: for a batch.

        Examples:
            >>> (Sq(0, 1) + Sq(3)).terms()
            [(3,), (0, 1)]
            >>> (P(1, prime=3) ** 2).terms()
            {((), (2,)): 2}
        """
        check_single("terms()", self)
        terms = {spelled(r, self.prime): c for r, c in self._terms().items()}
        return list(terms) if self.prime == 2 else terms

    def _terms(self) -> dict[Exponents, int]:
        vectors, count = vectors_at(self.prime), dimension(self.degree, prime=self.prime)
        entries = vectors.entries(to_integer(self.bits) & vectors.mask(count))
        exponents = whole_basis(self.prime).at(self.degree, list(entries))
        return dict(zip(exponents, entries.values(), strict=True))

    def _with(self, bits: jax.Array) -> "Element":
        return Element(bits, self.degree, self.prime)

    def __getitem__(self, key: Any) -> "Element":
        """Index the batch axes."""
        return self._with(eager.indexed(self.bits, (*checked_index(key, self.shape), slice(None))))

    def __iter__(self) -> Any:
        if not self.shape:
            raise TypeError("one element is not a batch to iterate over: use .terms()")
        return map(self._with, self.bits)

    def _plus(self, other: "Element", factor: int) -> "Element":
        if is_zero(other):
            return self
        check_element("the left term", self)
        check_element("each term of a sum", other)
        check_one_prime("the terms of a sum", self.prime, other.prime)
        if self.degree != other.degree:
            raise ValueError(
                f"the terms of a sum need one degree, not {self.degree} and {other.degree}"
            )
        broadcast_batches(left=self.shape, right=other.shape)

        def total(xp: ModuleType, *bits: Array) -> Array:
            a, b = xp.broadcast_arrays(*bits)
            return vectors_at(self.prime).combine_words(a, b, factor)

        return self._with(eager.computed(total, self.bits, other.bits))

    def __add__(self, other: "Element") -> "Element":
        return self._plus(other, 1)

    __radd__ = __add__

    def __sub__(self, other: "Element") -> "Element":
        return self._plus(other, -1)

    def __rsub__(self, other: "Element") -> "Element":
        return -self + other

    def __neg__(self) -> "Element":
        return self * -1

    def __mul__(self, other: "Element | int") -> "Element":
        if isinstance(other, int | np.integer):
            return self._plus(self, int(other) - 1)
        return multiply(self, other)

    def __rmul__(self, other: int) -> "Element":
        return self * other if isinstance(other, int | np.integer) else NotImplemented

    def __pow__(self, exponent: int) -> "Element":
        check_element("the base", self)
        exponent = static_int("the exponent", exponent)
        checked_degree(self.degree * exponent, self.prime, "the degree of the power")
        if exponent and not self.degree:  # by Fermat's theorem
            exponent = (exponent - 1) % (self.prime - 1) + 1
        power = Element(jnp.ones((*self.shape, 1), jnp.uint32), 0, self.prime)
        for _ in range(exponent):
            power = self * power
        return power

    def _equals(self, other: Any) -> jax.Array:
        """For each member of the batch. Zero has every degree, and integers count modulo p."""
        check_element("the element", self)
        if not isinstance(other, Element):
            scalars = integers("what an Element is compared with", other)[..., None]
            other = Element(_residues(scalars, self.prime), 0, self.prime)
        check_one_prime("the elements to compare", self.prime, other.prime)
        broadcast_batches(left=self.shape, right=other.shape)
        if self.degree == other.degree:
            return eager.computed(lambda xp, x: ~xp.any(x, axis=-1), (self - other).bits)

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
            prime = f", prime={self.prime}" * (self.prime != 2)
            return f"Element({self.bits!r}, degree={self.degree}{prime})"
        return self._written("Sq", "... ({} terms)")

    def _repr_latex_(self) -> str | None:
        """How a notebook shows it."""
        if not is_concrete(self.bits) or self.shape:
            return None
        return "$" + self._written(r"\mathrm{Sq}", r"\dots\ ({} \text{{ terms}})") + "$"

    def __str__(self) -> str:
        """All the terms, as `parse` reads them."""
        if not is_concrete(self.bits) or self.shape:
            return repr(self)
        return self._written("Sq")

    def _written(self, letter: str, more: str | None = None) -> str:
        terms = list(self._terms().items())
        shown = terms[:MOST_TERMS_SHOWN] if more else terms
        text = written_sum((written(r, self.prime, letter), c) for r, c in shown)
        return f"{text} + {more.format(len(terms))}" if more and shown != terms else text


def _residues(integers: Any, prime: int) -> Any:
    return (integers if integers.dtype == bool else integers % int(prime)).astype(np.uint32)


def _as_objects(a: Element) -> np.ndarray:
    objects = np.empty(a.shape, object)
    for place in np.ndindex(a.shape):
        objects[place] = a[place]
    return objects


def check_element(name: str, a: Element) -> None:
    require_type(name, a, Element, "build it with steenrod.Sq")
    prime = checked_prime(a.prime)
    words = words_in(checked_degree(a.degree, prime, f"the degree of {name}"), prime)
    if a.bits.dtype != jnp.uint32 or a.bits.shape[-1:] != (words,):
        raise ValueError(
            f"the bits of {name} must be uint32[..., {words}] in degree {a.degree}, "
            f"not {a.bits.dtype}{list(a.bits.shape)}"
        )


def check_at_two(caller: str, a: Element) -> None:
    check_element("a", a)
    require_two(caller, a.prime)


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
    return P(*r, prime=2)


def P(*r: int, prime: int) -> Element:
    """The Milnor basis element P(r1, r2, ...), of degree 2 (p - 1) r1 + 2 (p**2 - 1) r2 + ...

    Args:
        *r: its exponents. With one, it is the reduced power P^r, and with none the unit.
        prime: from 2 to 31. At 2, the element is `Sq(*r)`.

    Returns:
        The element.

    Raises:
        ValueError: for a negative exponent, or a degree past the last.

    Examples:
        >>> P(3, prime=3) * P(1, prime=3)
        P(4) + P(0, 1)
    """
    prime = checked_prime(prime)
    return _basis_element(checked_exponents((), r, prime), prime)


def Q(k: int, *, prime: int = 2) -> Element:
    """Milnor's primitive Q_k, of degree 2 p**k - 1. Q_0 is the Bockstein.

    Args:
        k: from 0.
        prime: from 2 to 31. At 2, the element is Sq(0, ..., 0, 1) with k zeros.

    Returns:
        The element.

    Raises:
        ValueError: for a negative k, or a degree past the last.

    Examples:
        >>> Q(1, prime=3) * Q(0, prime=3)
        2 Q_0 Q_1
    """
    prime = checked_prime(prime)
    return _basis_element(q_exponents(static_int("k", k), prime), prime)


def _basis_element(r: Exponents, prime: int) -> Element:
    unit = vectors_at(prime).unit(whole_basis(prime).place(r))
    return from_integer(unit, degree_of(r, prime), prime)


def from_integer(integer: int, degree: int, prime: int = 2) -> Element:
    """Host steps hold an element's words as one integer."""
    return Element(jax.device_put(to_words(integer, words_in(degree, prime))), degree, prime)


def multiply(a: Element, b: Element) -> Element:
    """The product `a * b`, by Milnor's formula. Batch axes broadcast, and share one launch.

    The work follows the terms that are present, also under `jit`.

    Args:
        a: the left factor.
        b: the right factor.

    Returns:
        An element whose degree is the sum of theirs.

    Raises:
        ValueError: if that is past the last, the primes differ, or the batch shapes do not
            broadcast.

    Examples:
        >>> multiply(Sq(4), Sq(4))
        Sq(2, 2)

    References:
        J. Milnor, The Steenrod algebra and its dual, Annals of Mathematics 67 (1958).
    """
    if _batch_shape(a, b) == () and eager.is_small(a.bits, b.bits):
        return Element(one_product(a, b), a.degree + b.degree, a.prime)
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
    check_one_prime("the products of one launch", *dict.fromkeys(a.prime for a, _ in pairs))
    bits = many_products(pairs, shapes) if pairs else []
    return [Element(x, a.degree + b.degree, a.prime) for x, (a, b) in zip(bits, pairs, strict=True)]


def _batch_shape(a: Element, b: Element) -> tuple[int, ...]:
    check_element("a", a)
    check_element("b", b)
    check_one_prime("the factors of a product", a.prime, b.prime)
    if a.degree + b.degree > (most := max_degree(a.prime)):
        raise ValueError(
            f"the degrees of a and b may sum to at most {most}, not {a.degree} + {b.degree}"
        )
    return broadcast_batches(a=a.shape, b=b.shape)
