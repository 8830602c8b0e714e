"""The packed matrix, and conversion to and from one entry per element."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._bits import WORD, ceil_div, pack_bits, pack_host_bits, unpack_bits
from jaxalg._checks import broadcast_batches, integers, is_concrete, require_type


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class BitMatrix:
    """A matrix over GF(2), or a batch of them. `pack` makes one.

    Attributes:
        words: uint32[..., rows, ceil(columns / 32)]. Column j is bit j % 32 of word j // 32, and
            the bits past the last column are zero. Every operation relies on that and keeps it.
        columns: the number of columns, which is static under `jit`.
    """

    words: jax.Array
    columns: int = dataclasses.field(metadata={"static": True})

    __array_ufunc__ = None  # NumPy must not treat this as one opaque element

    @property
    def shape(self) -> tuple[int, ...]:
        """(..., rows, columns)."""
        return (*self.words.shape[:-1], self.columns)

    def __matmul__(self, other: "BitMatrix") -> "BitMatrix":
        from jaxalg.gf2._matmul import matmul

        return matmul(self, other)

    def __eq__(self, other: object) -> Any:
        """Whether all entries agree, for each member of the batch."""
        if not isinstance(other, BitMatrix):
            return NotImplemented
        batch = broadcast_batches(left=self.shape[:-2], right=other.shape[:-2])
        if self.shape[-2:] != other.shape[-2:]:
            return jnp.zeros(batch, bool)
        return jnp.equal(*jnp.broadcast_arrays(self.words, other.words)).all(axis=(-2, -1))

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, BitMatrix) else NotImplemented

    def __repr__(self) -> str:
        if not is_concrete(self.words):
            return f"BitMatrix({self.words!r}, columns={self.columns})"
        title = f"BitMatrix(shape={self.shape})"
        if len(self.shape) != 2 or self.shape[0] > 32 or self.columns > 80:
            return title
        return "\n".join([title, *("".join(map(str, row)) for row in unpack(self).tolist())])


def check_matrix(name: str, a: BitMatrix) -> None:
    require_type(name, a, BitMatrix, "convert it with gf2.pack")
    words = ceil_div(a.columns, WORD)
    if a.words.dtype != jnp.uint32 or a.words.ndim < 2 or a.words.shape[-1] != words:
        raise ValueError(
            f"{name}.words must be uint32[..., rows, {words}] for {a.columns} columns, "
            f"not {a.words.dtype}{list(a.words.shape)}: build {name} with gf2.pack"
        )


def pack(entries: Any) -> BitMatrix:
    """Pack integers or booleans of shape (..., rows, columns), each taken modulo 2.

    >>> pack([[1, 0, 1], [2, 3, -1]])
    BitMatrix(shape=(2, 3))
    101
    011
    """
    array = integers("entries", entries)
    if array.ndim < 2:
        raise ValueError(
            f"entries must have shape (..., rows, columns), not {array.shape}: add an axis"
        )
    if isinstance(array, jax.Array):
        return BitMatrix(_pack_parities(array), array.shape[-1])
    parities = array if array.dtype == bool else (array & 1).astype(np.uint8, copy=False)
    return BitMatrix(jnp.asarray(pack_host_bits(parities)), array.shape[-1])


@jit()
def _pack_parities(entries: jax.Array) -> jax.Array:
    return pack_bits(entries.astype(jnp.uint8) & 1)


def unpack(a: BitMatrix) -> jax.Array:
    """The entries of `a`, as uint8[..., rows, columns].

    >>> unpack(pack([[True, False]]))
    Array([[1, 0]], dtype=uint8)
    """
    check_matrix("a", a)
    return _unpack(a.words, a.columns)


_unpack = jit("count")(unpack_bits)
