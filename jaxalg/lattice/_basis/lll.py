"""LLL reduction: which method takes a basis, and the host's loop around the passes."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import jit, outside_tracing, place_for_warps, require_float64
from jaxalg._checks import static_int
from jaxalg._progress import bar
from jaxalg._types import Array, ArrayLike
from jaxalg.lattice._basis.generators import by_flint
from jaxalg.lattice._basis.input import (
    MAX_DIMENSION,
    basis_and_metric,
    exact_numbers,
    host_floats,
    host_matrix,
)
from jaxalg.lattice._blocked import passes
from jaxalg.lattice._exact import with_derivative_of
from jaxalg.lattice._small import input as small
from jaxalg.lattice._small.lll import reduce
from jaxalg.lattice._small.noise import epsilon_of, may_hold_noise

MAX_DEPTH = 16
MAX_ON_DEVICE = 1024  # columns
# Up to these sizes one warp reduces a basis, which makes a batch of GNSS three times as fast.
SMALL_ROWS, SMALL_COLUMNS = 32, 64


class Reduction(NamedTuple):
    """The result of `lll`. Integers are int64, or on the host Python's where that is too small.

    Attributes:
        basis: `transform @ basis`, in integers, in Fractions, or rounded once to float64.
        transform: a unimodular matrix of shape (n, n). For n dependent rows of rank r it has r
            rows, and so has `basis`.

    Examples:
        >>> basis, transform = lll([[1, 0], [1000, 2]])
        >>> np.array_equal(transform @ [[1, 0], [1000, 2]], basis)
        True
    """

    basis: Array
    transform: Array

    @property
    def ok(self) -> Array:
        """False where a traced basis could not be reduced. Both matrices are then zero."""
        return (self.transform != 0).any(axis=(-2, -1))


def lll(
    basis: ArrayLike = None,
    *,
    gram: ArrayLike = None,
    covariance: ArrayLike = None,
    delta: float = 0.99,
    depth: int = 1,
    progress: bool = True,
) -> Reduction:
    """Reduce a basis to short and nearly orthogonal rows.

    It runs on the device for independent rows of up to 1024 entries, where float64 is enough. For
    q-ary bases that is a q of 40 bits through n = 512, and one of 28 bits through n = 1024. There
    it gives the same basis on every device, with or without `jit` and `vmap`. Floats only choose
    the steps, so the lattice is always kept. Other input goes to FLINT, or if traced is not `ok`.

    Args:
        basis: as for `prepare`. On the host, integers may have any size, Fractions and Decimals
            are exact, and rows may be dependent, in floats also up to their rounding.
        gram: as for `prepare`.
        covariance: as for `prepare`.
        delta: Lovász's parameter, from 0.27 to under 1. A higher one reduces further.
        depth: how many places a row may jump at once, up to 16. At 8 the basis is about as good as
            one from BKZ with blocks of 40.
        progress: whether a long call outside `jit` shows a bar. Either way, it obeys Ctrl-C.

    Returns:
        A basis of the same lattice, and the transform that gives it.

    Raises:
        ImportError: if it needs python-flint, which the extra `jaxalg[lll]` brings.
        ValueError: if all rows are zero, an option is out of range, or rounding leaves it unclear
            what lattice rows of floats generate.

    Examples:
        >>> np.abs(lll([[1, 0], [1000, 2]]).basis).tolist()
        [[1, 0], [0, 2]]
        >>> np.abs(lll([[12], [18], [27]]).basis).tolist()
        [[3]]

    References:
        A. K. Lenstra, H. W. Lenstra and L. Lovász, Factoring polynomials with rational
        coefficients, Mathematische Annalen 261 (1982).
    """
    if small.is_traced(delta):
        raise TypeError("delta must be known at trace time: close over it, or make it static")
    if not 0.27 <= delta < 1:  # FLINT needs it above the square of its eta, 0.51
        raise ValueError(f"delta must be at least 0.27 and under 1, not {delta}")
    options = _Options(np.float64(delta), np.int32(static_int("depth", depth, 1, MAX_DEPTH)))
    if small.is_traced(basis, gram, covariance):
        require_float64("jaxalg.lattice")
        matrices = small.checked_matrices(basis, gram, covariance, MAX_ON_DEVICE)
        return (_on_one_warp if _is_small(matrices, depth) else _in_passes)(matrices, options)
    return _from_host(basis, gram, covariance, options, progress)


class _Options(NamedTuple):
    delta: Any
    depth: Any


def _is_small(matrices: small.Matrices, depth: int) -> bool:
    n, d = next(x for x in matrices if x is not None).shape
    return depth == 1 and n <= SMALL_ROWS and d <= SMALL_COLUMNS


@jit()
def _problem(matrices: small.Matrices, options: _Options) -> passes.Problem:
    rows, metric = small.basis_and_metric(*matrices)
    return passes.Problem(*lax.stop_gradient((rows.astype(float), metric)), *options)


def _result(matrices: small.Matrices, reduced: jax.Array, transform: jax.Array) -> Reduction:
    basis, transform = matrices[0], transform.astype(jnp.int64)
    if basis is None or not jnp.issubdtype(basis.dtype, jnp.floating):
        return Reduction(reduced.astype(jnp.int64), transform)
    rows = small.basis_and_metric(basis, None, None)[0]
    reduced = with_derivative_of(reduced, transform.astype(float) @ rows)
    is_bad = may_hold_noise(reduced, transform, rows, epsilon_of(basis.dtype))
    return Reduction(*(jnp.where(is_bad, 0, x) for x in (reduced, transform)))


@jit()
def _on_one_warp(matrices: small.Matrices, options: _Options) -> Reduction:
    return _result(matrices, *reduce(*small.basis_and_metric(*matrices), options.delta))


@jit()
def _after_passes(
    matrices: small.Matrices, problem: passes.Problem, state: passes.State
) -> Reduction:
    return _result(matrices, *passes.finish(problem, state))


@jit()
def _in_passes(matrices: small.Matrices, options: _Options) -> Reduction:
    problem = _problem(matrices, options)
    one_pass = functools.partial(passes.one_pass, problem)
    state = lax.while_loop(lambda state: state.goes_on, one_pass, passes.start(problem))
    return _after_passes(matrices, problem, state)


def _pass_by_pass(matrices: small.Matrices, options: _Options, progress: bool) -> Reduction:
    """`_in_passes`, which comes back to Python after each, so that Ctrl-C can end it."""
    state = passes.start(problem := _problem(matrices, options))
    with bar("Reducing", "passes", progress) as shown:
        while state.goes_on:
            state = passes.one_pass(problem, state)
            shown.update()
    return _after_passes(matrices, problem, state)


def _by_device(matrices: small.Matrices, options: _Options, progress: bool) -> Reduction | None:
    with outside_tracing(), jax.enable_x64(), jax.default_device(place_for_warps()[1]):
        found = _on_one_warp(matrices, options) if _is_small(matrices, options.depth) else None
        if found is None or not np.any(np.asarray(found.transform)):
            found = _pass_by_pass(matrices, options, progress)
        on_host = Reduction(*map(np.array, found))
    return on_host if on_host.ok else None


def _from_host(
    given: ArrayLike, gram: ArrayLike, covariance: ArrayLike, options: _Options, progress: bool
) -> Reduction:
    basis, metric = basis_and_metric(given, gram, covariance)
    numbers = exact_numbers("basis", basis)
    if numbers.ndim != 2 or not 0 < min(numbers.shape) <= max(numbers.shape) <= MAX_DIMENSION:
        raise ValueError(
            f"basis must have shape (n, d), each from 1 to {MAX_DIMENSION}, not {numbers.shape}"
        )
    if not numbers.any():
        raise ValueError("all rows of basis are zero, so their lattice has no basis")
    products = [
        None if x is None else host_floats("", host_matrix("", x)) for x in (gram, covariance)
    ]
    own = np.asarray(basis).dtype if numbers.dtype.kind == "f" else numbers.dtype
    if numbers.dtype != object and len(numbers) <= numbers.shape[1] <= MAX_ON_DEVICE:
        rows = numbers.astype(own) if epsilon_of(own) > 2.0**-52 else numbers
        if found := _by_device((rows, *products), options, progress):
            return found

    def deepen(rows: np.ndarray) -> np.ndarray:
        if rows.shape[1] <= MAX_ON_DEVICE and (
            found := _by_device((rows, *products), options, progress)
        ):
            return found.transform
        raise ValueError(
            f"depth takes up to {MAX_ON_DEVICE} columns, and Gram-Schmidt lengths within about "
            "2**45 of each other once they are reduced: leave it out"
        )

    deeper = deepen if options.depth > 1 else None
    return Reduction(*by_flint(numbers, epsilon_of(own), metric, float(options.delta), deeper))
