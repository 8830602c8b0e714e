"""The columns of an AIR's second round."""

from collections.abc import Sequence
from typing import Any

from jaxalg.stark._air.circuit import Circuit
from jaxalg.stark._air.logup import logup
from jaxalg.stark._air.rules import TwoRounds
from jaxalg.stark._field import (
    FieldArray,
    as_field,
    concatenate,
    in_field,
    roll,
    stack,
)
from jaxalg.stark._field.planes import broadcast
from jaxalg.stark._field.symbols import Op
from jaxalg.stark._types import Air, AnyFieldArray


def own_columns(
    air: Air, trace: FieldArray, public: FieldArray, challenges: FieldArray
) -> AnyFieldArray:
    """Those that the AIR makes itself, or None. The last two challenges are not its own."""
    if not isinstance(air, TwoRounds):
        return None
    columns, shape = air.columns(trace, public, challenges[:-2]), (air.width, trace.shape[1])
    if not isinstance(columns, FieldArray) or columns.shape != shape:
        found = columns.shape if isinstance(columns, FieldArray) else type(columns).__name__
        raise ValueError(f"the AIR's columns must be a field array of shape {shape}, not {found}")
    return in_field(columns, challenges._field)


def on_all_rows(circuit: Circuit, gates: Sequence[int], trace: FieldArray) -> Any:
    """Some gates, as a field array with a row for each."""

    def leaf(op: Op, a: int, b: int) -> Any:
        if op == Op.MAIN:
            return roll(trace[a], -b) if b else trace[a]
        return (
            as_field("a", a, trace._field.base) if op == Op.INTEGER else circuit.given[a].ravel()[b]
        )

    return stack(broadcast(circuit.evaluate(gates, leaf), trace.shape[1:]))


def extra_columns(circuit: Circuit, trace: FieldArray, own: Any) -> AnyFieldArray:
    """The AIR's own, and then for each lookup the sum over the rows before each. Or None."""
    columns = [] if own is None else [own]
    for lookup in circuit.lookups:
        numerators = on_all_rows(circuit, [lookup.counts, lookup.when], trace) * [[1], [-1]]
        denominators = on_all_rows(circuit, [lookup.table, lookup.values], trace)
        columns.append(roll(logup(numerators, denominators), 1)[None])  # as the last sum is zero
    return concatenate(columns) if columns else None
