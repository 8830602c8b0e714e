"""Evaluation of a polynomial from its values on a coset."""

import functools
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import choose, jit, loop
from jaxalg._checks import static_int
from jaxalg.stark import _barycentric_gpu
from jaxalg.stark._arithmetic import P, Planes, add, multiply, times_w, total
from jaxalg.stark._field import Ext3, FieldArray, Goldilocks, from_planes, planes_of

TWO_ADICITY = 32
ROOT_OF_UNITY = 1753635133440165772  # of order 2**32
CHUNK = 2**17  # values that the portable sums take at a time, so that they stay in cache


def barycentric(
    evals: Goldilocks | Ext3, z: Any, offset: int = 3, stride: int = 1
) -> Goldilocks | Ext3:
    """f(z), for each f of degree under n with f(offset * omega**i) = evals[..., i * stride].

    With x_i = offset * omega**i, where omega is the n-th root of unity,

        f(z) = (z**n - offset**n) / (n offset**n) * sum of f(x_i) x_i / (z - x_i).

    It is right for every z, also on the coset.

    Args:
        evals: shape (..., n * stride), where n is a power of two, at most 2**32.
        z: one point: an `Ext3`, a `Goldilocks` or an integer. Use `vmap` for several.
        offset: the coset's nonzero offset, known at trace time.
        stride: reads a low-degree extension of that blowup in place.

    Returns:
        Shape (...), in the base field if `evals` and `z` both are.

    >>> barycentric(Goldilocks([3, -3]), 42)  # f(x) = x, on {3, -3}
    Goldilocks(42)
    """
    if not isinstance(evals, FieldArray):
        raise TypeError(
            f"evals must be a Goldilocks or an Ext3, not {type(evals).__name__}: wrap it in one"
        )
    point = from_planes(planes_of("z", z))
    if point.shape:
        raise ValueError(
            f"z must be one point, not of shape {point.shape}: write an extension point as "
            "Ext3([a0, a1, a2]), and use vmap for several"
        )
    offset, stride = static_int("offset", offset, None) % P, static_int("stride", stride, 1)
    if offset == 0:
        raise ValueError("offset must not be zero modulo p: use 1 for the subgroup itself")
    if not evals.shape:
        raise ValueError("evals needs an axis of values: give it shape (..., n * stride)")
    n, extra = divmod(evals.shape[-1], stride)
    if extra or n.bit_count() != 1 or n > 2**TWO_ADICITY:
        raise ValueError(
            f"the last axis of evals must be stride = {stride} times a power of two up to "
            f"2**{TWO_ADICITY}, not {evals.shape[-1]}"
        )
    return _barycentric(evals, point, offset, stride)


@jit("offset", "stride")
def _barycentric(evals: FieldArray, z: FieldArray, offset: int, stride: int) -> Goldilocks | Ext3:
    weights = planes_of("weights", _lagrange_weights(evals.shape[-1] // stride, z, offset))
    sums = [
        from_planes(_weighted_sums(plane, weights, stride)) for plane in planes_of("evals", evals)
    ]
    if len(sums) == 1:
        return sums[0]
    return functools.reduce(
        lambda high, low: from_planes(times_w(planes_of("sum", Ext3(high)))) + low, sums[::-1]
    )


def _powers(first: int, ratio: int, count: int) -> np.ndarray:
    powers = itertools.accumulate(range(count - 1), lambda x, _: x * ratio % P, initial=first)
    return np.fromiter(powers, np.uint64)


def _coset(n: int, offset: int) -> Goldilocks | Ext3:
    """offset * omega**i, from two tables of about sqrt(n) entries."""
    omega, inner = pow(ROOT_OF_UNITY, 2**TWO_ADICITY // n, P), 1 << n.bit_length() // 2
    tables = (
        _powers(offset, pow(omega, inner, P), n // inner)[:, None],
        _powers(1, omega, inner)[None],
    )
    # The barrier keeps XLA from folding the whole coset into a constant.
    return from_planes((multiply(*jax.lax.optimization_barrier(tables)).ravel(),))


def _lagrange_weights(n: int, z: FieldArray, offset: int) -> Goldilocks | Ext3:
    x, shift = _coset(n, offset), pow(offset, n, P)
    scale = (z**n - shift) * pow(n * shift, -1, P)
    # On the coset the scale is zero, which leaves one weight to set.
    return (z - x).inverse() * x * scale + (x == z)


def _weighted_sums(values: jax.Array, weights: Planes, stride: int) -> Planes:
    """The sum over i of values[..., i * stride] * weights[i]."""

    portable = functools.partial(_sums_by_chunks, stride=stride)
    return choose(
        portable, functools.partial(_barycentric_gpu.weighted_sums, stride=stride), values, weights
    )


def _sums_by_chunks(values: jax.Array, weights: Planes, *, stride: int) -> Planes:
    n, batch = weights[0].size, values.shape[:-1]
    points = min(n, max(CHUNK >> math.prod(batch).bit_length(), 1))

    def add_chunk(chunk: jax.Array, sums: Planes) -> Planes:
        xs = values.reshape(*batch, n // points, points, stride)[..., chunk, :, 0]
        ws = (jnp.broadcast_to(w.reshape(-1, points)[chunk], xs.shape) for w in weights)
        return tuple(add(s, multiply(xs, w)) for s, w in zip(sums, ws, strict=True))

    zeros = (jnp.zeros_like(values, shape=(*batch, points)),) * len(weights)
    return tuple(map(total, loop(n // points, add_chunk, zeros)))
