"""Proofs of several tables: a true run of a machine passes, and nothing else does."""

import dataclasses
import functools
import pickle

import jax
import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import Goldilocks, KoalaBear, Proof, Table, receive, send, verify_proof
from jaxalg.stark._prover import rounds
from jaxalg.testing import assert_backends_identical
from tests.stark import airs, small_machine
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"
STEPS, WORD, PROTOCOL = 32, 16, dataclasses.replace(airs.POSEIDON2, field=KoalaBear)
PROGRAM = small_machine.random_program(8, WORD)

slow, shares_programs = pytest.mark.exhaustive, pytest.mark.xdist_group("poseidon2")
forge = functools.partial(stark.prove, protocol=PROTOCOL, check=False)


@pytest.fixture(scope="module")
def machine():
    """Its setup, its traces, its public values and their proof."""
    key = stark.setup(small_machine.tables_of(PROGRAM, STEPS, WORD), PROTOCOL)
    traces, publics = small_machine.run(PROGRAM, STEPS, WORD, start=3)
    return key, traces, publics, stark.prove(key, traces, publics, PROTOCOL)


def changed(items, k, new):
    return [*items[:k], new, *items[k + 1 :]]


@slow
@shares_programs
def test_a_true_run_passes_however_the_verifier_holds_the_tables(machine):
    key, traces, publics, proof = machine
    stark.check_trace(key, traces, publics)
    assert (proof.rows, proof.columns) == ((32, 8, 32, 8, 16), (5, 1, 5, 5, 1))
    assert stark.prove(list(key.tables), traces, publics, PROTOCOL) == proof
    assert (
        Proof.from_bytes(proof.to_bytes(), PROTOCOL) == proof == pickle.loads(pickle.dumps(proof))
    )
    light = key.for_verifier()
    assert not jax.tree.leaves(light.tables)
    for held in (
        key,
        key.tables,
        light,
        stark.setup(light.tables, PROTOCOL, key.commitment.tobytes()),
    ):
        assert verify_proof(held, proof.to_bytes(), publics, PROTOCOL) is True
    assert not verify_proof(key, proof, changed(publics, 0, [3, publics[0][1] ^ 1]), PROTOCOL)
    with pytest.raises(ValueError, match="'instructions' lacks the values of its fixed columns"):
        stark.prove(light, traces, publics, PROTOCOL)
    with pytest.raises(ValueError, match="setup is for another protocol"):
        verify_proof(key, proof, publics, dataclasses.replace(PROTOCOL, queries=5))


@slow
@shares_programs
@pytest.mark.parametrize("binds_air", [True, False])
def test_a_changed_program_is_rejected(machine, binds_air):
    protocol, other = dataclasses.replace(PROTOCOL, binds_air=binds_air), PROGRAM.copy()
    other[5, 1] ^= 2
    honest, cheat = machine[0].tables, small_machine.tables_of(other, STEPS, WORD)
    traces, publics = small_machine.run(other, STEPS, WORD, start=3)
    proof = stark.prove(cheat, traces, publics, protocol)
    assert verify_proof(cheat, proof, publics, protocol)
    assert not verify_proof(honest, proof, publics, protocol)
    assert not verify_proof(
        honest, forge(honest, traces, publics, protocol=protocol), publics, protocol
    )
    with pytest.raises(
        ValueError, match=r"'program' does not .*'cpu' sends it in row 5, by rule 'fetch'"
    ):
        stark.prove(honest, traces, publics, protocol)


