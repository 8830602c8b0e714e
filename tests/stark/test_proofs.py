"""Whole proofs: those that must pass, and those that must not."""

import dataclasses
import functools
import hashlib
import pickle
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import (
    BabyBear,
    Goldilocks,
    KoalaBear,
    LambdaVM,
    P,
    Plonky3,
    Proof,
)
from jaxalg.stark._protocol.protocol import scheme_of
from jaxalg.stark._prover import rounds
from jaxalg.testing import assert_backends_identical
from tests import tiers
from tests.stark import airs
from tests.stark.airs import LAMBDA_VM, PLONKY3
from tests.tiers import exhaustive, not_on_gpu, smoke

BACKENDS = "portable", "gpu"
prove = functools.partial(stark.prove, check=False)  # as a cheat would
STATEMENTS = {
    "plonky3": lambda: (*airs.recurrence(32), PLONKY3),
    "lambda_vm": lambda: (*airs.squares(32), LAMBDA_VM),
    "poseidon2": lambda: (*airs.recurrence(64, field=KoalaBear), airs.POSEIDON2),
}


@pytest.fixture(
    params=[
        pytest.param(x, marks=[pytest.mark.xdist_group(x), *[pytest.mark.exhaustive] * bool(k)])
        for k, x in enumerate(STATEMENTS)
    ]
)
def statement(request):
    return STATEMENTS[request.param]()


def verify_proof(air, proof, public, protocol, **sizes):
    """With the sizes that the proof has, unless a test states others."""
    if not isinstance(proof, Proof):
        proof = Proof.from_bytes(proof, scheme_of(protocol, public).protocol)
    sizes = {"columns": proof.columns, "rows": proof.rows} | sizes
    return stark.verify_proof(air, proof, public, protocol, **sizes)


def test_only_the_true_statement_passes(statement):
    air, trace, public, protocol = statement
    proof, (columns, rows) = prove(*statement), trace.shape
    assert verify_proof(air, proof, public, protocol, columns=columns, rows=rows) is True
    assert (
        Proof.from_bytes(proof.to_bytes(), proof.protocol)
        == proof
        == pickle.loads(pickle.dumps(proof))
    )
    assert not verify_proof(air, proof, public + 1, protocol)
    assert not verify_proof(air, proof, public, protocol, rows=2 * rows)
    with pytest.raises(ValueError, match="too many values to unpack"):
        verify_proof(air, proof, public, protocol, columns=columns + 1)
    assert not verify_proof(air, proof, public, dataclasses.replace(protocol, query_bits=9))
    assert not verify_proof(lambda row, *_: [row[0] ** 3], proof, public, protocol)
    assert not verify_proof(air, prove(air, trace, public + 1, protocol), public + 1, protocol)
    for place in (0, 0), (2, 7), (1, rows - 1):
        forged = prove(air, trace.at[place].add(1), public, protocol)
        assert not verify_proof(air, forged, public, protocol)
        with pytest.raises(ValueError, match="fails in row"):
            stark.prove(air, trace.at[place].add(1), public, protocol)


def test_a_claim_that_fits_the_constraints_but_not_the_tables_fails(monkeypatch):
    """The prover commits to its trace, and claims the values of a trace of zeros."""
    bad = Goldilocks([[0, 2] * 16] * 3)

    def bits(row, next_row, public):
        return [row * (row * row - 1)]

    def of_zeros(coefficients, *others, evaluated=rounds.evaluated):
        return evaluated(jax.tree.map(lambda x: 0 * x, coefficients), *others)

    monkeypatch.setattr(rounds, "quotient_parts", lambda *a, f=rounds.quotient_parts: 0 * f(*a))
    monkeypatch.setattr(rounds, "evaluated", of_zeros)
    assert verify_proof(bits, prove(bits, 0 * bad, [], PLONKY3), [], PLONKY3)
    assert not verify_proof(bits, prove(bits, bad, [], PLONKY3), [], PLONKY3)


def test_each_array_of_a_proof_counts(statement):
    air, _, public, protocol = statement
    arrays, structure = jax.tree.flatten(jax.device_get(prove(*statement)))
    for k, array in enumerate(arrays):
        changes = [array.ravel()[1:], array.astype(float)]
        for place in (0, -1) if array.size else ():
            changes.append(array.copy())
            changes[-1].flat[place] ^= 1
        if array.dtype == np.uint64 and (array < 2**64 - P).all():
            changes.append(array + np.uint64(P))  # the same residue
        if array.dtype == np.uint32:
            changes.append(array + np.uint32(KoalaBear.p))
        if array.dtype == np.uint8 and protocol.hash == "poseidon2" and array.size:
            changes.append(array.copy())
            changes[-1].view(np.uint32)[-1, -1] += KoalaBear.p
        for changed in changes:
            forged = structure.unflatten([*arrays[:k], changed, *arrays[k + 1 :]])
            assert not verify_proof(air, forged, public, protocol)


