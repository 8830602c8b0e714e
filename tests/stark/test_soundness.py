"""A false statement is rejected, in whichever way a prover makes it."""

import dataclasses
import hashlib

import jax
import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import Goldilocks, KoalaBear, P, Plonky3, first, prove, verify_proof
from jaxalg.stark._protocol.protocol import scheme_of
from jaxalg.stark._statement.inputs import stated
from jaxalg.stark._statement.statement import draft_of, statement_of
from tests.stark import airs
from tests.stark.airs import LAMBDA_VM, PLONKY3

pytestmark = pytest.mark.xdist_group("plonky3")
SIZES = {"columns": 3, "rows": 32}
ZEROS = Goldilocks(np.zeros((3, 32), int))


def is_short(row, next_row, public):
    """The first value has a bit in each of the other columns."""
    value, *bits = row
    total = sum(bit * 2**k for k, bit in enumerate(bits))
    return [[bit * (bit * bit - bit) for bit in bits], value - total, first(value - public[0])]


def test_the_prover_does_not_choose_the_width():
    proof = prove(is_short, Goldilocks([[3] * 32, [1] * 32, [1] * 32]), [3], PLONKY3)
    assert verify_proof(is_short, proof, [3], PLONKY3, **SIZES)
    assert not verify_proof(is_short, proof, [3], PLONKY3, columns=2, rows=32)  # 3 is no bit
    with pytest.raises(TypeError, match="columns"):
        verify_proof(is_short, proof, [3], PLONKY3, rows=32)


def test_the_prover_does_not_choose_the_height():
    air, trace, public = airs.recurrence(16)
    data = prove(air, trace, public, PLONKY3).to_bytes()
    verdicts = {16: True, 32: False, range(2**40): True, range(17, 99): False, range(17): True}
    for rows, verdict in verdicts.items():
        assert verify_proof(air, data, public, PLONKY3, columns=3, rows=rows) == verdict
    with pytest.raises(TypeError, match="rows"):
        verify_proof(air, data, public, PLONKY3, columns=3)


@pytest.mark.parametrize(
    ("air", "sizes", "error", "message"),
    [
        (lambda row, *_: [row[3]], {}, IndexError, "out of bounds"),
        (lambda row, _, public: [row - public[1]], {}, IndexError, "out of range"),
        (lambda *_: [], {}, ValueError, "no constraints"),
        (is_short, {"rows": None}, TypeError, "rows must be an integer"),
        (is_short, {"columns": None}, TypeError, "columns must be an integer"),
        (is_short, {"rows": 24}, ValueError, "power of two"),
        (is_short, {"rows": 8}, ValueError, "rows must be from 16"),
        (is_short, {"rows": range(33, 64)}, ValueError, "no power of two"),
    ],
)
def test_a_verifiers_own_mistake_is_an_error_whatever_the_proof(air, sizes, error, message):
    proof = prove(is_short, ZEROS[:, :16], [0], PLONKY3)
    with pytest.raises(error, match=message):
        verify_proof(air, proof, [0], PLONKY3, **SIZES | sizes)


def calls_with(air, public):
    return [
        lambda: prove(air, ZEROS, public, PLONKY3),
        lambda: stark.check_trace(air, ZEROS, public),
        lambda: verify_proof(air, b"", public, PLONKY3, **SIZES),
    ]


@pytest.mark.parametrize(
    "rule",
    [
        lambda public: public[0] == 35,
        lambda public: public != 0,
        lambda public: first([0, public[0] == 35]),
        lambda public: {"claim": False},
        lambda public: np.array([34, 0]) == 35,
    ],
)
def test_a_boolean_is_no_rule(rule):
    for call in calls_with(lambda row, _, public: [row, rule(public)], [34]):
        with pytest.raises(TypeError, match="is a boolean"):
            call()


def test_a_boolean_may_switch_a_rule():
    stark.check_trace(lambda row, _, public: [(row - 1) * (public[0] == 35)], ZEROS, [34])