@slow
@shares_programs
@pytest.mark.parametrize(
    ("table", "place", "message"),
    [
        (0, (0, 0), r"in table 'cpu', constraint 'start'\[0\] fails in row 0, where it is 1"),
        (
            0,
            (1, 3),
            "in table 'cpu', rule 'multiply' has a count of 2 in row 3, over its weight of 1",
        ),
        (
            1,
            (0, 2),
            r"bus 'program' does not balance: \(2, 0, 9, 3\) is sent 4 times and received 5",
        ),
        (2, (4, 30), r"bus 'add' .* \(0, 0, 0\) .* Table 'adder' receives it in row 30"),
        (3, (3, 1), "in table 'multiplier', constraint 1 fails in row 1, where it is -16"),
        (4, (0, 0), r"bus 'word' does not balance: \(0\)"),
    ],
)
def test_a_false_trace_is_named_and_its_proof_rejected(machine, table, place, message):
    key, traces, publics, _ = machine
    traces = changed(traces, table, traces[table].at[place].add(1))
    with pytest.raises(ValueError, match=message):
        stark.prove(key, traces, publics, PROTOCOL)
    assert not verify_proof(key, forge(key, traces, publics), publics, PROTOCOL)


@slow
@shares_programs
def test_totals_that_are_made_to_cancel_are_rejected(machine, monkeypatch):
    """Each table sends 0 for its total, before any later challenge is drawn."""
    key, traces, publics, _ = machine
    traces = changed(traces, 4, traces[4].at[0, 0].add(1))
    monkeypatch.setattr(rounds, "in_a_row", lambda x, f=rounds.in_a_row: f(x) * 0)
    proof = forge(key, traces, publics)
    assert (proof.totals == 0).all() and not verify_proof(key, proof, publics, PROTOCOL)


@slow
@shares_programs
def test_the_prover_chooses_no_table_and_no_height(machine):
    key, traces, publics, proof = machine
    tables = list(key.tables)
    for order in [0, 1, 3, 2, 4], [0, 4, 2, 3, 1], [0, 1, 2, 3]:
        others = [[x[k] for k in order] for x in (tables, traces, publics)]
        assert not verify_proof(others[0], proof, others[2], PROTOCOL)
        assert not verify_proof(key, forge(*others), publics, PROTOCOL)
    for rows, verdict in {8: True, 16: False, range(9): True, range(9, 99): False}.items():
        stated = changed(tables, 3, dataclasses.replace(tables[3], rows=rows))
        assert verify_proof(stated, proof, publics, PROTOCOL) == verdict


