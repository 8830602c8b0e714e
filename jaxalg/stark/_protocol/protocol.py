"""The protocols, as users state them: their parameters, and the security that those give."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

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
)
from jaxalg.stark._field.bears import BABYBEAR
from jaxalg.stark._field.extension import RULES
from jaxalg.stark._field.fields import BASES
from jaxalg.stark._hash.poseidon2 import require_hash
from jaxalg.stark._poly.domain import power_of_two
from jaxalg.stark._protocol.scheme import MAX_LENGTH, LambdaVMScheme, Plonky3Scheme, Scheme
from jaxalg.stark._protocol.security import OPENINGS, Rounds, Security
from jaxalg.stark._types import FieldName

MAX_ARITY, MAX_CAP, MAX_QUERIES = 2**8, 2**16, 2**12


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol:
    """The parameters that the protocols share."""

    hash: Any = "keccak"
    extension: int = 3
    field: FieldName = None
    blowup: int = 2
    final_length: int = 1
    arity: Any = 2
    cap: int = 1
    queries: int = 100
    query_bits: int = 16
    binds_air: bool = True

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
            rows: of the trace, or of the tallest.
            columns: of all tables, with the fixed ones and each coordinate of a second round.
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
        scheme = scheme_of(self) if self.field else scheme_of(self, Field(BABYBEAR))  # the smaller
        layers = scheme.layers((rows := power_of_two("rows", rows)) * self.blowup)
        columns, constraints, degree = (
            static_int(name, x, 1)
            for name, x in [("columns", columns), ("constraints", constraints), ("degree", degree)]
        )
        hash, bits = scheme.hash, math.log2(scheme.base.p)
        rounds = Rounds(
            field_bits=self.extension * bits,
            hash_bits=hash.digest * bits / 2 if hash.is_algebraic else 4 * hash.digest_bytes,
            rows=rows,
            blowup=self.blowup,
            constraints=constraints,
            degree=degree,
            polynomials=OPENINGS * columns + scheme.parts(degree) * self.extension,
            arity=max(layer.arity for layer in layers),
            layer_bits=scheme.layer_bits,
            queries=self.queries,
            query_bits=self.query_bits,
        )
        return Security(rounds.conjectured(), rounds.proved(), rows, columns, constraints, degree)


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
    """The protocol of Plonky3's `uni-stark`, and for several tables that of its `batch-stark`.

    With `binds_air=False`, the bytes are those of its commit 5dc50e51, and of no release.

    Attributes:
        hash: of the trees and the transcript: "keccak", "poseidon2" or a `Poseidon2`. Over a field
            of 31 bits, "poseidon2-wide" takes a width of 24 for leaves and the transcript.
        extension: the degree of the field of challenges: 2 or 3 over `Goldilocks`, where
            w**3 = w + 1, and 4 over the other fields.
        field: of the trace. Only an extension of 4 needs it, and only where no field array tells.
        blowup: of the low-degree extensions, a power of two.
        final_length: how many coefficients FRI ends with, a power of two under the rows.
        arity: its largest fold, a power of two up to 256.
        cap: how many digests a commitment has, a power of two up to 2**16.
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

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(
            arity=_power_of_two("arity", self.arity, 2, MAX_ARITY),
            layer_bits=static_int(
                "layer_bits", self.layer_bits, 0, most_bits((self.field or BabyBear)._base)
            ),
        )


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class LambdaVM(Protocol):
    """The protocol of the prover lambda_vm, for one table. It may be a `TwoRounds`.

    That prover has only the default hash and extension.

    Attributes:
        hash: as for `Plonky3`.
        extension: the degree of the field of challenges, as for `Plonky3`, but with w**3 = 2.
        field: as for `Plonky3`.
        blowup: of the low-degree extensions, a power of two.
        final_length: how many coefficients FRI ends with, a power of two under the rows.
        arity: its largest fold, a power of two up to 256, or a tuple with that of each committed
            layer. A fold by two comes before those.
        cap: how many digests a commitment has, a power of two up to 2**16.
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

    def __post_init__(self) -> None:
        super().__post_init__()
        arities = tuple(_power_of_two("arity", x, 2, MAX_ARITY) for x in np.ravel(self.arity))
        self._set(
            arity=arities if np.ndim(self.arity) else arities[0],
            binds_statement=bool(self.binds_statement),
        )


AnyProtocol = Plonky3 | LambdaVM


def scheme_of(protocol: object, *operands: object) -> Scheme:
    """Over the field of the operands, if one is a field or an array over one."""
    if not isinstance(protocol, AnyProtocol):
        raise TypeError(
            f"protocol must be stark.Plonky3(...) or stark.LambdaVM(...), not {protocol!r}"
        )
    if any(isinstance(x, FieldArray | Field) for x in operands):
        if protocol.field is None:
            protocol = dataclasses.replace(protocol, field=BASES[base_of(*operands)])
        _among([protocol.field._base], base_of(*operands))
    if protocol.field is None:
        raise ValueError(
            "with extension=4 and no field array to tell, the protocol needs "
            "field=stark.KoalaBear or field=stark.BabyBear"
        )
    return (Plonky3Scheme if isinstance(protocol, Plonky3) else LambdaVMScheme)(protocol)
