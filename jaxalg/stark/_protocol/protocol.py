"""The protocols: the same steps, with the conventions of two provers."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np

from jaxalg._checks import static_int
from jaxalg.stark._field import (
    BabyBear,
    Field,
    FieldArray,
    PrimeField,
    base_of,
    prime_field,
    wrap_base,
)
from jaxalg.stark._field.bears import BABYBEAR
from jaxalg.stark._field.extension import RULES
from jaxalg.stark._field.fields import BASES
from jaxalg.stark._field.scalar import horner
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._hash.poseidon2 import chosen_hash, require_hash
from jaxalg.stark._hash.sponge import Hash
from jaxalg.stark._poly.domain import coset, power_of_two
from jaxalg.stark._protocol.security import OPENINGS, Rounds, Security

MAX_LENGTH = 2**29  # of an extended column, as the layers of FRI are numbered in int32
MAX_ARITY, MAX_CAP, MAX_QUERIES = 2**8, 2**16, 2**12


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

    hash: Any = "keccak"
    extension: int = 3
    field: Any = None
    blowup: int = 2
    final_length: int = 1
    arity: Any = 2
    cap: int = 1
    queries: int = 100
    query_bits: int = 16
    binds_air: bool = True

    _name: ClassVar[str]
    _big_endian: ClassVar[bool]
    _cubic: ClassVar[tuple[int, int]]
    _fri_offset: ClassVar[int]  # that of the coset which FRI takes its input to lie on
    _fold_divisor: ClassVar[int]  # of `fri_fold`
    _rows_per_leaf: ClassVar[int]
    _opens_coordinates: ClassVar[bool]  # whether each of a part is a polynomial of its own
    _layer_bits: ClassVar[int] = 0

    def __post_init__(self) -> None:
        require_hash(self.hash)
        extension = static_int("extension", self.extension, 2, 4)
        bases = [base for base, degree in RULES if degree == extension]
        for field in self.field, getattr(self.hash, "field", None):
            if field is not None:
                bases = [_among(bases, prime_field("field", field))]
        self._set(
            extension=extension,
            field=BASES[bases[0]] if len(bases) == 1 else None,
            blowup=_power_of_two("blowup", self.blowup, 2, MAX_LENGTH // 2),
            final_length=_power_of_two("final_length", self.final_length, 1, MAX_LENGTH),
            cap=_power_of_two("cap", self.cap, 1, MAX_CAP),
            queries=static_int("queries", self.queries, 1, MAX_QUERIES),
            query_bits=static_int("query_bits", self.query_bits, 0, most_bits(bases[0])),
            binds_air=bool(self.binds_air),
        )

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """One that was pickled before `binds_air` must go on verifying its proofs."""
        self._set(**{"binds_air": False} | fields)

    def security(
        self, rows: int, *, columns: int = 1, constraints: int = 1, degree: int = 3
    ) -> Security:
        """The bits of soundness of a proof. A larger trace or AIR has fewer, in a small field.

        Args:
            rows: of the trace.
            columns: of the trace, with one for each coordinate in a second round.
            constraints: how many the AIR has.
            degree: that of the AIR.

        Returns:
            The conjectured bits and the proved ones, with the sizes that they are for.

        Raises:
            ValueError: for rows that do not fit the protocol.

        Examples:
            >>> from jaxalg.stark import KoalaBear, Plonky3
            >>> small = Plonky3(hash="poseidon2", extension=4, field=KoalaBear)
            >>> [small.security(2**k).conjectured for k in (3, 20, 23)]
            [113, 99, 96]
        """
        own = self if self.field else self._over(Field(BABYBEAR))  # the smaller of the two
        layers = own._layers((rows := power_of_two("rows", rows)) * self.blowup)
        columns, constraints, degree = (
            static_int(name, x, 1)
            for name, x in [("columns", columns), ("constraints", constraints), ("degree", degree)]
        )
        hash, bits = own._hash, math.log2(own._base.p)
        rounds = Rounds(
            field_bits=self.extension * bits,
            hash_bits=hash.digest * bits / 2 if hash.is_algebraic else 4 * hash.digest_bytes,
            rows=rows,
            blowup=self.blowup,
            constraints=constraints,
            degree=degree,
            polynomials=OPENINGS * columns + self._parts(degree) * self.extension,
            arity=max(layer.arity for layer in layers),
            layer_bits=self._layer_bits,
            queries=self.queries,
            query_bits=self.query_bits,
        )
        return Security(rounds.conjectured(), rounds.proved(), rows, columns, constraints, degree)

    @property
    def _parameters(self) -> list[Any]:
        """For the digest of a statement, so stored proofs depend on this list."""
        sizes = [self.blowup, self.final_length, self.arity, self.cap, self.queries]
        hash = "poseidon2" if self._hash.is_algebraic else "keccak"
        bits = [self.query_bits, self._layer_bits]
        return [self._name, self._base.p, self.extension, hash, *sizes, *bits]

    def _over(self, *operands: Any) -> Self:
        """With the field of these, if one is a field or an array over one."""
        if not any(isinstance(x, FieldArray | Field) for x in operands):
            return self
        base = base_of(*operands)
        if self.field is None:
            return dataclasses.replace(self, field=BASES[base])
        _among([self._base], base)
        return self

    @property
    def _base(self) -> PrimeField:
        require_stated_field(self)
        return self.field._base

    @property
    def _challenges(self) -> Field:
        """Their field."""
        rule = self._cubic if self.extension == 3 else RULES[self._base, self.extension]
        return Field(self._base, self.extension, rule)

    @property
    def _hash(self) -> Hash:
        return chosen_hash(self.hash, Keccak(self._base, self._big_endian, self._form))

    @property
    def _form(self) -> int:
        """The factor of an element in its bytes."""
        return 1

    @property
    def _offset(self) -> int:
        return 3

    @property
    def _fold_factor(self) -> int:
        return pow(self._fold_divisor, -1, self._base.p)

    @property
    def _longest(self) -> int:
        """Extended column."""
        return min(MAX_LENGTH, self._base.largest_domain)

    def _elements(self, *numbers: int) -> Any:
        return wrap_base(np.array(numbers, self._base.dtype), self._base)

    @property
    def _widest_fold(self) -> int:
        return int(np.max(self.arity, initial=2))

    def _parts(self, degree: int) -> int:
        """Of the quotient."""
        return max(degree, 2) - 1

    def _depth(self, leaves: int) -> int:
        """The levels of a tree under its cap."""
        return max(leaves // self.cap, 1).bit_length() - 1

    def _layers(self, length: int) -> list[Layer]:
        """Those of FRI, for an input of this length."""
        layers, final = list[Layer](), self.blowup * self.final_length
        if not final < length <= self._longest:
            raise ValueError(
                f"with blowup={self.blowup} and final_length={self.final_length}, the rows must be "
                f"from {2 * self.final_length} to {self._longest // self.blowup}, "
                f"not {length // self.blowup}"
            )
        while length > final:
            layers.append(self._layer(len(layers), length, length // final))
            length //= layers[-1].arity
        return layers

    def _layer(self, number: int, length: int, left_to_fold: int) -> Layer:
        return Layer(length, min(self.arity, left_to_fold))


def _among(bases: Sequence[PrimeField], base: PrimeField) -> PrimeField:
    if base not in bases:
        degrees = " or ".join(str(degree) for own, degree in RULES if own is base)
        raise ValueError(
            f"this protocol is for {' or '.join(map(str, bases))}, not for {base}, "
            f"which takes extension={degrees}"
        )
    return base


def most_bits(base: PrimeField) -> int:
    """Of grinding. A field has over a hundred witnesses to expect, so that it surely has one."""
    return min(40, base.p.bit_length() - 7)


def _power_of_two(name: str, value: Any, low: int, high: int) -> int:
    return power_of_two(name, static_int(name, value, low, high))


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class Plonky3(Protocol):
    """The protocol of Plonky3's `uni-stark`.

    With `binds_air=False`, the bytes are those of its commit 5dc50e51, and of no release.

    Attributes:
        hash: of the trees and the transcript: "keccak", "poseidon2" or a `Poseidon2`.
        extension: the degree of the field of challenges: 2 or 3 over `Goldilocks`, where
            w**3 = w + 1, and 4 over the other fields.
        field: of the trace. Only an extension of 4 needs it, and only where no field array tells.
        blowup: of the low-degree extensions, a power of two.
        final_length: how many coefficients FRI ends with, a power of two under the rows.
        arity: its largest fold, a power of two up to 256.
        cap: how many digests a commitment has, a power of two.
        queries: up to 4096.
        query_bits: of grinding before the queries, up to 40, or 24 with an extension of 4.
        binds_air: whether the transcript starts with the whole statement: the sizes, these
            parameters, the AIR and the public values. Plonky3's own does not.
        layer_bits: of grinding before each fold.

    Examples:
        >>> Plonky3(blowup=8, queries=28).security(2**20).conjectured
        99
    """

    layer_bits: int = 0

    _big_endian, _cubic, _rows_per_leaf, _opens_coordinates = False, (1, 1), 1, True
    _name, _fri_offset, _fold_divisor = "plonky3", 1, 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(
            arity=_power_of_two("arity", self.arity, 2, MAX_ARITY),
            layer_bits=static_int(
                "layer_bits", self.layer_bits, 0, most_bits((self.field or BabyBear)._base)
            ),
        )

    @property
    def _layer_bits(self) -> int:  # type: ignore[override]
        return self.layer_bits

    @property
    def _form(self) -> int:
        """It writes the fields of 31 bits in Montgomery's form."""
        return 2**32 % self._base.p if self._base.p < 2**32 else 1

    @property
    def _offset(self) -> int:
        return self._base.generator

    def _statement(self, rows: int, columns: int, public: Any) -> tuple[list[Any], list[Any]]:
        """What the transcript takes before the commitment to the trace, and what after it."""
        log_rows = rows.bit_length() - 1
        return [self._elements(log_rows, log_rows, 0)], [public]

    def _after_final(self, layers: Sequence[Layer]) -> list[Any]:
        """What it takes after the coefficients of the last layer."""
        return [self._elements(*(x.arity.bit_length() - 1 for x in layers))]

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
        mix = [[pow(s, i, self._base.p) for i in range(parts)] for s in self._shifts(rows, parts)]
        return Split(rows, 1, np.array(mix, self._base.dtype))

    def _shifts(self, rows: int, parts: int) -> list[int]:
        return coset(parts, pow(self._offset, rows, self._base.p), self._base).on_host()

    def _joined(self, values: Sequence[Any], z: Any, rows: int) -> Any:
        """The quotient at z, from the values of its parts. It is Lagrange's formula in z**rows."""
        shifts, y = self._shifts(rows, len(values)), z**rows
        return sum(
            math.prod(
                ((y - t) * pow(s - t, -1, self._base.p) for t in shifts if t != s), start=value
            )
            for s, value in zip(shifts, values, strict=True)
        )


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class LambdaVM(Protocol):
    """The protocol of the prover lambda_vm, which has a second round, and so lookups.

    That prover has only the default hash and extension.

    Attributes:
        hash: of the trees and the transcript: "keccak", "poseidon2" or a `Poseidon2`.
        extension: the degree of the field of challenges, as for `Plonky3`, but with w**3 = 2.
        field: as for `Plonky3`.
        blowup: of the low-degree extensions, a power of two.
        final_length: how many coefficients FRI ends with, a power of two under the rows.
        arity: its largest fold, a power of two up to 256, or a tuple with that of each committed
            layer. A fold by two comes before those.
        cap: how many digests a commitment has, a power of two.
        queries: up to 4096.
        query_bits: of grinding before the queries, up to 40, or 24 with an extension of 4.
        binds_air: as for `Plonky3`.
        binds_statement: whether the trace's shape and the public values come next. With neither,
            the transcript starts empty, as in lambda_vm's test vectors.

    Examples:
        >>> LambdaVM(blowup=4, queries=40, query_bits=20).security(2**20).conjectured
        98
    """

    binds_statement: bool = True

    _big_endian, _cubic, _rows_per_leaf, _opens_coordinates = True, (2, 0), 2, False
    _name, _fri_offset, _fold_divisor = "lambda_vm", 3, 1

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
        return [
            self._elements(rows, columns, public.size),
            public,
        ] if self.binds_statement else [], []

    def _after_final(self, layers: Sequence[Layer]) -> list[Any]:
        return []

    def _parts_exponent(self, parts: int) -> int:
        return parts

    def _exponents(self, is_boundary: Sequence[bool]) -> np.ndarray:
        return np.argsort(np.argsort(is_boundary, stable=True))

    def _split(self, rows: int, parts: int) -> Split:
        return Split(1, parts, np.eye(parts, dtype=self._base.dtype))

    def _joined(self, values: Sequence[Any], z: Any, rows: int) -> Any:
        return horner(values, z)


AnyProtocol = Plonky3 | LambdaVM


def require_protocol(protocol: Any) -> None:
    if not isinstance(protocol, AnyProtocol):
        raise TypeError(
            f"protocol must be stark.Plonky3(...) or stark.LambdaVM(...), not {protocol!r}"
        )


def require_stated_field(protocol: Protocol) -> None:
    if protocol.field is None:
        raise ValueError(
            "with extension=4 and no field array to tell, the protocol needs "
            "field=stark.KoalaBear or field=stark.BabyBear"
        )
