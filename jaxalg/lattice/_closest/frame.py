"""What both searches do with a target before and after their own work.

They search for small *offsets* from a lattice vector near the target, where floats are accurate.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Arithmetic, Ref, Warp, divide, loop
from jaxalg._types import Tree
from jaxalg.lattice._babai.step import Box
from jaxalg.lattice._babai.ties.in_order import round_on_warp
from jaxalg.lattice._basis.prepared import Plain
from jaxalg.lattice._doubled import dot, largest_term
from jaxalg.lattice._exact import LARGEST, flushed, greater, lesser, times

SMALL_STEP = 2.0**16  # a pass with a larger coefficient is rough, and is followed by another
MOST_PASSES = 8


class Scratch(NamedTuple):
    """A warp's scratch."""

    origin: Ref  # [n]: the coefficients of the near vector
    residual: Ref  # [d]: what that leaves of the target
    y: Ref  # [n]: the coordinates of the residual
    weights: Ref  # [n]: the squared lengths of the Gram-Schmidt vectors
    room: Ref  # a `Box` of [n] for the offsets, or None
    spare: Ref  # [2, n]

    @staticmethod
    def shapes(n: int, d: int, bounded: bool) -> "Scratch":
        row, column, spare = (jax.ShapeDtypeStruct(x, float) for x in ((d,), (n,), (2, n)))
        return Scratch(column, row, column, column, Box(column, column) if bounded else None, spare)


class Errors(NamedTuple):
    """A residual's length errs by at most `fixed`, plus `per_offset` times its largest offset."""

    fixed: jax.Array
    per_offset: jax.Array
    least_weight: jax.Array


