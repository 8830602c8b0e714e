"""Ordered statistics decoding."""

import dataclasses
import functools
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit
from jaxalg._checks import broadcast_batches, integers, reals, static_int
from jaxalg._types import Array, ArrayLike, MatrixLike
from jaxalg._values import Record
from jaxalg.codes._elimination import MAX_CHECKS, MAX_SWEEP, solve_in_order
from jaxalg.codes._matrices import Columns, as_checks, columns_of
from jaxalg.codes._shots import as_syndromes, over_shots

WIDEST_SPAN = 100  # bits either way: no sum overflows, and none is subnormal, where devices differ
MOST_OFF_CENTRE = 60


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Correction(Record):
    """The result of `osd`.

    Attributes:
        error: uint8[..., n], which has the syndrome, or is zero if no error has.
        ok: bool[...], whether one was found.

    Examples:
        >>> osd([[1, 1], [1, 1]], [[1, 1], [1, 0]], order=[0, 1]).ok.tolist()
        [True, False]
    """

    error: jax.Array
    ok: jax.Array


def osd(
    h: MatrixLike,
    syndromes: ArrayLike,
    order: ArrayLike,
    *,
    costs: ArrayLike = None,
    sweep: int = 0,
) -> Correction:
    """The error with each syndrome that lies on the first independent columns of an order.

    That is OSD-0. With a sweep it is OSD-CS, the first error of least cost among: that one; the one
    with each other column set, in order; and that with each pair of the first `sweep` others.

    Args:
        h: the check matrix, of shape (m, n).
        syndromes: shape (..., m).
        order: shape (..., n), each a permutation of the columns with the likeliest error first. On
            a device it may leave columns out, which are then not used.
        costs: of an error in each column, none negative, of shape (..., n). By default they are 1.
            They may have any scale, and are added with the precision of float32. On a device,
            one that is negative or NaN makes a sweep not `ok`.
        sweep: up to 4096.

    Returns:
        The errors, and whether there are any. Batch axes broadcast.

    Raises:
        ValueError: if the shapes do not fit, or an order or a cost on the host is none.

    Examples:
        >>> h = [[1, 0, 1], [0, 1, 1]]
        >>> [osd(h, [1, 1], [0, 1, 2], sweep=sweep).error.tolist() for sweep in (0, 1)]
        [[1, 1, 0], [0, 0, 1]]

    References:
        J. Roffe, D. R. White, S. Burton and E. Campbell, Decoding across the quantum low-density
        parity-check code landscape, Physical Review Research 2 (2020).
    """
    sweep, h = static_int("sweep", sweep, 0, MAX_SWEEP), as_checks(h, MAX_CHECKS)
    m, n = h.shape
    syndromes, order = as_syndromes(syndromes, m), integers("order", order)
    costs = np.ones(n) if costs is None else reals("costs", costs, finite=False)
    for name, x in ("order", order), ("costs", costs):
        if x.shape[-1:] != (n,):
            raise ValueError(f"{name} must have shape (..., {n}), not {x.shape}")
    if isinstance(order, np.ndarray):
        _check_permutations(order.reshape(-1, max(n, 1)))
        order = order.astype(np.int32, copy=False)
    if isinstance(costs, np.ndarray):
        if (costs < 0).any():
            raise ValueError("costs must not be negative: for a prior p, take log(1 / p)")
        costs = _in_float32(np, costs)
    batch = broadcast_batches(
        syndromes=syndromes.shape[:-1], order=order.shape[:-1], costs=costs.shape[:-1]
    )
    return _osd(columns_of(h), syndromes, order, costs, batch, sweep)


def _check_permutations(orders: np.ndarray) -> None:
    n, seen = orders.shape[1], np.zeros(orders.shape, bool)
    if orders.dtype != bool and orders.min(initial=0) >= 0 and orders.max(initial=0) < n:
        np.put_along_axis(seen, orders, True, axis=1)
    if not seen.all():
        raise ValueError(f"each order must hold each column from 0 to {n - 1} once: see argsort")


def _in_float32(xp: ModuleType, costs: ArrayLike) -> Any:
    """Each row times a power of two, which changes no comparison, so that it fits.

    A row that spans more than float32 does keeps those around its cost that is nearest to 1. Far
    above those, all count as equally dear, and far below as free.
    """
    is_regular = (costs >= xp.finfo(costs.dtype).tiny) & (costs < xp.inf)
    fractions, exponents = xp.frexp(xp.where(is_regular, costs, 1))

    def least(keys: Array) -> Any:
        return xp.where(is_regular, keys, 2**12).min(axis=-1, keepdims=True, initial=2**12)

    middle, distance = (least(exponents) - least(-exponents)) // 2, least(abs(exponents))
    nearest = least(xp.where(abs(exponents) == distance, exponents, 2**12))
    exponents -= xp.clip(middle, nearest - MOST_OFF_CENTRE, nearest + MOST_OFF_CENTRE)
    biased = xp.clip(exponents, -WIDEST_SPAN, WIDEST_SPAN).astype(xp.int32) + 127
    scaled = fractions.astype(xp.float32) * (biased << 23).view(xp.float32)
    scaled = xp.where(exponents > WIDEST_SPAN, xp.float32(2.0**WIDEST_SPAN), scaled)
    others = xp.where(costs == xp.inf, xp.float32(xp.inf), xp.float32(0))
    return xp.where(is_regular & (exponents >= -WIDEST_SPAN), scaled, others)


@jit("batch", "sweep")
def _osd(
    columns: Columns,
    syndromes: ArrayLike,
    order: ArrayLike,
    costs: ArrayLike,
    batch: tuple[int, ...],
    sweep: int,
) -> Correction:
    size = columns.length + syndromes.shape[-1]
    f = functools.partial(_one_chunk, sweep=sweep)
    return over_shots(f, 4 * size, batch, columns, syndromes, order, lax.stop_gradient(costs))


def _one_chunk(
    columns: Columns, syndromes: ArrayLike, order: ArrayLike, costs: ArrayLike, sweep: int
) -> Correction:
    shots = len(syndromes)
    nothing = jnp.zeros((shots, columns.length), jnp.uint8), jnp.zeros(shots, jnp.int32)
    is_valid = (costs >= 0).all(axis=1) | (sweep == 0)
    costs = _in_float32(jnp, costs if costs.dtype == jnp.float64 else costs.astype(jnp.float32))
    error, ok = solve_in_order(columns, syndromes, order.astype(jnp.int32), costs, nothing, sweep)
    return Correction(jnp.where(is_valid[:, None], error, 0), (ok == 1) & is_valid)
