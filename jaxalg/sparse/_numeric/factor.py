"""Cholesky and LDL factors, and what they give, with derivatives."""

import dataclasses
from typing import Any

import jax

from jaxalg._checks import is_concrete, require_type, static_int
from jaxalg._values import Record
from jaxalg.sparse._numeric.determinant import inverse_diagonal, logdet, selected_inverse
from jaxalg.sparse._numeric.numbers import checked_regularization, checked_sides
from jaxalg.sparse._numeric.panels import Entries, Factored
from jaxalg.sparse._numeric.sample import sample
from jaxalg.sparse._numeric.shared import shared_factorize, shared_number, shared_solution
from jaxalg.sparse._numeric.solve import solve
from jaxalg.sparse._numeric.values import values_for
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
    _values: jax.Array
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
        factor, b = self._single(), checked_sides("b", b, self._analysis.n)
        return shared_solution(solve, factor, b, self._refine)

    def sample(self, z: Any) -> jax.Array:
        """Turn white noise into a draw with the precision matrix A, so with the covariance A^-1.

        With A = P C C* P' for the analysis's `perm` and a Cholesky factor C, it is P C^-* z. It
        can be differentiated in z, and once in the values of A.

        Args:
            z: standard normal numbers, of shape (n,), or (n, k) for k draws.

        Returns:
            The draws, of the same shape, in the order of A. They are NaN unless A is definite.

        Raises:
            ValueError: if z has another shape, or this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> analysis = sparse.analyze(([0, 1, 3], [0, 0, 1]), perm=[0, 1])
            >>> sparse.cholesky(analysis, [4.0, 2.0, 2.0]).sample([1.0, 3.0]).tolist()
            [-1.0, 3.0]

        References:
            H. Rue, Fast sampling of Gaussian Markov random fields, Journal of the Royal
            Statistical Society B 63 (2001).
        """
        return shared_solution(sample, self._single(), checked_sides("z", z, self._analysis.n))

    def logdet(self) -> jax.Array:
        """log |det A|. It has first and second derivatives, which come from the selected inverse.

        Returns:
            A real scalar. After `ldl`, the determinant's sign is `(-1) ** inertia[1]`.

        Raises:
            ValueError: if this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [2.0, 1.0, 2.0])
            >>> round(float(jax.numpy.exp(factor.logdet())), 9)
            3.0
        """
        return shared_number(logdet, self._single())

    def inverse_diagonal(self) -> jax.Array:
        """The diagonal of A^-1, which for a precision matrix holds the marginal variances.

        It costs a few factorizations, and has a first derivative.

        Returns:
            n real numbers.

        Raises:
            ValueError: if this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [4.0, 2.0, 2.0])
            >>> factor.inverse_diagonal().tolist()
            [0.5, 1.0]

        References:
            A. M. Erisman and W. F. Tinney, On computing certain elements of the inverse of a sparse
            matrix, Communications of the ACM 18 (1975).
        """
        return inverse_diagonal(self._single())

    def selected_inverse(self) -> jax.Array:
        """The entries of A^-1 on the stored pattern, at the cost of `inverse_diagonal`.

        Returns:
            One for each value of the matrix that was analysed, in that order. A repeated entry
            has the whole of it each time.

        Raises:
            ValueError: if this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [4.0, 2.0, 2.0])
            >>> factor.selected_inverse().tolist()
            [0.5, -0.5, 1.0]
        """
        if self._analysis.view == "full" and self._analysis._stored.mirrors is None:
            raise ValueError(
                "this analysis was pickled by a release that did not keep the upper half of a "
                "pattern: analyse the matrix again"
            )
        return selected_inverse(self._single())

    def _single(self) -> Factored:
        if self.ok.ndim:
            raise ValueError(
                f"this is a batch of factors, of shape {self.ok.shape}: call its methods under "
                "jax.vmap, as in jax.vmap(sparse.Factor.solve)(factors, b)"
            )
        return Factored(self._analysis, Entries(self._values, self._shift), self._panels, self.ok)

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
        values: in the stored order of the matrix that was analysed, or else a sparse matrix of
            SciPy or JAX within that pattern, stored in any order. The dtype sets the precision.

    Returns:
        The factor. It is not `ok` if the matrix is not positive definite.

    Raises:
        ValueError: if there is another number of values, one on the host is not finite, or a
            matrix has an entry outside the pattern.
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
    values, shift = values_for(analysis, values), checked_regularization(shift, analysis.n)
    outcome, held = shared_factorize(analysis, values, shift, definite)
    return Factor(*outcome, analysis, *held, refine)  # type: ignore[call-arg]
