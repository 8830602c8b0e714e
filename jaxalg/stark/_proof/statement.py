"""The start of the transcript, which prover and verifier share."""

import functools
from typing import Any

from jaxalg.stark._air.circuit import Circuit, circuit_of
from jaxalg.stark._air.rules import own_challenges, own_width
from jaxalg.stark._field import FieldArray
from jaxalg.stark._fri.verifier import blank_extension
from jaxalg.stark._proof.shape import Shape
from jaxalg.stark._protocol.challenger import Challenger
from jaxalg.stark._protocol.protocol import AnyProtocol, Plonky3


def draft_of(air: Any, columns: int, public: FieldArray, protocol: AnyProtocol) -> Circuit:
    """The AIR's circuit before any challenge is known."""
    return circuit_of(air, columns, public, blank_extension(protocol, own_challenges(air) + 2))


def shape_of(air: Any, draft: Circuit, rows: int, columns: int, protocol: AnyProtocol) -> Shape:
    shape = Shape(rows, columns, own_width(air) + len(draft.lookups), protocol._parts(draft.degree))
    if shape.extra and isinstance(protocol, Plonky3):
        raise ValueError(
            "Plonky3's proof has no place for a second round of columns, which lookups need too: "
            "use stark.LambdaVM"
        )
    if rows * shape.parts > protocol._longest:
        raise ValueError(
            f"a degree of {draft.degree} allows at most {protocol._longest} / {shape.parts} rows"
        )
    return shape


def after_trace(cap: Any, shape: Shape, public: FieldArray, protocol: AnyProtocol) -> Challenger:
    before, after = protocol._statement(shape.rows, shape.columns, public)
    return functools.reduce(Challenger.observe, [*before, cap, *after], Challenger(protocol))


def second_round(
    air: Any, draft: Circuit, shape: Shape, public: FieldArray, challenger: Challenger
) -> tuple[Challenger, Circuit, FieldArray]:
    """Draws the AIR's own challenges, and two more that count only if it has lookups."""
    own = own_challenges(air)
    after_lookups, challenges = challenger.draw(own + 2)
    circuit = (
        circuit_of(air, shape.columns, public, challenges)
        if own
        else draft.with_lookup_challenges(challenges)
    )
    return after_lookups if draft.lookups else challenger.draw(own)[0], circuit, challenges
