"""`verify_proof`: the sizes first, then the transcript, the identity at z, the trees and FRI."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxalg._checks import static_int
from jaxalg.stark._air.rules import own_challenges
from jaxalg.stark._air.table import Table, heights_of
from jaxalg.stark._commit.pruning import PrunedOpening
from jaxalg.stark._field.scalar import Scalars, scalars
from jaxalg.stark._fri.verifier import holds, is_like, on_host, opens, points_at
from jaxalg.stark._poly.domain import coset, omega_of
from jaxalg.stark._proof.outline import Outline
from jaxalg.stark._proof.proof import Proof, blank_proof
from jaxalg.stark._protocol.protocol import AnyProtocol
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._protocol.shape import Round
from jaxalg.stark._statement.inputs import Stated, is_bare, stated
from jaxalg.stark._statement.setup import setup
from jaxalg.stark._statement.statement import Statement, after_traces, draft_of, statement_of
from jaxalg.stark._types import Air, FieldLike
from jaxalg.stark._verifier.identity import AtZ, identity_holds


def verify_proof(
    air: Air,
    proof: Proof | bytes,
    public: FieldLike,
    protocol: AnyProtocol,
    *,
    columns: int | None = None,
    rows: int | range | None = None,
) -> bool:
    """Check a proof. This is a host step.

    Args:
        air: as for `prove`. With a `setup`, fixed columns are not committed again.
        proof: a `Proof`, or its bytes.
        public: the public values, whose field is that of the trace. For integers it is that of the
            fixed columns, or the protocol's.
        protocol: the verifier's own, which is never taken from the proof.
        columns: of the trace. A bare AIR needs this and the next, which a `Table` has itself.
        rows: of the trace. For a claim that holds at any height, a `range` of those to accept.

    Returns:
        Whether the proof holds.

    Raises:
        TypeError: as `prove` does. So does whatever the AIR itself raises.
        ValueError: for bytes that are no proof in this protocol, for rows that no proof can have,
            or as `prove` does.

    Examples:
        >>> from jaxalg import stark
        >>> def bits(row, next_row, public):
        ...     return [row * row - row]
        >>> proof = stark.prove(bits, stark.Goldilocks([[0, 1, 1, 0]]), [], stark.Plonky3())
        >>> for rows in 4, 8, range(2**20):
        ...     print(verify_proof(bits, proof, [], stark.Plonky3(), columns=1, rows=rows))
        True
        False
        True
    """
    own = _with_sizes(air, columns, rows)
    scheme = own.scheme(protocol, *own.given_publics(public))
    publics = on_host(own.publics(public, scheme.base))
    circuits = [draft_of(*x, scheme) for x in zip(own.tables, publics, strict=True)]
    # The verifier's own mistakes raise here, whatever the proof.
    statement = statement_of(own, _least_heights(own, scheme), publics, circuits, scheme)
    fixed = on_host((own.setup or setup(own.tables, scheme.protocol)).commitment)

    proof = on_host(proof if isinstance(proof, Proof) else Proof.from_bytes(proof, scheme.protocol))
    heights = [x.rows for x in Outline(proof._shape, scheme).tables]
    if (found := _at_heights(statement, own, heights)) is None:
        return False
    if proof._shape != found.outline.shape or proof.protocol != scheme.protocol:
        return False
    return is_like(proof, blank_proof(found.outline), scheme) and _holds(found, proof, fixed)


def _with_sizes(air: Air, columns: int | None, rows: Any) -> Stated:
    if is_bare(air):
        return stated(Table(air, rows, static_int("columns", columns, 1)))
    if columns is not None or rows is not None:
        raise TypeError("a Table has its own columns and rows: leave them out here")
    return stated(air)


def _least_heights(own: Stated, scheme: Scheme) -> list[int]:
    """For each table, the least that the protocol takes, or else one that it will refuse."""

    def fits(rows: int) -> bool:
        try:
            scheme.layers(rows * scheme.blowup)
        except ValueError:
            return False
        return len(own.tables) == 1 or rows * scheme.blowup >= scheme.cap

    return [next(filter(fits, heights), heights[-1]) for heights in map(heights_of, own.tables)]


def _at_heights(statement: Statement, own: Stated, heights: Sequence[int]) -> Statement | None:
    """None unless the verifier accepts them."""
    if heights == [x.rows for x in statement.outline.tables]:
        return statement
    accepted = map(heights_of, own.tables)
    if len(heights) != len(own.tables) or not all(map(list.__contains__, accepted, heights)):
        return None
    try:
        return statement_of(
            own, heights, statement.publics, statement.written, statement.outline.scheme
        )
    except ValueError:
        return None


def _holds(statement: Statement, proof: Proof, fixed: np.ndarray | None) -> bool:
    """For a proof of the right shapes."""
    outline, drawn = statement.outline, None
    caps = dict(zip(outline.sent, proof.commitments, strict=True))
    caps |= {} if fixed is None else {Round.FIXED: fixed}
    first_caps = [caps[k] for k in (Round.MAIN, Round.FIXED) if k in caps]
    challenger = after_traces(statement.start(), first_caps, statement.publics, outline)
    if Round.EXTRA in caps:
        own = own_challenges(statement.tables[0].air)
        challenger, drawn = challenger.draw(own + 2 * any(x.fractions for x in statement.arguments))
        statement = statement.with_challenges(drawn[:own]) if own else statement
        challenger = challenger.observe(caps[Round.EXTRA])
        challenger = challenger if proof.totals is None else challenger.observe(proof.totals)
    challenger, alpha = challenger.draw()
    challenger, z = challenger.observe(caps[Round.PARTS]).draw()
    challenger, gamma = challenger.observe(proof.values).draw()

    def inputs_at(leaves: np.ndarray) -> dict[int, Scalars] | None:
        if not all(_opens(outline, k, caps[k], leaves, x) for k, x in openings.items()):
            return None
        rows = {k: np.asarray(x.values) for k, x in openings.items()}
        return _deep_values(outline, leaves, rows, *map(scalars, (proof.values, z, gamma)))

    openings = dict(zip(outline.spans, proof.openings, strict=True))
    return identity_holds(statement, AtZ(drawn, proof.totals, alpha, z, proof.values)) and holds(
        proof.fri, challenger, outline.scheme, outline.layers, inputs_at
    )


def _opens(
    outline: Outline, round: Round, cap: np.ndarray, leaves: np.ndarray, opening: PrunedOpening
) -> bool:
    values, blocks = np.asarray(opening.values), dict[int, list[np.ndarray]]()
    for span in outline.spans[round].values():
        own = values[..., span.in_round : span.in_round + span.width]
        blocks.setdefault(outline.leaves(span.rows), []).append(own)
    rows = {count: np.concatenate(x, axis=-1) for count, x in blocks.items()}
    lower_by = outline.tallest() // outline.tallest(round)
    return opens(cap, leaves // lower_by, rows, opening, outline.scheme)


def _deep_values(
    outline: Outline,
    leaves: np.ndarray,
    opened: Mapping[Round, np.ndarray],
    values: Scalars,
    z: Scalars,
    gamma: Scalars,
) -> dict[int, Scalars]:
    """For each length, its DEEP quotient in the rows of the queried leaves."""
    scheme, powers, inputs = outline.scheme, gamma.powers(len(values)), dict[int, Any]()
    places = leaves[:, None] * scheme.rows_per_leaf + np.arange(scheme.rows_per_leaf)
    basis = Scalars(np.eye(scheme.extension, dtype=int), scheme.challenges)

    @functools.cache
    def inverse_gaps(rows: int, e: int, k: int) -> Scalars:
        domain = coset(rows * scheme.blowup, scheme.offset, scheme.base)
        x = points_at(places // (outline.tallest() // rows), domain)
        return (x - z**e * omega_of(rows, scheme.base) ** k).inverse()

    for claim in outline.claims:
        span, claimed = claim.span, values[claim.values]
        weights = powers[claim.exponent : claim.exponent + len(claimed)]
        of_columns = (weights[:, None] * basis[: claim.group]).reshape(span.width)
        own = opened[claim.round][..., span.in_round : span.in_round + span.width]
        numerators = (of_columns * own).sum() - (weights * claimed).sum()
        length = span.rows * scheme.blowup
        inputs[length] = numerators * inverse_gaps(span.rows, *claim.point) + inputs.get(length, 0)
    return inputs
