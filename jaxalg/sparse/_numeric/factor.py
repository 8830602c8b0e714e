"""Cholesky and LDL factors, and what they give, with derivatives."""

import dataclasses
import functools
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import jit, loop, vary_like
from jaxalg._checks import is_concrete, require_type, static_int
from jaxalg._values import Record
from jaxalg.sparse._numeric.eliminate import eliminate
from jaxalg.sparse._numeric.invert import invert
from jaxalg.sparse._numeric.numbers import checked_regularization, checked_values, numbers
from jaxalg.sparse._numeric.substitute import substitute
from jaxalg.sparse._symbolic.analysis import Analysis

MAX_REFINEMENTS = 1000


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Factor(Record):
    """The result of `cholesky` or `ldl`. If it is not `ok`, all that its methods give is NaN.

    Attributes:
        ok: whether every pivot was usable.
        failed_column: int32, the column of the matrix whose pivot was not, or else -1.
        inertia: int32[2], the positive and the negative eigenvalues of a factor that is `ok`.

    Examples:
        >>> from jaxalg import sparse
        >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [2.0, 1.0, 2.0])
        >>> bool(factor.ok), int(factor.failed_column), factor.inertia.tolist()
        (True, -1, [2, 0])
    """

    ok: jax.Array
    failed_column: jax.Array
    inertia: jax.Array
    _analysis: Analysis
    _values: jax.Array  # derivatives pass through these and the shift, never through the panels
    _shift: jax.Array | None  # of the diagonal
    _panels: jax.Array
    _refine: int = dataclasses.field(metadata={"static": True})

    def solve(self, b: Any) -> jax.Array:
        """Solve A x = b. It can be differentiated in b and in the values of A.

        Args:
            b: shape (n,) or (n, k).

        Returns:
            x, of the same shape, in the factor's precision.

        Raises:
            ValueError: if b has another shape, or this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [2.0, 1.0, 2.0])
            >>> factor.solve([3.0, 3.0]).tolist()
            [1.0, 1.0]
        """
        self._require_single()
        b, n = numbers("b", b), self._analysis.n
        if b.ndim not in (1, 2) or len(b) != n:
            raise ValueError(f"b must have shape ({n},) or ({n}, k), not {b.shape}")
        return _solve_all(self, b)

    def logdet(self) -> jax.Array:
        """log |det A|. It has a first derivative, which comes from the selected inverse.

        Returns:
            A real scalar. After `ldl`, the determinant's sign is `(-1) ** inertia[1]`.

        Raises:
            ValueError: if this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [2.0, 1.0, 2.0])
            >>> round(float(jnp.exp(factor.logdet())), 9)
            3.0

        References:
            A. M. Erisman and W. F. Tinney, On computing certain elements of the inverse of a sparse
            matrix, Communications of the ACM 18 (1975).
        """
        self._require_single()
        return _jitted_logdet(self)

    def _require_single(self) -> None:
        if self.ok.ndim:
            raise ValueError(
                f"this is a batch of factors, of shape {self.ok.shape}: call its methods under "
                "jax.vmap, as in jax.vmap(sparse.Factor.solve)(factors, b)"
            )

    def __repr__(self) -> str:
        if not is_concrete(self.ok):
            return f"Factor(n={self._analysis.n:,})"
        if self.ok.ndim:
            outcome = f"{self.ok.sum()} of {self.ok.size} ok"
        elif self.ok:
            outcome = f"inertia={tuple(self.inertia.tolist())}"
        else:
            outcome = f"failed at column {self.failed_column}"
        return f"Factor(n={self._analysis.n:,}, {self._panels.dtype}, {outcome})"