@slow
@shares_programs
def test_each_field_of_a_proof_counts(machine):
    """Every entry that the transcript takes, and some of each opening."""
    key, _, publics, proof = machine
    arrays, structure = jax.tree.flatten(jax.device_get(proof))
    for k, array in enumerate(arrays):
        for place in {*range(0, array.size, 1 + array.size // 8), array.size - 1} - {-1}:
            (other := array.copy()).flat[place] ^= 1
            assert not verify_proof(
                key, structure.unflatten(changed(arrays, k, other)), publics, PROTOCOL
            )
    assert not verify_proof(key, dataclasses.replace(proof, totals=None), publics, PROTOCOL)


@slow
@shares_programs
def test_no_changed_element_or_length_is_accepted(machine):
    """Every nineteenth element, and so each place within a digest, and each byte at both ends."""
    key, _, publics, proof = machine
    data = proof.to_bytes()
    for k in sorted({*range(0, len(data), 76), *range(200), *range(len(data) - 100, len(data))}):
        try:
            read = Proof.from_bytes(data[:k] + bytes([data[k] ^ 1]) + data[k + 1 :], PROTOCOL)
        except ValueError as error:
            assert "no proof in this protocol" in str(error)
        else:
            assert not verify_proof(key, read, publics, PROTOCOL), k


def shuffle(row, next_row, public):
    return [send("cards", row[0] + row.periodic[0]), receive("cards", row.fixed[0], row[1])]


def cards(rows=32):
    """One table, with every kind of column."""
    deck = np.arange(rows)
    table = Table(shuffle, rows, 2, fixed=Goldilocks([deck]), periodic=[[0, 7]])
    return table, Goldilocks([deck[::-1] - [0, 7] * (rows // 2), [1] * rows]), [], airs.PLONKY3


@pytest.mark.xdist_group("plonky3")
@pytest.mark.exhaustive
def test_one_table_with_a_bus_is_a_batch_of_one():
    table, trace, public, protocol = statement = cards()
    proof = stark.prove(*statement)
    assert proof == stark.prove([table], [trace], None, protocol)
    assert verify_proof(table, proof.to_bytes(), public, protocol)
    other = dataclasses.replace(table, periodic=[[7, 0]])
    assert not verify_proof(other, stark.prove(other, *statement[1:], check=False), [], protocol)
    key = pickle.loads(pickle.dumps(stark.setup(table, protocol)))
    assert stark.prove(key, *statement[1:]) == proof


@slow
@pytest.mark.xdist_group("plonky3")
def test_a_lookup_works_under_plonky3():
    air, trace, public = airs.squares(32)
    data = stark.prove(air, trace, public, airs.PLONKY3).to_bytes()
    assert verify_proof(air, data, public, airs.PLONKY3, columns=4, rows=32)
    forged = stark.prove(air, trace.at[1, 0].add(1), public, airs.PLONKY3, check=False)
    assert not verify_proof(air, forged, public, airs.PLONKY3, columns=4, rows=32)


@slow
@pytest.mark.parametrize("protocol", [airs.PLONKY3, airs.LAMBDA_VM])
def test_periodic_columns_of_several_lengths_in_both_rows(protocol):
    def air(row, next_row, public):
        a, b, c = row.periodic
        return [row[0] - a * b * c * next_row.periodic[1], stark.lookup(row[1], b, 1)]

    periodic, k = [[5], [1, 2, 3, -4], range(32)], np.arange(32)
    b = np.array(periodic[1])
    table, trace = (
        Table(air, 32, 2, periodic=periodic),
        Goldilocks([5 * b[k % 4] * k * b[(k + 1) % 4], b[k // 8]]),
    )
    assert verify_proof(table, stark.prove(table, trace, [], protocol), [], protocol)
    assert not verify_proof(
        table, stark.prove(table, trace.at[0, 9].add(1), [], protocol, check=False), [], protocol
    )


@slow
@not_on_gpu
def test_jit_and_vmap_give_the_same_proofs(backend):
    """Under jit no block has spare room. The second member does not balance."""
    table, trace, _, protocol = cards()
    lower = Table(lambda row, *_: [row * row - row], 16, 1, opens_next=False)
    key, bits = stark.setup([lower, table], protocol), Goldilocks([[0, 1] * 8])

    def prove(key, trace):
        return stark.prove(key, [bits, trace], None, protocol, check=False)

    traces = stark.stack([trace, trace.at[1, 3].add(1)])
    proofs = jax.jit(jax.vmap(prove, (None, 0)))(key, traces)
    for k, trace in enumerate(traces):
        assert jax.tree.map(lambda x, k=k: x[k], proofs) == (proof := prove(key, trace))
        assert verify_proof(key, proof, None, protocol) == (k == 0)
    with pytest.raises(ValueError, match="of a batch"):
        proofs.to_bytes()


@pytest.mark.gpu
def test_a_tall_false_trace_is_named_too():
    table, trace, _, protocol = cards(2**16)
    key = stark.setup(table, protocol)
    assert verify_proof(key, stark.prove(key, trace, [], protocol), [], protocol)
    with pytest.raises(ValueError, match="sends it in row 0"):
        stark.prove(key, trace.at[1, -1].add(1), [], protocol)


@pytest.mark.gpu
def test_devices_agree():
    (table, trace, *_), protocol = cards(2**14), stark.Plonky3(arity=4)
    tables = [Table(lambda row, *_: [row * row - row], 16, 1, opens_next=False), table]
    traces = [Goldilocks([[0, 1] * 8]), trace]
    assert_backends_identical(lambda *x: stark.prove(*x, None, protocol), tables, traces)


def tables_with(*rules, **options):
    return [Table(lambda *x, f=f: [f(*x[:2])], 32, 3, **options) for f in rules]


FIXED = KoalaBear(np.zeros((1, 32), int))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            tables_with(lambda x, _: send("a", x[0]), lambda x, _: receive("a", [0, x[0]])),
            r"bus 'a' must have one length, but table 0 \('<lambda>'\) has 1 values",
        ),
        (tables_with(*[lambda x, _: send("a", x[0], x[1], weight=2**25)] * 2), "could wrap"),
        (tables_with(lambda x, _: send("a", x[0], -2)), "give it weight=2"),
        (tables_with(lambda x, _: send("a", x[0], weight=0)), "weight must be at least 1"),
        (tables_with(lambda x, _: send("a", [])), "needs some values"),
        (tables_with(lambda x, _: send("a", x[0], x)), "one polynomial for each count"),
        (tables_with(lambda _, y: y[2], opens_next=False), "leave out opens_next=False"),
        (tables_with(lambda x, y: receive("a", x, y[0]), opens_next=False), "does not open"),
        (
            tables_with(lambda _, y: y.fixed, fixed=FIXED, opens_next_fixed=False),
            "leave out opens_next_fixed=False",
        ),
    ],
)
def test_an_unsafe_statement_is_refused_by_both_sides(tables, message):
    with pytest.raises(ValueError, match=message):
        stark.prove(tables, [KoalaBear(np.zeros((3, 32), int))] * len(tables), None, PROTOCOL)
    with pytest.raises(ValueError, match=message):
        verify_proof(tables, b"", None, PROTOCOL)


def zeros(row, *_):
    return [row]


ONE, ZEROS = Table(zeros, 32, 1), Goldilocks(np.zeros((1, 32), int))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Table(zeros, 24, 1), ValueError, "power of two"),
        (lambda: Table(zeros, None, 1), TypeError, "rows must be an integer"),
        (
            lambda: Table(zeros, 4, 1, periodic=[range(8)]),
            ValueError,
            "at least 8 for its periodic",
        ),
        (lambda: Table(zeros, 4, 1, periodic=[[1, 2, 3]]), ValueError, "length of a periodic"),
        (lambda: Table(zeros, 4, 1, periodic=[1, 2]), ValueError, "a list of columns"),
        (lambda: Table(zeros, 4, 1, fixed=[[1] * 4]), TypeError, "must be a field array"),
        (lambda: Table(zeros, 16, 1, fixed=ZEROS), ValueError, r"shape \(1, 16\)"),
        (lambda: Table(zeros, range(99), 1, fixed=ZEROS), ValueError, "one height"),
        (lambda: send(["a"], 1), TypeError, "bus must be a name"),
        (lambda: stark.setup(zeros, airs.PLONKY3), TypeError, "setup takes only tables"),
        (lambda: stark.setup(ONE, airs.PLONKY3, bytes(32)), ValueError, "no fixed columns"),
        (lambda: stark.setup(cards()[0], airs.PLONKY3, bytes(32)), ValueError, "not both"),
        (lambda: stark.prove([ONE], ZEROS, [], airs.PLONKY3), ValueError, "trace must be a list"),
        (
            lambda: stark.prove([ONE], [ZEROS], [1, 2], airs.PLONKY3),
            ValueError,
            "public must be a list",
        ),
        (
            lambda: stark.prove(ONE, ZEROS[:, :16], [], airs.PLONKY3),
            ValueError,
            "'zeros' must have shape",
        ),
        (
            lambda: stark.prove([ONE, ONE], [ZEROS, FIXED], [], airs.PLONKY3),
            ValueError,
            "different fields",
        ),
        (
            lambda: stark.prove([ONE], [ZEROS], [], airs.LAMBDA_VM),
            ValueError,
            "LambdaVM proves one",
        ),
        (
            lambda: stark.prove(*cards()[:3], airs.LAMBDA_VM),
            ValueError,
            "no place for fixed columns",
        ),
        (lambda: verify_proof(ONE, b"", [], airs.PLONKY3, rows=32), TypeError, "its own columns"),
        (
            lambda: verify_proof([ONE, Table(zeros, 2, 1)], b"", [], stark.Plonky3(cap=8)),
            ValueError,
            "would leave out the table of 2 rows",
        ),
        (
            lambda: stark.Challenger(stark.Plonky3(hash="poseidon2-wide")),
            ValueError,
            "is for KoalaBear",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
