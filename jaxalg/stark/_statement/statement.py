"""What prover and verifier both derive from the tables, and the start of their transcript."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxalg.stark._air import lookups
from jaxalg.stark._air.circuit import Circuit, circuit_of, degree_of, random_challenges
from jaxalg.stark._air.digest import transcript_words
from jaxalg.stark._air.lookups import Argument
from jaxalg.stark._air.rules import Rows, own_challenges, own_width
from jaxalg.stark._air.table import Table
from jaxalg.stark._field import FieldArray, wrap_base
from jaxalg.stark._proof.outline import Outline
from jaxalg.stark._protocol.challenger import Challenger
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._protocol.shape import Shape
from jaxalg.stark._statement.inputs import Stated
from jaxalg.stark._statement.setup import require_tables


class Multiples(NamedTuple):
    """Of powers of beta. They are a table's drawn constants, but for the first and the last."""

    exponents: tuple[int, ...]
    factors: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Statement:
    """It has an item for each table in each of its tuples."""

    tables: tuple[Table, ...]
    publics: tuple[FieldArray, ...]
    written: tuple[Circuit, ...]
    arguments: tuple[Argument, ...]
    outline: Outline

    @functools.cached_property
    def multiples(self) -> list[Multiples]:
        """Under Plonky3 each bus and each lookup has a number, which sets its messages apart."""
        numbers: dict[Any, int] = {}
        longest, found = max(x.longest for x in self.arguments), []
        for k, x in enumerate(self.arguments):
            buses = ((k, j) if own.bus is None else own.bus for j, own in enumerate(x.fractions))
            offsets = [numbers.setdefault(bus, len(numbers) + 1) for bus in buses]
            exponents = *range(x.longest), *[longest] * len(offsets)
            factors = offsets if self.outline.scheme.has_tables else [0] * len(offsets)
            found.append(Multiples(exponents, (*[1] * x.longest, *factors)))
        return found

    def with_challenges(self, challenges: FieldArray) -> "Statement":
        """Those of a `TwoRounds`, which its constraints hold as constants."""
        (table,), (public,), (shape,) = self.tables, self.publics, self.outline.tables
        circuit = circuit_of(table, public, challenges)
        argument, _ = argument_of(table, circuit, shape.rows, self.outline.scheme)
        return dataclasses.replace(self, arguments=(argument,))

    def start(self) -> Challenger:
        """The transcript before the prover has said anything."""
        scheme = self.outline.scheme
        challenger = Challenger(scheme.protocol)
        for k in range(len(self.tables) * scheme.protocol.binds_air):
            challenger = challenger.observe(wrap_base(self._words(k), scheme.base))
        return challenger

    def _words(self, k: int) -> Any:
        table, public, circuit = self.tables[k], self.publics[k], self.written[k]
        shape, scheme, air = self.outline.tables[k], self.outline.scheme, self.tables[k].air
        if own_challenges(air):
            try:
                circuit = draft_of(table, public, scheme, symbolic=True)
            except (AttributeError, TypeError, ValueError) as error:
                raise TypeError(
                    "for the transcript to hold the AIR, its constraints may do with the "
                    "challenges only what they can do with the rows, and divide by them"
                ) from error
        sizes = shape.rows, shape.columns, own_width(air), own_challenges(air), public.size
        settings: list[Any] = [sizes, scheme.parameters()]
        if self.outline.is_batch or shape != Shape(*shape[:4]) or table.periodic:
            periodic = [[x % scheme.base.p for x in column] for column in table.periodic]
            settings.append([len(self.tables) * self.outline.is_batch, *shape[4:], periodic])
        return transcript_words(circuit, public, *settings)


def draft_of(table: Table, public: FieldArray, scheme: Scheme, symbolic: bool = False) -> Circuit:
    """The AIR's circuit before any challenge is known."""
    challenges = random_challenges(table.air, scheme.challenges, np.random.default_rng(0))
    return circuit_of(table, public, challenges, symbolic)


def argument_of(
    table: Table, circuit: Circuit, rows: int, scheme: Scheme
) -> tuple[Argument, Shape]:
    scheme.layers(rows * scheme.blowup)  # refuses rows that do not fit
    own, base = own_width(table.air), scheme.base
    if scheme.has_tables:
        argument = lookups.with_one_sum(circuit, base)
    else:
        argument = lookups.with_a_sum_for_each(circuit, base, own)
    parts = scheme.parts(degree := degree_of(argument.circuit, table, rows))
    if rows * parts > scheme.longest_column:
        raise ValueError(
            f"a degree of {degree} allows at most {scheme.longest_column} / {parts} rows"
        )
    if scheme.has_tables and argument.fractions:  # as many share a column as cost no more parts
        argument, own = lookups.with_one_sum(circuit, base, parts + 1), 1
    fixed = (
        table.fixed_columns,
        table.opens_next,
        table.opens_next_fixed and table.fixed_columns > 0,
    )
    return argument, Shape(rows, table.columns, own + len(argument.fractions), parts, *fixed)


def statement_of(
    stated: Stated,
    heights: Sequence[int],
    publics: Sequence[FieldArray],
    circuits: Sequence[Circuit],
    scheme: Scheme,
) -> Statement:
    _check_protocol(stated, circuits, scheme)
    lookups.check_buses(list(zip(stated.names, heights, circuits, strict=True)), scheme.base)
    each = zip(stated.tables, circuits, heights, strict=True)
    arguments, shapes = zip(*(argument_of(*x, scheme) for x in each), strict=True)
    # Only a batch has a place for the fractions, even those of one table.
    is_batch = scheme.has_tables and (stated.is_list or shapes[0].extra > 0)
    if min(heights) * scheme.blowup < scheme.cap and len(set(heights)) > 1:
        raise ValueError(f"a cap of {scheme.cap} would leave out the table of {min(heights)} rows")
    outline = Outline(shapes if is_batch else shapes[0], scheme)
    return Statement(stated.tables, tuple(publics), tuple(circuits), arguments, outline)


def _check_protocol(stated: Stated, circuits: Sequence[Circuit], scheme: Scheme) -> None:
    if scheme.has_tables and any(own_width(x.air) for x in stated.tables):
        raise ValueError(
            "Plonky3's proof has no place for a second round of an AIR's own: use stark.LambdaVM"
        )
    needs = {
        "a list of tables": stated.is_list,
        "fixed columns": stated.tables[0].fixed_columns,
        "opens_next=False": not stated.tables[0].opens_next,
        "buses": any(x.bus is not None for x in circuits[0].traffic),
    }
    for what in filter(needs.get, needs):
        require_tables(scheme, what)


def exponents_of(circuit: Circuit, scheme: Scheme) -> np.ndarray:
    """Of the power of alpha that weighs each constraint."""
    return scheme.exponents([x.rows >= Rows.FIRST for x in circuit.constraints])


def after_traces(
    start: Challenger, caps: Sequence[Any], publics: Sequence[FieldArray], outline: Outline
) -> Challenger:
    """With the cap of the traces, and any of fixed columns."""
    message = outline.scheme.statement(outline.shape, list(caps), list(publics))
    return functools.reduce(Challenger.observe, (x for x in message if x.size), start)