def cholesky(analysis: Analysis, values: Any) -> Factor:
    """Factor a positive definite matrix, real symmetric or complex Hermitian.

    Args:
        analysis: of its pattern.
        values: in the stored order of the matrix that was analysed. Their dtype sets the precision.

    Returns:
        The factor. It is not `ok` if the matrix is not positive definite.

    Raises:
        ValueError: if there is another number of values, or one on the host is not finite.
        TypeError: for values of half precision.

    Examples:
        >>> from jaxalg import sparse
        >>> analysis = sparse.analyze(([0, 1, 3], [0, 0, 1]))
        >>> sparse.cholesky(analysis, [2.0, 1.0, 2.0]).solve([3.0, 0.0]).tolist()
        [2.0, -1.0]
        >>> sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1]), perm=[0, 1]), [2.0, 1.0, 0.0])
        Factor(n=2, float64, failed at column 1)

    References:
        I. S. Duff and J. K. Reid, The multifrontal solution of indefinite sparse symmetric linear
        equations, ACM Transactions on Mathematical Software 9 (1983).
    """
    return _factor(analysis, values, None, 0, definite=True)


def ldl(analysis: Analysis, values: Any, *, regularization: Any = None, refine: int = 0) -> Factor:
    """Factor a quasi-definite matrix as L D L*, with a diagonal D and no pivoting.

    Args:
        analysis: of its pattern.
        values: as for `cholesky`.
        regularization: of the diagonal. A number is added to positive entries and taken from the
            others. An array of shape (n,) is added as it is.
        refine: steps of iterative refinement in each solve, toward the unregularized solution.

    Returns:
        The factor. It is not `ok` if a pivot is zero or not finite.

    Raises:
        ValueError: as `cholesky` does, or for a negative or misshapen regularization.

    Examples:
        >>> from jaxalg import sparse
        >>> analysis = sparse.analyze(([0, 1, 2], [0, 0]), perm=[1, 0])  # whose first pivot is zero
        >>> factor = sparse.ldl(analysis, [2.0, 1.0], regularization=1e-8, refine=2)
        >>> factor.inertia.tolist(), factor.solve([4.0, 1.0]).round(12).tolist()
        ([1, 1], [1.0, 2.0])

    References:
        R. J. Vanderbei, Symmetric quasidefinite matrices, SIAM Journal on Optimization 5 (1995).
    """
    refine = static_int("refine", refine, 0, MAX_REFINEMENTS)
    return _factor(analysis, values, regularization, refine, definite=False)


def _factor(analysis: Analysis, values: Any, shift: Any, refine: int, definite: bool) -> Factor:
    require_type("analysis", analysis, Analysis, "make one with sparse.analyze")
    values = checked_values(values, analysis._stored.rows.shape[-1])
    shift = checked_regularization(shift, analysis.n)
    outcome, held = _eliminate(analysis, values, shift, definite)
    return Factor(*outcome, analysis, *held, refine)  # type: ignore[call-arg]


def _diagonal(analysis: Analysis) -> jax.Array:
    """Where it lies in the panels, in the factor's order."""
    slots = analysis._schedule.pivots.items[:, 0]
    return analysis._schedule.tables.origin[slots] + slots


def _unpermuted(analysis: Analysis, x: jax.Array) -> jax.Array:
    return jnp.zeros_like(x).at[analysis.layout.perm].set(x, unique_indices=True)


@jit("definite")
def _eliminate(analysis: Analysis, values: jax.Array, shift: Any, definite: bool) -> Any:
    values, diagonal = analysis._stored.with_real_diagonal(values), _diagonal(analysis)
    storage = analysis._stored.scatter(lax.stop_gradient(values), analysis._schedule.storage)
    if shift is not None:
        shift = shift.astype(values.real.dtype)
        if not shift.ndim:
            shift = jnp.where(_unpermuted(analysis, storage[diagonal].real > 0), shift, -shift)
        change = lax.stop_gradient(shift)[analysis.layout.perm].astype(storage.dtype)
        storage = storage.at[diagonal].add(change, unique_indices=True)
    panels = eliminate(analysis._schedule, storage)
    pivots = panels[diagonal].real
    usable = jnp.isfinite(pivots) & (pivots > 0 if definite else pivots != 0)
    # A failure spoils only later pivots, so the first is a true one.
    first = jnp.append(usable, False).argmin()
    failed = jnp.append(analysis.layout.perm, jnp.int32(-1))[first]
    inertia = jnp.stack([pivots > 0, pivots < 0]).sum(1, dtype=jnp.int32)
    return (failed < 0, failed, inertia), (values, shift, panels)


