"""The prover's tables: base columns as polynomials, their extensions, and their trees.

So that small heights share programs, arrays have room for a `capacity` of rows. The coset of a
smaller height is every `spread`-th point of the capacity's, and those between them are ignored.
A spread of None says that there is no spare room.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import eager, jit
from jaxalg.stark._commit.layout import Extent, Layout
from jaxalg.stark._commit.pruning import siblings_in
from jaxalg.stark._commit.tree import hash_tree
from jaxalg.stark._field import PrimeField, from_words, wrap_base
from jaxalg.stark._poly.ntt import intt, ntt
from jaxalg.stark._proof.shape import Shape
from jaxalg.stark._protocol.protocol import AnyProtocol

ROOMS = (2**12, 2**20), (2**15, 2**23)  # the most rows, and extended entries, of a shared program


class Table(NamedTuple):
    values: jax.Array  # [columns, capacity * blowup]
    nodes: jax.Array


def spread_for(shape: Shape, protocol: AnyProtocol) -> int | None:
    entries = sum(shape.widths(protocol)) * max(protocol.blowup, shape.parts)  # for each row
    capacities = (min(rows, most >> (entries - 1).bit_length()) for rows, most in ROOMS)
    spreads = (x // shape.rows for x in capacities if x >= shape.rows)
    return next(spreads, None) if eager.is_small() else None


def coefficients_of(columns: jax.Array, spread: int | None, base: PrimeField) -> jax.Array:
    """Columns that repeat have the polynomials f(x**spread)."""
    if spread is not None:
        columns = eager.computed(lambda xp, x: xp.tile(x, spread), columns)
    return _interpolated(columns, spread, base)


@jit("base")
def _interpolated(columns: jax.Array, spread: Any, base: PrimeField) -> jax.Array:
    coefficients = intt(wrap_base(columns, base)).to_jax()
    if spread is None:
        return coefficients
    return coefficients.at[:, spread * jnp.arange(columns.shape[1])].get(mode="fill", fill_value=0)


def extended(coefficients: jax.Array, blowup: int, protocol: AnyProtocol) -> jax.Array:
    return ntt(wrap_base(coefficients, protocol._base), protocol._offset, blowup=blowup).to_jax()


def committed(
    coefficients: jax.Array, leaves: int, protocol: AnyProtocol
) -> tuple[Table, jax.Array]:
    """The table, and its cap."""
    values, size = extended(coefficients, protocol.blowup, protocol), min(protocol.cap, leaves)
    nodes, cap = _tree(values, leaves, size, protocol)
    return Table(values, nodes), cap


def _layout(values: jax.Array, protocol: AnyProtocol) -> Layout:
    rows = protocol._rows_per_leaf
    return Layout(values.shape[1] // rows, rows, False, protocol._hash)


@jit("cap")
def _tree(
    values: jax.Array, leaves: Any, cap: int, protocol: AnyProtocol
) -> tuple[jax.Array, jax.Array]:
    layout = _layout(values, protocol)
    nodes = hash_tree((values,), layout, Extent(leaves, layout.rows_per_leaf, 0, 0))
    return nodes, from_words(nodes[cap - 1 : 2 * cap - 1])


@jit()
def opened(
    table: Table, count: Any, leaves: jax.Array, needed: jax.Array, protocol: AnyProtocol
) -> Any:
    """The rows of some of the `count` leaves, their siblings, and the number of those."""
    rows = _layout(table.values, protocol).rows_of(leaves.astype(jnp.int32))
    siblings, number = siblings_in(table.nodes, 0, count, needed)
    return jnp.moveaxis(table.values[:, rows], 0, -1), from_words(siblings), number
