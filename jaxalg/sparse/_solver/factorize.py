"""Cholesky, LDL and LU: from the values of a matrix to its factor."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import lax

from jaxalg._backend import eager, jit
from jaxalg._checks import static_int
from jaxalg._types import ArrayLike, MatrixLike
from jaxalg.sparse._input.numbers import checked_regularization
from jaxalg.sparse._input.scaling import equilibrate
from jaxalg.sparse._input.symmetry import is_clearly_symmetric, symmetric_values
from jaxalg.sparse._input.values import require_analysis, values_for
from jaxalg.sparse._solver import shared
from jaxalg.sparse._solver.factor import Factor
from jaxalg.sparse._solver.panels import Entries, Pivoting, as_read, assembled, diagonal
from jaxalg.sparse._solver.verdict import Doubt, Doubts, judged_definite, judged_pivoted, settled
from jaxalg.sparse._steps.eliminate import eliminate
from jaxalg.sparse._symbolic.analysis import Analysis

MAX_REFINEMENTS = 1000


def cholesky(analysis: Analysis, values: MatrixLike, *, check: bool = True) -> Factor:
    """Factor a positive definite matrix, real symmetric or complex Hermitian.

    Args:
        analysis: of its pattern.
        values: an array in the stored order of the matrix that was analysed, which for formats
            other than CSR, CSC and COO is that of `a.tocsr()`. Or else a sparse matrix or triplets
            within that pattern, which may be in any order and leave entries out. The dtype sets
            the precision.
        check: by default the values must be symmetric or Hermitian within 100 roundings, or have
            an upper half of zeros. False says that only the lower half of a full view is meant,
            and the real part of the diagonal.

    Returns:
        The factor. It is not `ok` if the matrix is not positive definite, is singular to working
        precision, or fails the check on a device. The matrix is not scaled, so the same holds if a
        pivot is outside 1e±292, or 1e±31 in float32.

    Raises:
        ValueError: if there is another number of values, one on the host is not finite or fails
            the check, or a matrix has an entry outside the pattern. An array is refused after the
            analysis of an unsorted SciPy matrix, whose order may since have changed.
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
    values, check = symmetric_values(analysis, values, check)
    return _factorize(analysis, Entries(values, None), definite=True, check=check)


def ldl(
    analysis: Analysis,
    values: MatrixLike,
    *,
    regularization: ArrayLike = None,
    refine: int = 0,
    check: bool = True,
) -> Factor:
    """Factor a symmetric or Hermitian matrix that may be indefinite, as L D L*.

    It scales the matrix, takes 2 by 2 pivots where single ones are too small, and tests the result.

    Args:
        analysis: of its pattern, and best of values like these.
        values: as for `cholesky`.
        regularization: of the diagonal. A number is added to positive entries and taken from the
            others. An array of shape (n,) is added as it is.
        refine: the most steps of refinement that lead each solve toward the unregularized solution.
            A solve that does not get there is NaN.
        check: as for `cholesky`.

    Returns:
        The factor. It is not `ok` if its inertia or its log determinant could be wrong: the matrix
        is too near a singular one, or its values call for another analysis.

    Raises:
        ValueError: as `cholesky` does, or for a negative or misshapen regularization.

    Examples:
        >>> from jaxalg import sparse
        >>> factor = sparse.ldl(sparse.analyze(([0, 0, 1], [0])), [2.0])  # with a diagonal of zeros
        >>> factor.inertia.tolist(), factor.solve([4.0, 2.0]).round(12).tolist()
        ([1, 1], [1.0, 2.0])

    References:
        O. Schenk and K. Gärtner, On fast factorization pivoting methods for sparse symmetric
        indefinite systems, Electronic Transactions on Numerical Analysis 23 (2006).
    """
    refine = static_int("refine", refine, 0, MAX_REFINEMENTS)
    values, check = symmetric_values(analysis, values, check)
    entries = Entries(values, checked_regularization(regularization, analysis.n))
    return _factorize(analysis, entries, definite=False, check=check, refine=refine)