@jit()
def _solve_all(factor: Factor, b: jax.Array) -> jax.Array:
    if b.ndim == 2:
        return jax.vmap(_solve_all, (None, 1), 1)(factor, b)
    if jnp.iscomplexobj(b) and not jnp.iscomplexobj(factor._panels):
        return lax.complex(*_solve_all(factor, jnp.stack([b.real, b.imag], 1)).T)
    factor, b = vary_like((factor, b.astype(factor._panels.dtype)), (factor, b))
    held = lax.stop_gradient(factor)

    def solve(_: Any, b: jax.Array) -> jax.Array:
        return _refined(held, b)

    def solve_transposed(_: Any, b: jax.Array) -> jax.Array:
        return _refined(held, b.conj()).conj()

    times = functools.partial(_times, factor)
    if jnp.iscomplexobj(b):
        return lax.custom_linear_solve(times, b, solve, solve_transposed)
    return lax.custom_linear_solve(times, b, solve, symmetric=True)


def _times(factor: Factor, x: jax.Array) -> jax.Array:
    """By the matrix that `solve` inverts, which refinement makes the unregularized one."""
    product = factor._analysis._stored.times(factor._values, x)
    if factor._shift is None or factor._refine:
        return product
    return product + factor._shift.astype(x.dtype) * x


def _refined(factor: Factor, b: jax.Array) -> jax.Array:
    def once(b: jax.Array) -> jax.Array:
        analysis = factor._analysis
        x = substitute(analysis._schedule, factor._panels, b[analysis.layout.perm])
        return jnp.where(factor.ok, _unpermuted(analysis, x), jnp.nan)

    if not factor._refine:
        return once(b)
    return loop(factor._refine + 1, lambda _, x: x + once(b - _times(factor, x)), jnp.zeros_like(b))


@jax.custom_jvp
def _logdet(factor: Factor) -> jax.Array:
    pivots = factor._panels[_diagonal(factor._analysis)].real
    logdet = jnp.where(factor.ok, jnp.log(abs(pivots)).sum(), jnp.nan)
    return _without_derivative(logdet, factor._values, factor._shift)  # but by the rule below


@_logdet.defjvp
def _(factors: tuple[Factor], changes: tuple[Factor]) -> tuple[jax.Array, jax.Array]:
    """The change of log det A is the trace of A^-1 dA."""
    (factor,), (change,) = factors, changes
    analysis, panels = factor._analysis, lax.stop_gradient(factor._panels)
    inverse = jnp.where(factor.ok, invert(analysis._schedule, panels), jnp.nan)
    inverse = _without_derivative(inverse, factor._values, factor._shift)
    derivative = (analysis._stored.gather(inverse).conj() * change._values).real.sum()
    if change._shift is not None:
        derivative += (
            _unpermuted(analysis, inverse[_diagonal(analysis)].real) * change._shift
        ).sum()
    return _logdet(factor), derivative


@jax.custom_jvp
def _without_derivative(x: jax.Array, *causes: Any) -> jax.Array:
    """x, which depends on the causes in a way that JAX cannot see.

    Under `scan`, JAX drops custom rules after one derivative, and would take the next for zero.
    So x gains a zero that comes from the causes through `nextafter`, which has no derivative.
    """
    zero = sum(lax.slice_in_dim(c, 0, 0).real.sum() for c in jax.tree.leaves(causes))
    return x + lax.nextafter(zero, zero).astype(x.dtype)


@_without_derivative.defjvp
def _(*_: Any) -> NoReturn:
    raise NotImplementedError("logdet has no second derivative: take differences of its gradient")


_jitted_logdet = jit()(_logdet)
