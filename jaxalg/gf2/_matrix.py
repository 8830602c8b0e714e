"""The packed matrix and its operators."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg import gf2  # for the operators, which live with their operations
from jaxalg._bits import WORD, ceil_div
from jaxalg._checks import broadcast_batches, is_concrete, require_type

MAX_SIDE = 2**28  # rows or columns, which are numbered in int32, also beside another matrix


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class BitMatrix:
    """A matrix over GF(2), or a batch of them. `pack` makes one.

    It has `+`, `-`, `&`, `@`, `==`, `.T` and indexing. Batch axes broadcast.

    Attributes:
        words: uint32[..., rows, ceil(columns / 32)]. Column j is bit j % 32 of word j // 32, and
            the bits past the last column are zero. Every operation relies on that and keeps it.
        columns: the number of columns, which is static under `jit`.

    Examples:
        >>> a = gf2.pack([[1, 1, 0], [0, 1, 1]])
        >>> a.shape, a.T.shape, a.words.tolist()
        ((2, 3), (3, 2), [[3], [6]])
        >>> a[1].tolist(), bool(a + a == gf2.zeros((2, 3)))
        ([0, 1, 1], True)
    """

    words: jax.Array
    columns: int = dataclasses.field(metadata={"static": True})

    __array_ufunc__ = None  # so that NumPy arrays leave mixed arithmetic to us

    @property
    def shape(self) -> tuple[int, ...]:
        """(..., rows, columns)."""
        return (*self.words.shape[:-1], self.columns)

    @property
    def T(self) -> "BitMatrix":
        """The transpose of each member of the batch."""
        return gf2.transpose(self)

    def __add__(self, other: "BitMatrix") -> "BitMatrix":
        return BitMatrix(jnp.bitwise_xor(*_aligned(self, other)), self.columns)

    __sub__ = __add__

    def __and__(self, other: "BitMatrix") -> "BitMatrix":
        """The product entry by entry. A factor with one row masks every row of the other."""
        return BitMatrix(jnp.bitwise_and(*_aligned(self, other, stretch_rows=True)), self.columns)

    def __matmul__(self, other: Any) -> Any:
        return gf2.matvec(self, other) if is_vector(other) else gf2.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return gf2.vecmat(other, self) if is_vector(other) else gf2.matmul(other, self)

    def __getitem__(self, index: Any) -> Any:
        """Like NumPy's. An integer for the row or column leaves no matrix, but uint8 entries."""
        from jaxalg.gf2._index import select

        return select(self, index)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The entries, which NumPy would otherwise fetch by indexing, a row at a time."""
        return np.array(gf2.unpack(self), dtype)

    def __eq__(self, other: object) -> Any:
        """Whether all entries agree, for each member of the batch."""
        if not isinstance(other, BitMatrix):
            return NotImplemented
        if self.shape[-2:] != other.shape[-2:]:
            return jnp.zeros(broadcast_batches(left=self.shape[:-2], right=other.shape[:-2]), bool)
        return jnp.equal(*_aligned(self, other)).all(axis=(-2, -1))

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, BitMatrix) else NotImplemented

    def __repr__(self) -> str:
        if not is_concrete(self.words):
            return f"BitMatrix({self.words!r}, columns={self.columns})"
        title = f"BitMatrix(shape={self.shape})"
        if len(self.shape) != 2 or not (0 < self.shape[0] <= 32 and 0 < self.columns <= 80):
            return title
        return "\n".join([title, *("".join(map(str, row)) for row in gf2.unpack(self).tolist())])


def is_vector(x: Any) -> bool:
    """Whether x is meant as one vector. More axes could mean a matrix or a batch of vectors."""
    if isinstance(x, list | tuple):
        return not x or (not isinstance(x[0], list | tuple) and jnp.ndim(x[0]) == 0)
    return getattr(x, "ndim", None) == 1


def check_sides(shape: tuple[int, ...]) -> None:
    if max(shape[-2:]) > MAX_SIDE:
        raise ValueError(f"a matrix has at most 2**28 rows and columns, not the shape {shape}")


def check_matrix(name: str, a: BitMatrix) -> None:
    require_type(name, a, BitMatrix, "convert it with gf2.pack")
    words = ceil_div(a.columns, WORD)
    if a.words.dtype != jnp.uint32 or a.words.ndim < 2 or a.words.shape[-1] != words:
        raise ValueError(
            f"{name}.words must be uint32[..., rows, {words}] for {a.columns} columns, "
            f"not {a.words.dtype}{list(a.words.shape)}: build {name} with gf2.pack"
        )
    check_sides(a.shape)


def _aligned(a: BitMatrix, b: BitMatrix, stretch_rows: bool = False) -> list[jax.Array]:
    check_matrix("the left operand", a)
    check_matrix("the right operand", b)
    rows = {a.shape[-2], b.shape[-2]} - ({1} if stretch_rows else set())
    if a.columns != b.columns or len(rows) > 1:
        raise ValueError(f"the operands need one shape, not {a.shape[-2:]} and {b.shape[-2:]}")
    broadcast_batches(left=a.shape[:-2], right=b.shape[:-2])
    return list(jnp.broadcast_arrays(a.words, b.words))
