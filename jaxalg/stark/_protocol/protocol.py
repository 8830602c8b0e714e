"""The protocols: the same steps, with the conventions of two provers."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from jaxalg._checks import static_int
from jaxalg.stark._field import wrap_base
from jaxalg.stark._field.arithmetic import CUBIC, Cubic, P
from jaxalg.stark._field.scalar import horner
from jaxalg.stark._poly.domain import power_of_two, root_of_unity

HASHES, EXTENSIONS = ("keccak",), (3,)
COLLISION_BITS = 128  # of a digest
MAX_LENGTH = 2**29  # of an extended column, as the layers of FRI are numbered in int32
MAX_ARITY, MAX_CAP, MAX_QUERIES, MAX_BITS = 2**8, 2**16, 2**12, 40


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

    block_step: Any
    step: Any
    mix: Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol:
    """What the protocols share. Their private members are the conventions in which they differ."""

    hash: str = "keccak"
    extension: int = 3
    blowup: int = 2
    final_length: int = 1
    arity: Any = 2
    cap: int = 1
    queries: int = 100
    query_bits: int = 16

    _big_endian: ClassVar[bool]
    _cubic: ClassVar[Cubic]
    _offset: ClassVar[int]
    _fri_offset: ClassVar[int]  # that of the coset which FRI takes its input to lie on
    _fold_factor: ClassVar[int]  # times `fri_fold`
    _rows_per_leaf: ClassVar[int]
    _opens_coordinates: ClassVar[bool]  # whether each of a part is a polynomial of its own
    _layer_bits: ClassVar[int] = 0

    def __post_init__(self) -> None:
        for name, choices in ("hash", HASHES), ("extension", EXTENSIONS):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
        self._set(
            blowup=_power_of_two("blowup", self.blowup, 2, MAX_LENGTH // 2),
            final_length=_power_of_two("final_length", self.final_length, 1, MAX_LENGTH),
            cap=_power_of_two("cap", self.cap, 1, MAX_CAP),
            queries=static_int("queries", self.queries, 1, MAX_QUERIES),
            query_bits=static_int("query_bits", self.query_bits, 0, MAX_BITS),
        )

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @property
    def conjectured_bits(self) -> int:
        """Of security, by ethSTARK's conjecture: queries * log2(blowup) + query_bits, up to 128."""
        return min(self.queries * int(math.log2(self.blowup)) + self.query_bits, COLLISION_BITS)

    @property
    def _widest_fold(self) -> int:
        return int(np.max(self.arity, initial=2))

    def _depth(self, leaves: int) -> int:
        """The levels of a tree under its cap."""
        return max(leaves // self.cap, 1).bit_length() - 1

    def _layers(self, length: int) -> list[Layer]:
        """Those of FRI, for an input of this length."""
        layers, final = list[Layer](), self.blowup * self.final_length
        if not final < length <= MAX_LENGTH:
            raise ValueError(
                f"with blowup={self.blowup} and final_length={self.final_length}, the rows must be "
                f"from {2 * self.final_length} to {MAX_LENGTH // self.blowup}, "
                f"not {length // self.blowup}"
            )
        while length > final:
            layers.append(self._layer(len(layers), length, length // final))
            length //= layers[-1].arity
        return layers

    def _layer(self, number: int, length: int, left_to_fold: int) -> Layer:
        return Layer(length, min(self.arity, left_to_fold))


def _elements(*numbers: int) -> Any:
    return wrap_base(np.array(numbers, np.uint64))  # type: ignore[arg-type]


def _power_of_two(name: str, value: Any, low: int, high: int) -> int:
    return power_of_two(name, static_int(name, value, low, high))


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class Plonky3(Protocol):
    """The protocol of Plonky3's `uni-stark`, version 0.6, whose proofs these are, byte for byte.

    Attributes:
        hash: "keccak", of the trees and the transcript.
        extension: 3, the degree of the field of challenges, where w**3 = w + 1.
        blowup: of the low-degree extensions, a power of two.
        final_length: how many coefficients FRI ends with, a power of two under the rows.
        arity: its largest fold, a power of two up to 256.
        cap: how many digests a commitment has, a power of two.
        queries: up to 4096.
        query_bits: of grinding before the queries, up to 40.
        layer_bits: of grinding before each fold.

    Examples:
        >>> Plonky3().conjectured_bits, Plonky3(blowup=8, queries=28).conjectured_bits
        (116, 100)
    """

    layer_bits: int = 0

    _big_endian, _cubic, _rows_per_leaf, _opens_coordinates = False, (1, 1), 1, True
    _offset, _fri_offset, _fold_factor = 7, 1, pow(2, -1, P)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(
            arity=_power_of_two("arity", self.arity, 2, MAX_ARITY),
            layer_bits=static_int("layer_bits", self.layer_bits, 0, MAX_BITS),
        )

    @property
    def _layer_bits(self) -> int:  # type: ignore[override]
        return self.layer_bits

    def _statement(self, rows: int, columns: int, public: Any) -> tuple[list[Any], list[Any]]:
        """What the transcript takes before the commitment to the trace, and what after it."""
        log_rows = rows.bit_length() - 1
        return [_elements(log_rows, log_rows, 0)], [public]

    def _after_final(self, layers: Sequence[Layer]) -> list[Any]:
        """What it takes after the coefficients of the last layer."""
        return [_elements(*(x.arity.bit_length() - 1 for x in layers))]

    def _parts_exponent(self, parts: int) -> int:
        """The parts are opened at this power of z."""
        return 1

    def _exponents(self, is_boundary: Sequence[bool]) -> np.ndarray:
        """Of the challenge that weighs each constraint."""
        return np.arange(len(is_boundary))[::-1]

    def _parts(self, degree: int) -> int:
        return 1 << (max(degree, 2) - 2).bit_length()

    def _split(self, rows: int, parts: int) -> Split:
        """Part j agrees with the quotient on coset j, where x**rows is a constant."""
        mix = [[pow(s, i, P) for i in range(parts)] for s in self._shifts(rows, parts)]
        return Split(rows, 1, np.array(mix, np.uint64))

    def _shifts(self, rows: int, parts: int) -> list[int]:
        return [
            pow(self._offset, rows, P) * pow(root_of_unity(parts), j, P) % P for j in range(parts)
        ]

    def _joined(self, values: Sequence[Any], z: Any, rows: int) -> Any:
        """The quotient at z, from the values of its parts. It is Lagrange's formula in z**rows."""
        shifts, y = self._shifts(rows, len(values)), z**rows
        return sum(
            math.prod(((y - t) * pow(s - t, -1, P) for t in shifts if t != s), start=value)
            for s, value in zip(shifts, values, strict=True)
        )


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class LambdaVM(Protocol):
    """The protocol of the prover lambda_vm, which has a second round, and so lookups.

    Attributes:
        hash: "keccak", of the trees and the transcript.
        extension: 3, the degree of the field of challenges, where w**3 = 2.
        blowup: of the low-degree extensions, a power of two.
        final_length: how many coefficients FRI ends with, a power of two under the rows.
        arity: its largest fold, a power of two up to 256, or a tuple with that of each committed
            layer. A fold by two comes before those.
        cap: how many digests a commitment has, a power of two.
        queries: up to 4096.
        query_bits: of grinding before the queries, up to 40.
        binds_statement: whether the transcript starts with the trace's shape and the public values.
            lambda_vm's test vectors start it empty. That is unsound if a prover can choose them.

    Examples:
        >>> LambdaVM(blowup=4, queries=40, query_bits=20).conjectured_bits
        100
    """

    binds_statement: bool = True

    _big_endian, _cubic, _rows_per_leaf, _opens_coordinates = True, CUBIC, 2, False
    _offset, _fri_offset, _fold_factor = 3, 3, 1

    def __post_init__(self) -> None:
        super().__post_init__()
        arities = tuple(_power_of_two("arity", x, 2, MAX_ARITY) for x in np.ravel(self.arity))
        self._set(
            arity=arities if np.ndim(self.arity) else arities[0],
            binds_statement=bool(self.binds_statement),
        )

    def _layer(self, number: int, length: int, left_to_fold: int) -> Layer:
        if not isinstance(self.arity, tuple):
            return (
                super()._layer(number, length, left_to_fold) if number else Layer(length, 2, False)
            )
        if math.prod(arities := (2, *self.arity)[number:]) != left_to_fold:
            rows = self.final_length * math.prod(arities)
            raise ValueError(f"arity={self.arity} is for {rows} rows, not {length // self.blowup}")
        return Layer(length, arities[0], number > 0)

    def _statement(self, rows: int, columns: int, public: Any) -> tuple[list[Any], list[Any]]:
        return [_elements(rows, columns, public.size), public] if self.binds_statement else [], []

    def _after_final(self, layers: Sequence[Layer]) -> list[Any]:
        return []

    def _parts_exponent(self, parts: int) -> int:
        return parts

    def _exponents(self, is_boundary: Sequence[bool]) -> np.ndarray:
        return np.argsort(np.argsort(is_boundary, stable=True))

    def _parts(self, degree: int) -> int:
        return max(degree, 2) - 1

    def _split(self, rows: int, parts: int) -> Split:
        return Split(1, parts, np.eye(parts, dtype=np.uint64))

    def _joined(self, values: Sequence[Any], z: Any, rows: int) -> Any:
        return horner(values, z)


AnyProtocol = Plonky3 | LambdaVM


def require_protocol(protocol: Any) -> None:
    if not isinstance(protocol, AnyProtocol):
        raise TypeError(
            f"protocol must be stark.Plonky3(...) or stark.LambdaVM(...), not {protocol!r}"
        )
