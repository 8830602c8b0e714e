"""The vectors of Plonky3 for each field, and pil2's for its Poseidon2."""

import functools

import numpy as np
import pytest

from jaxalg import stark
from jaxalg.stark import BabyBear, Goldilocks, KoalaBear, Poseidon2
from tests.stark.checks import values
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"
pytestmark = pytest.mark.usefixtures("backend")
each_field = pytest.mark.parametrize("field", [Goldilocks, KoalaBear, BabyBear])


def integers(strings):
    return np.array(strings).astype(np.uint64).tolist()


@pytest.fixture
def known(field, reference):
    return reference("stark/proofs/plonky3_vectors.json")[field.__name__.lower()]


def instance_of(field, known):
    parts = (np.ravel(known[name]).astype(np.uint64) for name in ("initial", "internal", "final"))
    return Poseidon2(
        field,
        known["width"],
        sbox=known["sbox"],
        m4=known["m4"],
        diagonal=integers(known["diagonal"]),
        partial_rounds=len(known["internal"]),
        constants=np.concatenate(list(parts)),
    )


@each_field
@not_on_gpu
def test_arithmetic(field, known):
    assert field.p == int(known["p"])
    assert stark.root_of_unity(2 ** known["two_adicity"], field=field) == int(known["root"])
    extended = stark.lde(field(np.arange(8) ** 2), 2, known["generator"])
    assert values(extended) == integers(known["lde_of_squares_0_to_7_blowup_2"])
    extension = stark.Ext2 if field is Goldilocks else functools.partial(stark.Ext4, base=field)
    own = {name: integers(x) for name, x in known["extension"].items()}
    a, b, degree = extension(own["a"]), extension(own["b"]), len(own["a"])
    assert [values(a * b), values(1 / a)] == [own["product"], own["inverse_of_a"]]
    assert values(extension(np.arange(degree) == 1) ** degree) == own["w_to_the_degree"]


@each_field
@not_on_gpu
def test_permutations(field, known):
    for own in known["poseidon2"]:
        instance, width = Poseidon2(field, own["width"]), own["width"]
        assert instance == instance_of(field, own)
        found = instance([range(width), [-1] * width])
        assert values(found) == integers([own["of_0_1_2"], own["of_minus_ones"]])


@each_field
@not_on_gpu
def test_trees(field, known):
    def elements(digests):
        return values(field.from_bytes(np.asarray(digests).tobytes(), "little"))

    shapes, known = [(16, 11), (16, 2), (4, 3)], known["merkle"]
    tables = [field(1000 * k + np.arange(n * m).reshape(n, m)).T for k, (n, m) in enumerate(shapes)]
    commit = functools.partial(stark.commit, rows_per_leaf=1, hash="poseidon2", bit_reversed=True)
    assert elements(commit(tables[0]).root) == integers(known["root_of_first_matrix"])
    tree = commit(tables, cap=2)
    assert elements(tree.cap) == integers(np.ravel(known["cap_of_all_three"]))
    opening = tree.open(tables, 5)
    assert elements(opening.path) == integers(np.ravel(known["path_of_row_5"]))
    shape = {"rows_per_leaf": 1, "columns": [11, 2, 3], "field": [field] * 3}
    assert stark.verify(tree.cap, 5, opening, [16, 16, 4], **shape, hash="poseidon2")


@each_field
@not_on_gpu
def test_duplex(field, known):
    extension, known = 2 if field is Goldilocks else 4, known["duplex"]
    protocol = stark.Plonky3(hash="poseidon2", extension=extension, field=field)
    challenger = stark.Challenger(protocol).observe(field(range(1, 12)))
    samples = challenger.draw(5)[1].to_numpy().ravel()[:10]
    assert samples.tolist() == integers(known["samples"])
    challenger, witness = challenger.draw_indices(2, 10)[0].observe(field(99)).grind(10)
    assert values(witness) == known["witness_10_bits"]
    assert challenger.draw_indices(2**20, 3)[1].tolist() == known["three_samples_of_20_bits"]


@not_on_gpu
def test_pil2s_instances_and_tree(reference):
    known = reference("stark/proofs/pil2_vectors.json")
    for own in known["poseidon2"]:
        permute = Poseidon2(
            Goldilocks, own["width"], m4=own["m4"], diagonal=integers(own["diagonal"])
        )
        assert permute == instance_of(Goldilocks, own)
        assert values(permute(range(own["width"]))) == integers(own["of_0_1_2"])

    # Its tree has four children to a node, and a leaf's blocks of 12 end with the last digest.
    rows, digests = np.uint64(integers(known["merkle"]["rows"])), np.zeros((2, 4), int)
    for block in np.split(np.pad(rows, [(0, 0), (0, -rows.shape[1] % 12)]), 2, axis=1):
        digests = permute(stark.concatenate([block, digests], axis=1))[:, :4]
    root = permute(stark.concatenate([digests.ravel(), [0] * 8]))[:4]
    assert values(root) == integers(known["merkle"]["root"])
