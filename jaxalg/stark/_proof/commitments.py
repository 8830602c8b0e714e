"""The prover's blocks: base columns as polynomials, their extensions, and their trees.

So that small tables share programs, arrays may have room for a `capacity` of rows, and for more
columns. The coset of a smaller height is every so-many-th point of the capacity's, and those
between them are ignored. A capacity of None says that there is no spare room.
"""

import collections
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager, jit
from jaxalg._types import Array, Integer
from jaxalg.stark._commit.layout import Extent, TreeLayout
from jaxalg.stark._commit.pruning import PrunedOpening, siblings_in
from jaxalg.stark._commit.tree import hash_leaves, hash_levels, with_lower_leaves
from jaxalg.stark._field import PrimeField, from_words, wrap_base
from jaxalg.stark._fri.prover import fetched
from jaxalg.stark._poly.ntt import intt, ntt
from jaxalg.stark._proof.outline import Outline
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._protocol.shape import Round

ROOMS = (2**12, 2**20), (2**15, 2**23)  # the most rows, and extended entries, of a shared program
LEAST_COLUMNS = 16


class Block(NamedTuple):
    array: jax.Array
    width: int  # of the columns that count


Blocks = Mapping[int, Block]  # by their rows


class Committed(NamedTuple):
    """A round, with an array for each height."""

    coefficients: dict[int, jax.Array]
    values: dict[int, jax.Array]  # [columns, capacity * blowup]
    nodes: jax.Array
    cap: jax.Array


def capacity_for(rows: int, width: int, cosets: int) -> int | None:
    """For the tallest table, the widest block, and the most cosets that one is evaluated on."""
    entries = eager.room_for(width, LEAST_COLUMNS) * cosets  # for each row
    capacities = (min(most_rows, most // entries) for most_rows, most in ROOMS)
    return next((x for x in capacities if x >= rows), None) if eager.is_small() else None


def side_by_side(tables: Iterable[tuple[int, Array, int]], capacity: int | None) -> Blocks:
    """From the rows, the columns and the width of each table. Columns repeat up to the capacity."""

    def block(arrays: Sequence[Array], widths: Sequence[int]) -> Block:
        def joined(xp: ModuleType, *arrays: Any) -> Any:
            x = xp.concatenate([x[:own] for x, own in zip(arrays, widths, strict=True)])
            if capacity is None:
                return x
            spare = eager.room_for(len(x), LEAST_COLUMNS) - len(x)
            return xp.tile(xp.pad(x, [(0, spare), (0, 0)]), capacity // x.shape[1])

        return Block(eager.computed(joined, *arrays), sum(widths))

    by_height = collections.defaultdict[int, list[tuple[Array, int]]](list)
    for rows, array, width in tables:
        by_height[rows].append((array, width))
    return {rows: block(*zip(*own, strict=True)) for rows, own in by_height.items()}


def interpolated(blocks: Blocks, capacity: int | None, base: PrimeField) -> Blocks:
    return {
        rows: x._replace(array=_interpolated(x.array, capacity and capacity // rows, base))
        for rows, x in blocks.items()
    }


@jit("base")
def _interpolated(columns: jax.Array, stride: Integer, base: PrimeField) -> jax.Array:
    """Columns that repeat have the polynomials f(x**stride)."""
    coefficients = intt(wrap_base(columns, base)).to_jax()
    if stride is None:
        return coefficients
    return coefficients.at[:, stride * jnp.arange(columns.shape[1])].get(mode="fill", fill_value=0)


def extended(coefficients: jax.Array, blowup: int, offset: int, base: PrimeField) -> jax.Array:
    return ntt(wrap_base(coefficients, base), offset, blowup=blowup).to_jax()


def committed(polynomials: Blocks, capacity: int | None, scheme: Scheme) -> Committed:
    coefficients = {rows: x.array for rows, x in polynomials.items()}
    values = {
        rows: extended(x, scheme.blowup, scheme.offset, scheme.base)
        for rows, x in coefficients.items()
    }
    widths = {rows: capacity and x.width for rows, x in polynomials.items()}
    return Committed(coefficients, values, *tree_of(values, widths, scheme))


def tree_of(
    values: Mapping[int, jax.Array], widths: Mapping[int, int | None], scheme: Scheme
) -> tuple[jax.Array, jax.Array]:
    """The nodes and the cap."""

    def leaves_of(rows: int) -> tuple[jax.Array, Extent]:
        count = rows * scheme.blowup // scheme.rows_per_leaf
        extent = Extent(count, scheme.rows_per_leaf, 0, 0)
        return _leaves(values[rows], extent._replace(columns=widths[rows]), scheme), extent

    tallest, *lower = sorted(values, reverse=True)
    (nodes, extent), layout = leaves_of(tallest), _layout(values[tallest], scheme)
    nodes, cap = hash_levels(nodes, layout, extent), min(scheme.cap, extent.leaves)
    for rows in lower:
        heap, extent = leaves_of(rows)
        room = min(2 * _layout(values[rows], scheme).leaves, layout.leaves)
        nodes = with_lower_leaves(nodes, heap, extent.leaves, layout._replace(leaves=room))
    return nodes, _cap(nodes, cap)


def _layout(values: jax.Array, scheme: Scheme) -> TreeLayout:
    rows = scheme.rows_per_leaf
    return TreeLayout(values.shape[1] // rows, rows, False, scheme.hash)


@jit()
def _leaves(values: jax.Array, extent: Extent, scheme: Scheme) -> jax.Array:
    return hash_leaves((values,), _layout(values, scheme), extent)


@jit("size")
def _cap(nodes: jax.Array, size: int) -> jax.Array:
    return from_words(nodes[size - 1 : 2 * size - 1])


def opened(
    own: Committed, round: Round, queries: jax.Array, needed: jax.Array, outline: Outline
) -> PrunedOpening:
    """The rows of each table at some leaves of the tallest of all, and their siblings."""
    scheme, count = outline.scheme, outline.leaves(outline.tallest(round))
    blocks = {
        rows: _rows(x, queries, outline.tallest() // rows, scheme) for rows, x in own.values.items()
    }
    blocks, (siblings, number) = fetched((blocks, _siblings(own.nodes, count, needed)))
    spans = [
        blocks[x.rows][..., x.in_block :][..., : x.width] for x in outline.spans[round].values()
    ]
    values = wrap_base((np if eager.is_small() else jnp).concatenate(spans, axis=-1), scheme.base)
    return PrunedOpening(values, siblings[: scheme.queries * scheme.depth(count)], number)


@jit()
def _rows(values: jax.Array, queries: jax.Array, lower_by: Integer, scheme: Scheme) -> jax.Array:
    rows = _layout(values, scheme).rows_of((queries // lower_by).astype(jnp.int32))
    return jnp.moveaxis(values[:, rows], 0, -1)


@jit()
def _siblings(nodes: jax.Array, count: Integer, needed: jax.Array) -> tuple[jax.Array, jax.Array]:
    siblings, number = siblings_in(nodes, 0, count, needed)
    return from_words(siblings), number
