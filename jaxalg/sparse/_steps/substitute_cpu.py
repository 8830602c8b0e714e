"""Solving on a CPU, which takes one front at a time and so can work on the solution in place.

With one right side, a front copies its rows of x to a vector of its `own`, and back. Those of its
columns lie side by side. With many sides, each row of x is a vector already.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxalg._backend import Ref, stride
from jaxalg._types import Carry, Integer, Tree
from jaxalg.sparse._fronts.front import Front
from jaxalg.sparse._fronts.front_cpu import UNROLL, RowVector
from jaxalg.sparse._fronts.sweep import each_front
from jaxalg.sparse._maps.assembly import Layout
from jaxalg.sparse._scalars import Scalar
from jaxalg.sparse._steps.halves import Half
from jaxalg.sparse._symbolic.runs import scattered
from jaxalg.sparse._symbolic.schedule import Tables
from jaxalg.sparse._symbolic.supernodes import WIDEST

GROUP = 8  # of rows that a turn of a loop takes. Most fronts are short
LEAST_SIDES = 4  # fewer are faster one by one


def substitute_in_place(
    tables: Tables, layout: Layout, lower: Half | None, upper: Half | None, b: jax.Array
) -> jax.Array:
    def solve(tables: Tables, layout: Layout, lower: Any, upper: Any, b: jax.Array) -> jax.Array:
        state: Any = [b[layout.perm]]
        steps = _forward_many, _backward_many
        if b.ndim == 1:
            room = len((lower or upper).panels)
            tallest = min(len(b), WIDEST + math.isqrt(2 * room))  # as its update has room
            state = [jnp.pad(state[0], (0, GROUP)), jnp.zeros_like(b, shape=tallest + GROUP)]
            steps = _forward, _backward
        for step, half in zip(steps, (lower, upper), strict=True):
            if half is not None:
                state = each_front(tables, step, (layout.rows, half), state, half.is_upper)
        return state[0][scattered(jnp.arange(len(b), dtype=jnp.int32), layout.perm)]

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

    return batchable(tables, layout, lower, upper, b)


def _gather(front: Front, rows: Ref, x: Ref, own: Ref) -> None:
    def copy_group(k: jax.Array, _: None) -> None:
        own[jax.ds(k, GROUP)] = x[jax.ds(front.extent.column + k, GROUP)]

    def copy(i: jax.Array) -> None:
        own[i - front.first] = x[rows[i]]

    stride(jnp.int32(0), front.border - front.first, GROUP, copy_group, None)
    front.parallel_for(front.border, front.end, copy)


def _scatter_columns(front: Front, x: Ref, own: Ref) -> None:
    def copy_group(k: jax.Array, _: None) -> None:
        RowVector(k, width, GROUP).write(x, front.extent.column, own[jax.ds(k, GROUP)])

    width = front.border - front.first
    stride(jnp.int32(0), width, GROUP, copy_group, None)


def _scatter_border(front: Front, rows: Ref, x: Ref, own: Ref) -> None:
    def copy(i: jax.Array) -> None:
        x[rows[i]] = own[i - front.first]

    front.parallel_for(front.border, front.end, copy)


def _forward(front: Front, inputs: Tree, state: Carry) -> None:
    (rows, half), (x, own) = inputs, state

    def eliminate(j: jax.Array) -> None:
        def subtract(i: jax.Array, _: None) -> None:
            own[jax.ds(i - front.first, GROUP)] -= half.panels[jax.ds(origin + i, GROUP)] * known

        origin, known = front.column(j), own[j - front.first]
        stride(j + 1, front.end, GROUP, subtract, None)

    _gather(front, rows, x, own)
    half.rotate(front, own, lambda slot: slot - front.first)
    front.forwards(eliminate)
    _scatter_columns(front, x, own)
    _scatter_border(front, rows, x, own)


def _backward(front: Front, inputs: Tree, state: Carry) -> None:
    (rows, half), (x, own) = inputs, state

    def finish(j: jax.Array) -> None:
        def subtract(i: jax.Array, total: jax.Array) -> jax.Array:
            terms = (
                half.panels[jax.ds(origin + i, GROUP)].conj() * own[jax.ds(i - front.first, GROUP)]
            )
            while len(terms) > 1:  # as a tree, since `sum` would wait for each addition
                terms = jnp.add(*jnp.split(terms, 2))
            return total - terms[0]

        origin = front.column(j)
        total = own[j - front.first] / half.pivot(origin + j)
        own[j - front.first] = stride(j + 1, front.end, GROUP, subtract, total)

    _gather(front, rows, x, own)
    # The last group of a column runs on into other entries of the factor, which meet these zeros.
    own[jax.ds(front.end - front.first, GROUP)] = jnp.zeros(GROUP, own.dtype)
    front.backwards(finish)
    half.rotate(front, own, lambda slot: slot - front.first)
    _scatter_columns(front, x, own)


def _less_products(
    total: Scalar, start: Integer, stop: Integer, term: Callable[[Any], Any]
) -> Scalar:
    """Short sums are many, so the last group is filled with zeros rather than left to a loop."""

    def subtract_group(first: jax.Array, total: Scalar) -> Scalar:
        later = (jnp.where(first + k < stop, term(first + k), 0) for k in range(1, UNROLL))
        return total - sum(later, term(first))

    return stride(start, stop, UNROLL, subtract_group, total)


def _forward_many(front: Front, inputs: Tree, state: Carry) -> None:
    (rows, half), (x,) = inputs, state

    def finish(i: jax.Array) -> None:
        def term(j: jax.Array) -> jax.Array:
            return half.panels[front.column(j) + i] * x[rows[j]]

        x[rows[i]] = _less_products(x[rows[i]], front.first, jnp.minimum(i, front.border), term)

    half.rotate(front, x, rows.__getitem__)
    front.parallel_for(front.first + 1, front.end, finish)


def _backward_many(front: Front, inputs: Tree, state: Carry) -> None:
    (rows, half), (x,) = inputs, state

    def finish(j: jax.Array) -> None:
        def term(i: jax.Array) -> jax.Array:
            return half.panels[origin + i].conj() * x[rows[i]]

        origin = front.column(j)
        x[rows[j]] = _less_products(x[rows[j]] / half.pivot(origin + j), j + 1, front.end, term)

    front.backwards(finish)
    half.rotate(front, x, rows.__getitem__)
