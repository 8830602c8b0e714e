"""Elements in NumPy, for a verifier, which would otherwise wait on compiling."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxalg.stark._field.array import FieldArray
from jaxalg.stark._field.extension import Field, adjugate_and_norm, schoolbook
from jaxalg.stark._field.ring import Ring
from jaxalg.stark._types import FieldLike


@dataclasses.dataclass
class _Integers(Ring):
    """They are reduced only at the end of an operation."""

    p: int

    def add(self, a: int, b: int) -> int:
        return a + b

    def subtract(self, a: int, b: int) -> int:
        return a - b

    def negative(self, a: int) -> int:
        return -a

    def multiply(self, a: int, b: int) -> int:
        return a * b

    def times_constant(self, a: int, constant: int) -> int:
        return a * constant


@functools.cache
def _over_integers(field: Field) -> Field:
    return field._replace(base=_Integers(field.base.p))


def _dtype(field: Field) -> type:
    """In which a product of two residues fits."""
    return np.int64 if field.base.p < 2**31 else object


@functools.cache
def _products_of_basis(field: Field) -> np.ndarray:
    """Row degree * i + j has the coordinates of w**i w**j."""
    basis, ring = list(map(tuple, np.eye(field.degree, dtype=int).tolist())), _over_integers(field)
    return np.array([schoolbook(a, b, ring) for a in basis for b in basis], _dtype(field))


class Scalars:
    """An array over a field. Its operators also take integers, and arrays of residues."""

    __slots__ = ("coordinates", "field")
    __array_ufunc__ = None

    def __init__(self, coordinates: Any, field: Field) -> None:
        """The coordinates lie along the last axis. Any that are missing are zero."""
        coordinates = np.asarray(coordinates, _dtype(field)) % field.base.p
        if missing := field.degree - coordinates.shape[-1]:
            zeros = np.zeros((*coordinates.shape[:-1], missing), coordinates.dtype)
            coordinates = np.concatenate([coordinates, zeros], axis=-1)
        self.coordinates, self.field = coordinates, field

    def _with(self, residues: np.ndarray) -> "Scalars":
        other = object.__new__(Scalars)
        other.coordinates, other.field = residues, self.field
        return other

    def _residues(self, x: Any) -> np.ndarray:
        x = x % self.field.base.p if isinstance(x, int) else x
        return np.asarray(x, self.coordinates.dtype)[..., None]

    def _lifted(self, x: FieldLike) -> np.ndarray:
        return (x if isinstance(x, Scalars) else Scalars(self._residues(x), self.field)).coordinates

    def __add__(self, other: FieldLike) -> "Scalars":
        return self._with((self.coordinates + self._lifted(other)) % self.field.base.p)

    def __sub__(self, other: FieldLike) -> "Scalars":
        return self._with((self.coordinates - self._lifted(other)) % self.field.base.p)

    def __rsub__(self, other: FieldLike) -> "Scalars":
        return Scalars(self._lifted(other) - self.coordinates, self.field)

    def __mul__(self, other: FieldLike) -> "Scalars":
        if not isinstance(other, Scalars):
            return Scalars(self.coordinates * self._residues(other), self.field)
        a, b, p = self.coordinates, other.coordinates, self.field.base.p
        if a.dtype == object:  # each operation counts, and not each call
            a, b = (tuple(x[..., k] for k in range(self.field.degree)) for x in (a, b))
            planes = schoolbook(a, b, _over_integers(self.field))
            return self._with(np.stack([np.asarray(x % p, object) for x in planes], axis=-1))
        pairs = a[..., :, None] * b[..., None, :] % p
        pairs = pairs.reshape(*pairs.shape[:-2], self.field.degree**2)
        return self._with(pairs @ _products_of_basis(self.field) % p)

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, exponent: int) -> "Scalars":
        power = self * 0 + 1
        for bit in f"{exponent:b}":
            power = power * power * self if bit == "1" else power * power
        return power

    def powers(self, count: int) -> "Scalars":
        """Of one element, from its power 0 on."""
        powers = Scalars([[1]], self.field)
        while len(powers) < count:
            more = powers * (powers[-1] * self)
            powers = Scalars(np.concatenate([powers.coordinates, more.coordinates]), self.field)
        return powers[:count]

    def inverse(self) -> "Scalars":
        """Zero gives zero."""
        p, flat = self.field.base.p, self.coordinates.reshape(-1, self.field.degree)
        adjugate, norms = adjugate_and_norm(
            tuple(flat.T.astype(object)), _over_integers(self.field)
        )
        inverses = np.array([pow(x, -1, p) if x % p else 0 for x in norms], object)
        result = (np.array(adjugate) * inverses % p).T
        return Scalars(result.reshape(self.coordinates.shape), self.field)

    def sum(self) -> "Scalars":
        """Along the last axis."""
        return Scalars(self.coordinates.sum(axis=-2), self.field)

    def reshape(self, *shape: int) -> "Scalars":
        return self._with(self.coordinates.reshape(*shape, self.field.degree))

    def __getitem__(self, index: Any) -> "Scalars":
        index = index if isinstance(index, tuple) else (index,)
        return self._with(self.coordinates[(*index, slice(None))])

    def __len__(self) -> int:
        return len(self.coordinates)

    def __iter__(self) -> Iterator["Scalars"]:
        return (self[k] for k in range(len(self)))

    def __eq__(self, other: object) -> bool:
        """Whether all entries are equal."""
        return not (self - other).coordinates.any()

    def __str__(self) -> str:
        """Of one element, with the least residues, and for a base element only the first."""
        p = self.field.base.p
        least = [x - p if x > p // 2 else x for x in self.coordinates.tolist()]
        return str(least if any(least[1:]) else least[0])


def scalars(x: FieldArray, field: Field | None = None) -> Scalars:
    """In its own field, or in an extension of that."""
    return Scalars(np.stack([np.asarray(plane) for plane in x._planes], axis=-1), field or x._field)


def from_coordinates(values: Scalars) -> Scalars:
    """Columns over an extension at a point, from their coordinates there, along the last axis."""
    degree = values.field.degree
    *batch, columns, _ = values.coordinates.shape
    basis = Scalars(np.eye(degree, dtype=int), values.field)
    return (values.reshape(*batch, columns // degree, degree) * basis).sum()


def horner(coefficients: FieldLike, x: FieldLike) -> Any:
    """A polynomial at x, in any arithmetic. Its coefficients come lowest first."""
    return functools.reduce(lambda total, c: total * x + c, coefficients[::-1])


@functools.cache
def is_field(field: Field) -> bool:
    """Whether the rule is irreducible. For a prime degree, x -> x**p must have that order."""
    w, p = Scalars([0, 1], field), field.base.p
    return w ** (p**field.degree) == w != w**p