@pytest.mark.parametrize(
    "divided",
    [
        lambda x, public: x / public[0],
        lambda x, public: x / public,
        lambda x, public: x / 0,
        lambda x, public: x / P,
        lambda x, public: x * (1 / public[0]),
        lambda x, public: x * (public[1] / 0),
        lambda x, public: x * public[0].inverse(),
        lambda x, public: x * public[0] ** -1,
        lambda x, public: x * public ** np.array([-1, 1]),
    ],
)
def test_division_by_zero_cancels_no_rule(divided):
    for call in calls_with(lambda row, _, public: [divided(row[0] - 5, public)], [0, 7]):
        with pytest.raises(ValueError, match="divides by zero"):
            call()
    assert Goldilocks(0).inverse() == 0


@pytest.mark.parametrize("claim", [[P], [P + 3], [3 - P], np.array([P + 3], np.uint64), [2**70]])
def test_a_claim_does_not_wrap(claim):
    for call in calls_with(is_short, claim):
        with pytest.raises(ValueError, match="from 0 to p - 1"):
            call()


def test_a_claim_on_a_device_does_not_wrap_in_a_small_field():
    with pytest.raises(ValueError, match=r"pass stark\.KoalaBear\(public\)"):
        stark.check_trace(is_short, KoalaBear([[0, 0]] * 2), jax.numpy.array([KoalaBear.p]))


def start_of(air, public=(1, 2), protocol=LAMBDA_VM, columns=3, rows=32):
    """The first challenge that a transcript would give."""
    public, scheme = Goldilocks(public), scheme_of(protocol)
    tables = stated(air if isinstance(air, stark.Table | list) else stark.Table(air, rows, columns))
    publics, heights = [public] * len(tables.tables), [x.rows for x in tables.tables]
    circuits = [draft_of(x, public, scheme) for x in tables.tables]
    return statement_of(tables, heights, publics, circuits, scheme).start().draw()[1].to_jax()


def two_rounds(constraints):
    return stark.TwoRounds(constraints, lambda trace, *_: trace[:1], width=1, challenges=1)


def test_every_part_of_a_statement_changes_the_transcript():
    def plain(row, next_row, public):
        return [row[0] - 1]

    def hidden(constants):
        return two_rounds(lambda row, *more: [row[0] - (Goldilocks(constants) * more[-1]).sum()])

    rules = [
        plain,
        lambda row, *_: [row[0] - 2],
        lambda row, *_: [row[1] - 1],
        lambda row, *_: [row[0] + 1],
        lambda _, next_row, __: [next_row[0] - 1],
        lambda row, *_: [first(row[0] - 1)],
        lambda row, *_: [stark.last(row[0] - 1)],
        lambda row, *_: [row[0] - 1, row[0] - 1],
        lambda row, *_: [row[:2] - Goldilocks([1, 2])],
        lambda row, *_: [row[:2] - Goldilocks([2, 1])],
        lambda row, _, public: [row[0] - public[0] * 5],
        lambda row, _, public: [row[0] - public[0] * 6],
        lambda row, *_: [stark.lookup(*row)],
        lambda row, *_: [stark.lookup(row[1], row[0], row[2])],
        lambda row, *_: [stark.lookup(*row, when=row[0])],
        hidden([1, 2]),
        hidden([2, 1]),  # with the same value at every challenge
    ]
    changes = {"queries": 5, "query_bits": 9, "blowup": 4, "cap": 1, "arity": 2, "final_length": 1}
    starts = [
        *map(start_of, rules),
        *(start_of(plain, public) for public in [(1, 3), (1, 2, 0)]),
        *(start_of(plain, **sizes) for sizes in [{"rows": 64}, {"columns": 4}]),
        *(
            start_of(plain, protocol=dataclasses.replace(LAMBDA_VM, **{name: x}))
            for name, x in changes.items()
        ),
    ]
    assert len({tuple(x.tolist()) for x in starts}) == len(starts)


