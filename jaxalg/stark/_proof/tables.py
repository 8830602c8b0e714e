"""The prover's tables: base columns as polynomials, their extensions, and their trees.

So that small heights share programs, arrays have room for a `capacity` of rows. The coset of a
smaller height is every `stride`-th point of the capacity's, and those between them are ignored.
A stride of None says that there is no spare room.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxalg._backend import eager, jit
from jaxalg._types import Integer
from jaxalg.stark._commit.layout import Extent, TreeLayout
from jaxalg.stark._commit.pruning import siblings_in
from jaxalg.stark._commit.tree import hash_tree
from jaxalg.stark._field import PrimeField, from_words, wrap_base
from jaxalg.stark._poly.ntt import intt, ntt
from jaxalg.stark._proof.shape import Shape
from jaxalg.stark._protocol.scheme import Scheme

ROOMS = (2**12, 2**20), (2**15, 2**23)  # the most rows, and extended entries, of a shared program


class Table(NamedTuple):
    values: jax.Array  # [columns, capacity * blowup]
    nodes: jax.Array


def stride_for(shape: Shape, scheme: Scheme) -> int | None:
    entries = sum(shape.widths(scheme)) * max(scheme.blowup, shape.parts)  # for each row
    capacities = (min(rows, most >> (entries - 1).bit_length()) for rows, most in ROOMS)
    spreads = (x // shape.rows for x in capacities if x >= shape.rows)
    return next(spreads, None) if eager.is_small() else None


def coefficients_of(columns: jax.Array, stride: int | None, base: PrimeField) -> jax.Array:
    """Columns that repeat have the polynomials f(x**stride)."""
    if stride is not None:
        columns = eager.computed(lambda xp, x: xp.tile(x, stride), columns)
    return _interpolated(columns, stride, base)


@jit("base")
def _interpolated(columns: jax.Array, stride: Integer, base: PrimeField) -> jax.Array:
    coefficients = intt(wrap_base(columns, base)).to_jax()
    if stride is None:
        return coefficients
    return coefficients.at[:, stride * jnp.arange(columns.shape[1])].get(mode="fill", fill_value=0)


def extended(coefficients: jax.Array, blowup: int, scheme: Scheme) -> jax.Array:
    return ntt(wrap_base(coefficients, scheme.base), scheme.offset, blowup=blowup).to_jax()


def committed(coefficients: jax.Array, leaves: int, scheme: Scheme) -> tuple[Table, jax.Array]:
    """The table, and its cap."""
    values, size = extended(coefficients, scheme.blowup, scheme), min(scheme.cap, leaves)
    nodes, cap = _tree(values, leaves, size, scheme)
    return Table(values, nodes), cap


def _layout(values: jax.Array, scheme: Scheme) -> TreeLayout:
    rows = scheme.rows_per_leaf
    return TreeLayout(values.shape[1] // rows, rows, False, scheme.hash)


@jit("cap")
def _tree(
    values: jax.Array, leaves: Integer, cap: int, scheme: Scheme
) -> tuple[jax.Array, jax.Array]:
    layout = _layout(values, scheme)
    nodes = hash_tree((values,), layout, Extent(leaves, layout.rows_per_leaf, 0, 0))
    return nodes, from_words(nodes[cap - 1 : 2 * cap - 1])


@jit()
def opened(
    table: Table, count: Integer, leaves: jax.Array, needed: jax.Array, scheme: Scheme
) -> Any:
    """The rows of some of the `count` leaves, their siblings, and the number of those."""
    rows = _layout(table.values, scheme).rows_of(leaves.astype(jnp.int32))
    siblings, number = siblings_in(table.nodes, 0, count, needed)
    return jnp.moveaxis(table.values[:, rows], 0, -1), from_words(siblings), number
