"""Bits of security, round by round: each challenge must leave a cheat at most that chance.

The rounds are those of U. Haböck, A summary on the FRI low degree test, ePrint 2022/1216. What is
proved of FRI is from Ben-Sasson, Carmon, Ishai, Kopparty and Saraf, ePrint 2020/654.
"""

import dataclasses
import math

import jax

OPENINGS = 2  # of each column: at z, and a row on
MULTIPLICITIES = range(3, 1001)  # of list decoding. A higher one comes closer to Johnson's bound.


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Security:
    """The bits of a protocol's soundness, for a trace and an AIR up to these sizes.

    Attributes:
        conjectured: if a cheat's word is no nearer to the code than a random one is.
        proved: by unique decoding or by list decoding, whichever gives more.
        rows: of the trace.
        columns: of the trace, with one for each coordinate in a second round.
        constraints: how many the AIR has.
        degree: that of the AIR.

    Examples:
        >>> from jaxalg.stark import Plonky3
        >>> Plonky3().security(2**20, columns=64, constraints=200)
        Security(conjectured=114, proved=65, rows=1048576, columns=64, constraints=200, degree=3)
    """

    conjectured: int
    proved: int
    rows: int
    columns: int
    constraints: int
    degree: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rounds:
    """What the chances depend on."""

    field_bits: float
    hash_bits: float
    rows: int
    blowup: int
    constraints: int
    degree: int
    polynomials: int  # that one challenge combines, for FRI
    arity: int
    layer_bits: int
    queries: int
    query_bits: int

    def conjectured(self) -> int:
        """Random words agree with the code a little beyond its rate: ePrint 2025/2010."""
        agreement = (1 + math.log2(math.e * self.blowup) / self.field_bits) / self.blowup
        return self._least(agreement, self.rows * self.blowup + 1, candidates=1)

    def proved(self) -> int:
        length, rate = self.rows * self.blowup, 1 / self.blowup
        opened_rate = (self.rows + OPENINGS) / length
        bits = [self._least((1 + opened_rate) / 2, length + 1, candidates=1)]
        for m in MULTIPLICITIES:
            if (agreement := (1 + 1 / (2 * m)) * math.sqrt(rate)) ** 2 > opened_rate:
                exceptions = (m + 0.5) ** 7 * length**2 / (3 * rate**1.5)
                bits.append(self._least(agreement, exceptions, (m + 0.5) / math.sqrt(rate)))
        return max(bits)

    def _least(self, agreement: float, exceptions: float, candidates: float) -> int:
        """For a decoder that takes words of this agreement to so many candidates.

        On a line through words that are not all near the code, at most `exceptions` words are.
        """
        roots_at_z = self.degree * (self.rows + OPENINGS - 1) + self.rows - 1
        bad_challenges = max(
            candidates * self.constraints,
            candidates * roots_at_z,
            exceptions * (self.polynomials - 1),
            exceptions * (self.arity - 1) / 2**self.layer_bits,
        )
        queries = self.query_bits - self.queries * math.log2(min(agreement, 1))
        return max(
            int(min(self.field_bits - math.log2(bad_challenges), queries, self.hash_bits)), 0
        )
