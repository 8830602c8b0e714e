"""A check that a function gives the same bits on CPU and GPU."""

import unittest
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxalg._backend.choice import mode

__all__ = ["assert_backends_identical"]


def _as_bits(x: Any) -> np.ndarray:
    """Floats as unsigned integers, so that NaN equals itself and -0.0 differs from 0.0."""
    x = np.asarray(x)
    if not jax.dtypes.issubdtype(x.dtype, np.inexact):
        return x
    return np.ascontiguousarray(x).view(f"u{min(x.itemsize, 8)}")


def _assert_same_bits(actual: Any, expected: Any) -> None:
    import chex

    chex.assert_trees_all_equal_structs(actual, expected)
    chex.assert_trees_all_equal_shapes_and_dtypes(actual, expected)
    chex.assert_trees_all_equal(*jax.tree.map(_as_bits, (actual, expected)), strict=True)


def assert_backends_identical(f: Callable[..., Any], *args: Any) -> Any:
    """Run `jit(f)(*args)` on the CPU and on the first GPU, and assert that every bit agrees.

    Structure, shapes and dtypes must agree too, and each result must live on the device that it was
    asked of.

    Args:
        f: any function that can be jitted. Close over anything static.
        *args: pytrees of arrays.

    Returns:
        The GPU's result, for further checks.

    Raises:
        AssertionError: if they differ.
        unittest.SkipTest: if there is no GPU, which pytest and unittest report as a skip. It never
            passes by comparing the CPU with itself.

    Examples:
        >>> from jaxalg import gf2
        >>> def test_rank():  # for pytest to run
        ...     assert_backends_identical(gf2.rank, gf2.eye(100))
    """
    from jax.extend.backend import backends

    if not any(backend.platform == "gpu" for backend in backends().values()):
        raise unittest.SkipTest("comparing backends needs a GPU, and JAX finds none")
    results = []
    for platform, name in ("gpu", mode.value), ("cpu", "xla"):  # which spares tracing the kernels
        device = jax.local_devices(backend=platform)[0]
        with jax.default_device(device), mode(name):
            result = jax.jit(f)(*jax.device_put(args, device))
        for leaf in jax.tree.leaves(result):
            if leaf.devices() != {device}:
                raise AssertionError(f"a result that should be on {device} is on {leaf.devices()}")
        results.append(result)
    _assert_same_bits(*results)
    return results[0]
