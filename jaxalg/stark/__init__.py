"""The polynomial rounds of a STARK over Goldilocks, p = 2**64 - 2**32 + 1. Needs 64-bit mode.

This is a kit of primitives, not an audited prover. Polynomials lie along the last axis.

>>> from jaxalg import stark
>>> trace = stark.Goldilocks([[1, 1, 2, 3], [1, 2, 3, 5]])
>>> extended = stark.lde(trace, 4)
>>> transcript = stark.Transcript().append(stark.commit(extended).root)
>>> transcript, z = transcript.draw_ext3()
>>> stark.barycentric(extended, z, stride=4) == stark.barycentric(trace, z, offset=1)
Array([ True,  True], dtype=bool)
"""

from jaxalg.stark._commit.merkle import MerkleTree, Opening, commit, leaf_rows
from jaxalg.stark._commit.verify import verify
from jaxalg.stark._field import Ext3, Goldilocks, concatenate, stack
from jaxalg.stark._field.arithmetic import P
from jaxalg.stark._hash.keccak import keccak256
from jaxalg.stark._poly.barycentric import BarycentricWeights, barycentric, barycentric_weights
from jaxalg.stark._poly.domain import bit_reverse, domain, root_of_unity
from jaxalg.stark._poly.ntt import intt, lde, ntt, split
from jaxalg.stark._proof.deep import deep_quotient
from jaxalg.stark._proof.fri import fri_fold
from jaxalg.stark._proof.transcript import Transcript

__all__ = [
    "BarycentricWeights",
    "Ext3",
    "Goldilocks",
    "MerkleTree",
    "Opening",
    "P",
    "Transcript",
    "barycentric",
    "barycentric_weights",
    "bit_reverse",
    "commit",
    "concatenate",
    "deep_quotient",
    "domain",
    "fri_fold",
    "intt",
    "keccak256",
    "lde",
    "leaf_rows",
    "ntt",
    "root_of_unity",
    "split",
    "stack",
    "verify",
]
