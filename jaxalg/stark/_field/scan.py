"""Running sums and products along the last axis.

A row is cut into segments. One pass finds their totals, a short scan of those says where each
segment starts, and a second pass runs on from there.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads, choose, jit, loop, vary_like
from jaxalg._bits import ceil_div, round_up
from jaxalg.stark._field.extension import Field, Planes, times

Operation = Callable[[Planes, Planes, Field], Planes]
Combine = Callable[[Planes, Planes], Planes]

SEGMENTS = 2**16  # in all rows together, which is enough threads for a GPU
SECTOR = 32  # bytes of neighbours that a thread loads at once
SHORTEST = 16  # segment


@jit("operation", "field", "only_total")
def scan(a: Planes, operation: Operation, field: Field, only_total: bool = False) -> Planes:
    """With `plus` or `times`. Each result includes its own entry."""
    *batch, n = a[0].shape
    rows, identity = math.prod(batch), [int(operation is times), *[0] * (len(a) - 1)]
    sector = SECTOR // a[0].dtype.itemsize
    length = round_up(max(SHORTEST, ceil_div(n, max(SEGMENTS // max(rows, 1), 1))), sector)
    count = max(ceil_div(n, length), 1)

    def combine(x: Planes, y: Planes) -> Planes:
        return operation(x, y, field)

    def padded(planes: Planes, before: int, after: int) -> Planes:
        widths = (0, 0), (before, after)
        return tuple(
            jnp.pad(x, widths, constant_values=e) for x, e in zip(planes, identity, strict=True)
        )

    def run_from(starts: Planes) -> Planes:
        starts = tuple(x.ravel() for x in starts)
        return choose(_run, _run_by_threads, segments, starts, combine=combine)

    def double_the_reach(k: jax.Array, totals: Planes) -> Planes:
        """Hillis and Steele's scan."""
        earlier = padded(totals, count, 0)
        return combine(
            tuple(lax.dynamic_slice_in_dim(x, count - (1 << k), count, 1) for x in earlier), totals
        )

    segments = padded(tuple(x.reshape(rows, n) for x in a), 0, count * length - n)
    segments = tuple(x.reshape(rows * count, length) for x in segments)
    running = run_from(tuple(jnp.full((rows, count), e, a[0].dtype) for e in identity))
    totals = tuple(x[:, -1].reshape(rows, count) for x in running)
    if count > 1:
        totals = loop((count - 1).bit_length(), double_the_reach, totals)
        running = run_from(padded(tuple(x[:, :-1] for x in totals), 1, 0))
    if only_total:
        return tuple(x[:, -1].reshape(batch) for x in totals)
    return tuple(x.reshape(rows, count * length)[:, :n].reshape(*batch, n) for x in running)


def _run(segments: Planes, starts: Planes, combine: Combine) -> Planes:
    def step(before: Planes, x: Planes) -> tuple[Planes, Planes]:
        after = lax.optimization_barrier(combine(before, x))
        return after, after

    _, running = lax.scan(step, vary_like(starts, segments), tuple(x.T for x in segments))
    return tuple(x.T for x in running)


def _run_by_threads(threads: Threads, segments: Planes, starts: Planes, combine: Combine) -> Planes:
    (count, length), planes = segments[0].shape, len(segments)
    sector = SECTOR // segments[0].dtype.itemsize

    def field_scan(i: jax.Array, *refs: Ref) -> None:
        segments, starts, results = refs[:planes], refs[planes:-planes], refs[-planes:]

        def one_sector(k: jax.Array, before: Planes) -> Planes:
            running: list[Any] = [before]
            for x in zip(
                *(threads.load(x, (i, k * sector), sector) for x in segments), strict=True
            ):
                running.append(combine(running[-1], x))
            for ref, values in zip(results, zip(*running[1:], strict=True), strict=True):
                threads.store(ref, (i, k * sector), values)
            return running[-1]

        loop(length // sector, one_sector, tuple(x[i] for x in starts))

    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in segments]
    return tuple(threads.for_each(count, field_scan, [*segments, *starts], shapes))