def lu(analysis: Analysis, values: MatrixLike) -> Factor:
    """Factor any square matrix, such as an unsymmetric or a complex symmetric one.

    It scales the matrix, swaps rows and columns where pivots are too small, and tests the result.

    Args:
        analysis: of its pattern in the general view, and best of values like these.
        values: as for `cholesky`. All are read.

    Returns:
        The factor. It is not `ok` if the matrix is too near a singular one, or its values call for
        another analysis.

    Raises:
        ValueError: for an analysis in another view, or values as `cholesky` refuses them.

    Examples:
        >>> import scipy.sparse
        >>> from jaxalg import sparse
        >>> a = scipy.sparse.csr_array([[0.0, 2.0], [1.0, 3.0]])
        >>> factor = sparse.lu(sparse.analyze(a, view="general"), a.data)
        >>> factor.solve([2.0, 4.0]).tolist(), factor.solve([1.0, 5.0], transpose=True).tolist()
        ([1.0, 1.0], [1.0, 1.0])

    References:
        X. S. Li and J. W. Demmel, SuperLU_DIST: a scalable distributed-memory sparse direct solver
        for unsymmetric linear systems, ACM Transactions on Mathematical Software 29 (2003).
    """
    require_analysis(analysis, general=True)
    entries = Entries(values_for(analysis, values), None)
    return _factorize(analysis, entries, definite=False, check=False)


def _factorize(
    analysis: Analysis, entries: Entries, definite: bool, check: bool, refine: int = 0
) -> Factor:
    """With `check`, values that are not symmetric make a factor that is not ok."""
    own, entries = shared.padded_matrix(analysis, entries)
    # Complex products would fuse differently in the simpler program, and so change their bits.
    is_rare = own is not analysis and not jnp.iscomplexobj(entries.values)
    with eager.for_rare_calls(is_rare or eager.for_rare_calls.value):
        factor, doubts = _on_device(own, entries, definite, check)
    factor = settled(dataclasses.replace(factor, analysis=own, refine=refine), doubts)
    return shared.resized(factor, analysis)


@jit("definite", "check")
def _on_device(
    analysis: Analysis, entries: Entries, definite: bool, check: bool
) -> tuple[Factor, Doubts]:
    """The factor comes without its analysis, which `jit` would copy."""
    given = lax.stop_gradient(entries.values)
    unsymmetric = Doubt(~is_clearly_symmetric(analysis, given), given) if check else None
    entries = _as_factored(analysis, entries)
    held = lax.stop_gradient(entries)
    pivoting = None if definite else Pivoting(*equilibrate(analysis, *held))
    panels = assembled(analysis, pivoting, held)
    if definite:
        # Without the barrier, XLA would read it after the elimination, from a copy of the panels.
        before = panels.at[diagonal(analysis)].get(mode="fill", fill_value=1).real
        panels, before = lax.optimization_barrier((panels, before))
    panels, rotations = eliminate(analysis._schedule, panels, pivots=not definite)
    pivoting = pivoting and pivoting._replace(rotations=rotations)
    later: Any = None
    factor = Factor(later, later, later, analysis, held, panels, pivoting)
    factor, singular = (
        judged_definite(factor, before) if definite else (judged_pivoted(factor), None)
    )
    factor = dataclasses.replace(factor, analysis=later, entries=entries)
    return factor, Doubts(unsymmetric, singular)


def _as_factored(analysis: Analysis, entries: Entries) -> Entries:
    """A shift that is one number goes with the sign of each diagonal entry."""
    values, shift, stored = as_read(analysis, entries.values), entries.shift, analysis._stored
    shift = None if shift is None else shift.astype(values.real.dtype)
    if shift is None or shift.ndim:
        return Entries(values, shift)
    own = jnp.where(stored.rows == stored.columns, stored.summed(lax.stop_gradient(values)).real, 0)
    is_positive = jnp.zeros_like(own, shape=analysis.n).at[stored.rows].max(own) > 0
    return Entries(values, jnp.where(is_positive, shift, -shift))
