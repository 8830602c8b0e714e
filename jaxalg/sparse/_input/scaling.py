"""Powers of two for the rows and columns, which bring the largest entry of each to about 1.

D. Ruiz, A scaling algorithm to equilibrate both rows and columns norms in matrices (2001).
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

from jaxalg._backend import vary_like
from jaxalg._types import Array, Carry
from jaxalg.sparse._scalars.arithmetic import magnitude
from jaxalg.sparse._symbolic.analysis import Analysis

MOST_PASSES = 16  # each halves the exponents that are left
NOTHING = -(2**20)  # the exponent of zero


def equilibrate(analysis: Analysis, values: jax.Array, shift: Array) -> tuple[jax.Array, jax.Array]:
    """It starts from the analysis's scaling. The factors of a symmetric matrix are the same."""
    stored, n, matching = analysis._stored, analysis.n, analysis._matching
    if not n:
        return (jnp.zeros_like(values.real, shape=0),) * 2
    exponents, largest = _exponents(stored.summed(values)), jnp.finfo(values.dtype).maxexp

    def improve(state: Carry) -> Carry:
        passes, _, (rows, columns) = state
        own = exponents + rows.at[stored.rows].get(mode="clip")
        own += columns.at[stored.columns].get(mode="clip")
        most = jnp.full_like(rows, NOTHING) if shift is None else _exponents(shift) + 2 * rows
        in_rows = most.at[stored.rows].max(own)
        if analysis.view == "general":
            in_columns = most.at[stored.columns].max(own)
        else:
            in_rows = in_columns = in_rows.at[stored.columns].max(own)
        most = jnp.stack([in_rows, in_columns])
        changes = jnp.where(most > NOTHING // 2, lax.div(most, jnp.int32(2)), 0)
        return passes + 1, changes.any(), jnp.clip(state[2] - changes, 2 - largest, largest - 2)

    start = jnp.zeros((2, n), jnp.int32) if matching is None else jnp.stack(matching[:2])
    state = jnp.int32(0), jnp.bool_(True), jnp.clip(start, -largest // 4, largest // 4)
    state = vary_like(state, (analysis, values, shift))
    *_, result = lax.while_loop(lambda s: (s[0] < MOST_PASSES) & s[1], improve, state)
    rows, columns = _powers_of_two(result, values.real.dtype)
    return rows, columns


def _integers_like(dtype: DTypeLike) -> Any:
    return jnp.dtype(f"int{jnp.finfo(dtype).bits}")


def _exponents(x: jax.Array) -> jax.Array:
    sizes, limits = magnitude(x), jnp.finfo(x.dtype)
    biased = lax.bitcast_convert_type(sizes, _integers_like(x.dtype)) >> limits.nmant
    is_number = (biased > 0) & jnp.isfinite(sizes)
    return jnp.where(is_number, biased.astype(jnp.int32) - (limits.maxexp - 1), NOTHING)


def _powers_of_two(exponents: jax.Array, dtype: DTypeLike) -> jax.Array:
    biased = exponents.astype(_integers_like(dtype)) + (jnp.finfo(dtype).maxexp - 1)
    return lax.bitcast_convert_type(biased << jnp.finfo(dtype).nmant, dtype)
