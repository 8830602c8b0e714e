"""What a factor holds, and what can be read off it directly."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxalg._values import Record
from jaxalg.sparse._fronts.rotations import Rotations, replacement
from jaxalg.sparse._scalars import Storage
from jaxalg.sparse._scalars.arithmetic import real
from jaxalg.sparse._scalars.mirrored import lower_half, of_adjoint
from jaxalg.sparse._solver.panels import Entries, Pivoting, diagonal, is_padding
from jaxalg.sparse._steps.halves import halves
from jaxalg.sparse._steps.substitute import substitute
from jaxalg.sparse._symbolic.analysis import Analysis
from jaxalg.sparse._symbolic.runs import scattered


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FactorData(Record):
    """`Factor` adds only methods to this. Derivatives pass through the entries, not the panels."""

    ok: jax.Array
    failed_column: jax.Array
    inertia: jax.Array
    analysis: Analysis
    entries: Entries
    panels: Storage
    pivoting: Pivoting | None
    refine: int = dataclasses.field(default=0, metadata={"static": True})


def rotations_of(factor: FactorData) -> Rotations | None:
    return factor.pivoting.rotations if factor.pivoting else None


def epsilon_of(factor: FactorData) -> float:
    return float(jnp.finfo(factor.entries.values.dtype).eps)


def pivots_of(factor: FactorData) -> jax.Array:
    """In the factor's order, and of its type."""
    pivots = lower_half(factor.panels).at[diagonal(factor.analysis)].get(mode="fill", fill_value=1)
    return pivots if factor.analysis.view == "general" else real(pivots)


def were_zero(pivots: jax.Array) -> jax.Array:
    """Which have the size of one that was put in a zero's place."""
    return abs(abs(pivots) / replacement(pivots.dtype) - 1) < 2**-5


def is_definite(factor: FactorData) -> jax.Array:
    """Then nothing grows in the factor."""
    if factor.analysis.view == "general":
        return jnp.bool_(False)
    pivots = pivots_of(factor).real
    is_alike = is_padding(factor.analysis) | (pivots * jnp.sign(pivots[0]) > 0)
    return is_alike.all() & (abs(pivots) > 2 * replacement(pivots.dtype)).all()


def solve_once(factor: FactorData, b: jax.Array, adjoint: bool = False) -> jax.Array:
    """With the factor as it is, and no refinement."""
    analysis, parts = factor.analysis, (factor.panels, rotations_of(factor))
    both = halves(*(of_adjoint(parts) if adjoint else parts))
    if factor.pivoting is None:
        return substitute(analysis, *both, b)
    rows, columns = (x.astype(b.dtype) for x in factor.pivoting[:2])
    if analysis._matching is None or (equations := analysis._matching.equations) is None:
        return columns * substitute(analysis, *both, rows * b)
    if adjoint:
        return rows * scattered(substitute(analysis, *both, columns * b), equations)
    return columns * substitute(analysis, *both, (rows * b)[equations])
