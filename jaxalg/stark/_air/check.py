"""Which constraint a trace breaks, and where."""

import collections
from typing import Any, NoReturn

import jax
import numpy as np

from jaxalg._checks import integers, is_concrete
from jaxalg.stark._air.circuit import Circuit, Fractions, circuit_of, random_challenges
from jaxalg.stark._air.columns import extra_columns, on_all_rows, own_columns
from jaxalg.stark._air.machine import composition
from jaxalg.stark._air.program import compiled
from jaxalg.stark._air.rules import MAX_COLUMNS
from jaxalg.stark._field import (
    Field,
    FieldArray,
    PrimeField,
    as_field,
    base_columns,
    require_field,
)
from jaxalg.stark._field.extension import RULES
from jaxalg.stark._field.scalar import Scalar, scalars
from jaxalg.stark._poly.domain import length_of
from jaxalg.stark._types import Air, FieldLike


def check_trace(air: Air, trace: FieldArray, public: FieldLike) -> None:
    """Raise if a trace breaks its AIR. `prove` does not look, and gives a proof that fails.

    This is a host step. It tests a combination of the constraints with fresh random weights.

    Args:
        air: as for `prove`. One that returns a dict gives its constraints names.
        trace: an array over a base field, of shape (columns, rows).
        public: the public values.

    Raises:
        ValueError: naming the first row that breaks a constraint, and the first that it breaks.

    Examples:
        >>> from jaxalg.stark import Goldilocks
        >>> def square(row, next_row, public):
        ...     return {"b is a squared": row[1] - row[0] ** 2}
        >>> check_trace(square, Goldilocks([[1, 2, 3, 4], [1, 4, 8, 16]]), [])
        Traceback (most recent call last):
        ValueError: constraint 'b is a squared' fails in row 2, where it is -1
    """
    (columns, rows), base = checked_trace(trace), trace._field.base
    public, degree = checked_public(public, base), max(k for own, k in RULES if own is base)
    if not all(map(is_concrete, jax.tree.leaves((trace, public)))):
        raise TypeError("check_trace needs the values of its arguments: call it outside jit")
    rng, field = np.random.default_rng(), Field(base, degree, RULES[base, degree])
    challenges = random_challenges(air, field, rng)
    circuit, own = (
        circuit_of(air, columns, public, challenges),
        own_columns(air, trace, public, challenges),
    )
    for lookup in circuit.lookups:
        _check_lookup(circuit, lookup, trace)

    extra, row = extra_columns(circuit, trace, own), np.arange(rows)
    applies = np.array(
        [row >= 0, row < rows - 1, row == 0, row == rows - 1]
    )  # in the order of Rows
    code = compiled(circuit, field)
    weights = tuple(rng.integers(0, base.p, (degree, len(code.constraints)), base.dtype))
    tables = [base_columns(x) for x in (trace, extra) if x is not None]
    sums = composition(
        code.program, weights, applies.astype(base.dtype), tables, 1, code.registers, base
    )
    if not (failing := np.flatnonzero(np.asarray(sums).any(axis=0))).size:
        return
    first = int(failing[0])
    pair = np.array([first, (first + 1) % rows])
    known = [scalars(x[:, pair]) for x in (trace, extra) if x is not None]
    values = circuit.at_one_point(field, *known)
    for name, kind, value in zip(circuit.names, circuit.rows, values, strict=True):
        if applies[kind, first] and value != 0:
            raise ValueError(f"constraint {name} fails in row {first}, where it is {value}")


def checked_trace(trace: Any) -> tuple[int, int]:
    require_field("trace", trace)
    if trace._field.degree > 1:
        raise TypeError("trace must lie in the base field: give each coordinate a column")
    if trace.ndim != 2 or not 1 <= len(trace) <= MAX_COLUMNS:
        raise ValueError(
            f"trace must have shape (columns, rows), with 1 to 2**20 columns, not {trace.shape}"
        )
    return len(trace), length_of("trace", trace)


def checked_public(public: FieldLike, base: PrimeField) -> FieldArray:
    given = [] if public is None else public
    public = as_field("public", given, base)
    if not isinstance(given, FieldArray):
        _require_canonical(integers("public", given), base)
    if public._field.degree > 1:
        raise TypeError("public must lie in the base field, as the trace does")
    if public.ndim != 1:
        raise ValueError(f"public must have one axis, not shape {public.shape}")
    return public


def _require_canonical(public: FieldLike, base: PrimeField) -> None:
    """Reduced, two claims would share their proofs. A verifier's values are never traced."""
    known = np.ravel(public).tolist() if is_concrete(public) else []
    if strays := [x for x in known if not 0 <= x < base.p]:
        raise ValueError(
            f"public integers must be from 0 to p - 1 = {base.p - 1}, not {strays[0]}: "
            f"to mean its residue, pass stark.{base}(public)"
        )


def _check_lookup(circuit: Circuit, lookup: Fractions, trace: FieldArray) -> None:
    def on_host(*gates: int) -> np.ndarray:
        return scalars(on_all_rows(circuit, gates, trace))

    def totals(keys: list[Any], amounts: np.ndarray) -> dict[Any, Scalar]:
        sums = collections.defaultdict[Any, Scalar](lambda: Scalar([0], circuit.given[0]._field))
        for key, amount in zip(keys, amounts, strict=True):
            sums[key] += amount
        return sums

    def fail(row: int, gates: tuple[int, ...], reason: str) -> NoReturn:
        entry = ", ".join(map(str, on_host(*gates)[:, row]))
        raise ValueError(f"lookup {lookup.name} fails in row {row}: ({entry}) {reason}")

    # Two rows have the same fingerprint just if they have the same entries.
    values, table = ([x.coordinates for x in y] for y in on_host(lookup.values, lookup.table))
    when, counts = on_host(lookup.when, lookup.counts)
    wanted, offered = totals(values, when), totals(table, counts)
    for row, key in enumerate(values):
        if key not in offered and when[row] != 0 and wanted[key] != 0:
            fail(row, lookup.entries[0], "is not in the table")
    for row, key in enumerate(table):
        if wanted[key] != offered[key]:
            reason = f"is looked up {wanted[key]} times, but its counts add up to {offered[key]}"
            fail(row, lookup.entries[1], reason)
