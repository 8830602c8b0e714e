"""The protocols' transcripts, against the same on bytes."""

import itertools

import jax
import numpy as np
import pytest

from jaxalg.stark import Challenger, Goldilocks, LambdaVM, P, Plonky3
from jaxalg.stark._hash.keccak_f import LANES
from jaxalg.testing import assert_backends_identical
from tests.oracles import keccak256
from tests.stark.checks import awkward, values
from tests.tiers import not_on_gpu

BACKENDS = "portable", "gpu"


class OnBytes:
    def __init__(self, protocol):
        self.is_lambda, self.said, self.unused = isinstance(protocol, LambdaVM), b"", []
        self.order = "big" if self.is_lambda else "little"

    def observe(self, *elements):
        self.said += b"".join(x.to_bytes(8, self.order) for x in elements)
        self.unused = [] if elements else self.unused

    def word(self):
        if not self.unused:
            self.said = keccak256(self.said)[:: -1 if self.is_lambda else 1]
            self.unused = np.frombuffer(self.said, ">u8").tolist()
        return self.unused.pop(0 if self.is_lambda else -1)

    def works(self, witness, bits):
        word = witness.to_bytes(8, self.order)
        if not self.is_lambda:
            return int.from_bytes(keccak256(self.said + word)) % 2**bits == 0
        inner = keccak256(bytes.fromhex("0123456789abcded") + keccak256(self.said) + bytes([bits]))
        return int.from_bytes(keccak256(inner + word)) < 2 ** (256 - bits)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "protocol",
    [pytest.param(Plonky3(), marks=not_on_gpu), LambdaVM()],
    ids=["plonky3", "lambda_vm"],
)
def test_messages_of_every_length(protocol, rng, backend):
    challenger, oracle = Challenger(protocol), OnBytes(protocol)
    for length in range(36):
        elements = awkward(rng, length) % P
        oracle.observe(*elements.tolist())
        challenger = challenger.observe(
            elements.astype(">u8" if oracle.is_lambda else "<u8").tobytes()
        )
        witness = next(x for x in itertools.count() if oracle.works(x, 3))
        assert not (witness and challenger.check_witness(3, witness - 1)[1])
        ground, found = challenger.grind(3)
        assert values(found) == witness and challenger.check_witness(3, found) == (ground, True)
        if length % 3 == 0:
            challenger, _ = ground, oracle.observe(witness)
            assert oracle.is_lambda or oracle.word() % 8 == 0
        challenger, z = challenger.draw(2)
        assert values(z) == [[oracle.word() for _ in range(3)] for _ in range(2)]
        challenger, indices = challenger.draw_indices(2**20, 3)
        assert indices.tolist() == [oracle.word() % 2**20 for _ in range(3)]


def test_a_word_of_p_or_more_is_no_element(backend):
    """A digest has one such word in 2**30, so this one is planted."""
    state = np.zeros(LANES + 2, np.uint64)
    state[:4], state[LANES:] = np.uint64([5, 6, P, P - 1]).byteswap(), 4
    challenger = Challenger(Plonky3())._with(state)
    assert values(challenger.draw()[1]) == [P - 1, 6, 5]
    assert challenger.draw_indices(4, 3)[1].tolist() == [0, 1, 2]


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [1, 9, 18])
def test_each_of_a_batch_grinds_to_its_least_witness(bits):
    def witness(message):
        return Challenger(Plonky3()).observe(message).grind(bits)[1]

    assert_backends_identical(jax.vmap(witness), Goldilocks([[1], [2], [3]]))
