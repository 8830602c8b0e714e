"""Known answers, among them roots that lambda_vm pins, and faults that other libraries shipped."""

import jax
import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import Ext3, Goldilocks
from tests import tiers
from tests.stark.checks import OTHER_ROOT, bitwise_table, values
from tests.tiers import not_on_gpu, on

BACKENDS = "portable", "gpu"
pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def answers(reference):
    """The file spells large integers as strings."""

    def exact(x):
        return int(x) if isinstance(x, str) and x.isdigit() and len(x) < 64 else x

    return jax.tree.map(exact, reference("stark/known_answers.json"))


def hexes(digests):
    return [bytes(row).hex() for row in np.asarray(digests).reshape(-1, 32)]


@not_on_gpu
def test_reference_constants(answers):
    known = answers["constants"]
    assert (known["p"], known["root_2_32_pil2_winterfell_plonky2"]) == (stark.P, OTHER_ROOT)
    assert [stark.root_of_unity(2**k) for k in range(33)] == known["roots"]
    assert values(stark.domain(1)) == [known["default_coset_offset"]]


@not_on_gpu
def test_reference_arithmetic(answers):
    a, b, *expected = map(list, zip(*answers["field"]["rows"], strict=True))
    a, b = Goldilocks(a), Goldilocks(b)
    assert [values(x) for x in (a + b, a - b, a * b)] == expected
    x, inverse = zip(*answers["field"]["inverses"], strict=True)
    assert values(Goldilocks(x).inverse()) == list(inverse)
    for section, cubic in ("ext3", (2, 0)), ("ext3_x3_minus_x_minus_1", (1, 1)):
        a, b, product = zip(*answers[section]["products"], strict=True)
        assert values(Ext3(a, cubic) * Ext3(b, cubic)) == list(product)
        x, inverse = zip(*answers[section]["inverses"], strict=True)
        assert values(Ext3(x, cubic).inverse()) == list(inverse)


@not_on_gpu
def test_reference_transforms(answers):
    x = Goldilocks(answers["ntt8"]["input"])
    assert values(stark.ntt(x)) == answers["ntt8"]["root_7"]
    assert values(stark.ntt(x, root=OTHER_ROOT)) == answers["ntt8"]["root_pil2_plonky2"]
    assert values(stark.ntt(Goldilocks(answers["ntt128"]["input"]))) == answers["ntt128"]["output"]
    for case in answers["lde"]["cases"]:
        evals = Goldilocks(case["evals"])
        assert values(stark.intt(evals)) == case["coeffs"]
        assert values(stark.lde(evals, case["blowup"], case["offset"])) == case["out"]
    case = answers["lde_pil2"]
    extended = stark.lde(
        Goldilocks(case["columns"]), case["blowup"], case["offset"], root=case["root"]
    )
    assert values(extended) == case["out"]


@pytest.mark.parametrize(
    "section", [on("portable", "commit_keccak_rc"), on("gpu", "commit_bitwise")]
)
def test_reference_pinned_roots(section, answers):
    known = answers[section]
    table = Goldilocks(bitwise_table() if section == "commit_bitwise" else known["columns"])
    extended = {blowup: stark.lde(table, blowup, known["offset"]) for blowup in (2, 4)}
    for case in known["roots"]:
        tree = stark.commit(extended[case["blowup"]], case["rows_per_leaf"])
        assert hexes(tree.root) == [case["root"]]


@not_on_gpu
def test_reference_hashes(answers):
    for length, digest in answers["keccak256"]["cases"]:
        assert hexes(stark.keccak256(bytes(i % 256 for i in range(length)))) == [digest]
    assert hexes(stark.keccak256(b"")) != [answers["keccak256"]["sha3_256_of_empty_must_differ"]]
    transcript, known = stark.Transcript(), answers["transcript"]
    for expected in known["squeezes"]:
        transcript, squeezed = transcript.append(
            bytes.fromhex(known["append_before_each"])
        ).squeeze()
        assert hexes(squeezed) == [expected]


