"""The values of a matrix that is known only by its products with vectors.

Columns that share no row have one *colour*, and a product with their sum shows them all. This is
from A. R. Curtis, M. J. D. Powell and J. K. Reid, On the estimation of sparse Jacobian matrices
(1974).
"""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import loop, outside_tracing
from jaxalg._bits import ceil_div
from jaxalg.sparse._steps.products import times
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import at_or_zero, grouped

AT_ONCE = 32  # colours
MISFIT = 2 / 3  # the power of epsilon from which a product is wrong, as for a backward error

Product = Callable[[jax.Array], jax.Array]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Colouring:
    colours: jax.Array  # of each column
    count: int = dataclasses.field(metadata={"static": True})


def colouring_of(analysis: Analysis) -> Colouring:
    """Each column in turn takes the least colour that none of its rows has met."""
    n, (rows, columns) = analysis.n, jax.device_get(analysis._stored[:2])
    if analysis.view != "general":
        rows, columns = np.append(rows, columns), np.append(columns, rows)
    order, pointers = grouped(columns, n)
    rows, met, colours = rows[order].tolist(), [0] * n, []  # each row has a bit for each colour
    for first, last in itertools.pairwise(pointers.tolist()):
        taken = functools.reduce(operator.or_, map(met.__getitem__, rows[first:last]), 0)
        free = (taken + 1) & ~taken
        for row in rows[first:last]:
            met[row] |= free
        colours.append(free.bit_length() - 1)
    with outside_tracing():
        return Colouring(jnp.asarray(colours, jnp.int32), max(colours, default=0) + 1)


def values_of(
    product: Product, analysis: Analysis, colouring: Colouring, dtype: np.dtype
) -> jax.Array:
    """In the stored order. A repeated entry has all of it in its first value."""
    stored, size = analysis._stored, min(colouring.count, AT_ONCE)
    own = at_or_zero(colouring.colours, stored.columns)

    def some_colours(k: jax.Array, values: jax.Array) -> jax.Array:
        wanted = k * size + lax.iota(jnp.int32, size)
        sums = jax.vmap(product)((wanted[:, None] == colouring.colours[None]).astype(dtype))
        found = sums.at[own % size, stored.rows].get(mode="fill", fill_value=0)
        return jnp.where(own // size == k, found.astype(dtype), values)

    values = loop(ceil_div(colouring.count, size), some_colours, jnp.zeros(len(own), dtype))
    firsts = stored.firsts()
    return jnp.zeros_like(values).at[firsts].set(at_or_zero(values, firsts))


def misfits(product: Product, analysis: Analysis, values: jax.Array) -> jax.Array:
    """Whether a product with a random vector shows that the matrix has other entries than these."""
    stored, real = analysis._stored, values.real.dtype
    # In the units of each column, so that no scaling hides an entry.
    largest = jnp.zeros(analysis.n, real).at[stored.columns].max(abs(values))
    x = jax.random.uniform(jax.random.key(0), largest.shape, real, 1, 2)
    x /= jnp.where(largest > 0, largest, 1)
    own = values if analysis.view == "general" else stored.with_real_diagonal(values)
    gaps = product(x.astype(values.dtype)) - times(analysis, own, x.astype(values.dtype))
    return (
        abs(gaps) > float(jnp.finfo(real).eps) ** MISFIT * times(analysis, abs(values), x)
    ).any()
