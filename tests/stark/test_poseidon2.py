"""Poseidon2, and trees and transcripts with either hash over each field."""

import copy
import dataclasses
import functools
import itertools

import jax
import numpy as np
import pytest

from jaxalg import stark
from jaxalg._backend.launch import limbs
from jaxalg.stark import BabyBear, Goldilocks, KoalaBear, Poseidon2
from jaxalg.stark._hash import keccak_gpu, poseidon2, poseidon2_rounds
from jaxalg.testing import assert_backends_identical
from tests import oracles, tiers
from tests.stark import plain
from tests.stark.checks import values
from tests.stark.plain import awkward
from tests.tiers import not_on_gpu, on

BACKENDS = "portable", "serial", "gpu"
INSTANCES = {
    "koala": Poseidon2(KoalaBear),
    "baby": Poseidon2(BabyBear),
    "goldilocks": Poseidon2(Goldilocks),
    "wide": Poseidon2(Goldilocks, 16),
    "own": Poseidon2(
        Goldilocks,
        12,
        sbox=11,
        m4=[[5, 7, 1, 3], [4, 6, 1, 1], [1, 3, 255, 7], [1, 1, 4, 6]],
        diagonal=[0, *(3**k for k in range(50, 61))],
        full_rounds=2,
        partial_rounds=3,
    ),
}
HASHES = {
    **{name: (INSTANCES[name].field, INSTANCES[name]) for name in ("koala", "own")},
    "keccak": (BabyBear, None),
}


@pytest.fixture(autouse=True)
def one_round_at_a_time(request, monkeypatch):
    if not request.node.get_closest_marker("gpu"):  # a CPU takes long to compile more
        monkeypatch.setattr(keccak_gpu, "UNROLL", 1)


class TestPermutation:
    BACKENDS = "portable", "gpu"

    @pytest.mark.parametrize("name", INSTANCES)
    def test_equals_plain_integers(self, name, rng, backend):
        instance = INSTANCES[name]
        states = awkward(instance.field, rng, 20, instance.width)
        assert values(instance(states)) == [plain.permuted(instance, x) for x in states]


class OnIntegers:
    """A thread whose words are Python's integers, which no compiler has to see."""

    def __init__(self, size):
        self.arithmetic, self.size = self, size

    def in_limbs(self, formula, words):
        return limbs.evaluate(formula, words, self.size)

    def load(self, table, index, count):
        return table[index[0] : index[0] + count]


@pytest.mark.parametrize("name", INSTANCES)
def test_the_kernels_rounds(name, rng, monkeypatch):
    instance, hash = INSTANCES[name], poseidon2._hash_of(INSTANCES[name])
    states, thread = (
        awkward(instance.field, rng, 20, hash.width),
        OnIntegers(1 + (hash.base.p > 2**32)),
    )
    monkeypatch.setattr(type(hash.base), "canonical", lambda base, x: x % base.p)
    monkeypatch.setattr(
        poseidon2_rounds,
        "loop",
        lambda n, f, x: functools.reduce(lambda x, k: f(k, x), range(n), x),
    )
    found = hash.permute(thread, hash.constants().tolist(), list(states.T))
    assert np.transpose(found).tolist() == [plain.permuted(instance, x) for x in states]


def test_plonky3s_instances_start_so():
    firsts = [
        values(INSTANCES[x](range(INSTANCES[x].width)))[0] for x in ("koala", "baby", "goldilocks")
    ]
    assert firsts == [1259554834, 1906786279, 147757088869797140]


def committed(name, rng, shapes, **options):
    field, instance = HASHES[name]
    words = [awkward(field, rng, *shape) for shape in shapes]
    tables, hash = list(map(field, words)), instance or "keccak"
    tree = stark.commit(tables, hash=hash, **options)
    assert list(map(bytes, np.asarray(tree.nodes))) == plain.merkle_nodes(field, instance, words, 2)
    stated = {"rows_per_leaf": 2, "columns": [x[0] for x in shapes], "field": tables, "hash": hash}
    return tree, tables, stated


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", [tiers.plain("koala"), on("portable gpu", "own"), "keccak"])
def test_trees(name, rng, backend):
    committed(name, rng, [(17, 8)])


