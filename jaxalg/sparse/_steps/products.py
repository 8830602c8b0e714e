"""The matrix as its stored values, times a vector. Each sum has a fixed order."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, Warp, choose, stride, when
from jaxalg._bits import ceil_div
from jaxalg._types import Array
from jaxalg.sparse._scalars.arithmetic import select
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import Runs
from jaxalg.sparse._symbolic.stored import Stored

LONGEST_FOR_A_LANE = 64
UNROLL = 4  # of terms whose reads wait for memory together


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


def times_and_sizes(
    analysis: Analysis, values: jax.Array, x: jax.Array, adjoint: bool
) -> tuple[jax.Array, jax.Array]:
    """`times` with no derivatives, several times faster, and the sizes of its terms added up."""
    if not x.size or not values.size:
        return jnp.zeros_like(x), jnp.zeros_like(x.real)
    return choose(_in_turn, _by_rows, analysis._stored, _terms(analysis, values, x, adjoint))


def _in_turn(stored: Stored, terms: list[Any]) -> tuple[jax.Array, jax.Array]:
    def on_cpu(stored: Stored, terms: list[Any]) -> jax.Array:
        y = jnp.zeros_like(jax.tree.leaves(terms)[0], shape=len(stored.by_row.pointers) - 1)
        for places, own in zip((stored.rows, stored.columns), terms, strict=True):
            y = y if own is None else y.at[places].add(own)
        return y

    def add_up(terms: list[Any]) -> jax.Array:
        return lax.platform_dependent(
            stored, terms, cpu=on_cpu, default=lambda stored, x: stored.by_row.sum(_joined(x))
        )

    return add_up(terms), add_up(jax.tree.map(abs, terms))


def _by_rows(threads: Threads, stored: Stored, terms: list[Any]) -> tuple[jax.Array, jax.Array]:
    x = jnp.hstack(jax.tree.leaves(terms))
    first = len(x) if terms[0] is None else 0
    if jnp.iscomplexobj(x):
        parts = _sum_runs(threads, stored.by_row, first, jnp.stack([x.real, x.imag, abs(x)], 1))
        return lax.complex(*parts[:2]), parts[2]
    sums, sizes = _sum_runs(threads, stored.by_row, first, jnp.stack([x, abs(x)], 1))
    return sums, sizes


def _sum_runs(threads: Threads, runs: Runs, first: int, x: jax.Array) -> Sequence[jax.Array]:
    """For each column of x, whose rows are the items from `first` on. The others are zero.

    A lane takes each run, and then its whole warp takes each long one.
    """
    count, (items, width) = len(runs.pointers) - 1, x.shape
    warps = ceil_div(count, threads.lanes)

    def sum_rows(warp: Warp, pointers: Ref, order: Ref, x: Ref, *sums: Ref) -> None:
        def term(k: jax.Array, stop: jax.Array) -> list[jax.Array]:
            item = order[jnp.minimum(k, stop - 1)] - first
            is_wanted = (k < stop) & (item >= 0) & (item < items)
            parts = threads.load(x, (jnp.where(is_wanted, item, 0), 0), width)
            return [jnp.where(is_wanted, part, 0) for part in parts]

        def total(start: jax.Array, stop: jax.Array, step: int) -> list[jax.Array]:
            def add_several(k: jax.Array, own: list[jax.Array]) -> list[jax.Array]:
                terms = [term(k + step * turn, stop) for turn in range(UNROLL)]
                return [sum(rest, x) for x, *rest in zip(own, *terms, strict=True)]

            return stride(start, stop, UNROLL * step, add_several, [jnp.zeros((), x.dtype)] * width)

        def one_each(group: jax.Array) -> None:
            def together(run: Any, own: list[jax.Array]) -> list[jax.Array]:
                wanted, start, stop = run
                whole = list(map(warp.sum, total(start + warp.lane, stop, warp.lanes)))
                return select(row == wanted, whole, own)

            def write() -> None:
                for ref, x in zip(sums, own, strict=True):
                    ref[row] = x

            row = group * warp.lanes + warp.lane
            start, stop = (pointers[jnp.minimum(row + k, count)] for k in (0, 1))
            is_long = stop - start > LONGEST_FOR_A_LANE
            own = total(start, jnp.where(is_long, start, stop), 1)
            own = warp.each_lane(is_long, (row, start, stop), together, own)
            when(row < count, write)

        warp.by_warps(0, warps, one_each)

    results = [jax.ShapeDtypeStruct((count,), x.dtype)] * width
    return threads.on_warps(warps, sum_rows, [runs.pointers, runs.order, x], results)
