"""Calls outside `jit` on small arrays, for which compiling would cost far more than the work.

A notebook's loop meets a new shape at each turn. So NumPy does what is trivial, and the rest goes
to a program that many shapes share. The bits are those that `jit` gives.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import get_opaque_trace_state
from jax.sharding import NamedSharding, get_abstract_mesh

from jaxalg._backend.choice import mode
from jaxalg._backend.meshes import as_whole
from jaxalg._types import Array

MOST_BYTES = 2**19  # of an array that may travel to the host and back
LEAST_ROOM = 2**10
MOST_SHARED_CALLS = 200  # by then, a shared program has wasted about what compiling costs

# Part of jit's cache key. A program for rare calls may run slower if it compiles sooner.
for_rare_calls = jax.make_user_context(False)

with jax.core.eval_context():
    _NOT_TRACING = get_opaque_trace_state()


def is_small(*arrays: Array) -> bool:
    """Whether this is such a call, and each of these arrays is small and on no mesh."""
    return is_plain(*arrays) and all(x.size * x.dtype.itemsize <= MOST_BYTES for x in arrays)


def is_plain(*arrays: Array) -> bool:
    """`is_small` for arrays of any size."""
    if get_opaque_trace_state() != _NOT_TRACING or not get_abstract_mesh().empty:
        return False
    return mode.value != "pallas" and not any(map(_is_on_mesh, arrays))


def _is_on_mesh(x: Array) -> bool:
    if isinstance(x, np.ndarray | np.generic):
        return False
    return isinstance(x.sharding, NamedSharding) or len(x.sharding.device_set) > 1


def room_for(size: int, least: int = LEAST_ROOM) -> int:
    """A length to pad an array to, so that many sizes share a program."""
    return max(least, 1 << (size - 1).bit_length())


def is_rare(*call: Hashable) -> bool:
    """Count a call. One that comes again and again deserves a program of its own."""
    return next(_counter(call)) < MOST_SHARED_CALLS


@functools.lru_cache(maxsize=4096)
def _counter(call: Hashable) -> Iterator[int]:
    return itertools.count()


def placed(result: Array, *sources: Any) -> jax.Array:
    """A host array, on the device where JAX would have computed it from the sources."""
    devices = [x.sharding for x in sources if isinstance(x, jax.Array) and x.committed]
    return jax.device_put(np.array(result), devices[0] if devices else None)


def computed(f: Callable[..., Any], *arrays: Array) -> jax.Array:
    """`f(xp, *arrays)`, where `xp` is NumPy if they are small, and otherwise `jax.numpy`."""
    if not is_small(*arrays):
        return f(jnp, *arrays)
    return placed(f(np, *jax.device_get(arrays)), *arrays)


def resized_on_host(x: Array, *shape: int) -> np.ndarray:
    """A small array, with each axis cut or padded with zeros at its end."""
    common = tuple(slice(min(sizes)) for sizes in zip(x.shape, shape, strict=True))
    result = np.zeros(shape, x.dtype)
    result[common] = jax.device_get(x)[common]
    return result


def resized(x: Array, *shape: int) -> jax.Array:
    return placed(resized_on_host(x, *shape), x)


def indexed(x: Array, index: Any) -> jax.Array:
    """`x[index]`, also where JAX would ask for the sharding of the result."""
    if all(map(_is_basic, index)) and is_small(x):
        return placed(jax.device_get(x)[index], x)
    return x.at[index].get(**options) if (options := as_whole(x)) else x[index]


def _is_basic(key: Any) -> bool:
    return key is None or key is ... or isinstance(key, int | slice)
