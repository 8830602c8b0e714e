"""A circuit at one point, on the host. All gates of one kind and depth take one step."""

import functools
import itertools
import operator
from collections.abc import Mapping, Sequence

import numpy as np

from jaxalg.stark._air.circuit import Circuit
from jaxalg.stark._field import Field
from jaxalg.stark._field.scalar import Scalars, scalars
from jaxalg.stark._field.symbols import Gate, Op

ARITHMETIC = {Op.ADD: operator.add, Op.SUBTRACT: operator.sub, Op.MULTIPLY: operator.mul}


def constraints_at(circuit: Circuit, known: Mapping[Op, Scalars], field: Field) -> Scalars:
    """Each kind of column is known in the shape (2, columns): in this row, and in the next.

    The `DRAWN` constants are known as a row.
    """
    values = Scalars(np.zeros((len(circuit.gates), 1), int), field)
    given = [scalars(x, field).reshape(x.size).coordinates for x in circuit.given]
    starts = np.cumsum([0, *map(len, given)])
    for op, gates, a, b in _steps(circuit.gates):
        if op in ARITHMETIC:
            result = ARITHMETIC[op](values[a], values[b])
        elif op == Op.INTEGER:
            result = Scalars(a[:, None], field)
        elif op == Op.GIVEN:
            result = Scalars(np.concatenate(given)[starts[a] + b], field)
        else:
            result = known[op][a] if op == Op.DRAWN else known[op][b, a]
        values.coordinates[gates] = result.coordinates
    return values[[x.gate for x in circuit.constraints]]


@functools.lru_cache(maxsize=32)
def _steps(gates: Sequence[Gate]) -> list[tuple[Op, np.ndarray, np.ndarray, np.ndarray]]:
    depths: list[int] = []
    for op, a, b in gates:
        depths.append(1 + max(depths[a], depths[b]) if op in ARITHMETIC else 0)
    ordered = sorted(
        (depth, *gate, k) for k, (depth, gate) in enumerate(zip(depths, gates, strict=True))
    )
    steps = []
    for (_, op), group in itertools.groupby(ordered, operator.itemgetter(0, 1)):
        a, b, own = np.array([x[2:] for x in group], object if op == Op.INTEGER else int).T
        steps.append((op, own.astype(int), a, b))
    return steps
