"""The identity at z, on the host: the claimed values must give the claimed quotients."""

from typing import NamedTuple

import numpy as np

from jaxalg.stark._air.point import constraints_at
from jaxalg.stark._air.table import Table
from jaxalg.stark._field import FieldArray
from jaxalg.stark._field.scalar import Scalars, from_coordinates, scalars
from jaxalg.stark._field.symbols import COLUMNS, Op
from jaxalg.stark._fri.verifier import folded
from jaxalg.stark._poly.domain import coset, omega_of, reverse_bits
from jaxalg.stark._protocol.shape import Round
from jaxalg.stark._statement.statement import Statement, exponents_of
from jaxalg.stark._types import AnyFieldArray


class AtZ(NamedTuple):
    """What has been said and drawn, once the values at z are claimed."""

    second_round: AnyFieldArray  # a `TwoRounds`' challenges, then two for lookups. Or None
    totals: FieldArray | None
    alpha: FieldArray
    z: FieldArray
    values: FieldArray


def identity_holds(statement: Statement, said: AtZ) -> bool:
    """It also asks that the totals of the tables add up to zero."""
    outline, field = statement.outline, statement.outline.scheme.challenges
    values, alpha, z = map(scalars, (said.values, said.alpha, said.z))
    claimed: list[dict[Round, list[Scalars]]] = [{} for _ in statement.tables]
    for claim in outline.claims:
        own = values[claim.values]
        if claim.round >= Round.EXTRA and claim.group == 1:
            own = from_coordinates(own)
        claimed[claim.span.table].setdefault(claim.round, []).append(own)
    totals = Scalars([[0]], field) if said.totals is None else scalars(said.totals)
    each_total = iter(totals)

    def table_holds(k: int) -> bool:
        argument, rows, scheme = statement.arguments[k], outline.tables[k].rows, outline.scheme
        (parts,) = claimed[k].pop(Round.PARTS)
        known = {COLUMNS[round]: _both_rows(x) for round, x in claimed[k].items()}
        known[Op.PERIODIC] = _periodic_at(statement.tables[k], rows, z)
        if argument.fractions:
            (gamma, beta), (exponents, factors) = (
                scalars(said.second_round)[-2:],
                statement.multiples[k],
            )
            multiples = beta.powers(max(exponents) + 1)[list(exponents)] * np.array(factors)
            drawn = gamma[None], multiples, next(each_total)[None]
            known[Op.DRAWN] = Scalars(np.concatenate([x.coordinates for x in drawn]), field)
        circuit = argument.circuit
        weights = alpha.powers(len(circuit.constraints))[exponents_of(circuit, scheme)]
        selectors = _selectors(z, y := z**rows, rows)[[x.rows for x in circuit.constraints]]
        quotient = (constraints_at(circuit, known, field) * selectors * weights).sum()
        return quotient == scheme.joined(parts, z, y, rows)

    return totals.sum() == 0 and all(map(table_holds, range(len(statement.tables))))


def _both_rows(values: list[Scalars]) -> Scalars:
    """A next row that is not opened is never read, so any values will do."""
    return Scalars(np.stack([values[0].coordinates, values[-1].coordinates]), values[0].field)


def _selectors(z: Scalars, y: Scalars, rows: int) -> Scalars:
    """For each kind of `Rows`, 1 over what vanishes there. y is z**rows."""
    base = z.field.base
    everywhere, before_last = (y - 1).inverse(), z - pow(omega_of(rows, base), -1, base.p)
    each = everywhere, before_last * everywhere, (z - 1).inverse(), before_last.inverse()
    return Scalars(np.stack([x.coordinates for x in each]), z.field)


def _periodic_at(table: Table, rows: int, z: Scalars) -> Scalars:
    """Folding all the values of a polynomial by a challenge evaluates it there."""
    base = z.field.base
    found = Scalars(np.zeros((2, len(table.periodic), 1), int), z.field)
    for period in set(map(len, table.periodic)):
        own = [k for k, x in enumerate(table.periodic) if len(x) == period]
        columns = np.array([table.periodic[k] for k in own], object) % base.p
        order = reverse_bits(np.arange(period, dtype=np.uint32), period)
        both = np.concatenate([columns, np.roll(columns, -1, axis=1)])[:, order, None]
        domain, y, half = coset(period, 1, base), z ** (rows // period), pow(2, -1, base.p)
        values = folded(Scalars(both, z.field), np.zeros(1, int), domain, y, half)
        found.coordinates[:, own] = values.reshape(2, len(own)).coordinates
    return found
