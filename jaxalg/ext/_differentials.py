"""What can be read off a resolution's differentials: their terms, and products by h_i and a_i."""

import functools

import jax.numpy as jnp
import numpy as np

from jaxalg._checks import static_int
from jaxalg.ext._engine import runs_of
from jaxalg.ext._state import Cocycle, Generator, State
from jaxalg.steenrod import Element, Subalgebra
from jaxalg.steenrod._core import (
    UNBOUNDED,
    Exponents,
    degree_of,
    generators_of,
    joined,
    padded,
    parts_at,
    to_words,
    vectors_at,
    whole_basis,
    window_of,
    words_in,
    written,
)


def terms(state: State, stem: int, s: int, index: int) -> dict[Generator, Element]:
    generators = state.generators(stem, s)
    if not 0 <= static_int("index", index, None) < len(generators):
        raise ValueError(f"({stem}, {s}) has {len(generators)} generators, so no index {index}")
    if s == 0:
        return {}
    target, t, prime = state.d[s - 1], stem + s, state.module.prime
    degrees, whole = target.operation_degrees(t, target.below(t)), whole_basis(prime)
    owners, r, coefficients = runs_of(state.module.algebra).terms(
        degrees, state.d[s].values[generators[index]]
    )
    places, parts = whole.indices(r), {}
    for k in np.unique(owners).tolist():
        row = np.zeros((1, whole.dimensions[n := int(degrees[k])]), np.uint8)
        row[0, places[owners == k]] = coefficients[owners == k]
        words = to_words(vectors_at(prime).pack(row)[0], words_in(n, prime))
        parts[t - n - (s - 1), s - 1, k - target.below(t - n)] = Element(
            jnp.asarray(words), n, prime
        )
    return parts


def coefficients_of(state: State, r: Exponents, stem: int, s: int) -> np.ndarray:
    """[i, j]: that of an operation on generator i of a bidegree, in the differential of j."""
    prime, runs = state.module.prime, runs_of(state.module.algebra)
    t = stem + s + degree_of(r, prime)
    shape = state.dimension(stem, s), state.dimension(t - s - 1, s + 1)
    if 0 in shape:
        return np.zeros(shape, np.uint8)
    sources, d = state.generators(stem, s), state.d[s + 1]
    (word,), (bit,) = runs.places(np.array([padded(r, prime)]))
    words = runs.offsets(state.d[s].operation_degrees(t, sources.stop))[sources.start : -1] + word
    columns = [(d.values[g][words] >> int(bit)) & runs.vectors.mask(1) for g in d.at(t)]
    return np.array(columns, np.uint8).T


@functools.cache
def primitives_of(algebra: Subalgebra) -> dict[str, Exponents]:
    """The generators whose classes have names: a_i stands for Q_i, and h_i for P(p**i)."""
    qs, found = parts_at(algebra.prime).qs, {}
    for r in generators_of(window_of(algebra)):
        if len(r) <= qs:
            found[f"a{len(r) - 1}"] = r
        elif len(r) == qs + 1:
            found[f"h{sum(name[0] == 'h' for name in found)}"] = r
    return found


def stem_of(state: State, primitive: str) -> int:
    return degree_of(primitives_of(state.module.algebra)[primitive], state.module.prime) - 1


def multiples(state: State, primitive: str, stem: int, s: int) -> np.ndarray:
    """The matrix of multiplication from the left, with the sign of `kinds.OfClass`."""
    matrix = coefficients_of(state, primitives_of(state.module.algebra)[primitive], stem, s)
    return state.signed(matrix, stem_of(state, primitive) * s)


def primitive_class(sphere: State, name: str) -> Cocycle:
    (coefficients,) = multiples(sphere, name, 0, 0)
    return Cocycle.of(sphere, stem_of(sphere, name), 1, coefficients)


def checked_h(state: State, i: int) -> str:
    """The name of h_i, if the algebra has it."""
    algebra, i = state.module.algebra, static_int("i", i, 0, UNBOUNDED - 1)
    if f"h{i}" not in primitives_of(algebra):
        power = written(joined((), [algebra.prime**i], algebra.prime), algebra.prime)
        raise ValueError(f"there is no h_{i} over {algebra}, which lacks {power}")
    return f"h{i}"


def h(sphere: State, i: int) -> Cocycle:
    if not sphere.is_unit:
        raise ValueError("h_i is a class of the sphere: resolve ext.sphere(), or use h_products")
    return primitive_class(sphere, checked_h(sphere, i))
