"""STARK proofs over Goldilocks, KoalaBear and BabyBear, and their steps. Needs 64-bit mode.

Nothing here has been audited. Polynomials lie along the last axis.

>>> from jaxalg import stark
>>> def bits(row, next_row, public):
...     return [row * row - row]
>>> proof = stark.prove(bits, stark.Goldilocks([[0, 1, 1, 0]]), [], stark.Plonky3())
>>> stark.verify_proof(bits, proof.to_bytes(), [], stark.Plonky3(), columns=1, rows=4)
True
"""

from jaxalg import _pickles
from jaxalg.stark import _pickling
from jaxalg.stark._air.logup import logup
from jaxalg.stark._air.rules import TwoRounds, first, last, lookup, receive, send, transition
from jaxalg.stark._air.table import Table
from jaxalg.stark._commit.merkle import MerkleTree, commit, leaf_rows
from jaxalg.stark._commit.opening import Opening
from jaxalg.stark._commit.pruning import PrunedOpening
from jaxalg.stark._commit.verify import verify
from jaxalg.stark._field import (
    BabyBear,
    Ext2,
    Ext3,
    Ext4,
    Goldilocks,
    KoalaBear,
    concatenate,
    roll,
    stack,
    where,
)
from jaxalg.stark._field.goldilocks import P
from jaxalg.stark._fri.prover import FriProof, fri_prove
from jaxalg.stark._fri.verifier import fri_verify
from jaxalg.stark._hash.keccak import keccak256
from jaxalg.stark._hash.poseidon2 import Poseidon2
from jaxalg.stark._poly.barycentric import BarycentricWeights, barycentric, barycentric_weights
from jaxalg.stark._poly.deep import deep_quotient
from jaxalg.stark._poly.domain import bit_reverse, domain, root_of_unity
from jaxalg.stark._poly.fold import fri_fold
from jaxalg.stark._poly.ntt import intt, lde, ntt, split
from jaxalg.stark._proof.proof import Proof
from jaxalg.stark._protocol.challenger import Challenger
from jaxalg.stark._protocol.protocol import LambdaVM, Plonky3
from jaxalg.stark._protocol.security import Security
from jaxalg.stark._protocol.transcript import Transcript
from jaxalg.stark._prover.prover import prove
from jaxalg.stark._statement.check import check_trace
from jaxalg.stark._statement.setup import Setup, setup
from jaxalg.stark._verifier.verifier import verify_proof

__all__ = [
    "BabyBear",
    "BarycentricWeights",
    "Challenger",
    "Ext2",
    "Ext3",
    "Ext4",
    "FriProof",
    "Goldilocks",
    "KoalaBear",
    "LambdaVM",
    "MerkleTree",
    "Opening",
    "P",
    "Plonky3",
    "Poseidon2",
    "Proof",
    "PrunedOpening",
    "Security",
    "Setup",
    "Table",
    "Transcript",
    "TwoRounds",
    "barycentric",
    "barycentric_weights",
    "bit_reverse",
    "check_trace",
    "commit",
    "concatenate",
    "deep_quotient",
    "domain",
    "first",
    "fri_fold",
    "fri_prove",
    "fri_verify",
    "intt",
    "keccak256",
    "last",
    "lde",
    "leaf_rows",
    "logup",
    "lookup",
    "ntt",
    "prove",
    "receive",
    "roll",
    "root_of_unity",
    "send",
    "setup",
    "split",
    "stack",
    "transition",
    "verify",
    "verify_proof",
    "where",
]

_pickles.make_picklable("stark", _pickling.PICKLING)
