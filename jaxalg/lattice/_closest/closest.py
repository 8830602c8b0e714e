"""The k closest vectors, and the K-best decoder."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import SERIAL, Threads, Warp, choose, jit, stride, with_batch
from jaxalg._checks import static_int
from jaxalg._types import ArrayLike, Integer, Tree
from jaxalg._values import Record
from jaxalg.lattice._babai.step import Box
from jaxalg.lattice._babai.targets import (
    as_box,
    as_rows,
    checked_bounds,
    checked_vectors,
    is_usable,
)
from jaxalg.lattice._basis.prepared import Plain, PreparedBasis, checked_last
from jaxalg.lattice._closest.enumeration import Path, enumerate_vectors
from jaxalg.lattice._closest.frame import Frame, Scratch
from jaxalg.lattice._closest.k_best import Beam, keep_best
from jaxalg.lattice._closest.ranking import Ranking
from jaxalg.lattice._exact import differentiable_norm, with_derivative_of

MAX_VECTORS = 4096  # for each target
MAX_NODES = 10**8
LONG_SEARCH = 24  # rows, from which a second core repays a second compilation


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Closest(Record):
    """The result of `closest` and `beam`, for targets of shape (..., d). The closest comes first.

    Where there are fewer than k vectors, zeros with infinite norms follow them.

    Attributes:
        coefficients: int64[..., k, n], or those of the `last` rows. Equal norms go in their
            lexicographic order.
        vector: float64[..., k, d], `coefficients @ basis`, which is exact for an integer basis.
        squared_norm: float64[..., k], of `targets - vector`.
        ok: bool[...]. False if the search ran out of nodes, or met norms that float64 cannot order:
            the vectors are then the best that it found. Also false, with no vectors, for a bad
            basis, a target that is not finite or too large, and bounds that hold no integer.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> found = closest(prepare([[2]]), [0.5], k=3, bounds=(0, 1))
        >>> found.vector.tolist(), found.squared_norm.tolist(), bool(found.ok)
        ([[0.0], [2.0], [0.0]], [0.25, 2.25, inf], True)
    """

    coefficients: jax.Array
    vector: jax.Array
    squared_norm: jax.Array
    ok: jax.Array


def closest(
    prepared: PreparedBasis,
    targets: ArrayLike,
    k: int = 1,
    *,
    last: int | None = None,
    bounds: Any = None,
    max_nodes: int = MAX_NODES,
) -> Closest:
    """The k lattice vectors that are closest to each target.

    The time grows faster than exponentially with n, unless a target is much nearer to one vector
    than to all others. It is least for a reduced basis.

    Norms count as equal within a bound on their errors, which is about 2**-40 of their size for a
    reduced basis. `ok` is false if such norms could differ by 2**-16 of the least squared
    Gram-Schmidt length, or by 1/2 for an integer basis with the usual norm. `beam` does the same,
    and where it must cut between equal partial norms, rounding decides alike on all devices.

    Args:
        prepared: from `prepare`, for a basis of shape (n, d).
        targets: integers or floats of shape (..., d).
        k: how many vectors, at most 4096.
        last: searches only the coefficients of the last so many rows, as `babai` does. Norms are
            then those of projections on their Gram-Schmidt vectors. That is partial fixing.
        bounds: (low, high) for the coefficients, each None or broadcast to (..., n).
        max_nodes: about how many values of coefficients to try for a target, before `ok` is false.
            The default takes some seconds.

    Returns:
        For each target, the vectors in order, with their coefficients and squared distances.

    Raises:
        ValueError: as `babai` does, or if `k` or `max_nodes` is out of range.

    Examples:
        >>> from jaxalg.lattice import babai, prepare
        >>> prepared = prepare([[4, 0], [2, 1]])
        >>> babai(prepared, [2, 0.25]).vector.tolist()
        [0.0, 0.0]
        >>> closest(prepared, [2, 0.25], k=2).vector.tolist()
        [[2.0, 1.0], [2.0, -1.0]]

    References:
        C. P. Schnorr and M. Euchner, Lattice basis reduction: improved practical algorithms and
        solving subset sum problems, Mathematical Programming 66 (1994).
    """
    budget = np.int64(min(static_int("max_nodes", max_nodes, 1), 2**62))
    k = static_int("k", k, 1, MAX_VECTORS)
    last = checked_last(prepared, last)
    return _search(prepared, *_checked(prepared, targets, bounds, last), budget, k, last)


def beam(prepared: PreparedBasis, targets: ArrayLike, width: int, *, bounds: Any = None) -> Closest:
    """The K-best decoder, which keeps the least partial norms from the last row to the first.

    Its time is the same for all targets. Width 1 is Babai's algorithm away from ties, and a wider
    beam finds the closest vector more often.

    Args:
        prepared: from `prepare`, for a basis of shape (n, d).
        targets: integers or floats of shape (..., d).
        width: how many vectors to keep, at most 4096.
        bounds: as for `closest`.

    Returns:
        For each target, the `width` vectors that the beam ends with.

    Raises:
        ValueError: as `babai` does, or if `width` is out of range.

    Examples:
        >>> from jaxalg.lattice import prepare
        >>> beam(prepare([[4, 0], [2, 1]]), [2, 0.25], 2).vector.tolist()
        [[2.0, 1.0], [0.0, 0.0]]

    References:
        Z. Guo and P. Nilsson, Algorithm and implementation of the K-best sphere decoding for MIMO
        detection, IEEE Journal on Selected Areas in Communications 24 (2006).
    """
    width = static_int("width", width, 1, MAX_VECTORS)
    return _search(prepared, *_checked(prepared, targets, bounds), None, width, None)


def _checked(
    prepared: PreparedBasis, targets: ArrayLike, bounds: Any, last: int | None = None
) -> tuple[Any, Box | None]:
    n = checked_last(prepared, last) or prepared.shape[0]
    array = checked_vectors("targets", targets, prepared.shape[1])
    return array, checked_bounds(bounds, (*array.shape[:-1], n))


@jit("k", "last")
def _search(
    p: PreparedBasis,
    targets: ArrayLike,
    bounds: Box | None,
    budget: Integer,
    k: int,
    last: int | None,
) -> Closest:
    """Enumerate within a budget, or without one take a beam."""
    batch, rows, plain = targets.shape[:-1], as_rows(targets), p._plain(last)
    box = as_box(bounds, (*batch, len(plain.basis)))
    inputs = plain, rows, box, is_usable(p, rows, box).astype(jnp.int32), budget
    integral = p._is_integral and p._metric is None and not last
    kernel = functools.partial(_kernel, k=k, integral=integral, is_partial=bool(last))
    c, vector, norm, ok = choose(
        functools.partial(_in_halves, kernel), kernel, *lax.stop_gradient(inputs)
    )

    norm = lax.cummax(norm, axis=1)  # within a tie, rounding may have upset their order
    vector = with_derivative_of(vector, c.astype(float) @ plain.basis)
    frame = plain.projection * plain.lengths[None] if last else plain.metric
    norm = differentiable_norm(norm, rows[:, None] - vector, frame)
    return with_batch(batch, Closest(c, vector, norm, ok != 0))


def _in_halves(kernel: Callable[..., Any], basis: Plain, *arrays: Any) -> Any:
    """A CPU runs each loop on one core, but two loops at once."""
    *per_target, budget = arrays
    count = len(per_target[0])
    if len(basis.basis) < LONG_SEARCH or count < 2:
        return kernel(SERIAL, basis, *arrays)

    def solve(part: slice) -> Any:
        own = jax.tree.map(lambda x: x[part] if len(x) == count else x, per_target)
        return kernel(SERIAL, basis, *own, budget)

    halves = solve(slice(count // 2)), solve(slice(count // 2, count))
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *halves)


def _kernel(
    threads: Threads,
    basis: Plain,
    targets: jax.Array,
    box: Box | None,
    usable: jax.Array,
    budget: jax.Array | None,
    *,
    k: int,
    integral: bool,
    is_partial: bool,
) -> Any:
    (n, d), count = basis.basis.shape, len(targets)
    search: Callable[..., Any] = keep_best if budget is None else enumerate_vectors

    def body(i: jax.Array, warp: Warp, inputs: Tree, outputs: Tree, scratch: Tree) -> None:
        (basis, targets, box, usable, budget), (work, best, own) = inputs, scratch
        box = Box(*(x.at[i if x.shape[0] > 1 else 0] for x in box)) if box else None
        frame = Frame(warp, threads.arithmetic, basis, targets.at[i], box, work, is_partial)

        def solve(*_: object) -> tuple[jax.Array, jax.Array]:
            errors = frame.errors()
            found, ended = search(frame, errors, best, own, None if budget is None else budget[0])
            return found, jnp.int32(ended & best.is_decided(errors, integral) & (found > 0))

        best.clear(frame)
        is_near = jnp.int32(frame.come_near()) & usable[i]
        found, ok = stride(0, is_near, 1, solve, (jnp.int32(0), jnp.int32(0)))
        exact = frame.put(best.offset, found, [x.at[i] for x in outputs[:-1]])
        outputs[-1][i] = ok & jnp.int32(exact)

    body.__name__ = "beam" if budget is None else "closest"
    inputs = basis, targets, box, usable, None if budget is None else budget[None]
    shapes = ((count, k, n), jnp.int64), ((count, k, d), float), ((count, k), float)
    outputs = tuple(jax.ShapeDtypeStruct(*x) for x in (*shapes, ((count,), jnp.int32)))
    own = Beam.shapes(k, threads.lanes) if budget is None else Path.shapes(n)
    scratch = Scratch.shapes(n, d, box is not None), Ranking.shapes(k, n), own
    return threads.for_each_on_warp(count, body, inputs, outputs, scratch)