class TestHeights:
    BACKENDS = "portable", "gpu"

    @pytest.mark.exhaustive
    @pytest.mark.parametrize("name", HASHES)
    @not_on_gpu
    def test_each_table_is_bound(self, name, rng, backend):
        heights, leaves = [4, 32, 16, 32], np.array([13, 2, 12, 13])
        tree, tables, stated = committed(
            name, rng, list(zip([3, 4, 1, 1], heights, strict=True)), cap=2
        )
        for pruned in False, True:
            opening = tree.open(tables, leaves, pruned=pruned)
            for table, found, rows in zip(tables, opening.values, heights, strict=True):
                assert (found == table.T[stark.leaf_rows(leaves * rows // 32, rows)]).all()
            assert stark.verify(tree.cap, leaves, opening, heights, **stated).all()
            assert not stark.verify(tree.cap, leaves, opening, [8, 32, 16, 32], **stated).any()
            for k in range(len(tables)):
                changed = [x.at[2, 1, 0].add(j == k) for j, x in enumerate(opening.values)]
                forged = jax.tree.unflatten(
                    jax.tree.structure(opening),
                    jax.tree.leaves(changed) + jax.tree.leaves(opening)[len(tables) :],
                )
                holds = stark.verify(tree.cap, leaves, forged, heights, **stated)
                assert holds.tolist() == [not pruned and i != 2 for i in range(4)]


@pytest.mark.exhaustive
def test_a_digest_has_one_form(rng):
    tree, tables, stated = committed("koala", rng, [(17, 8)])

    def shifted(digests):
        words = np.array(digests).view("<u4")
        words.flat[0] += KoalaBear.p
        return words.view(np.uint8)

    whole, pruned = (tree.open(tables, [1], pruned=x) for x in (False, True))
    forged = (
        whole._replace(path=shifted(whole.path)),
        dataclasses.replace(pruned, siblings=shifted(pruned.siblings)),
    )
    holds = [
        bool(stark.verify(tree.root, [1], x, 8, **stated)[0]) for x in (whole, pruned, *forged)
    ]
    assert holds == [True, True, False, False]


@pytest.mark.gpu
@pytest.mark.parametrize("hash", ["keccak", "poseidon2"])
@pytest.mark.parametrize("field", [KoalaBear, Goldilocks])
def test_large_trees_agree_with_the_cpu(field, hash):
    tables = [field.random(jax.random.key(k), (9, 2**k)) for k in (18, 12)]
    assert_backends_identical(lambda x: stark.commit(x, 1, hash=hash), tables)


class Duplex:
    def __init__(self, instance):
        self.instance, self.rate, self.state = instance, instance.width // 2, [0] * instance.width
        self.pending, self.unused = [], []

    def turn(self):
        if self.pending:
            self.state[: self.rate] = self.pending + [0] * (self.rate - len(self.pending))
            self.state[self.rate] += len(self.pending)
        self.state = plain.permuted(self.instance, self.state)
        self.pending, self.unused = [], self.state[: self.rate]

    def observe(self, x):
        self.pending, self.unused = [*self.pending, x], []
        if len(self.pending) == self.rate:
            self.turn()

    def word(self):
        if not self.unused:
            self.turn()
        return self.unused.pop()

    element = word


class Serializing:
    """Plonky3's Keccak over a field of 31 bits, whose elements it takes in Montgomery's form."""

    def __init__(self, p):
        self.p, self.said, self.unused = p, b"", []

    def observe(self, x):
        self.said, self.unused = self.said + (x * 2**32 % self.p).to_bytes(4, "little"), []

    def word(self):
        if not self.unused:
            self.said = oracles.keccak256(self.said)
            self.unused = np.frombuffer(self.said, ">u4").tolist()
        return self.unused.pop()

    def element(self):
        return next(x for _ in itertools.count() if (x := self.word() % 2**31) < self.p)


class TestTranscripts:
    BACKENDS = "portable", "gpu"

    @pytest.mark.exhaustive
    @pytest.mark.parametrize("name", ["koala", on("portable", "own"), on("portable", "keccak")])
    def test_messages_of_every_length(self, name, rng, backend):
        field, instance = HASHES[name]
        degree = plain.EXTENSIONS[field][1]
        protocol = stark.Plonky3(hash=instance or "keccak", extension=degree, field=field)
        challenger = stark.Challenger(protocol)
        oracle = Duplex(instance) if instance else Serializing(field.p)

        def works(witness):
            trial = copy.deepcopy(oracle)
            trial.observe(witness)
            return trial.word() % 4 == 0

        for length in range(18 if instance else 36):
            for x in (elements := awkward(field, rng, length)):
                oracle.observe(x)
            challenger = challenger.observe(field(elements))
            ground, witness = challenger.grind(2)
            assert values(witness) == next(filter(works, itertools.count()))
            assert challenger.check_witness(2, witness) == (ground, True)
            if length % 3 == 1:
                challenger, *_ = ground, oracle.observe(values(witness)), oracle.word()
            challenger, z = challenger.draw(2)
            assert values(z) == [[oracle.element() for _ in range(degree)] for _ in range(2)]
            challenger, indices = challenger.draw_indices(2**20, 3)
            assert indices.tolist() == [oracle.word() % 2**20 for _ in range(3)]


KOALA = stark.Plonky3(hash="poseidon2", extension=4, field=KoalaBear)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Poseidon2(stark.Ext2), "must be Goldilocks, KoalaBear or BabyBear"),
        (lambda: Poseidon2(KoalaBear, 10), "multiple of 4"),
        (lambda: Poseidon2(KoalaBear, 20), "needs a diagonal"),
        (lambda: Poseidon2(BabyBear, sbox=3), "prime to p - 1"),
        (lambda: Poseidon2(BabyBear, m4=np.eye(4, dtype=int)), "from 1 to 255"),
        (lambda: Poseidon2(BabyBear, diagonal=[1, 2]), r"shape \(16,\)"),
        (lambda: Poseidon2(BabyBear, constants=[1]), r"shape \(141,\)"),
        (lambda: Poseidon2(BabyBear)(range(8)), r"shape \(\.\.\., 16\)"),
        (lambda: stark.commit(KoalaBear([1, 2]), hash=Poseidon2(BabyBear)), "cannot hash"),
        (lambda: stark.commit(KoalaBear([1, 2]), hash="sha2"), "hash must be"),
        (lambda: stark.Plonky3(hash=Poseidon2(BabyBear)), "BabyBear, which takes extension=4"),
        (lambda: stark.Plonky3(extension=4, query_bits=25), "from 0 to 24"),
        (lambda: stark.Challenger(stark.Plonky3(extension=4)), "needs field="),
        (lambda: stark.Challenger(KOALA).observe(b"\xff" * 4), "p or more"),
        (lambda: stark.Challenger(KOALA).draw_indices(2**31), "at most"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
