"""The start of the transcript, which prover and verifier share."""

import functools

import numpy as np

from jaxalg._types import Array
from jaxalg.stark._air.circuit import Circuit, circuit_of, random_challenges
from jaxalg.stark._air.digest import transcript_words
from jaxalg.stark._air.rules import own_challenges, own_width
from jaxalg.stark._field import FieldArray, wrap_base
from jaxalg.stark._proof.shape import Shape
from jaxalg.stark._protocol.challenger import Challenger
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._types import Air


def draft_of(
    air: Air, columns: int, public: FieldArray, scheme: Scheme, symbolic: bool = False
) -> Circuit:
    """The AIR's circuit before any challenge is known."""
    challenges = random_challenges(air, scheme.challenges, np.random.default_rng(0))
    return circuit_of(air, columns, public, challenges, symbolic)


def shape_of(air: Air, draft: Circuit, rows: int, columns: int, scheme: Scheme) -> Shape:
    scheme.layers(rows * scheme.blowup)  # refuses rows that do not fit
    shape = Shape(rows, columns, own_width(air) + len(draft.lookups), scheme.parts(draft.degree))
    if shape.extra and not scheme.has_second_round:
        raise ValueError(
            "Plonky3's proof has no place for a second round of columns, which lookups need too: "
            "use stark.LambdaVM"
        )
    if rows * shape.parts > scheme.longest_column:
        most = f"{scheme.longest_column} / {shape.parts}"
        raise ValueError(f"a degree of {draft.degree} allows at most {most} rows")
    return shape


def after_air(
    air: Air, draft: Circuit, shape: Shape, public: FieldArray, scheme: Scheme
) -> Challenger:
    """The transcript before the prover has said anything."""
    if not scheme.protocol.binds_air:
        return Challenger(scheme.protocol)
    if own_challenges(air):
        try:
            draft = draft_of(air, shape.columns, public, scheme, symbolic=True)
        except (AttributeError, TypeError, ValueError) as error:
            raise TypeError(
                "for the transcript to hold the AIR, its constraints may do with the challenges "
                "only what they can do with the rows, and divide by them"
            ) from error
    sizes = shape.rows, shape.columns, own_width(air), own_challenges(air), public.size
    words = transcript_words(draft, public, sizes, scheme.parameters())
    return Challenger(scheme.protocol).observe(wrap_base(words, scheme.base))


def after_trace(
    start: Challenger, cap: Array, shape: Shape, public: FieldArray, scheme: Scheme
) -> Challenger:
    before, after = scheme.statement(shape.rows, shape.columns, public)
    return functools.reduce(Challenger.observe, [*before, cap, *after], start)


def second_round(
    air: Air, draft: Circuit, shape: Shape, public: FieldArray, challenger: Challenger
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
