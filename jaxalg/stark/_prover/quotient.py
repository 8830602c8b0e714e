"""The quotient: the weighted constraints over the polynomials that vanish on their rows.

It is a polynomial just if they all hold. It is cut into parts of the trace's degree.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import jit
from jaxalg._types import Array, Integer
from jaxalg.stark._air.circuit import Circuit
from jaxalg.stark._air.machine import Tables, composition
from jaxalg.stark._air.program import Placing, Program, for_constraints
from jaxalg.stark._field import FieldArray, stack, wrap_base
from jaxalg.stark._field.power import powers
from jaxalg.stark._poly.domain import Coset, coset, omega_of
from jaxalg.stark._poly.ntt import intt
from jaxalg.stark._protocol.scheme import Scheme, Split
from jaxalg.stark._protocol.shape import Shape
from jaxalg.stark._prover.weights import basis
from jaxalg.stark._statement.statement import exponents_of


def cosets_for(parts: int) -> int:
    """How many times the rows the quotient is evaluated on."""
    return 1 << (parts - 1).bit_length()


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Constraints:
    """A circuit as data. Each piece of its program has the weight w**k alpha**exponent."""

    program: Program
    exponents: Array
    basis: Array
    registers: int = dataclasses.field(metadata={"static": True})


def constraints_of(circuit: Circuit, placing: Placing, scheme: Scheme) -> Constraints:
    code = for_constraints(circuit, scheme.challenges, placing)
    exponents = exponents_of(circuit, scheme)[code.results].astype(np.uint32)
    return Constraints(code.program, exponents, basis(code.coordinates, scheme), code.registers)


def quotient_parts(
    code: Constraints, tables: Tables, alpha: FieldArray, shape: Shape, stride: int, scheme: Scheme
) -> jax.Array:
    """The coefficients of each coordinate of each part, with room for `stride` times the rows."""
    rows, cosets, base = shape.rows, cosets_for(shape.parts), scheme.base
    weights = powers(alpha._planes, code.exponents, alpha._field, tuple(code.basis))
    shifts = coset(cosets * rows, scheme.offset, base).power(rows, cosets).on_host()
    inverses = np.array([pow(y - 1, -1, base.p) for y in shifts], base.dtype)
    points = coset(cosets * rows * stride, scheme.offset, base)
    last = base.dtype.type(pow(omega_of(rows, base), -1, base.p))
    selectors, step = _selectors(points, last, inverses, stride), tables[0].shape[1] // rows
    values = composition(code.program, weights, selectors, tables, step, code.registers, base)
    return _split(values, scheme.split(rows, shape.parts), stride, scheme)


@jit("points")
def _selectors(points: Coset, last: Any, inverses: Any, stride: Integer) -> jax.Array:
    """For each kind of `Rows`, 1 over what vanishes there.

    `inverses` has one period of 1 / (x**rows - 1).
    """
    x = wrap_base(points.points(), points.base)
    gaps = x - stack([1, wrap_base(last, points.base)])[:, None]
    everywhere = wrap_base(
        inverses[(jnp.arange(points.size, dtype=jnp.int32) // stride) % len(inverses)], points.base
    )
    return stack([everywhere, gaps[1] * everywhere, *gaps.inverse()]).to_jax()


@jit()
def _split(values: jax.Array, split: Split, stride: Integer, scheme: Scheme) -> jax.Array:
    size, parts, base = values.shape[1], len(split.mix), scheme.base
    capacity = size // cosets_for(parts)
    # As for a trace, values that repeat give coefficients that are spread out.
    repeated = values[:, (jnp.arange(size, dtype=jnp.int32) * stride) & (size - 1)]
    coefficients = intt(wrap_base(repeated, base)).to_jax()
    inverse_powers = Coset(size, 1, pow(scheme.offset, -1, base.p), base).points()
    t = jnp.arange(capacity, dtype=jnp.int32)[None]
    numbers = jnp.arange(parts, dtype=jnp.int32)[:, None] * split.block_step + t * split.step
    factors = jnp.where(
        t < capacity // stride, jax.lax.optimization_barrier(inverse_powers)[numbers], 0
    )
    blocks = wrap_base(coefficients[:, numbers * stride], base) * wrap_base(factors, base)
    mixed = (wrap_base(split.mix, base)[:, None, :, None] * blocks[None]).sum(axis=2)
    return mixed.reshape(-1, capacity).to_jax()
