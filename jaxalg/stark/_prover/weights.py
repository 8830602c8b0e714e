"""Short rows of elements, such as powers of a challenge, by programs that all steps share."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import jax
import numpy as np

from jaxalg._backend import eager
from jaxalg.stark._field import FieldArray, from_planes
from jaxalg.stark._field.power import powers
from jaxalg.stark._protocol.scheme import Scheme


def basis(coordinates: np.ndarray, scheme: Scheme) -> np.ndarray:
    """The planes of w**k for each k."""
    return np.eye(scheme.extension, dtype=scheme.base.dtype)[:, coordinates]


def scaled_powers(x: FieldArray, exponents: np.ndarray, factors: np.ndarray) -> FieldArray:
    """factors * x**exponents, for a row of each. The factors are planes."""
    count = len(exponents)
    spare = eager.room_for(count) - count
    exponents = np.pad(exponents, (0, spare)).astype(
        np.uint32 if exponents.max() < 2**32 else np.uint64
    )
    planes = powers(x._planes, exponents, x._field, tuple(np.pad(factors, [(0, 0), (0, spare)])))
    return from_planes(planes, x._field)[:count]


def in_a_row(arrays: Sequence[FieldArray]) -> FieldArray:
    """All their entries. They lie in one field."""

    def joined(xp: ModuleType, *planes: Any) -> Any:
        return xp.concatenate([x.ravel() for x in planes])

    return jax.tree.map(lambda *planes: eager.computed(joined, *planes), *arrays)
