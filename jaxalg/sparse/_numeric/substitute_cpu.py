"""Solving on a CPU, which takes one front at a time and so can work on the solution in place.

An entry of x is a number, or a vector of them from many right sides.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxalg._backend import Ref, stride
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._numeric.front import Front, Rows
from jaxalg.sparse._numeric.pairs import real
from jaxalg.sparse._numeric.sweep import each_front
from jaxalg.sparse._symbolic.schedule import SLAB, Tables
from jaxalg.sparse._symbolic.supernodes import WIDEST

GROUP = 4  # of terms that are added up at once
LEAST_SIDES = 4  # fewer are faster one by one


def substitute_in_place(
    lower: bool, upper: bool, tables: Tables, layout: Layout, panels: jax.Array, b: jax.Array
) -> jax.Array:
    def solve(tables: Tables, layout: Layout, panels: jax.Array, b: jax.Array) -> jax.Array:
        x, facts, inputs = b[layout.perm], [layout.column_ptr[:-1]], (layout.rows, panels)
        if lower:
            x = each_front(tables, facts, _forward, inputs, x, from_root=False)
        if upper:
            x = each_front(tables, facts, _backward, inputs, x, from_root=True)
        numbers = jnp.arange(len(b), dtype=jnp.int32)
        return x[jnp.zeros_like(layout.perm).at[layout.perm].set(numbers, unique_indices=True)]

    batchable = custom_vmap(solve)

    @batchable.def_vmap
    def _(size: int, batched: Sequence[Any], *args: Any) -> tuple[jax.Array, bool]:
        *factor, b = args
        if not size:
            return jnp.zeros_like(b, shape=(0, *b.shape[batched[-1] :])), True
        if not any(jax.tree.leaves(batched[:-1])) and b.size >= LEAST_SIDES * b.shape[1]:
            sides = jnp.moveaxis(b, 0, -1)
            x = batchable(*factor, sides.reshape(len(sides), -1))
            return jnp.moveaxis(x.reshape(sides.shape), -1, 0), True

        def member(k: jax.Array) -> jax.Array:
            return batchable(*jax.tree.map(lambda x, own: x[k] if own else x, args, tuple(batched)))

        return lax.map(member, jnp.arange(size)), True

    return batchable(tables, layout, panels, b)


def _less_products(total: Any, start: Any, stop: Any, factors: Callable[[Any], Any]) -> Any:
    """Short sums are many, so the last group is filled with zeros rather than left to a loop."""

    def subtract_group(first: jax.Array, total: Any) -> Any:
        terms = [jnp.multiply(*factors(first + k)) for k in range(GROUP)]
        own = [jnp.where(first + k < stop, x, 0) for k, x in enumerate(terms) if k]
        return total - sum(own, terms[0])

    return stride(start, stop, GROUP, subtract_group, total)


def _slabs_start(front: Front, x: Ref) -> jax.Array:
    """From here on, rows go in vectors. With many right sides, those are the vectors."""
    return front.end if len(x.shape) > 1 else front.border + ((front.end - front.border) & SLAB - 1)


def _forward(front: Front, facts: Sequence[jax.Array], inputs: Any, x: Ref) -> None:
    (rows, panels), shift, top = inputs, facts[0] - front.first, _slabs_start(front, x)

    def one_row(i: jax.Array, _: None) -> None:
        def factors(j: jax.Array) -> Any:
            return panels[front.column(j) + i], x[shift + j]

        stop = jnp.minimum(i, front.border)
        x[rows[i]] = _less_products(x[rows[i]], front.first, stop, factors)

    def one_slab(top: jax.Array, _: None) -> None:
        def factors(j: jax.Array) -> Any:
            return panels[jax.ds(front.column(j) + top, SLAB)], x[shift + j]

        def add(k: jax.Array, _: None) -> None:
            x[rows[top + k]] += changes[jnp.uint32(k)]

        changes = _less_products(jnp.zeros(SLAB, x.dtype), front.first, front.border, factors)
        stride(0, SLAB, 1, add, None)

    stride(front.first + 1, top, 1, one_row, None)
    if len(x.shape) == 1:
        stride(top, front.end, SLAB, one_slab, None)


def _backward(front: Front, facts: Sequence[jax.Array], inputs: Any, x: Ref) -> None:
    (rows, panels), shift, top = inputs, facts[0] - front.first, _slabs_start(front, x)

    def one_slab(top: jax.Array, sums: jax.Array) -> jax.Array:
        def add(j: jax.Array, sums: jax.Array) -> jax.Array:
            k = jnp.uint32(j - front.first)
            terms = panels[jax.ds(front.column(j) + top, SLAB)].conj() * known
            return lax.dynamic_update_index_in_dim(sums, sums[k] + terms, k, 0)

        known = Rows(top, front.end).each(lambda i: x[rows[i]])
        return stride(front.first, front.border, 1, add, sums)

    def all_slabs(_: jax.Array, totals: jax.Array) -> jax.Array:
        def add_up(k: jax.Array, totals: jax.Array) -> jax.Array:
            return lax.dynamic_update_index_in_dim(totals, sums[k].sum(), k, 0)

        sums = stride(top, front.end, SLAB, one_slab, jnp.zeros((WIDEST, SLAB), x.dtype))
        return lax.fori_loop(jnp.uint32(0), jnp.uint32(front.border - front.first), add_up, totals)

    def one_column(j: jax.Array) -> None:
        def factors(i: jax.Array) -> Any:
            return panels[own + i].conj(), x[rows[i]]

        own = front.column(j)
        total = x[shift + j] / real(panels[own + j]) - from_slabs[jnp.uint32(j - front.first)]
        x[shift + j] = _less_products(total, j + 1, top, factors)

    from_slabs = jnp.zeros(WIDEST, x.dtype)
    if len(x.shape) == 1:
        from_slabs = stride(top, jnp.minimum(top + 1, front.end), 1, all_slabs, from_slabs)
    front.backwards(one_column)
