"""How the tables of a proof lie in its trees, and which of their values it claims.

In each round, the tables of one height stand side by side, as a *block*.
"""

import collections
import dataclasses
import functools
from typing import NamedTuple

import jax

from jaxalg.stark._protocol.scheme import Layer, Scheme
from jaxalg.stark._protocol.shape import Round, Shape

MAX_TABLES = 2**10

Point = tuple[int, int]  # (e, k), for z**e omega**k
Z, NEXT = (1, 0), (1, 1)


class Span(NamedTuple):
    """The base columns of one table in one round."""

    table: int
    rows: int
    width: int
    in_block: int  # where they start
    in_round: int  # and where among all tables, in their order


class Claim(NamedTuple):
    """The values of a span at a point. Each is that of a polynomial which takes `group` columns."""

    round: Round
    span: Span
    point: Point
    group: int
    first: int  # among all claimed values
    exponent: int  # of the weight of its first value in the DEEP quotient of its height

    @property
    def values(self) -> slice:
        return slice(self.first, self.first + self.span.width // self.group)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Outline:
    shape: Shape | tuple[Shape, ...]  # one alone for `uni-stark`, and a tuple for `batch-stark`
    scheme: Scheme

    @property
    def is_batch(self) -> bool:
        return not isinstance(self.shape, Shape)

    @property
    def tables(self) -> tuple[Shape, ...]:
        return (self.shape,) if isinstance(self.shape, Shape) else self.shape

    @functools.cached_property
    def spans(self) -> dict[Round, dict[int, Span]]:
        """By the table's number, for the rounds that have any, in the order of opening."""
        spans, degree = collections.defaultdict[Round, dict[int, Span]](dict), self.scheme.extension
        for round in self.scheme.opening_order:
            used = collections.Counter[int]()
            for k, x in enumerate(self.tables):
                if width := (x.columns, x.fixed, degree * x.extra, degree * x.parts)[round]:
                    spans[round][k] = Span(k, x.rows, width, used[x.rows], used.total())
                    used[x.rows] += width
        return dict(spans)

    def has(self, round: Round, table: int) -> bool:
        return table in self.spans.get(round, ())

    @property
    def sent(self) -> list[Round]:
        """The rounds whose caps are in the proof."""
        return sorted(self.spans.keys() - {Round.FIXED})

    @property
    def totals(self) -> int:
        """How many tables send one."""
        return len(self.spans.get(Round.EXTRA, ())) * self.scheme.has_tables

    def leaves(self, rows: int) -> int:
        return rows * self.scheme.blowup // self.scheme.rows_per_leaf

    def tallest(self, round: Round = Round.MAIN) -> int:
        return max(x.rows for x in self.spans[round].values())

    @property
    def layers(self) -> list[Layer]:
        return self.scheme.layers(*(x.rows * self.scheme.blowup for x in self.tables))

    @functools.cached_property
    def claims(self) -> tuple[Claim, ...]:
        """In the order of the transcript."""
        scheme = self.scheme
        wanted = [
            (round, span, point)
            for round, spans in self.spans.items()
            for span in spans.values()
            for point in self._points(round, self.tables[span.table])
        ]
        if not scheme.has_tables:  # lambda_vm takes a point at a time, and then the parts
            wanted.sort(key=lambda x: (x[0] == Round.PARTS, x[2]))
        claims, counts = list[Claim](), collections.Counter[int]()
        for round, span, point in wanted:
            group = 1 if scheme.opens_coordinates or round < Round.EXTRA else scheme.extension
            claims.append(Claim(round, span, point, group, counts.total(), counts[span.rows]))
            counts[span.rows] += span.width // group
        return tuple(claims)

    def points(self, rows: int, round: Round | None = None) -> list[Point]:
        """Of the claims of a height, or of one block. Those of a block are a run of the others."""
        own = (x for x in self.claims if x.span.rows == rows and round in (None, x.round))
        return sorted({x.point for x in own})

    def _points(self, round: Round, table: Shape) -> list[Point]:
        if round == Round.PARTS:
            return [(self.scheme.parts_exponent(table.parts), 0)]
        return [Z, NEXT] if (table.opens_next, table.opens_next_fixed, True)[round] else [Z]
