"""A proof, as a value."""

import dataclasses

import jax
import numpy as np

from jaxalg._types import ArrayLike
from jaxalg._values import restore_wide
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
from jaxalg.stark._proof.shape import Shape
from jaxalg.stark._protocol.protocol import AnyProtocol, scheme_of
from jaxalg.stark._protocol.scheme import Scheme


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Proof(wire.ProofData):
    """What `prove` gives.

    Its tables are the trace, the second round if there is one, and the parts of the quotient. In
    the last two, each coordinate is a base column.

    Attributes:
        commitments: the cap of each table, as uint8 of shape (cap, 32).
        values: in the extension, the columns at a point z, then at z omega, and then the parts.
        openings: a `PrunedOpening` of each table, at the queries.
        fri: the `FriProof` that ties those together.
        protocol: that it was made or read with, and with its `field`.

    Examples:
        >>> from jaxalg import stark
        >>> trace = stark.Goldilocks([[0, 1, 1, 0]])
        >>> stark.prove(lambda row, *_: [row * row - row], trace, [], stark.Plonky3())
        Proof(Plonky3, columns=1, rows=4)
    """

    __setstate__ = restore_wide

    @property
    def columns(self) -> int:
        """Of the trace."""
        return self._shape.columns

    @property
    def rows(self) -> int:
        """Of the trace."""
        return self._shape.rows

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
        if not is_like(proof, blank_proof(self._shape, scheme), scheme):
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
            return wire.read(data, blank_proof(wire.shape_in(data, scheme), scheme))
        except ValueError as error:
            raise ValueError(f"these bytes are no proof in this protocol: {error}") from None

    def __repr__(self) -> str:
        return f"Proof({type(self.protocol).__name__}, columns={self.columns}, rows={self.rows})"


def blank_proof(shape: Shape, scheme: Scheme) -> Proof:
    """It has the shapes that a proof must have."""
    layers, leaves = scheme.layers(shape.rows * scheme.blowup), shape.leaves(scheme)
    rows = [
        blank_base(scheme, scheme.queries, scheme.rows_per_leaf, x) for x in shape.widths(scheme)
    ]
    return Proof(
        (blank_digests(scheme, min(scheme.cap, leaves)),) * len(rows),
        blank_extension(scheme, sum(x.polynomials for x in shape.claims(scheme))),
        tuple(blank_opening(x, leaves, scheme) for x in rows),
        verifier.blank_proof(layers, scheme),
        scheme.protocol,
        shape,
    )
