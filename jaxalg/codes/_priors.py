"""Priors as log ratios, log((1 - p) / p), in integers that are the same on every device."""

import contextlib
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import eager, jit, outside_tracing
from jaxalg._checks import is_concrete, reals
from jaxalg._types import Array, ArrayLike

BITS = 12  # after the point, in a ratio
NAT = 2**BITS
CERTAIN = 2**29  # the ratio of a prior of 0. All others are under 2**22
INVALID = CERTAIN + 1  # that of a device's number that is no probability

FINE_BITS = 21  # after the point, in a logarithm
LOG_2 = round(2**FINE_BITS * np.log(2))
LOGS = np.rint(2**FINE_BITS * np.log1p(np.arange(1025) / 1024)).astype(np.int32)  # from 1 to 2


def as_priors(priors: ArrayLike) -> Array:
    """Those on the host are checked at once."""
    priors = reals("priors", priors)
    if isinstance(priors, np.ndarray) and not ((priors >= 0) & (priors <= 1)).all():
        raise ValueError("priors are probabilities, and must be from 0 to 1")
    return priors if priors.dtype == np.float64 else priors.astype(np.float32)


def ratios_of(priors: Array) -> jax.Array:
    """From `as_priors`. Those of the host keep their 64 bits, in any mode of JAX's."""
    with contextlib.ExitStack() as stack:
        if is_concrete(priors):
            stack.enter_context(outside_tracing())
            stack.enter_context(jax.enable_x64())
            if eager.is_small(priors):
                return eager.placed(_ratios(np, np.asarray(priors)), priors)
        return _ratios_on_device(priors)


@jit()
def _ratios_on_device(priors: Array) -> jax.Array:
    return _ratios(jnp, lax.stop_gradient(priors))


def _ratios(xp: ModuleType, p: Array) -> Array:
    """It reads bits, since devices differ in their logarithms and in subnormal numbers."""
    integer = np.dtype(f"i{p.dtype.itemsize}")
    size, one = xp.abs(p).view(integer), np.ones((), p.dtype).view(integer)
    is_valid = (size == 0) | ((p.view(integer) > 0) & (size <= one))
    shift = FINE_BITS - BITS
    ratios = (_log(xp, xp.abs(1 - p)) - _log(xp, xp.abs(p)) + 2 ** (shift - 1)) >> shift
    ratios = xp.where(size == 0, CERTAIN, xp.where(size == one, -CERTAIN, ratios))
    return xp.where(is_valid, ratios, INVALID).astype(xp.int32)


def _log(xp: ModuleType, x: Array) -> Array:
    """To within about 2**-20, by a line between two entries of the table."""
    kind, bits = np.finfo(x.dtype), x.view(f"i{x.dtype.itemsize}")
    exponent = xp.minimum((bits >> kind.nmant).astype(xp.int32) + (kind.minexp - 1), 0)
    fraction = ((bits >> (kind.nmant - 23)) & (2**23 - 1)).astype(xp.int32)
    low, high = (xp.asarray(LOGS)[(fraction >> 13) + k] for k in (0, 1))
    return exponent * LOG_2 + low + (((high - low) * (fraction & (2**13 - 1)) + 2**12) >> 13)


def total_cost(errors: jax.Array, costs: jax.Array) -> jax.Array:
    """In nats, for rows of bits and of the sizes of ratios. The sum of each half fits 32 bits."""
    paid = jnp.where(errors == 1, costs, 0)
    halves = paid >> BITS, paid & (NAT - 1)
    high, low = (x.sum(axis=1, dtype=jnp.int32).astype(jnp.float32) for x in halves)
    return jnp.where(paid.max(axis=1, initial=0) < CERTAIN, high + low / NAT, jnp.inf)
