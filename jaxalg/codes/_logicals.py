"""The logical operators of a CSS code."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxalg import gf2
from jaxalg._backend import jit
from jaxalg._checks import is_concrete
from jaxalg._types import MatrixLike
from jaxalg._values import Record
from jaxalg.codes._matrices import as_matrix


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Logicals(Record):
    """The result of `logicals`. Shapes cannot depend on values, so rows of zeros pad it.

    Attributes:
        x: shape (n, n). Its first `count` rows commute with the Z checks, and are no sums of X
            checks.
        z: the same, with X and Z exchanged. Row i anticommutes with row i of `x`, and no other.
        count: int32, the number of logical qubits.
        ok: whether the checks commute. If not, all else is zero.

    Examples:
        >>> found = logicals([[1, 1, 1, 1]], [[1, 1, 1, 1]])
        >>> (found.x @ found.z.T)[: found.count, : found.count]
        BitMatrix(shape=(2, 2))
        10
        01
    """

    x: gf2.BitMatrix
    z: gf2.BitMatrix
    count: jax.Array
    ok: jax.Array


def logicals(hx: MatrixLike, hz: MatrixLike) -> Logicals:
    """Paired bases of the logical operators.

    Args:
        hx: the X checks, of shape (mx, n).
        hz: the Z checks, of shape (mz, n).

    Returns:
        The operators, and their count.

    Raises:
        ValueError: if the lengths differ, or two checks do not commute. Under `jit` and `vmap`,
            `ok` tells of the latter.

    Examples:
        >>> hamming = [[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]]
        >>> steane = logicals(hamming, hamming)
        >>> steane.x[: steane.count]
        BitMatrix(shape=(1, 7))
        0010110
    """
    hx, hz = as_matrix("hx", hx), as_matrix("hz", hz)
    if hx.columns != hz.columns:
        raise ValueError(f"hx and hz must have one length, not {hx.columns} and {hz.columns}")
    found = _logicals(hx, hz)
    if is_concrete(found.ok) and not found.ok:
        i = int(gf2.row_weights(overlaps := hx @ hz.T).argmax())
        raise ValueError(
            f"the checks must commute, but row {i} of hx and row {int(overlaps[i].argmax())} of hz "
            "share an odd number of qubits"
        )
    return found


@jit()
def _logicals(hx: gf2.BitMatrix, hz: gf2.BitMatrix) -> Logicals:
    def unpaired(own: gf2.BitMatrix, other: gf2.BitMatrix) -> gf2.Subspace:
        return gf2.row_space(gf2.null_space(other).basis, modulo=own)

    # As a batch of two, each elimination is compiled once.
    rows = max(len(hx), len(hz))
    both = jnp.stack([jnp.pad(h.words, [(0, rows - len(h)), (0, 0)]) for h in (hx, hz)])
    bases, counts = unpaired(*(gf2.BitMatrix(x, hx.columns) for x in (both, both[::-1])))
    ok = (hx @ hz.T) == 0
    x, z = (gf2.BitMatrix(jnp.where(ok, words, 0), hx.columns) for words in bases.words)
    return Logicals(x, gf2.solve(z @ x.T, z).x, jnp.where(ok, counts[0], 0), ok)
