"""What a `BitMatrix` holds. The operations behind its operators know only this much of it."""

import dataclasses
from typing import TypeVar

import jax
import jax.numpy as jnp

from jaxalg._bits import WORD, ceil_div
from jaxalg._checks import owned
from jaxalg._values import Operand

MAX_SIDE = 2**28  # rows or columns, which are numbered in int32, also beside another matrix


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Packed(Operand):
    words: jax.Array
    columns: int = dataclasses.field(metadata={"static": True})

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", owned(self.words))

    @property
    def shape(self) -> tuple[int, ...]:
        """(..., rows, columns)."""
        return (*self.words.shape[:-1], self.columns)

    def __len__(self) -> int:
        return self.shape[0]


Matrix = TypeVar("Matrix", bound=Packed)  # a `BitMatrix`


def like(a: Matrix, words: jax.Array, columns: int) -> Matrix:
    """Another matrix."""
    return type(a)(words, columns)


def check_sides(shape: tuple[int, ...]) -> None:
    if max(shape[-2:]) > MAX_SIDE:
        raise ValueError(f"a matrix has at most 2**28 rows and columns, not the shape {shape}")


def check_matrix(name: str, a: Packed) -> None:
    if not isinstance(a, Packed):
        raise TypeError(
            f"{name} must be of type BitMatrix, not {type(a).__name__}: convert it with gf2.pack"
        )
    words = ceil_div(a.columns, WORD)
    if a.words.dtype != jnp.uint32 or a.words.ndim < 2 or a.words.shape[-1] != words:
        raise ValueError(
            f"{name}.words must be uint32[..., rows, {words}] for {a.columns} columns, "
            f"not {a.words.dtype}{list(a.words.shape)}: build {name} with gf2.pack"
        )
    check_sides(a.shape)
