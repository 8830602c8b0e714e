"""What can be read off a resolution's differentials: their terms, and the products by each h_i."""

import jax.numpy as jnp
import numpy as np

from jaxalg._bits import pack_host_bits
from jaxalg._checks import static_int
from jaxalg.ext._engine import runs_of
from jaxalg.ext._state import Cocycle, Generator, State
from jaxalg.steenrod import Element, dimension
from jaxalg.steenrod._core import MAX_DEGREE, WHOLE_BASIS, window_of


def terms(state: State, stem: int, s: int, index: int) -> dict[Generator, Element]:
    generators = state.generators(stem, s)
    if not 0 <= static_int("index", index, None) < len(generators):
        raise ValueError(f"({stem}, {s}) has {len(generators)} generators, so no index {index}")
    if s == 0:
        return {}
    target, t = state.d[s - 1], stem + s
    degrees = target.operation_degrees(t, target.below(t))
    owners, r = runs_of(state.module.algebra).terms(degrees, state.d[s].values[generators[index]])
    places, parts = WHOLE_BASIS.indices(r), {}
    for k in np.unique(owners).tolist():
        n = int(degrees[k])
        bits = np.bincount(places[owners == k], minlength=dimension(n))
        key = t - n - (s - 1), s - 1, k - target.below(t - n)
        parts[key] = Element(jnp.asarray(pack_host_bits(bits)), n)
    return parts


def h_products(state: State, i: int, stem: int, s: int) -> np.ndarray:
    n = 2 ** static_int("i", i, 0, MAX_DEGREE.bit_length() - 1)
    if not window_of(state.module.algebra).contains((n,)):
        raise ValueError(f"there is no h_{i} over {state.module.algebra}, which lacks Sq({n})")
    shape = state.dimension(stem, s), state.dimension(stem + n - 1, s + 1)
    if 0 in shape:
        return np.zeros(shape, np.uint8)
    # Sq(n) is the first bit of the first run on a generator.
    sources, t = state.generators(stem, s), stem + s + n
    offsets = runs_of(state.module.algebra).offsets(state.d[s].operation_degrees(t, sources.stop))
    words, d = offsets[sources.start : -1], state.d[s + 1]
    return np.array([d.values[g][words] & 1 for g in d.at(t)], np.uint8).T


def hopf_indices(state: State) -> list[int]:
    """Those of the h_i that its algebra has."""
    window = window_of(state.module.algebra)
    return [i for i in range(MAX_DEGREE.bit_length()) if window.contains((2**i,))]


def h(sphere: State, i: int) -> Cocycle:
    if not sphere.is_unit:
        raise ValueError("h_i is a class of the sphere: resolve ext.sphere(), or use h_products")
    (coefficients,) = h_products(sphere, i, 0, 0)
    return Cocycle.of(sphere, 2**i - 1, 1, coefficients)
