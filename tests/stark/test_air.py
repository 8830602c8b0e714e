"""What an AIR may be written with, the machine that runs it, and the check of a trace."""

import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import Ext3, Goldilocks, P, check_trace, first, last, transition
from jaxalg.stark._air.circuit import circuit_of
from jaxalg.stark._air.machine import composition
from jaxalg.stark._air.program import for_constraints
from jaxalg.stark._field import base_columns
from jaxalg.stark._field.scalar import scalars
from tests import oracles
from tests.stark import airs
from tests.stark.checks import Element, awkward, objects, values
from tests.tiers import plain, smoke

BACKENDS = "portable", "serial", "gpu"


def random_constraints(seed, count):
    """Each new value comes from two earlier ones, so that many are shared and live long."""

    def constraints(row, next_row, public, extra, next_extra, challenges):
        rng, leaves = np.random.default_rng(seed), [*row, *next_row, *extra, *next_extra]
        pool = [*leaves, *public, *challenges, 0, 1, -1, 2**70]
        for _ in range(count):
            a, b = (pool[k] for k in rng.integers(len(pool), size=2))
            pool.append([a + b, a - b, a * leaves[rng.integers(len(leaves))]][rng.integers(3)])
        return [pool[k] for k in rng.integers(len(pool), size=count // 2)]

    return constraints


@pytest.mark.exhaustive
@pytest.mark.parametrize(("count", "rows"), [plain(40, 16), (400, 256)])
def test_the_machine_agrees_with_plain_integers(count, rows, rng, backend):
    trace, extra = Goldilocks(awkward(rng, 3, rows)), Ext3(awkward(rng, 2, rows, 3), (1, 1))
    public, challenges = Goldilocks(awkward(rng, 2)), Ext3(awkward(rng, 1, 3), (1, 1))
    plain, kinds = random_constraints(count, count), [lambda x: x, transition, first, last]
    air = stark.TwoRounds(lambda *x: [kinds[k % 4](y) for k, y in enumerate(plain(*x))], None, 2, 1)
    code = for_constraints(circuit_of(stark.Table(air, rows, 3), public, challenges), extra._field)
    weights, selectors = awkward(rng, 2, len(code.results)) % P, awkward(rng, 4, rows // 2) % P
    tables = [trace.to_jax(), None, base_columns(extra), None]
    field = extra._field
    found = composition(
        code.program, tuple(weights), selectors, tables, 3, code.registers, field.base
    )

    main, extra, pieces = objects(trace), objects(extra), np.asarray(code.program.groups)[-1]
    for i in 0, 5, rows // 2 - 1:
        now, ahead = 2 * i, (2 * i + 3) % rows
        rules = plain(
            main[:, now],
            main[:, ahead],
            objects(public),
            extra[:, now],
            extra[:, ahead],
            objects(challenges),
        )
        coordinates = [(Element([0], field) + x).coordinates for x in rules]
        own = list(zip(code.results[:pieces], code.coordinates, strict=False))
        assert all((k, j) in own for k, x in enumerate(coordinates) for j in range(3) if x[j])
        terms = [coordinates[k][j] * int(selectors[k % 4, i]) for k, j in own]
        expected = weights[:, :pieces].astype(object) @ np.array(terms, object) % P
        assert found[:, i].tolist() == expected.tolist()


@pytest.mark.parametrize("cubic", [(2, 0), (1, 1)])
def test_scalars(cubic, rng):
    a, b = (awkward(rng, 2, 3) % P).tolist()
    x, y = scalars(Ext3([a, b], cubic))
    assert list((x * y).coordinates) == oracles.cubic_product(a, b, cubic)
    assert list((x**11).coordinates) == oracles.cubic_power(a, 11, cubic)
    assert x * x.inverse() == 1 and (0 * x).inverse() == 0 and 1 - x != x - 1


@pytest.mark.exhaustive
@pytest.mark.parametrize("extension_above", [smoke(False), True])
def test_logup(extension_above, rng, backend):
    d = Ext3(awkward(rng, 3, 37, 3)).at[1, 5].set(0)
    n = Ext3(awkward(rng, 3, 37, 3)) if extension_above else Goldilocks(awkward(rng, 3, 1))
    terms = (objects(n) * np.frompyfunc(Element.inverse, 1, 1)(objects(d))).sum(axis=0)
    assert values(stark.logup(n, d)) == [list(x.coordinates) for x in terms.cumsum()]


def test_rows_are_like_field_arrays():
    trace = Goldilocks([[1, 2, 3, 4], [5, 0, 7, 1], [2, 2, 9, 8]])

    def formulas(row):
        matrix = stark.stack([row, stark.roll(row, 1)])
        return [
            (row * [1, 256, 2**70]).sum(),
            (np.array([3, 4, 5]) * row + Goldilocks([1, 2, 3]))[1:].prod(),
            (Goldilocks(3) - matrix.T.reshape(-1) ** 3 / 5).cumsum()[4],
            stark.where([True, False, True], -row, 7).cumprod()[-1],
            stark.concatenate([row[::2], [6]]).sum() * row[0] ** 0
            - np.int64(2) * row[1] / Goldilocks(3),
            sum(k * x for k, x in enumerate(row)),
            (np.array([[2, -1, 0], [1, 5, 3]]) @ row) @ Goldilocks([7, 9]),
            (matrix @ [[1, 2], [3, 4], [5, 6]] @ matrix)[1, 2],
        ]

    def air(row, next_row, public):
        return (x - y for x, y in zip(formulas(row[:3]), row[3:], strict=True))

    results = stark.stack([stark.stack(formulas(row)) for row in trace.T], axis=1)
    check_trace(air, stark.concatenate([trace, results]), None)
    with pytest.raises(ValueError, match="constraint 2 fails in row 1, where it is -1"):
        check_trace(air, stark.concatenate([trace, results.at[2, 1].add(1)]), None)


def test_a_list_in_a_rule_may_mix_values_and_arrays():
    def air(row, next_row, public):
        return [transition([next_row[0] - row[0], [next_row[1:] - row[1:]]])]

    check_trace(air, trace := Goldilocks([[1] * 4, [2] * 4, [3] * 4]), [])
    with pytest.raises(ValueError, match=r"constraint 0\[2\] fails in row 2"):
        check_trace(air, trace.at[2, 3].add(1), [])


def test_a_long_sum_is_no_deep_recursion():
    check_trace(lambda row, *_: [sum(row[0] * k for k in range(5000))], Goldilocks([[0, 0]]), [])


@pytest.mark.parametrize(
    ("statement", "place", "message"),
    [
        (airs.recurrence, (0, 0), "constraint 0 fails in row 0, where it is 1"),
        (airs.recurrence, (0, 9), "constraint 2 fails in row 8, where it is -1"),
        (airs.recurrence, (2, 31), "constraint 4 fails in row 31"),
        (airs.squares, (1, 0), r"lookup 'square' fails in row 0: \(27, 730\) is not in the table"),
        (airs.squares, (3, 3), r"row 3: \(3, 9\) is looked up 0 times, but .* add up to 1"),
        pytest.param(
            airs.memory, (3, 9), r"constraint 2\[1\] fails in row 8", marks=pytest.mark.exhaustive
        ),
    ],
)
def test_a_check_names_the_constraint_and_the_row(statement, place, message):
    air, trace, public = statement(32)
    check_trace(air, trace, public)
    with pytest.raises(ValueError, match=message):
        check_trace(air, trace.at[place].add(1), public)


@pytest.mark.parametrize(
    ("air", "error", "message"),
    [
        (lambda row, *_: [1 / row[0]], TypeError, "cannot divide"),
        (lambda row, *_: [Goldilocks(1) / row], TypeError, "cannot divide"),
        (lambda row, *_: [row[0] == row[1]], TypeError, "must be zero"),
        (lambda row, *_: [row[0] if row[1] else 0], TypeError, "branch"),
        (lambda row, *_: [row[0] * 0.5], TypeError, "must hold integers"),
        (lambda row, *_: [first(last(row[0]))], TypeError, "must hold integers"),
        (lambda row, *_: [row[0] ** -1], ValueError, "at least 0"),
        (lambda row, *_: [row[0] ** 66], ValueError, "at most 65"),
        (lambda row, *_: [row[0] * Ext3([1, 2, 3])], ValueError, "different fields"),
        (lambda row, *_: [stark.lookup(row[:2], row[0], 1)], ValueError, "must be as many"),
        (stark.TwoRounds(lambda *x: x[0], max, 1, 1), ValueError, "no place for a second round"),
        (lambda *_: [], ValueError, "no constraints"),
        (lambda *_: None, TypeError, "must return"),
        ([], TypeError, "must be a function"),
    ],
)
def test_a_bad_air_is_refused(air, error, message):
    with pytest.raises(error, match=message):
        stark.prove(air, Goldilocks(np.zeros((3, 32), int)), [], airs.PLONKY3)


def test_a_lookup_may_not_use_columns_that_follow_its_challenges():
    def constraints(row, next_row, public, extra, next_extra, challenges):
        return [stark.lookup(row[0], next_extra[0] + 1, 1)]

    air = stark.TwoRounds(constraints, lambda trace, *_: trace - 1, width=1, challenges=1)
    with pytest.raises(ValueError, match="may use only the trace"):
        stark.prove(air, Goldilocks([[1, 1, 1, 1]]), [], airs.LAMBDA_VM)
