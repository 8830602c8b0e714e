"""The factor that users hold. Each method checks its input, and calls one function."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxalg._checks import is_concrete
from jaxalg._types import ArrayLike
from jaxalg._values import restore
from jaxalg.sparse._input.numbers import checked_sides
from jaxalg.sparse._input.symmetry import require_upper_half
from jaxalg.sparse._input.values import require_fixed_order
from jaxalg.sparse._solver import shared
from jaxalg.sparse._solver.accuracy import backward_error, rcond
from jaxalg.sparse._solver.data import FactorData
from jaxalg.sparse._solver.determinant import determinant_sign, logdet
from jaxalg.sparse._solver.inverse import inverse_diagonal, selected_inverse
from jaxalg.sparse._solver.panels import Entries
from jaxalg.sparse._solver.sample import sample
from jaxalg.sparse._solver.solve import solve, target


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Factor(FactorData):
    """The result of `cholesky`, `ldl` or `lu`. If it is not `ok`, all that it gives of A is NaN.

    Attributes:
        ok: whether the factor can be trusted.
        failed_column: int32, the column of the matrix that is most to blame, or else -1.
        inertia: int32[2], the positive and the negative eigenvalues of a factor that is `ok`.
            After `lu` it is None.

    Examples:
        >>> from jaxalg import sparse
        >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [2.0, 1.0, 2.0])
        >>> bool(factor.ok), int(factor.failed_column), factor.inertia.tolist()
        (True, -1, [2, 0])
    """

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> jax.Array:
        """Solve A x = b. It can be differentiated in b and in the values of A.

        Unless A is definite, it is refined for as long as that helps.

        Args:
            b: shape (n,) or (n, k).
            transpose: whether to solve with the transpose of A, which is not conjugated.

        Returns:
            x, of the same shape, in the factor's precision. A column is NaN if its refinement
            falls short.

        Raises:
            ValueError: if b has another shape, or this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [2.0, 1.0, 2.0])
            >>> factor.solve([3.0, 3.0]).tolist()
            [1.0, 1.0]
        """
        factor, b = self._single(), checked_sides("b", b, self.analysis.n)
        return shared.solution(solve, factor, b, bool(transpose))

    def backward_error(self, x: ArrayLike, b: ArrayLike, *, transpose: bool = False) -> jax.Array:
        """max |A x - b| / (|A| |x| + |b|): the least relative change in A and b that x solves.

        Args:
            x: any solution, of shape (n,) or (n, k).
            b: of the same shape.
            transpose: as for `solve`, whose matrix this takes too.

        Returns:
            A number for each column. It is infinite for one that is not finite. Its derivative
            is zero.

        Raises:
            ValueError: for other shapes, or if this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [2.0, 1.0, 2.0])
            >>> float(factor.backward_error([1.0, 1.0], [3.0, 5.0]))
            0.25

        References:
            W. Oettli and W. Prager, Compatibility of approximate solution of linear equations with
            given error bounds for coefficients and right-hand sides, Numer. Math. 6 (1964).
        """
        factor, n = self._single(), self.analysis.n
        x, b = checked_sides("x", x, n, finite=False), checked_sides("b", b, n)
        if x.shape != b.shape:
            raise ValueError(f"x must have the shape of b, {b.shape}, not {x.shape}")
        return backward_error(factor.analysis, target(factor), x, b, bool(transpose))

    def rcond(self) -> jax.Array:
        """An estimate of 1 / (|A| |A^-1|) in the 1-norm, at the cost of a dozen solves.

        It is seldom three times too large. Under the precision's epsilon, A is as good as singular,
        unless it is only badly scaled.

        Returns:
            A real scalar, which is zero if the factor is not `ok`. Its derivative is zero.

        Raises:
            ValueError: if this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 2], [0, 1])), [8.0, 2.0])
            >>> float(factor.rcond())
            0.25

        References:
            N. J. Higham, FORTRAN codes for estimating the one-norm of a real or complex matrix, ACM
            Transactions on Mathematical Software 14 (1988).
        """
        return rcond(self._single())

    def sample(self, z: ArrayLike) -> jax.Array:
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
        return shared.solution(
            sample, self._symmetric("sample"), checked_sides("z", z, self.analysis.n)
        )

    def logdet(self) -> jax.Array:
        """log |det A|. It has first and second derivatives, which come from the selected inverse.

        Returns:
            A real scalar. `slogdet` gives the sign or the phase too.

        Raises:
            ValueError: if this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [2.0, 1.0, 2.0])
            >>> round(float(jax.numpy.exp(factor.logdet())), 9)
            3.0
        """
        return shared.number(logdet, self._single())

    def slogdet(self) -> tuple[jax.Array, jax.Array]:
        """The sign of det A, or its phase, and `logdet`, as in NumPy. Both have derivatives.

        Returns:
            A number of modulus 1 in the factor's type, and a real one.

        Raises:
            ValueError: if this is a batch of factors outside `vmap`.

        Examples:
            >>> from jaxalg import sparse
            >>> analysis = sparse.analyze(([0, 1, 2], [1, 0]), view="general")
            >>> [float(x) for x in sparse.lu(analysis, [2.0, 0.5]).slogdet()]
            [-1.0, 0.0]
        """
        return shared.number(determinant_sign, self._single()), self.logdet()

    def inverse_diagonal(self) -> jax.Array:
        """The diagonal of A^-1, which for a precision matrix holds the marginal variances.

        It costs a few factorizations, and has a first derivative.

        Returns:
            n real numbers. They are NaN if pivots too near zero leave them in doubt.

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
        return inverse_diagonal(self._symmetric("inverse_diagonal"))

    def selected_inverse(self) -> jax.Array:
        """The entries of A^-1 on the stored pattern, at the cost of `inverse_diagonal`.

        Returns:
            One for each value of the matrix that was analysed, in that order. A repeated entry
            has the whole of it each time. They are NaN where `inverse_diagonal` is.

        Raises:
            ValueError: if this is a batch of factors outside `vmap`, or the analysis is of an
                unsorted SciPy matrix.

        Examples:
            >>> from jaxalg import sparse
            >>> factor = sparse.cholesky(sparse.analyze(([0, 1, 3], [0, 0, 1])), [4.0, 2.0, 2.0])
            >>> factor.selected_inverse().tolist()
            [0.5, -0.5, 1.0]
        """
        require_upper_half(self.analysis)
        require_fixed_order(self.analysis)
        return selected_inverse(self._symmetric("selected_inverse"))

    def _single(self) -> Self:
        if self.ok.ndim:
            raise ValueError(
                f"this is a batch of factors, of shape {self.ok.shape}: call its methods under "
                "jax.vmap, as in jax.vmap(sparse.Factor.solve)(factors, b)"
            )
        return self

    def _symmetric(self, method: str) -> Self:
        if self.analysis.view == "general":
            raise ValueError(f"{method} needs a symmetric matrix: factor it with cholesky or ldl")
        return self._single()

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Pickles of 0.1.0 have other names for the fields, and no deviation."""
        fields = {"pivoting": None} | {name.lstrip("_"): x for name, x in fields.items()}
        if "values" in fields:
            fields["entries"] = Entries(fields.pop("values"), fields.pop("shift"))
            if (pivoting := fields["pivoting"]) and fields["analysis"].n:
                unknown = jnp.full_like(pivoting.row_scales, jnp.inf, shape=fields["ok"].shape)
                fields["pivoting"] = pivoting._replace(deviation=unknown)
        restore(self, fields)

    def __repr__(self) -> str:
        if not is_concrete(self.ok):
            return f"Factor(n={self.analysis.n:,})"
        if self.ok.ndim:
            outcome = f"{self.ok.sum()} of {self.ok.size} ok"
        elif self.ok:
            outcome = "LU" if self.inertia is None else f"inertia={tuple(self.inertia.tolist())}"
        else:
            outcome = f"failed at column {self.failed_column}"
        return f"Factor(n={self.analysis.n:,}, {self.entries.values.dtype}, {outcome})"
