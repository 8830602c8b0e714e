"""The columns of the second round, from a table's messages."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager, jit
from jaxalg._types import Integer
from jaxalg.stark._air import machine
from jaxalg.stark._air.lookups import Argument
from jaxalg.stark._air.program import Placing, Program, for_values
from jaxalg.stark._field import FieldArray, base_columns, concatenate, from_planes
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._prover.weights import basis, in_a_row, scaled_powers
from jaxalg.stark._statement.statement import Multiples

LEAST_FRACTIONS = 4  # that a shared program has room for


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Fractions:
    """A program for the numerator and the denominator of each. Spare ones are 0 / 0."""

    program: Program
    registers: int = dataclasses.field(metadata={"static": True})
    room: int = dataclasses.field(metadata={"static": True})
    multiples: Multiples = dataclasses.field(metadata={"static": True})


def fractions_of(
    argument: Argument, multiples: Multiples, placing: Placing, is_shared: bool, scheme: Scheme
) -> Fractions | None:
    if not (count := len(argument.fractions)):
        return None
    room = eager.room_for(count, LEAST_FRACTIONS) if is_shared else count
    gates = [k for x in argument.fractions for k in (x.numerator, x.denominator)]
    wanted = [*gates, *[None] * 2 * (room - count)]
    code = for_values(argument.circuit, wanted, scheme.extension, scheme.challenges, placing)
    return Fractions(code.program, code.registers, room, multiples)


def second_round(
    code: Fractions,
    tables: machine.Tables,
    gamma: FieldArray,
    beta: FieldArray,
    rows: int,
    scheme: Scheme,
) -> tuple[jax.Array, FieldArray]:
    """The base columns, which repeat as the tables do, and all the drawn constants."""
    exponents, factors = map(np.array, code.multiples)
    planes = basis(0 * exponents, scheme) * factors.astype(scheme.base.dtype)
    drawn = in_a_row([gamma, scaled_powers(beta, exponents, planes)])
    program, pieces = code.program.with_drawn(drawn), 2 * code.room * scheme.extension
    values = machine.values(program, tables, pieces, code.registers, scheme.base)
    columns, total = _summed(values, rows, scheme)
    return columns, in_a_row([drawn, total])


@jit()
def _summed(values: jax.Array, rows: Integer, scheme: Scheme) -> tuple[jax.Array, FieldArray]:
    values = values.reshape(-1, 2, scheme.extension, values.shape[1])
    numerators, denominators = (
        from_planes(jnp.unstack(x, axis=1), scheme.challenges) for x in jnp.unstack(values, axis=1)
    )
    fractions = numerators / denominators
    steps = fractions.sum(axis=0)[None] if scheme.has_tables else -fractions
    sums = steps.cumsum(axis=1)
    before = (sums - steps)[:, jnp.arange(values.shape[-1], dtype=jnp.int32) & (rows - 1)]
    columns = concatenate([before, fractions]) if scheme.has_tables else before
    return base_columns(columns), sums[0, rows - 1]
