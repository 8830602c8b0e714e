"""The proofs of Plonky3, and the numbers in those of lambda_vm."""

import dataclasses

import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import Ext3
from jaxalg.stark._hash.keccak import Keccak
from jaxalg.stark._protocol import grinding
from tests import tiers
from tests.stark import airs
from tests.stark.checks import OTHER_ROOT, values
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"
pytestmark = pytest.mark.usefixtures("backend")


def integers(strings):
    return np.array(strings).astype(np.uint64)


def hexes(*digests):
    return [bytes(row).hex() for x in digests for row in np.asarray(x).reshape(-1, 32)]


@pytest.mark.parametrize("name", airs.REFERENCE_PROTOCOLS)
@tiers.not_on_gpu
def test_plonky3(name, reference):
    theirs = (reference("stark/proofs") / f"plonky3_goldilocks_ext3_{name}.postcard").read_bytes()
    protocol, rows, power = airs.REFERENCE_PROTOCOLS[name]
    air, trace, public = airs.recurrence(rows, power)
    assert stark.prove(air, trace, public, protocol).to_bytes() == theirs
    assert stark.verify_proof(air, theirs, public, protocol, columns=3, rows=rows)


@pytest.mark.parametrize(
    ("field", "extension"),
    [(stark.Goldilocks, 2), tiers.on("portable", stark.KoalaBear, 4), (stark.BabyBear, 4)],
)
@not_on_gpu
def test_plonky3_with_poseidon2(field, extension, reference):
    name = f"plonky3_{field.__name__.lower()}_ext{extension}_poseidon2.postcard"
    theirs = (reference("stark/proofs") / name).read_bytes()
    protocol = dataclasses.replace(airs.POSEIDON2, extension=extension, binds_air=False)
    air, trace, public = airs.recurrence(64, field=field)
    assert stark.prove(air, trace, public, protocol).to_bytes() == theirs
    assert stark.verify_proof(air, theirs, public, protocol, columns=3, rows=64)


@pytest.mark.parametrize(
    ("name", "arity"), [tiers.on("portable", "proof_pair", 2), ("proof_3_1_3", (8, 2, 8))]
)
@not_on_gpu
def test_lambda_vm(name, arity, reference):
    theirs = reference("stark/proofs/lambda_vm_vectors.json")[name]
    protocol = stark.LambdaVM(
        blowup=4,
        final_length=4,
        arity=arity,
        queries=3,
        query_bits=0,
        binds_air=False,
        binds_statement=False,
    )
    air, trace, public = airs.memory(1024)
    proof = stark.prove(air, trace, public, protocol)
    assert hexes(*proof.fri.commitments) == theirs["fri_roots"]
    assert values(proof.fri.final) == integers(theirs["terminal"]).tolist()
    assert stark.verify_proof(air, proof.to_bytes(), public, protocol, columns=5, rows=1024)

    transcript, (main, extra, parts) = stark.Challenger(protocol), proof.commitments
    for said, count in (main, 2), (extra, 1), (parts, 1), (proof.values, 1):
        transcript, _ = transcript.observe(said).draw(count)
    for root, zeta in zip([b"", *proof.fri.commitments], theirs["zetas"], strict=True):
        transcript, drawn = transcript.observe(root).draw()
        assert values(drawn) == integers(zeta).tolist()
    leaves = transcript.observe(proof.fri.final).draw_indices(2048, 3)[1]
    assert leaves.tolist() == theirs["iotas"]
    if arity != 2:
        return

    whole = reference("stark/proofs/lambda_vm_proof_pair_full.json")
    assert hexes(*proof.commitments) == whole["roots"][:3]
    at_z = *integers(whole["trace_at_z_and_next"]).swapaxes(0, 1), integers(whole["parts_at_z"])
    assert values(proof.values) == np.concatenate(at_z).tolist()
    for ours, known in zip(proof.openings, whole["openings"], strict=False):
        assert values(ours.values.ravel()) == integers(known["values"]).ravel().tolist()
    # The first committed layer holds the folds of the DEEP values, so the verifier has met those.
    x = stark.domain(4096)[stark.leaf_rows(leaves, 4096)[:, 0]]
    folded = stark.fri_fold(
        Ext3(integers(theirs["deep"])), Ext3(integers(theirs["zetas"][0])) / x, 1
    )
    pairs, own = integers(whole["openings"][3]["values"]).reshape(3, 2, 3), np.asarray(leaves) & 1
    assert values(folded[:, 0]) == pairs[range(3), own].tolist()
    assert values(proof.fri.openings[0].values[:, 0]) == pairs[range(3), 1 - own].tolist()


def test_lambda_vms_grinding(reference):
    for case in reference("stark/proofs/lambda_vm_vectors.json")["grinding"]:
        words, bits = np.frombuffer(bytes.fromhex(case["seed"]), "<u8")[::-1], case["bits"]
        puzzle = Keccak(), grinding.tagged(Keccak(), words, bits), np.int32(4)
        assert grinding.works(*puzzle, np.uint64(case["nonce"]), bits) == case["valid"]


@not_on_gpu
def test_lambda_vms_leaves(reference):
    known = reference("stark/proofs/lambda_vm_vectors.json")["group_leaves"]
    x = (
        np.uint64(known["splitmix64_state"])
        + np.arange(1, 385, dtype=np.uint64) * 0x9E3779B97F4A7C15
    )
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        x = (x ^ (x >> shift)) * factor
    layer = Ext3(x.reshape(128, 3))
    for size, root in known["roots"].items():
        assert hexes(stark.commit(layer, int(size), bit_reversed=True).root) == [root]


@not_on_gpu
def test_pil2s_fold_and_running_sum(reference):
    known = reference("stark/proofs/pil2_vectors.json")

    def ext(part, name):
        return Ext3(integers(known[part][name]), (1, 1))

    sums = stark.logup(ext("running_sum", "numerators"), ext("running_sum", "denominators")[None])
    assert (sums == ext("running_sum", "sums")).all()
    layer, zeta, offset = ext("fold", "layer"), ext("fold", "challenge"), known["fold"]["offset"]
    folded = stark.fri_fold(layer, zeta, offset, arity=4, root=OTHER_ROOT)
    assert (folded / 4 == ext("fold", "folded")).all()