class Frame(NamedTuple):
    """One target, as its warp sees it. The arrays are refs."""

    warp: Warp
    arithmetic: Arithmetic
    basis: Plain
    target: Ref
    box: Box | None
    work: Scratch
    is_partial: bool  # whether the basis is only some last rows, and norms are of projections

    @property
    def n(self) -> int:
        return self.basis.basis.shape[0]

    @property
    def d(self) -> int:
        return self.basis.basis.shape[1]

    @property
    def rounding(self) -> float:
        """The relative error of the longest sum, with room for that of its factors."""
        return (self.n + self.d + 16) * 2.0**-53

    def room(self, j: jax.Array) -> Box | None:
        return Box(*(side[j] for side in self.work.room)) if self.box else None

    def come_near(self) -> jax.Array:
        """Move the origin to about Babai's vector. Says whether it stayed in range."""
        warp, work, n = self.warp, self.work, self.n
        step = work.spare.at[0]

        def start(j: jax.Array) -> None:
            work.weights[j] = times(self.basis.lengths[j], self.basis.lengths[j])
            self._move_origin(j, jnp.float64(0))

        def copy_target(k: jax.Array) -> None:
            work.residual[k] = flushed(self.target[k])

        def subtract_origin(k: jax.Array) -> None:
            def factors(i: jax.Array) -> tuple[jax.Array, jax.Array]:
                return -work.origin[i], flushed(self.basis.basis[i, k])

            work.residual[k] = dot(self.arithmetic, n, factors, flushed(self.target[k])).high

        def project(j: jax.Array) -> None:
            def add(k: jax.Array, y: jax.Array) -> jax.Array:
                return y + times(work.residual[k], self.basis.projection[k, j])

            work.y[j] = loop(self.d, add, jnp.float64(0))

        def one_pass(passes: jax.Array) -> jax.Array:
            round_on_warp(warp, self.basis.mu, lambda j: work.y[j], self.room, step)
            warp.share(n, lambda j: self._move_origin(j, work.origin[j] + step[j]))
            warp.share(self.d, subtract_origin)
            warp.share(n, project)
            is_near = warp.all(n, lambda j: jnp.abs(step[j]) < SMALL_STEP)
            return jnp.where(is_near, MOST_PASSES, passes + 1)

        warp.share(n, start)
        warp.share(self.d, copy_target)
        warp.share(n, project)
        lax.while_loop(lambda passes: passes < MOST_PASSES, one_pass, jnp.int32(0))
        return warp.all(n * self.d, lambda place: self._is_in_range(*divide(place, self.d)))

    def _is_in_range(self, i: jax.Array, k: jax.Array) -> jax.Array:
        c, entry = jnp.abs(self.work.origin[i]), jnp.abs(self.basis.basis[i, k])
        return (c < LARGEST) & (c * entry < largest_term(self.n))

    def _move_origin(self, j: jax.Array, c: jax.Array) -> None:
        self.work.origin[j] = c
        for room, side in zip(self.work.room or (), self.box or (), strict=True):
            room[j] = side[j] - c

    def errors(self) -> Errors:
        """Coordinate j is a sum of n + d products, whose factors from the basis were rounded too.

        Their sizes add up to at most the largest entry of the residual times the 1-norm of column j
        of the projection, plus the largest offset times that of mu. Weighted, the errors of the
        coordinates make a vector, whose length bounds the error of the residual's.
        """
        work, zero = self.work, jnp.float64(0)

        def weigh_columns(j: jax.Array) -> None:
            for row, matrix in enumerate((self.basis.projection, self.basis.mu)):
                norm = _one_norm(matrix, j)
                work.spare[row, j] = times(times(norm, norm), work.weights[j])

        def length(row: int) -> jax.Array:
            total = loop(self.n, lambda j, x: x + work.spare[row, j], zero)
            return times(self.arithmetic.sqrt(total), self.rounding)

        self.warp.share(self.n, weigh_columns)
        size = loop(self.d, lambda k, x: greater(x, jnp.abs(work.residual[k])), zero)
        least = loop(self.n, lambda j, x: lesser(x, work.weights[j]), work.weights[0])
        return Errors(times(size, length(0)), length(1), least)

    def put(self, offset: Any, found: jax.Array, outputs: Tree) -> jax.Array:
        """Write the vectors of `offset(rank, j)`, padded from `found` on. Says if they fit."""
        warp, n, d, (coefficients, vectors, norms) = self.warp, self.n, self.d, outputs
        (count,) = norms.shape

        def coefficient(rank: jax.Array, j: jax.Array) -> jax.Array:
            return self.work.origin[j] + offset(rank, j)

        def put_coefficient(place: jax.Array) -> jax.Array:
            rank, j = divide(place, n)
            c = jnp.where(rank < found, coefficient(rank, j), 0.0)
            coefficients[rank, j] = jnp.where(jnp.abs(c) < LARGEST, c, 0.0).astype(jnp.int64)
            return jnp.abs(c) < LARGEST

        def put_entry(place: jax.Array) -> jax.Array:
            def factors(i: jax.Array) -> tuple[jax.Array, jax.Array]:
                return coefficient(rank, i), flushed(self.basis.basis[i, k])

            rank, k = divide(place, d)
            vectors[rank, k] = x = dot(self.arithmetic, jnp.where(rank < found, n, 0), factors).high
            return jnp.abs(x) < 2 * LARGEST

        def put_norm(rank: jax.Array) -> None:
            norm = self._squared_length(lambda k: flushed(self.target[k] - vectors[rank, k]))
            norms[rank] = jnp.where(rank < found, norm, jnp.inf)

        exact = warp.all(count * n, put_coefficient) & warp.all(count * d, put_entry)
        warp.share(count, put_norm)
        return exact

    def _squared_length(self, entry: Any) -> jax.Array:
        """From the last term down, as `babai` adds them."""
        metric, d = self.basis.metric, self.d

        def add(step: jax.Array, total: jax.Array) -> jax.Array:
            k = d - 1 - step
            if metric is None:
                x = entry(k)
            else:  # which is lower triangular
                x = dot(self.arithmetic, d - k, lambda m: (entry(k + m), metric[k + m, k])).high
            return total + times(x, x)

        def add_projected(step: jax.Array, total: jax.Array) -> jax.Array:
            j = self.n - 1 - step
            y = dot(self.arithmetic, d, lambda k: (entry(k), self.basis.projection[k, j])).high
            return total + times(times(y, y), self.work.weights[j])

        if self.is_partial:
            return loop(self.n, add_projected, jnp.float64(0))
        return loop(d, add, jnp.float64(0))


def _one_norm(matrix: Ref, column: jax.Array) -> jax.Array:
    return loop(matrix.shape[0], lambda i, x: x + jnp.abs(matrix[i, column]), jnp.float64(0))