def test_every_part_of_a_table_changes_the_transcript():
    def on_bus(message):
        return stark.Table(lambda row, *_: [message(row)], 32, 3)

    plain = stark.Table(lambda row, *_: [row[0]], 32, 3)
    changes = [
        {"periodic": [[1, 2]]},
        {"periodic": [[1, 3]]},
        {"periodic": [[1], [2]]},
        {"fixed_columns": 1},
        {"fixed_columns": 2},
        {"fixed_columns": 2, "opens_next_fixed": False},
        {"opens_next": False},
    ]
    tables = [
        plain,
        [plain],
        [plain, plain],
        [plain, other := on_bus(lambda row: stark.send("a", row[0]))],
        [other, plain],
        other,
        on_bus(lambda row: stark.send("b", row[0])),
        on_bus(lambda row: stark.send("a", row[1])),
        on_bus(lambda row: stark.send("a", row[0], -1)),
        on_bus(lambda row: stark.send("a", row[0], weight=2)),
        on_bus(lambda row: stark.send("a", [row[0], 1])),
        on_bus(lambda row: stark.receive("a", row[0])),
        *(dataclasses.replace(plain, **x) for x in changes),
    ]
    assert len({tuple(start_of(x, protocol=PLONKY3).tolist()) for x in tables}) == len(tables)
    assert (start_of(plain, protocol=PLONKY3) == start_of(plain.air, protocol=PLONKY3)).all()


def test_names_unused_work_and_shared_terms_change_nothing():
    def shared(row, next_row, public):
        _unused, product = row[2] * Goldilocks(9), row[0] * row[1]
        second = product + public[0]
        return {"a": product - 1, "b": second}

    def repeated(row, next_row, public):
        return [row[0] * row[1] - 1, row[0] * row[1] + public[0]]

    assert start_of(shared).tolist() == start_of(repeated).tolist()


@pytest.mark.exhaustive
def test_traced_constants_give_the_same_transcript():
    def start(constant, public):
        return start_of(lambda row, _, public: [row[0] * constant - 1 / public[1]], public)

    arguments = Goldilocks(7), np.array([1, 2])
    assert jax.jit(start)(*arguments).tolist() == start(*arguments).tolist()


def test_challenges_that_leave_arithmetic_are_refused_only_if_they_would_hide_the_air():
    air = two_rounds(lambda row, *more: [row[0] - stark.Ext3(more[-1].to_jax())])
    start_of(air, protocol=dataclasses.replace(LAMBDA_VM, binds_air=False))
    with pytest.raises(TypeError, match="for the transcript to hold the AIR"):
        start_of(air)


@pytest.mark.parametrize(
    ("make", "protocol", "digest"),
    [
        (airs.recurrence, PLONKY3, "e6e01d7782225ffd"),
        (airs.squares, LAMBDA_VM, "f04c73f0ec358c0b"),
        (airs.memory, LAMBDA_VM, "6cd62a2b33c8ade0"),
    ],
)
def test_version_1_of_the_digest_stays_as_it_is(make, protocol, digest):
    """Or stored proofs would stop verifying."""
    air, trace, public = make(32)
    start = start_of(air, public, protocol, len(trace))
    assert hashlib.sha256(repr(start.tolist()).encode()).hexdigest()[:16] == digest


def test_security_is_no_more_than_plonky3s_calculator_gives():
    """Its figures are from p3-security at 5dc50e51."""
    small = Plonky3(hash="poseidon2", extension=4, field=KoalaBear)
    cases = (Plonky3(), 2**20, 114), (small, 8, 113), (small, 2**20, 101), (small, 2**23, 98)
    for protocol, rows, theirs in cases:
        ours = protocol.security(rows)
        assert theirs - 2 <= ours.conjectured <= theirs
        assert 45 <= ours.proved <= (53 if rows == 8 else 65)


def test_what_bounds_the_security():
    options = [{}, {"extension": 2}, {"extension": 4}, {"hash": "poseidon2"}]
    bits = [Plonky3(queries=400, **x).security(2**10).conjectured for x in options]
    assert bits == [128, 114, 109, 127]
    small = Plonky3(extension=4, field=KoalaBear)
    for more in {"columns": 1000}, {"constraints": 2**40}, {"degree": 65}:
        assert small.security(2**20, **more).conjectured < small.security(2**20).conjectured
    with pytest.raises(ValueError, match="rows must be from"):
        small.security(2**24)
