"""Instances of Poseidon2, and the choice of a hash."""

import dataclasses
import functools
import math
from fractions import Fraction
from typing import Any

import jax
import numpy as np

from jaxalg._backend import jit
from jaxalg._checks import integers, static_int
from jaxalg.stark._field import Field, FieldArray, PrimeField, as_field, in_field, prime_field
from jaxalg.stark._field.bears import BABYBEAR, KOALABEAR
from jaxalg.stark._field.fields import BASES
from jaxalg.stark._field.goldilocks import GOLDILOCKS
from jaxalg.stark._hash.grain import round_constants
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._hash.poseidon2_rounds import Poseidon2Hash
from jaxalg.stark._hash.sponge import Hash, permutations
from jaxalg.stark._types import AnyFieldArray, FieldLike, FieldName

MAX_WIDTH, MAX_ROUNDS, MAX_SBOX, MAX_ENTRY = 32, 1000, 255, 255
NAMES = "keccak", "poseidon2", "poseidon2-wide"
WIDE = 24

# Plonky3's choices (MIT or Apache-2.0): its matrix, and for each field and width the partial rounds
# and the diagonal. The first width of a field is its default.
M4 = (2, 3, 1, 1), (1, 2, 3, 1), (1, 1, 2, 3), (3, 1, 1, 2)
INSTANCES = {
    (GOLDILOCKS, 8): (22, "-2 1 2 1/2 3 -1/2 -3 -4"),
    (GOLDILOCKS, 12): (22, "-2 1 2 1/2 3 4 -1/2 -3 -4 1/4 -1/4 1/8"),
    (GOLDILOCKS, 16): (22, f"-2 1 2 1/2 3 4 -1/2 -3 -4 1/8 1/16 1/32 -1/8 -1/16 -1/32 1/{2**32}"),
    (KOALABEAR, 16): (20, "-2 1 2 1/2 3 4 -1/2 -3 -4 1/256 1/8 -127 -1/256 -1/8 -1/16 127"),
    (BABYBEAR, 16): (13, "-2 1 2 1/2 3 4 -1/2 -3 -4 1/256 1/4 1/8 -15 -1/256 -1/16 15"),
    (KOALABEAR, WIDE): (
        23,
        "-2 1 2 1/2 3 4 -1/2 -3 -4 1/256 1/4 1/8 1/16 1/32 1/64 -127 "
        "-1/256 -1/8 -1/16 -1/32 -1/64 -1/128 -1/512 127",
    ),
    (BABYBEAR, WIDE): (
        21,
        "-2 1 2 1/2 3 4 -1/2 -3 -4 1/256 1/4 1/8 1/16 1/128 1/512 -15 "
        "-1/256 -1/4 -1/8 -1/16 -1/32 -1/64 -1/128 15",
    ),
}


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, repr=False)
class Poseidon2:
    """An instance of the permutation Poseidon2. Call it on states, or give it as a `hash`.

    What is left out is as in Plonky3's default instance. Nothing checks that another is secure.

    Attributes:
        field: `Goldilocks`, `KoalaBear` or `BabyBear`.
        width: of a state, a multiple of 4 from 8 to 32. Plonky3's is 16 or 24, or for
            `Goldilocks` 8, 12 or 16. For any other, state `diagonal` and `partial_rounds`.
        sbox: the exponent. By default it is the least that permutes the field.
        m4: the matrix for each four elements in the external layer, of integers from 1 to 255.
        diagonal: the d in the internal layer, which takes x_i to d_i x_i + sum(x).
        full_rounds: half of them come before the partial ones.
        partial_rounds: how many.
        constants: in the order of their use: `width` for a full round, and one for a partial one.
            By default they come from the paper's generator.

    Examples:
        >>> from jaxalg.stark import KoalaBear
        >>> Poseidon2(KoalaBear)(KoalaBear(range(16)))[:2]
        KoalaBear([1259554834,  663463928])

    References:
        L. Grassi, D. Khovratovich and M. Schofnegger, Poseidon2: a faster version of the Poseidon
        hash function, AFRICACRYPT 2023.
    """

    field: FieldName
    width: Any = None
    _: dataclasses.KW_ONLY
    sbox: Any = None
    m4: Any = M4
    diagonal: Any = None
    full_rounds: int = 8
    partial_rounds: Any = None
    constants: Any = None

    def __post_init__(self) -> None:
        base = prime_field("field", self.field)
        p, width = base.p, next(k for own, k in INSTANCES if own is base)
        width = static_int("width", _or(self.width, width), 8, MAX_WIDTH)
        full = static_int("full_rounds", self.full_rounds, 2, MAX_ROUNDS)
        if width % 4 or full % 2:
            raise ValueError(
                f"width must be a multiple of 4, and full_rounds even, not {width} and {full}"
            )
        if (base, width) not in INSTANCES and any(
            x is None for x in (self.diagonal, self.partial_rounds)
        ):
            raise ValueError(f"at width {width}, {base} needs a diagonal and partial_rounds")
        partial, fractions = INSTANCES.get((base, width), (0, ""))
        partial = static_int("partial_rounds", _or(self.partial_rounds, partial), 0, MAX_ROUNDS)
        diagonal = [
            x.numerator * pow(x.denominator, -1, p) for x in map(Fraction, fractions.split())
        ]
        exponents = [k for k in range(3, MAX_SBOX + 1) if math.gcd(k, p - 1) == 1]
        if (sbox := static_int("sbox", _or(self.sbox, exponents[0]))) not in exponents:
            raise ValueError(f"sbox must be from 3 to {MAX_SBOX} and prime to p - 1, not {sbox}")
        m4 = _table("m4", self.m4, (4, 4))
        if not 1 <= m4.min() <= m4.max() <= MAX_ENTRY:
            raise ValueError(f"m4 must hold integers from 1 to {MAX_ENTRY}")
        generated = round_constants(p, width, full, partial)
        checked = {
            "field": BASES[base],
            "width": width,
            "sbox": sbox,
            "m4": tuple(map(tuple, m4)),
            "diagonal": tuple(_table("diagonal", _or(self.diagonal, diagonal), (width,)) % p),
            "full_rounds": full,
            "partial_rounds": partial,
            "constants": tuple(
                _table("constants", _or(self.constants, generated), (len(generated),)) % p
            ),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __call__(self, states: FieldLike) -> AnyFieldArray:
        """The permutation.

        Args:
            states: shape (..., width), over the instance's field or as integers.

        Returns:
            A field array of the same shape.

        Raises:
            ValueError: for another width or field.
        """
        hash = _hash_of(self)
        states = in_field(as_field("states", states, hash.base), Field(hash.base))
        if states.shape[-1:] != (self.width,):
            raise ValueError(f"states must have shape (..., {self.width}), not {states.shape}")
        return _permuted(hash, states)

    def __repr__(self) -> str:
        return f"Poseidon2({self.field.__name__}, {self.width}, ...)"


def _or(given: Any, default: Any) -> Any:
    return default if given is None else given


def _table(name: str, x: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Of Python integers."""
    table = np.asarray(x if isinstance(x, FieldArray) else integers(name, x))
    if table.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {table.shape}")
    return table.astype(object)


@jit("hash")
def _permuted(hash: Hash, states: FieldArray) -> FieldArray:
    return jax.tree.map(
        lambda x: permutations(hash, x.reshape(-1, hash.width).T).T.reshape(x.shape), states
    )


@functools.lru_cache(maxsize=64)
def _hash_of(x: Poseidon2) -> Poseidon2Hash:
    start = x.full_rounds // 2 * x.width
    end = start + x.partial_rounds
    full = x.constants[:start] + x.constants[end:]
    return Poseidon2Hash(x.field._base, x.sbox, x.m4, x.diagonal, full, x.constants[start:end])


def require_hash(hash: Any) -> None:
    if not (isinstance(hash, Poseidon2) or (isinstance(hash, str) and hash in NAMES)):
        names = ", ".join(map(repr, NAMES))
        raise ValueError(f"hash must be {names} or a stark.Poseidon2, not {hash!r}")


@functools.cache
def _named(name: str, base: PrimeField) -> Poseidon2Hash:
    usual = _hash_of(Poseidon2(BASES[base]))
    if name == "poseidon2":
        return usual
    if (base, WIDE) not in INSTANCES:
        raise ValueError(f"{name!r} is for KoalaBear and BabyBear: use 'poseidon2' over {base}")
    return dataclasses.replace(_hash_of(Poseidon2(BASES[base], WIDE)), narrow=usual)


def chosen_hash(hash: Any, keccak: Keccak) -> Hash:
    """That which a `hash` argument names, over the field of the Keccak that it may name."""
    require_hash(hash)
    if not isinstance(hash, Poseidon2):
        return keccak if hash == "keccak" else _named(hash, keccak.base)
    if hash.field._base is not keccak.base:
        raise ValueError(f"{hash} cannot hash elements of {keccak.base}")
    return _hash_of(hash)