@not_on_gpu
def test_reference_barycentric(answers):
    known = answers["barycentric"]
    evals = stark.ntt(Goldilocks(known["coeffs"]), known["offset"], blowup=known["stride"])
    assert values(evals) == known["lde"]
    z = Ext3([case["z"] for case in known["cases"]])
    weights = stark.barycentric_weights(len(known["coeffs"]), z, known["offset"])
    for key, result in {
        "unscaled_sum": weights.unscaled_sum(evals, known["stride"]),
        "scalar": weights.scale,
        "value": stark.barycentric(evals, z, known["offset"], known["stride"]),
    }.items():
        assert values(result) == [case[key] for case in known["cases"]]


@tiers.not_on_gpu
def test_reference_composition_deep_and_fri(answers):
    known = answers["composition"]
    blowup, z = known["blowup"], Ext3(known["z"])
    parts = stark.ntt(stark.split(Ext3(known["H_coeffs"]), known["num_parts"]), 3, blowup=blowup)
    tree, opened = stark.commit(parts), stark.barycentric(parts, z**3, stride=blowup)
    assert values(parts) == known["parts_lde"]
    assert hexes(tree.nodes) == known["nodes"]
    assert hexes(tree.open(parts, 5).path) == known["path_of_leaf_5"]
    assert values(opened) == known["parts_at_z_pow_3"]
    assert values((opened * z ** np.arange(3)).sum()) == known["H_at_z"]

    known = answers["deep_fri"]
    trace = stark.stack([Goldilocks(known["trace_main"]), Ext3(known["trace_aux"])])
    trace, points = stark.lde(trace, blowup), Ext3(known["points"])
    claimed = stark.barycentric(trace, points, stride=blowup)
    assert values(claimed) == known["trace_ood"]
    deep = stark.deep_quotient(trace, points, claimed, Ext3(known["trace_coeffs"]))
    deep += stark.deep_quotient(parts, z**3, opened, Ext3(known["part_coeffs"]))
    assert values(deep) == known["deep"]
    zetas = Ext3(known["zetas"])
    first = stark.fri_fold(stark.bit_reverse(deep), zetas[0], bit_reversed=True)
    assert values(first) == known["layer1_bit_reversed"]
    assert hexes(stark.commit(first, bit_reversed=True).root) == [known["layer1_root"]]
    assert (
        values(stark.fri_fold(first, zetas[1], 9, bit_reversed=True))
        == known["layer2_bit_reversed"]
    )


@not_on_gpu
def test_reference_fold(answers):
    known = answers["fri_fold_coeffs"]
    folded = stark.intt(stark.fri_fold(stark.ntt(Goldilocks(known["coeffs"]), 3), known["beta"]), 9)
    assert [values(folded), values(folded / 2)] == [known["prover"], known["textbook"]]


@not_on_gpu
def test_reference_faults(answers):
    known = answers["issues"]
    for case in known["z_on_domain"], known["z_zero"]:
        opened = stark.barycentric(Goldilocks(case["evals"]), case["z"], case["offset"])
        assert values(opened) == case["value"]
    case = known["batch_inverse_zero"]
    assert values(Goldilocks(case["input"]).inverse()) == case["out_if_zero_maps_to_zero"]
    case, x = known["size_one"], Goldilocks(known["size_one"]["input"])
    assert [values(stark.ntt(x)), values(stark.lde(x, 4))] == [case["ntt"], case["lde_blowup_4"]]
    assert hexes(stark.commit(x, 1).root) == [case["root_one_row"]]
    case, a = known["double_carry"], Goldilocks(known["double_carry"]["a"])
    assert [values(a + a), values(-a)] == [case["a_plus_a"], case["zero_minus_a"]]
    tree = stark.commit(Goldilocks([stark.P, stark.P + 1]))
    assert hexes(tree.root) == [case["root_of_column_p_and_p_plus_1"]]
    case = known["padding_collision"]
    with pytest.raises(ValueError, match="power of two"):
        stark.commit(Goldilocks(case["column"]), 1)
    tree = stark.commit(Goldilocks([1, 2, 3, 3]), 1, bit_reversed=True)
    assert hexes(tree.root) == [case["root_of_leaves_1_2_3_3"]]