def is_accepted(data, statement):
    air, _, public, protocol = statement
    try:
        proof = Proof.from_bytes(data, dataclasses.replace(protocol, field=statement[1]))
    except ValueError as error:
        assert "no proof in this protocol" in str(error)
        return False
    assert proof.to_bytes() == data
    columns, rows = statement[1].shape
    return verify_proof(air, proof, public, protocol, columns=columns, rows=rows)


@pytest.mark.exhaustive
def test_no_changed_byte_is_accepted(statement, rng):
    """The step is prime to the size of an element, and so meets each of its bytes in some."""
    data = prove(*statement).to_bytes()
    assert is_accepted(data, statement)
    for k in range(0, len(data), 7):
        changed = data[:k] + bytes([data[k] ^ int(rng.integers(1, 256))]) + data[k + 1 :]
        assert not is_accepted(changed, statement), k


@pytest.mark.exhaustive
@pytest.mark.parametrize("statement", ["plonky3", "lambda_vm"], indirect=True)
def test_no_other_length_is_read(statement):
    data, protocol = (proof := prove(*statement)).to_bytes(), proof.protocol
    longer = [data + bytes([x]) for x in (0, 1, data[-1])] + [data + data]
    for other in [*longer, *(data[:k] for k in range(len(data)))]:
        with pytest.raises(ValueError, match="no proof in this protocol"):
            Proof.from_bytes(other, protocol)
    for k in range(len(data)):
        absurd, padded = b"\xff" * 9 + b"\1", bytes([data[k] | 128, 0])
        for number in absurd, b"\xff\xff\x3f", padded:
            assert not is_accepted(data[:k] + number + data[k + 1 :], statement), k


@pytest.mark.exhaustive
def test_an_element_has_one_form():
    """All values in this proof are 0, and p stands for the same residue."""
    statement = lambda row, *_: [row * row * row], Goldilocks(np.zeros((3, 32), int)), [], PLONKY3
    data = prove(*statement).to_bytes()
    places = [k for k in range(len(data)) if data[k : k + 8] == bytes(8)]
    assert is_accepted(data, statement)
    refused = 0
    for k in places:  # of which most straddle two elements
        try:
            assert not verify_proof(
                statement[0], data[:k] + P.to_bytes(8, "little") + data[k + 8 :], [], PLONKY3
            )
        except ValueError as error:
            refused += "p or more" in str(error)
    assert refused >= 4 * 9 + 12 * 3  # the opened rows, and the values at z


@pytest.mark.exhaustive
def test_a_stored_proof_of_version_1_is_read_and_accepted():
    air, _, public = airs.squares(32)
    data = (Path(__file__).parents[1] / "releases" / "lambda_vm_1.proof").read_bytes()
    assert verify_proof(air, data, public, dataclasses.replace(LAMBDA_VM, binds_air=False))
    assert not verify_proof(air, data, public, LAMBDA_VM)
    with pytest.raises(ValueError, match="a version that this release reads"):
        Proof.from_bytes(data[:16] + b"\2" + data[17:], LAMBDA_VM)


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        smoke("plonky3", "37efab57c55f00b1647143d741076e34"),
        exhaustive("poseidon2", "73b93f82ad1072d8edb4525cff746e3a"),
    ],
)
def test_plonky3s_own_proof_has_this_digest(name, digest):
    *statement, protocol = STATEMENTS[name]()
    data = prove(*statement, dataclasses.replace(protocol, binds_air=False)).to_bytes()
    assert hashlib.sha256(data).hexdigest()[:32] == digest


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("statement", "field", "protocol"),
    [
        (airs.squares, KoalaBear, LambdaVM(extension=4, queries=5, query_bits=3)),
        (airs.squares, KoalaBear, LambdaVM(hash="poseidon2", extension=4, queries=5, query_bits=3)),
        (airs.recurrence, KoalaBear, Plonky3(extension=4, queries=5, query_bits=3)),
    ],
)
@tiers.not_on_gpu
def test_any_field_goes_with_any_hash_and_protocol(statement, field, protocol, backend):
    air, trace, public = statement(16, field=field)
    stark.check_trace(air, trace, public)
    assert verify_proof(air, prove(air, trace, public, protocol).to_bytes(), public, protocol)
    forged = prove(air, trace.at[1, 3].add(1), public, protocol)
    assert not verify_proof(air, forged, public, protocol)


