"""A proof, as a value."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxalg._types import ArrayLike
from jaxalg._values import restore_wide
from jaxalg.stark._commit.pruning import PrunedOpening
from jaxalg.stark._field import as_bytes
from jaxalg.stark._fri import verifier
from jaxalg.stark._fri.verifier import (
    blank_base,
    blank_digests,
    blank_extension,
    blank_opening,
    is_like,
    on_host,
)
from jaxalg.stark._proof import wire
from jaxalg.stark._proof.outline import Outline
from jaxalg.stark._protocol.protocol import AnyProtocol, scheme_of
from jaxalg.stark._protocol.shape import Round


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Proof(wire.ProofData):
    """What `prove` gives.

    It commits to the traces, to the second round if there is one, and to the parts of the
    quotients. In the last two, each coordinate is a base column.

    Attributes:
        commitments: the cap of each of those, as uint8 of shape (cap, 32).
        values: the columns at a point z and at z omega, and the parts, in the transcript's order.
        openings: a `PrunedOpening` of each tree at the queries, with its tables side by side.
        fri: the `FriProof` that ties those together.
        protocol: that it was made or read with, and with its `field`.
        totals: under `Plonky3`, the sum of the fractions of each table that has messages, or None.

    Examples:
        >>> from jaxalg import stark
        >>> trace = stark.Goldilocks([[0, 1, 1, 0]])
        >>> stark.prove(lambda row, *_: [row * row - row], trace, [], stark.Plonky3())
        Proof(Plonky3, columns=1, rows=4)
    """

    __setstate__ = restore_wide

    @property
    def columns(self) -> Any:
        """Of the trace. For several tables, a tuple."""
        return self._sizes("columns")

    @property
    def rows(self) -> Any:
        """Of the trace. For several tables, a tuple."""
        return self._sizes("rows")

    def _sizes(self, name: str) -> Any:
        first, *others = (getattr(x, name) for x in wire.outline_of(self).tables)
        return (first, *others) if others else first

    def to_bytes(self) -> bytes:
        """The proof as it is sent. This is a host step.

        Returns:
            For `Plonky3`, that prover's own format. For `LambdaVM`, that of the page on formats.

        Raises:
            ValueError: for a batch of proofs.

        Examples:
            >>> from jaxalg import stark
            >>> trace = stark.Goldilocks([[0, 1, 1, 0]])
            >>> proof = stark.prove(lambda row, *_: [row * row - row], trace, [], stark.Plonky3())
            >>> Proof.from_bytes(proof.to_bytes(), stark.Plonky3()) == proof
            True
        """
        proof, scheme = on_host(self), scheme_of(self.protocol)
        if not is_like(proof, blank_proof(wire.outline_of(self)), scheme):
            raise ValueError("this is not one whole proof: of a batch, take each with jax.tree.map")
        return wire.written(proof)

    @staticmethod
    def from_bytes(data: ArrayLike, protocol: AnyProtocol) -> "Proof":
        """The converse of `to_bytes`. No two strings of bytes give the same proof.

        Args:
            data: the bytes.
            protocol: that the proof was made with, which they do not record. With an extension of
                4, it must state its `field`.

        Returns:
            A proof, which `verify_proof` has yet to check.

        Raises:
            ValueError: if the bytes are no proof in that protocol.

        Examples:
            >>> from jaxalg.stark import Plonky3
            >>> Proof.from_bytes(b"", Plonky3())
            Traceback (most recent call last):
            ValueError: these bytes are no proof in this protocol: they end too soon
        """
        scheme = scheme_of(protocol)
        data = np.asarray(as_bytes("data", data)).tobytes()
        try:
            return wire.read(data, scheme, blank_proof)
        except ValueError as error:
            raise ValueError(f"these bytes are no proof in this protocol: {error}") from None

    def __repr__(self) -> str:
        return f"Proof({type(self.protocol).__name__}, columns={self.columns}, rows={self.rows})"


def blank_proof(outline: Outline) -> Proof:
    """It has the shapes that a proof must have."""
    scheme = outline.scheme
    leaves = {k: outline.leaves(outline.tallest(k)) for k in outline.spans}

    def opening(round: Round) -> PrunedOpening:
        width = sum(x.width for x in outline.spans[round].values())
        rows = blank_base(scheme, scheme.queries, scheme.rows_per_leaf, width)
        return blank_opening(rows, leaves[round], scheme)

    return Proof(
        tuple(blank_digests(scheme, min(scheme.cap, leaves[k])) for k in outline.sent),
        blank_extension(scheme, outline.claims[-1].values.stop),
        tuple(map(opening, outline.spans)),
        verifier.blank_proof(outline.layers, scheme),
        scheme.protocol,
        outline.shape,
        blank_extension(scheme, outline.totals) if outline.totals else None,
    )
