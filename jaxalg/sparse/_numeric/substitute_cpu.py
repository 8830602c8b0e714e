"""Solving on a CPU, which takes one front at a time and so can work on the solution in place.

With one right side, a front copies its rows of x to a vector of its `own`, and back. With many,
each row of x is a vector already.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxalg._backend import Ref, stride
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._numeric.front import Front
from jaxalg.sparse._numeric.front_cpu import UNROLL
from jaxalg.sparse._numeric.pairs import real
from jaxalg.sparse._numeric.sweep import each_front
from jaxalg.sparse._symbolic.schedule import Tables
from jaxalg.sparse._symbolic.supernodes import WIDEST

GROUP = 8  # of rows that a turn of a loop takes. Most fronts are short
LEAST_SIDES = 4  # fewer are faster one by one


def substitute_in_place(
    lower: bool, upper: bool, tables: Tables, layout: Layout, panels: jax.Array, b: jax.Array
) -> jax.Array:
    def solve(tables: Tables, layout: Layout, panels: jax.Array, b: jax.Array) -> jax.Array:
        state: Any = [b[layout.perm]]
        halves, inputs = (_forward_many, _backward_many), (layout.rows, panels)
        if b.ndim == 1:
            tallest = min(len(b), WIDEST + math.isqrt(2 * len(panels)))  # as its update has room
            state.append(jnp.zeros_like(b, shape=tallest + GROUP))
            halves = _forward, _backward
        if lower:
            state = each_front(tables, halves[0], inputs, state, from_root=False)
        if upper:
            state = each_front(tables, halves[1], inputs, state, from_root=True)
        numbers = jnp.arange(len(b), dtype=jnp.int32)
        return state[0][jnp.zeros_like(numbers).at[layout.perm].set(numbers, unique_indices=True)]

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


def _gather(front: Front, rows: Ref, x: Ref, own: Ref) -> None:
    def copy(i: jax.Array) -> None:
        own[i - front.first] = x[rows[i]]

    front.parallel_for(front.first, front.end, copy)


def _scatter(front: Front, stop: jax.Array, rows: Ref, x: Ref, own: Ref) -> None:
    def copy(i: jax.Array) -> None:
        x[rows[i]] = own[i - front.first]

    front.parallel_for(front.first, stop, copy)


def _forward(front: Front, inputs: Any, state: Any) -> None:
    (rows, panels), (x, own) = inputs, state

    def eliminate(j: jax.Array) -> None:
        def subtract(i: jax.Array, _: None) -> None:
            own[jax.ds(i - front.first, GROUP)] -= panels[jax.ds(origin + i, GROUP)] * known

        origin, known = front.column(j), own[j - front.first]
        stride(j + 1, front.end, GROUP, subtract, None)

    _gather(front, rows, x, own)
    front.forwards(eliminate)
    _scatter(front, front.end, rows, x, own)


def _backward(front: Front, inputs: Any, state: Any) -> None:
    (rows, panels), (x, own) = inputs, state

    def finish(j: jax.Array) -> None:
        def subtract(i: jax.Array, total: jax.Array) -> jax.Array:
            terms = panels[jax.ds(origin + i, GROUP)].conj() * own[jax.ds(i - front.first, GROUP)]
            while len(terms) > 1:  # as a tree, since `sum` would wait for each addition
                terms = jnp.add(*jnp.split(terms, 2))
            return total - terms[0]

        origin = front.column(j)
        total = own[j - front.first] / real(panels[origin + j])
        own[j - front.first] = stride(j + 1, front.end, GROUP, subtract, total)

    # The last group of a column runs on into other entries of the factor, which meet these zeros.
    own[jax.ds(front.end - front.first, GROUP)] = jnp.zeros(GROUP, own.dtype)
    _gather(front, rows, x, own)
    front.backwards(finish)
    _scatter(front, front.border, rows, x, own)


def _less_products(total: Any, start: Any, stop: Any, term: Callable[[Any], Any]) -> Any:
    """Short sums are many, so the last group is filled with zeros rather than left to a loop."""

    def subtract_group(first: jax.Array, total: Any) -> Any:
        later = (jnp.where(first + k < stop, term(first + k), 0) for k in range(1, UNROLL))
        return total - sum(later, term(first))

    return stride(start, stop, UNROLL, subtract_group, total)


def _forward_many(front: Front, inputs: Any, state: Any) -> None:
    (rows, panels), (x,) = inputs, state

    def finish(i: jax.Array) -> None:
        def term(j: jax.Array) -> jax.Array:
            return panels[front.column(j) + i] * x[rows[j]]

        x[rows[i]] = _less_products(x[rows[i]], front.first, jnp.minimum(i, front.border), term)

    front.parallel_for(front.first + 1, front.end, finish)


def _backward_many(front: Front, inputs: Any, state: Any) -> None:
    (rows, panels), (x,) = inputs, state

    def finish(j: jax.Array) -> None:
        def term(i: jax.Array) -> jax.Array:
            return panels[origin + i].conj() * x[rows[i]]

        origin = front.column(j)
        x[rows[j]] = _less_products(x[rows[j]] / real(panels[origin + j]), j + 1, front.end, term)

    front.backwards(finish)