@pytest.mark.exhaustive
@pytest.mark.xdist_group("poseidon2")
def test_the_verifier_takes_the_field_from_the_public_values():
    air, trace, public, protocol = statement = STATEMENTS["poseidon2"]()
    proof, integers = prove(*statement), public.to_numpy()
    assert verify_proof(air, proof, integers, dataclasses.replace(protocol, field=KoalaBear))
    assert not verify_proof(air, proof, BabyBear(integers), protocol)
    for call, message in [
        (lambda: verify_proof(air, proof, integers, protocol), "needs field=stark.KoalaBear"),
        (lambda: Proof.from_bytes(proof.to_bytes(), protocol), "^with extension=4"),
        (lambda: prove(air, trace, public, PLONKY3), "KoalaBear, which takes extension=4"),
        (lambda: prove(air, trace, BabyBear(integers), protocol), "different fields"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("protocol", "rows", "power"),
    [
        (Plonky3(queries=40, query_bits=0), 2, 1),  # one part, and every leaf many times
        (Plonky3(blowup=8, arity=16, cap=64, layer_bits=1, queries=5), 2**13, 1),
        (LambdaVM(arity=(2, 8), final_length=2, queries=5), 64, 3),  # three parts, at a blowup of 2
        tiers.on("portable serial", LambdaVM(queries=5, cap=8), 2, 2),  # no committed layer
    ],
)
@not_on_gpu
def test_other_shapes(protocol, rows, power, backend):
    air, trace, public = airs.recurrence(rows, power)
    data = prove(air, trace, public, protocol).to_bytes()
    assert verify_proof(air, data, public, protocol, columns=3, rows=rows)
    assert not verify_proof(
        air, prove(air, trace.at[0, 1].add(1), public, protocol), public, protocol
    )


@pytest.mark.exhaustive
def test_lambda_vm_traces_under_vmap():
    """A test of tables runs such a batch, and `test_devices_agree` runs this protocol under jit."""
    air, trace, public, protocol = STATEMENTS["lambda_vm"]()
    one = functools.partial(prove, air, public=public, protocol=protocol)
    alone, batch = jax.eval_shape(one, trace), jax.eval_shape(jax.vmap(one), trace[None])
    assert [x.shape for x in jax.tree.leaves(batch)] == [
        (1, *x.shape) for x in jax.tree.leaves(alone)
    ]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("statement", "protocol"),
    [
        (airs.memory, LambdaVM()),
        (functools.partial(airs.squares, field=KoalaBear), LambdaVM(hash="poseidon2", extension=4)),
    ],
)
def test_devices_agree(statement, protocol):
    air, trace, public = statement(2**14)
    proof = assert_backends_identical(lambda *args: prove(air, *args, protocol), trace, public)
    assert verify_proof(air, proof, public, protocol)


def test_a_second_air_or_height_compiles_nothing():
    def other(row, next_row, public):
        return [(k + row[0]) * row[1] * next_row[2] for k in range(100)]

    prove(*STATEMENTS["plonky3"]())
    statements = [(other, *airs.recurrence(32)[1:]), airs.recurrence(16), airs.recurrence(1024)]
    compiled = []

    def note(event, duration_secs, **kwargs):
        if "jaxpr_to_mlir" in event:
            compiled.append(kwargs)

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        for statement in statements:
            prove(*statement, PLONKY3)
        assert not compiled
        jax.jit(lambda x: x + 1)(0)
        assert compiled
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


@pytest.mark.exhaustive
def test_a_thousand_constraints_are_the_program_of_ten():
    def operations(count):
        def air(row, next_row, public):
            return [(k + row[0]) * row[1] * next_row[2] - row[k % 3] for k in range(count)]

        traced = jax.jit(lambda x: prove(air, x, [], PLONKY3)).trace(airs.recurrence(32)[1])
        return traced.lower().as_text().count("stablehlo.")

    assert operations(1000) < 1.02 * operations(10)


@pytest.mark.exhaustive
@pytest.mark.parametrize("protocol", [PLONKY3, LAMBDA_VM])
@not_on_gpu
def test_fri_alone(protocol, rng, backend):
    n, start = 64, stark.Challenger(protocol).observe(bytes(range(8)))
    offset = 7 if protocol is PLONKY3 else 3

    def is_accepted(degree, change=0):
        coefficients = Goldilocks(rng.integers(1, P, n, np.uint64) * (np.arange(n) <= degree))
        values = stark.ntt(coefficients, offset)
        _, proof, leaves = stark.fri_prove(values, start, protocol)

        def values_at(asked):
            assert asked.tolist() == leaves.tolist()
            return values[stark.leaf_rows(asked, n, 1 if protocol is PLONKY3 else 2)] + change

        return stark.fri_verify(proof, start, protocol, n, values_at)

    assert [is_accepted(31), is_accepted(32), is_accepted(31, change=1)] == [True, False, False]
