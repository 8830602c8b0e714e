"""The matrix as its stored values, times a vector. Each sum has a fixed order."""

import functools
from operator import setitem
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, choose, stride, when
from jaxalg._bits import ceil_div
from jaxalg._types import Array, Integer
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import Runs
from jaxalg.sparse._symbolic.stored import Stored

LONGEST_FOR_A_LANE = 64


def _terms(analysis: Analysis, values: jax.Array, x: jax.Array, adjoint: bool) -> list[Array]:
    """Those of the values, and those of their mirror images. A general matrix has one kind."""
    stored = analysis._stored
    own = values * x.at[stored.columns].get(mode="clip")
    mirrored = values.conj() * x.at[stored.rows].get(mode="clip")
    if analysis.view == "general":
        return [None, mirrored] if adjoint else [own, None]
    return [own, jnp.where(stored.rows == stored.columns, 0, mirrored)]


def _joined(terms: list[Any]) -> jax.Array:
    like = jax.tree.leaves(terms)[0]
    return jnp.hstack([jnp.zeros_like(like) if x is None else x for x in terms])


def times(analysis: Analysis, values: jax.Array, x: jax.Array, adjoint: bool = False) -> jax.Array:
    """A x, or A* x."""
    return (
        analysis._stored.by_row.sum(_joined(_terms(analysis, values, x, adjoint))) if x.size else x
    )


def quick_times(analysis: Analysis, values: jax.Array, x: jax.Array, adjoint: bool) -> jax.Array:
    """`times` with no derivatives, several times faster."""
    if not x.size or not values.size:
        return jnp.zeros_like(x)
    return choose(_in_turn, _by_rows, analysis._stored, _terms(analysis, values, x, adjoint))


def _in_turn(stored: Stored, terms: list[Any]) -> jax.Array:
    def on_cpu(stored: Stored, terms: list[Any]) -> jax.Array:
        y = jnp.zeros_like(jax.tree.leaves(terms)[0], shape=len(stored.by_row.pointers) - 1)
        for places, own in zip((stored.rows, stored.columns), terms, strict=True):
            y = y if own is None else y.at[places].add(own)
        return y

    return lax.platform_dependent(
        stored, terms, cpu=on_cpu, default=lambda stored, terms: stored.by_row.sum(_joined(terms))
    )


def _by_rows(threads: Threads, stored: Stored, terms: list[Any]) -> jax.Array:
    add_up, x = functools.partial(_sum_runs, threads, stored.by_row), _joined(terms)
    return lax.complex(add_up(x.real), add_up(x.imag)) if jnp.iscomplexobj(x) else add_up(x)


def _sum_runs(threads: Threads, runs: Runs, x: jax.Array) -> jax.Array:
    """A lane takes each run, and then its whole warp takes each long one."""
    count = len(runs.pointers) - 1
    warps = ceil_div(count, threads.lanes)

    def sum_rows(warp: Warp, pointers: Ref, order: Ref, x: Ref, sums: Ref) -> None:
        def total(start: Integer, stop: Integer, step: int) -> jax.Array:
            return stride(
                start, stop, step, lambda k, own: own + x[order[k]], jnp.zeros((), x.dtype)
            )

        def one_each(group: jax.Array) -> None:
            def together(run: Any, own: jax.Array) -> jax.Array:
                wanted, start, stop = run
                whole = warp.sum(total(start + warp.lane, stop, warp.lanes))
                return jnp.where(row == wanted, whole, own)

            row = group * warp.lanes + warp.lane
            start, stop = (pointers[jnp.minimum(row + k, count)] for k in (0, 1))
            is_long = stop - start > LONGEST_FOR_A_LANE
            own = total(start, jnp.where(is_long, start, stop), 1)
            own = warp.each_lane(is_long, (row, start, stop), together, own)
            when(row < count, lambda: setitem(sums, row, own))

        warp.by_warps(0, warps, one_each)

    result = jax.ShapeDtypeStruct((count,), x.dtype)
    return threads.on_warps(warps, sum_rows, [runs.pointers, runs.order, x], [result])[0]
