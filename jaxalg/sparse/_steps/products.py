"""The matrix as its stored values, times a vector. Each sum has a fixed order."""

import functools
from operator import setitem
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, choose, stride, when
from jaxalg._bits import ceil_div
from jaxalg._types import Array
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._scalars.arithmetic import select, zero
from jaxalg.sparse._scalars.complex import ComplexRef, from_pairs, to_pairs
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.stored import Stored

LONGEST_FOR_A_LANE = 64
UNROLL = 4  # of terms whose reads wait for memory together


def _terms(
    view: str, adjoint: bool, stored: Stored, values: jax.Array, x: jax.Array
) -> list[Array]:
    """Those of the values, and those of their mirror images. A general matrix has one kind."""
    own = values * x.at[stored.columns].get(mode="clip")
    mirrored = values.conj() * x.at[stored.rows].get(mode="clip")
    if view == "general":
        return [None, mirrored] if adjoint else [own, None]
    return [own, jnp.where(stored.rows == stored.columns, 0, mirrored)]


def _joined(terms: list[Any]) -> jax.Array:
    like = jax.tree.leaves(terms)[0]
    return jnp.hstack([jnp.zeros_like(like) if x is None else x for x in terms])


def times(analysis: Analysis, values: jax.Array, x: jax.Array, adjoint: bool = False) -> jax.Array:
    """A x, or A* x."""
    if not x.size:
        return x
    stored = analysis._stored
    return stored.by_row.sum(_joined(_terms(analysis.view, adjoint, stored, values, x)))


def quick_times(analysis: Analysis, values: jax.Array, x: jax.Array, adjoint: bool) -> jax.Array:
    """`times` with no derivatives, several times faster."""
    if not x.size or not values.size:
        return jnp.zeros_like(x)
    in_turn, by_rows = (functools.partial(f, analysis.view, adjoint) for f in (_in_turn, _by_rows))
    return choose(in_turn, by_rows, analysis._stored, values, x)


def _in_turn(view: str, adjoint: bool, stored: Stored, *operands: jax.Array) -> jax.Array:
    def on_cpu(stored: Stored, terms: list[Any]) -> jax.Array:
        y = jnp.zeros_like(jax.tree.leaves(terms)[0], shape=len(stored.by_row.pointers) - 1)
        for places, own in zip((stored.rows, stored.columns), terms, strict=True):
            y = y if own is None else y.at[places].add(own)
        return y

    return lax.platform_dependent(
        stored,
        _terms(view, adjoint, stored, *operands),
        cpu=on_cpu,
        default=lambda stored, terms: stored.by_row.sum(_joined(terms)),
    )


def _by_rows(
    view: str, adjoint: bool, threads: Threads, stored: Stored, values: jax.Array, x: jax.Array
) -> jax.Array:
    """A lane takes each row, and then its whole warp takes each long one."""
    n, count = len(x), len(values)
    warps = ceil_div(n, threads.lanes)

    def sum_rows(warp: Warp, pointers: Ref, order: Ref, *refs: Ref) -> None:
        rows, columns, *numbers = refs
        values, x, sums = (ComplexRef(ref) if ref.ndim == 2 else ref for ref in numbers)

        def term(k: jax.Array, stop: jax.Array) -> Scalar:
            item = order[jnp.minimum(k, stop - 1)]
            is_mirrored, is_wanted = item >= count, k < stop
            if view == "general":
                is_wanted &= is_mirrored == adjoint
            own = select(is_wanted, select(is_mirrored, item - count, item), 0 * k)
            value = select(is_mirrored, values[own].conj(), values[own])
            place = jnp.minimum(select(is_mirrored, rows[own], columns[own]), n - 1)
            return select(is_wanted, value * x[place], zero(x))

        def total(start: jax.Array, stop: jax.Array, step: int) -> Scalar:
            def add_several(first: jax.Array, own: Scalar) -> Scalar:
                return sum([term(first + step * k, stop) for k in range(UNROLL)], own)

            return stride(start, stop, UNROLL * step, add_several, zero(x))

        def one_each(group: jax.Array) -> None:
            def together(run: Any, own: Scalar) -> Scalar:
                wanted, start, stop = run
                whole = jax.tree.map(warp.sum, total(start + warp.lane, stop, warp.lanes))
                return select(row == wanted, whole, own)

            row = group * warp.lanes + warp.lane
            start, stop = (pointers[jnp.minimum(row + k, n)] for k in (0, 1))
            is_long = stop - start > LONGEST_FOR_A_LANE
            own = total(start, jnp.where(is_long, start, stop), 1)
            own = warp.each_lane(is_long, (row, start, stop), together, own)
            when(row < n, lambda: setitem(sums, row, own))

        warp.by_warps(0, warps, one_each)

    runs, (values, x) = stored.by_row, map(to_pairs, (values, x))
    inputs = [runs.pointers, runs.order, stored.rows, stored.columns, values, x]
    result = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return from_pairs(threads.on_warps(warps, sum_rows, inputs, [result])[0])
