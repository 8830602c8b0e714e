"""All that the prover and the verifier ask of a protocol. The two differ only in this."""

import abc
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxalg._types import Array
from jaxalg.stark._field import Field, FieldArray, wrap_base
from jaxalg.stark._field.extension import RULES
from jaxalg.stark._field.scalar import Scalars, horner
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._hash.poseidon2 import chosen_hash
from jaxalg.stark._poly.domain import coset
from jaxalg.stark._protocol.shape import Round, Shape

MAX_LENGTH = 2**29  # of an extended column, as the layers of FRI are numbered in int32

Message = list[Any]  # of field arrays and caps


class Layer(NamedTuple):
    """Of FRI. One that is not committed is read from the leaves of the tables."""

    length: int
    arity: int
    is_committed: bool = True


class Split(NamedTuple):
    """How a quotient becomes parts of the trace's degree.

    Coefficient t of block i is the quotient's number `i * block_step + t * step`. Part j is the sum
    of `mix[j, i]` times block i.
    """

    block_step: Array
    step: Array
    mix: Array


class Scheme(abc.ABC):
    """A protocol over one field, with the conventions of its prover. It is static under `jit`."""

    name: str
    big_endian: bool
    cubic: tuple[int, int]
    fri_offset: int  # that of the coset which FRI takes its input to lie on
    fold_divisor: int  # of `fri_fold`
    rows_per_leaf: int
    opens_coordinates: bool  # whether each of a part is a polynomial of its own
    has_tables: bool  # whether it takes several, with buses and fixed columns, or else a TwoRounds
    opening_order: tuple[Round, ...]
    offset: int  # of the coset on which columns are extended
    form: int  # the factor of an element in its bytes
    layer_bits: int

    def __init__(self, protocol: Any) -> None:
        self.protocol, self.base = protocol, protocol.field._base
        self.extension, self.blowup, self.cap = protocol.extension, protocol.blowup, protocol.cap
        self.arity, self.final_length = protocol.arity, protocol.final_length
        self.queries, self.query_bits = protocol.queries, protocol.query_bits
        rule = self.cubic if self.extension == 3 else RULES[self.base, self.extension]
        self.challenges = Field(self.base, self.extension, rule)
        self.hash = chosen_hash(protocol.hash, Keccak(self.base, self.big_endian, self.form))
        self.fold_factor = pow(self.fold_divisor, -1, self.base.p)
        self.widest_fold = int(np.max(self.arity, initial=2))
        self.longest_column = min(MAX_LENGTH, self.base.largest_domain)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scheme) and self.protocol == other.protocol

    def __hash__(self) -> int:
        return hash(self.protocol)

    def parameters(self) -> list[object]:
        """For the digest of a statement, so stored proofs depend on this list."""
        sizes = [self.blowup, self.final_length, self.arity, self.cap, self.queries]
        hash = self.protocol.hash if isinstance(self.protocol.hash, str) else "poseidon2"
        bits = [self.query_bits, self.layer_bits]
        return [self.name, self.base.p, self.extension, hash, *sizes, *bits]

    def depth(self, leaves: int) -> int:
        """The levels of a tree under its cap."""
        return max(leaves // self.cap, 1).bit_length() - 1

    def layers(self, *lengths: int) -> list[Layer]:
        """Those of FRI, for inputs of these lengths. A fold ends at each."""
        layers, final, length = list[Layer](), self.blowup * self.final_length, max(lengths)
        if strays := [x for x in lengths if not final < x <= self.longest_column]:
            raise ValueError(
                f"with blowup={self.blowup} and final_length={self.final_length}, the rows must be "
                f"from {2 * self.final_length} to {self.longest_column // self.blowup}, "
                f"not {strays[0] // self.blowup}"
            )
        while length > final:
            below = max(x for x in (final, *lengths) if x < length)
            layers.append(self._layer(len(layers), length, length // below))
            length //= layers[-1].arity
        return layers

    def _layer(self, number: int, length: int, left_to_fold: int) -> Layer:
        return Layer(length, min(self.arity, left_to_fold))

    def _elements(self, *numbers: int) -> FieldArray:
        return wrap_base(np.array(numbers, self.base.dtype), self.base)

    @abc.abstractmethod
    def statement(self, shape: Shape | Sequence[Shape], caps: Message, publics: Message) -> Message:
        """What the transcript takes, with the caps of the traces and of any fixed columns."""

    @abc.abstractmethod
    def after_final(self, layers: Sequence[Layer]) -> Message:
        """What it takes after the coefficients of the last layer."""

    @abc.abstractmethod
    def exponents(self, is_boundary: Sequence[bool]) -> np.ndarray:
        """Of the challenge that weighs each constraint."""

    @abc.abstractmethod
    def parts(self, degree: int) -> int:
        """Of the quotient."""

    @abc.abstractmethod
    def parts_exponent(self, parts: int) -> int:
        """The parts are opened at this power of z."""

    @abc.abstractmethod
    def split(self, rows: int, parts: int) -> Split: ...

    @abc.abstractmethod
    def joined(self, values: Scalars, z: Scalars, y: Scalars, rows: int) -> Any:
        """The quotient at z, from the values of its parts. y is z**rows."""


@jax.tree_util.register_static
class Plonky3Scheme(Scheme):
    name, big_endian, cubic, fri_offset, fold_divisor = "plonky3", False, (1, 1), 1, 2
    rows_per_leaf, opens_coordinates, has_tables = 1, True, True
    opening_order = Round.MAIN, Round.PARTS, Round.FIXED, Round.EXTRA

    def __init__(self, protocol: Any) -> None:
        base = protocol.field._base
        self.offset, self.layer_bits = base.generator, protocol.layer_bits
        self.form = 2**32 % base.p if base.p < 2**32 else 1  # Montgomery's, for fields of 31 bits
        super().__init__(protocol)

    def statement(self, shape: Shape | Sequence[Shape], caps: Message, publics: Message) -> Message:
        def heights(x: Shape) -> list[int]:
            return [x.rows.bit_length() - 1] * 2

        def in_extension(*numbers: int) -> FieldArray:
            return self._elements(*np.outer(numbers, np.arange(self.extension) == 0).flat)

        if isinstance(shape, Shape):
            return [self._elements(*heights(shape), shape.fixed), *caps, *publics]
        sizes = (n for x in shape for n in (*heights(x), x.columns, x.parts))
        fixed = in_extension(*(x.fixed for x in shape))
        return [in_extension(len(shape), *sizes), caps[0], *publics, fixed, *caps[1:]]

    def after_final(self, layers: Sequence[Layer]) -> Message:
        return [self._elements(*(x.arity.bit_length() - 1 for x in layers))]

    def exponents(self, is_boundary: Sequence[bool]) -> np.ndarray:
        return np.arange(len(is_boundary))[::-1]

    def parts(self, degree: int) -> int:
        return 1 << (max(degree, 2) - 2).bit_length()

    def parts_exponent(self, parts: int) -> int:
        return 1

    def split(self, rows: int, parts: int) -> Split:
        """Part j agrees with the quotient on coset j, where x**rows is a constant."""
        mix = [[pow(s, i, self.base.p) for i in range(parts)] for s in self._shifts(rows, parts)]
        return Split(rows, 1, np.array(mix, self.base.dtype))

    def joined(self, values: Scalars, z: Scalars, y: Scalars, rows: int) -> Any:
        """It is Lagrange's formula in y."""
        shifts, p = self._shifts(rows, len(values)), self.base.p
        return sum(
            math.prod(((y - t) * pow(s - t, -1, p) for t in shifts if t != s), start=value)
            for s, value in zip(shifts, values, strict=True)
        )

    def _shifts(self, rows: int, parts: int) -> list[int]:
        return coset(parts, pow(self.offset, rows, self.base.p), self.base).on_host()


@jax.tree_util.register_static
class LambdaVMScheme(Scheme):
    name, big_endian, cubic, fri_offset, fold_divisor = "lambda_vm", True, (2, 0), 3, 1
    rows_per_leaf, opens_coordinates, has_tables = 2, False, False
    opening_order = Round.MAIN, Round.EXTRA, Round.PARTS
    offset, form, layer_bits = 3, 1, 0

    def _layer(self, number: int, length: int, left_to_fold: int) -> Layer:
        if not isinstance(self.arity, tuple):
            first = Layer(length, 2, is_committed=False)
            return super()._layer(number, length, left_to_fold) if number else first
        if math.prod(arities := (2, *self.arity)[number:]) != left_to_fold:
            rows = self.final_length * math.prod(arities)
            raise ValueError(f"arity={self.arity} is for {rows} rows, not {length // self.blowup}")
        return Layer(length, arities[0], number > 0)

    def statement(self, shape: Shape | Sequence[Shape], caps: Message, publics: Message) -> Message:
        assert isinstance(shape, Shape)
        sizes = self._elements(shape.rows, shape.columns, publics[0].size)
        return [sizes, *publics, *caps] if self.protocol.binds_statement else caps

    def after_final(self, layers: Sequence[Layer]) -> Message:
        return []

    def exponents(self, is_boundary: Sequence[bool]) -> np.ndarray:
        return np.argsort(np.argsort(is_boundary, stable=True))

    def parts(self, degree: int) -> int:
        return max(degree, 2) - 1

    def parts_exponent(self, parts: int) -> int:
        return parts

    def split(self, rows: int, parts: int) -> Split:
        return Split(1, parts, np.eye(parts, dtype=self.base.dtype))

    def joined(self, values: Scalars, z: Scalars, y: Scalars, rows: int) -> Any:
        return horner(values, z)
