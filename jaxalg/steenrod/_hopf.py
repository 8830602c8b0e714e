"""The coproduct and the antipode, through the dual algebra of polynomials in the xi_k."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit
from jaxalg._bits import pack_bits, unpack_bits
from jaxalg._checks import static_int
from jaxalg.gf2 import BitMatrix
from jaxalg.steenrod._basis import dimension
from jaxalg.steenrod._core import (
    XI,
    Exponents,
    Packed,
    pack_exponents,
    padded,
    partition_counts,
    rank,
    trimmed,
    unrank,
)
from jaxalg.steenrod._element import Element, check_at_two, check_single


def _basis(degree: int) -> Packed:
    one = functools.partial(unrank, jnp.asarray(partition_counts(XI)), jnp.int32(degree))
    return jax.vmap(one)(jnp.arange(dimension(degree), dtype=jnp.int32))


def _coefficients(bits: jax.Array, r: Packed, degree: int) -> jax.Array:
    """Those of the basis elements r, given an element's unpacked bits."""
    counts, exponents = jnp.asarray(partition_counts(XI)), range(1, sum(xi <= degree for xi in XI))
    return bits[..., rank(counts, r, degree, exponents, first=jnp.zeros_like(r[0], jnp.int32))]


def coproduct(a: Element, left: int) -> BitMatrix:
    """One part of the coproduct, as a matrix. Batch axes are kept.

    Args:
        a: the element.
        left: the degree of the left factors.

    Returns:
        A matrix whose entry (i, j) is the coefficient of `basis(left)[i]` tensor
        `basis(a.degree - left)[j]`.

    Raises:
        ValueError: unless `left` is from 0 to the degree of `a`.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> coproduct(Sq(3, 1), 3)
        BitMatrix(shape=(2, 2))
        01
        10
    """
    check_at_two("coproduct", a)
    return _coproduct(a, static_int("left", left, 0, a.degree))


@jit("left")
def _coproduct(a: Element, left: int) -> BitMatrix:
    sums = [
        x[:, None] + y[None] for x, y in zip(_basis(left), _basis(a.degree - left), strict=True)
    ]
    entries = _coefficients(unpack_bits(a.bits, dimension(a.degree)), sums, a.degree)
    return BitMatrix(pack_bits(entries), entries.shape[-1])


def coproduct_terms(a: Element) -> list[tuple[Exponents, Exponents]]:
    """The whole coproduct. This is a host step.

    Args:
        a: one element.

    Returns:
        The exponents of each term's two factors.

    Raises:
        ValueError: for a batch.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> coproduct_terms(Sq(2))
        [((), (2,)), ((1,), (1,)), ((2,), ())]
    """
    check_single("coproduct_terms", a)
    check_at_two("coproduct_terms", a)
    pairs: list[tuple[Exponents, Exponents]] = []
    for r in a.terms():
        whole = np.array(padded(r))
        lefts = np.indices(tuple(whole + 1)).reshape(len(XI), -1).T
        pairs += zip(trimmed(lefts), trimmed(whole - lefts), strict=True)
    return pairs


def antipode(a: Element) -> Element:
    """The conjugate, often written chi(a). Batch axes are kept.

    Args:
        a: the element.

    Returns:
        An element of the same degree.

    Examples:
        >>> from jaxalg.steenrod import Sq
        >>> antipode(Sq(3))
        Sq(3) + Sq(0, 1)

    References:
        J. Milnor, The Steenrod algebra and its dual, Annals of Mathematics 67 (1958), section 7.
    """
    check_at_two("antipode", a)
    return _antipode(a)


@jit()
def _antipode(a: Element) -> Element:
    basis, bits = _basis(a.degree), unpack_bits(a.bits, dimension(a.degree))
    # The last generators take most of the steps, but only the end of the basis holds them.
    for generators in [9], [8], [7], [6, 5, 4, 3, 2]:
        start = int(partition_counts(XI)[generators[-1] - 2, a.degree])
        if start < dimension(a.degree):
            bits = _substituted(bits, basis, start, _steps(a.degree, generators), a.degree)
    return Element(pack_bits(bits), a.degree)


def _substituted(
    bits: jax.Array, basis: Packed, start: int, steps: np.ndarray, degree: int
) -> jax.Array:
    """The coefficients after some steps that change none before `start`."""
    basis = [r[start:] for r in basis]

    def substitute(bits: jax.Array, step: jax.Array) -> tuple[jax.Array, None]:
        power, monomial = step
        has_power = ((basis[0] & power[0]) | (basis[1] & power[1])) != 0
        traded = [jnp.where(has_power, r - power[k] + monomial[k], r) for k, r in enumerate(basis)]
        mask = jnp.broadcast_to(has_power.astype(jnp.uint8), bits[..., start:].shape)
        changed = bits[..., start:] ^ (_coefficients(bits, traded, degree) & mask)
        return lax.dynamic_update_slice_in_dim(bits, changed, start, axis=-1), None

    return lax.scan(substitute, bits, jnp.asarray(steps))[0]


def _steps(degree: int, generators: list[int]) -> np.ndarray:
    """Pairs of a power xi_k**2**b, and the same power of another monomial of xi_k's conjugate.

    Conjugation adds those monomials to xi_k one by one, and each such substitution acts on the
    bits of xi_k's exponent one by one. There is a monomial for each way to cut k into pieces.
    """
    steps = []
    for k in generators:
        for cuts in itertools.chain(*(itertools.combinations(range(1, k), n) for n in range(1, k))):
            pair = np.zeros((2, len(XI)), int)
            pair[0, k - 1] = 1
            for start, stop in itertools.pairwise((0, *cuts, k)):
                pair[1, stop - start - 1] += 2**start
            steps += [pair << b for b in range((degree // XI[k - 1]).bit_length())]
    return pack_exponents(np.reshape(steps, (-1, 2, len(XI)))).astype(np.uint32)
