"""The packed matrix and its operators."""

import dataclasses
from types import ModuleType
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager
from jaxalg._bits import pack_host_bits
from jaxalg._checks import broadcast_batches, is_concrete
from jaxalg._types import ArrayLike, MatrixLike
from jaxalg._values import KEEP_WHOLE, MOVE_ENTRIES, call_numpy, in_field, is_zero
from jaxalg.gf2._entries import packed, unpack
from jaxalg.gf2._index import select
from jaxalg.gf2._matmul import matmul
from jaxalg.gf2._packed import Packed, check_matrix
from jaxalg.gf2._transpose import transpose
from jaxalg.gf2._vectors import matvec, vecmat

# NumPy's functions that are right on entries of 0 and 1, since they never add two of them as bits.
NUMPY_FUNCTIONS = (
    KEEP_WHOLE
    | MOVE_ENTRIES
    | {*["kron", "outer", "packbits", "allclose", "isclose", "mean", "bincount"]}
)


class _NoArray(AttributeError, TypeError):
    """An attribute is missing, for which an operator of another library has asked."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class BitMatrix(Packed):
    """A matrix over GF(2), or a batch of them. `pack` makes one.

    It has `+`, `-`, `^`, `&`, `|`, `~`, `@`, `.T` and indexing. `==` compares whole matrices, also
    with 0 and with arrays, and a matrix is false if it is zero. Batch axes broadcast, and so does
    an operand of one row, entry by entry.

    Indexing is NumPy's, but at most one axis may have a list or a mask, axes keep their order, and
    `None` adds none. An integer for the row or the column gives uint8 entries.

    Attributes:
        words: uint32[..., rows, ceil(columns / 32)]. Column j is bit j % 32 of word j // 32, and
            the bits past the last column are zero. Every operation relies on that and keeps it.
        columns: the number of columns, which is static under `jit`.

    Examples:
        >>> from jaxalg import gf2
        >>> a = gf2.pack([[1, 1, 0], [0, 1, 1]])
        >>> a.shape, a.T.shape, a.words.tolist()
        ((2, 3), (3, 2), [[3], [6]])
        >>> a[1].tolist(), bool(a + a == gf2.zeros((2, 3)))
        ([0, 1, 1], True)
    """

    @property
    def T(self) -> "BitMatrix":
        """The transpose of each member of the batch."""
        return transpose(self)

    def __add__(self, other: "BitMatrix") -> "BitMatrix":
        return self if is_zero(other) else self._entry_by_entry("bitwise_xor", other)

    __radd__ = __sub__ = __rsub__ = __xor__ = __rxor__ = __add__

    def __and__(self, other: "BitMatrix") -> "BitMatrix":
        return self._entry_by_entry("bitwise_and", other)

    def __or__(self, other: "BitMatrix") -> "BitMatrix":
        return self._entry_by_entry("bitwise_or", other)

    def __invert__(self) -> "BitMatrix":
        check_matrix("the operand", self)
        ones: Any = pack_host_bits(np.ones((1, self.columns), bool))
        return self + BitMatrix(ones, self.columns)

    def _entry_by_entry(self, name: str, other: "BitMatrix") -> "BitMatrix":
        def combined(xp: ModuleType, *words: Any) -> Any:
            return getattr(xp, name)(*xp.broadcast_arrays(*words))

        return BitMatrix(eager.computed(combined, *_aligned(self, other)), self.columns)

    def __matmul__(self, other: MatrixLike) -> Any:
        return matvec(self, other) if is_vector(other) else matmul(self, other)

    def __rmatmul__(self, other: MatrixLike) -> Any:
        return vecmat(other, self) if is_vector(other) else matmul(other, self)

    def __getitem__(self, index: Any) -> Any:
        """Like NumPy's. An integer for the row or column leaves no matrix, but uint8 entries."""
        return select(self, index)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The entries, which NumPy would otherwise fetch by indexing, a row at a time."""
        return np.array(unpack(self), dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ not in NUMPY_FUNCTIONS:
            raise TypeError(
                f"numpy.{function.__name__} does not compute over GF(2): use jaxalg.gf2 on a "
                "BitMatrix, or take plain integers with gf2.unpack"
            )
        return call_numpy(function, in_field(2, function.__name__, args, kwargs), kwargs)

    def __getattr__(self, name: str) -> NoReturn:
        if name == "ndim":  # with it, SciPy's `sparse @ matrix` would multiply over the integers
            raise _NoArray("a BitMatrix is no array and has no ndim: convert with gf2.pack first")
        raise AttributeError(f"a BitMatrix has no attribute {name!r}")

    def _equals(self, other: MatrixLike) -> jax.Array:
        """Whether all entries agree, for each member of the batch."""
        if is_zero(other):
            return eager.computed(lambda xp, x: ~xp.any(x, axis=(-2, -1)), self.words)
        if not isinstance(other, BitMatrix):
            try:
                other = BitMatrix(*packed(other))
            except (TypeError, ValueError) as error:
                raise TypeError(f"a BitMatrix compares with 0 or with a matrix: {error}") from None
        if self.shape[-2:] != other.shape[-2:]:
            return jnp.zeros(broadcast_batches(left=self.shape[:-2], right=other.shape[:-2]), bool)
        return (self + other)._equals(0)

    def __repr__(self) -> str:
        if not is_concrete(self.words):
            return f"BitMatrix({self.words!r}, columns={self.columns})"
        title = f"BitMatrix(shape={self.shape})"
        if len(self.shape) != 2 or not (0 < self.shape[0] <= 32 and 0 < self.columns <= 80):
            return title
        return "\n".join([title, *("".join(map(str, row)) for row in unpack(self).tolist())])


def is_vector(x: ArrayLike) -> bool:
    """Whether x is meant as one vector. More axes could mean a matrix or a batch of vectors."""
    if isinstance(x, list | tuple):
        return not x or (not isinstance(x[0], list | tuple) and jnp.ndim(x[0]) == 0)
    return getattr(x, "ndim", None) == 1


def _aligned(a: BitMatrix, b: BitMatrix) -> tuple[jax.Array, jax.Array]:
    check_matrix("each operand", a)
    check_matrix("each operand", b)
    rows = {a.shape[-2], b.shape[-2]} - {1}
    if a.columns != b.columns or len(rows) > 1:
        raise ValueError(f"the operands need one shape, not {a.shape[-2:]} and {b.shape[-2:]}")
    broadcast_batches(left=a.shape[:-2], right=b.shape[:-2])
    return a.words, b.words
