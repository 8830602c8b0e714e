"""The number-theoretic transform, its inverse, and low-degree extension."""

import functools
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from jaxalg._backend import Peers, choose, jit, on_mesh
from jaxalg._bits import ceil_div, pad_to, round_up
from jaxalg._checks import static_int
from jaxalg.stark._blocks import check_blocks
from jaxalg.stark._field import FieldArray, require_field
from jaxalg.stark._poly import ntt_gpu
from jaxalg.stark._poly.domain import (
    Coset,
    ascending_powers,
    coset,
    coset_of,
)
from jaxalg.stark._poly.four_step import by_squares
from jaxalg.stark._poly.ntt_gpu import Transform
from jaxalg.stark._types import FieldLike

F = TypeVar("F", bound=FieldArray)

MAX_PARTS = 2**24


def ntt(
    coefficients: F,
    offset: FieldLike = 1,
    *,
    blowup: int = 1,
    bit_reversed: bool = False,
    root: int | None = None,
) -> F:
    """The number-theoretic transform: polynomials evaluated on a coset.

    Args:
        coefficients: shape (..., n), lowest first, where n is a power of two.
        offset: the coset's nonzero offset.
        blowup: evaluates on n * blowup points, which is a low-degree extension from coefficients.
        bit_reversed: gives the values in bit-reversed order.
        root: in place of the field's own root of unity, of which omega is a power.

    Returns:
        Shape (..., n * blowup), with f(offset * omega**i) at place i.

    Raises:
        ValueError: unless n and `blowup` are powers of two, whose product divides p - 1; or if
            the offset is zero, or `root` has another order.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> ntt(Goldilocks([5, 1]), offset=3)  # 5 + x, at 3 and -3
        Goldilocks([8, 2])

    References:
        J. W. Cooley and J. W. Tukey, An algorithm for the machine calculation of complex Fourier
        series, Mathematics of Computation 19 (1965).
    """
    target, factor = coset_of("coefficients", coefficients, offset, root, blowup)
    transform = Transform(target, reversed_output=bool(bit_reversed))
    return _evaluate(_stretched(coefficients, factor), transform)


def intt(
    evals: F, offset: FieldLike = 1, *, bit_reversed: bool = False, root: int | None = None
) -> F:
    """The inverse of `ntt`: the polynomials that take some values on a coset.

    Args:
        evals: shape (..., n), where n is a power of two.
        offset: the coset's nonzero offset.
        bit_reversed: whether the values are in bit-reversed order.
        root: in place of the field's own root of unity, of which omega is a power.

    Returns:
        Their coefficients, lowest first, in the same shape.

    Raises:
        ValueError: as `ntt` does.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> intt(Goldilocks([8, 2]), offset=3)
        Goldilocks([5, 1])
    """
    source, factor = coset_of("evals", evals, offset, root)
    coefficients = _interpolate(evals, source, bool(bit_reversed))
    return coefficients if factor is None else _stretched(coefficients, factor.inverse())


def lde(
    evals: F,
    blowup: int,
    offset: FieldLike = 3,
    *,
    bit_reversed: bool = False,
    root: int | None = None,
    mesh: Mesh | None = None,
) -> F:
    """The low-degree extension of values on the subgroup of order n to a larger coset.

    Args:
        evals: shape (..., n), in natural order, where n is a power of two.
        blowup: a power of two.
        offset: the coset's nonzero offset.
        bit_reversed: gives the result in bit-reversed order.
        root: in place of the field's own root of unity, whose powers generate both domains.
        mesh: its devices each extend some columns of a table, and each keep a block of the rows.

    Returns:
        Shape (..., n * blowup).

    Raises:
        ValueError: as `ntt` does, or if the table does not fit the mesh.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> lde(Goldilocks([6, 4]), 2)[::2]  # 5 + x, from 1 and -1 to 3 and -3
        Goldilocks([8, 2])
    """
    target, factor = coset_of("evals", evals, offset, root, blowup)
    source = coset(evals.shape[-1], 1, target.base, root)
    transform = Transform(target, reversed_output=bool(bit_reversed))
    if mesh is None:
        return _evaluate(_stretched(_interpolate(evals, source, False), factor), transform)
    check_blocks(mesh, "evals", evals, target.size)
    padded = jax.tree.map(lambda x: pad_to(x, round_up(len(x), mesh.size), source.size), evals)
    return _lde_by_columns(
        mesh, padded, factor, width=len(evals), source=source, transform=transform
    )


@on_mesh((0, None), 1)
def _lde_by_columns(
    peers: Peers, evals: F, factor: Any, width: int, source: Coset, transform: Transform
) -> F:
    extended = _evaluate(_stretched(_interpolate(evals, source, False), factor), transform)
    return jax.tree.map(lambda x: peers.exchanged(x, split=1, join=0)[:width], extended)


def split(coefficients: F, parts: int) -> F:
    """The H_j in H(x) = sum over j < parts of x**j H_j(x**parts).

    Args:
        coefficients: of H, with shape (..., m).
        parts: from 1 to 2**24.

    Returns:
        Shape (..., parts, n), where zeros pad n to a power of two, ready for `ntt`.

    Raises:
        ValueError: if `parts` is out of range.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> split(Goldilocks([1, 2, 3, 4, 5]), 3).to_numpy().tolist()
        [[1, 4], [2, 5], [3, 0]]
    """
    require_field("coefficients", coefficients)
    parts = static_int("parts", parts, 1, MAX_PARTS)
    n = 1 << max(ceil_div(coefficients.shape[-1], parts) - 1, 0).bit_length()
    return jax.tree.map(
        lambda x: pad_to(x, n * parts).reshape(*x.shape[:-1], n, parts).mT, coefficients
    )


@jit("source", "bit_reversed")
def _interpolate(evals: F, source: Coset, bit_reversed: bool) -> F:
    n, inverse = source.size, source.power(-1, source.size)
    transform = Transform(
        inverse._replace(offset=1), pow(n, -1, source.base.p), reversed_input=bit_reversed
    )
    coefficients = _evaluate(evals, transform)
    if source.offset == 1:
        return coefficients
    powers = inverse._replace(offset=1, omega=inverse.offset).points()
    return jax.tree.map(
        lambda x: source.base.multiply(x, jnp.broadcast_to(powers, x.shape)), coefficients
    )


@jit("transform")
def _evaluate(coefficients: F, transform: Transform) -> F:
    return jax.tree.map(functools.partial(_on_plane, transform=transform), coefficients)


@jit("transform")
def _on_plane(x: jax.Array, transform: Transform) -> jax.Array:
    if not ntt_gpu.applies(x, transform):
        return by_squares(x, transform)
    return choose(by_squares, ntt_gpu.by_passes, x, transform=transform)


def _stretched(coefficients: F, factor: FieldArray | None) -> F:
    """The coefficients of f(factor * x)."""
    if factor is None:
        return coefficients
    return coefficients * ascending_powers(factor, coefficients.shape[-1])
