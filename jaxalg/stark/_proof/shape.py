"""The sizes of a proof, and the order of the values that it claims outside the domain."""

from typing import NamedTuple

from jaxalg.stark._protocol.scheme import Scheme


class Claims(NamedTuple):
    """The values of all polynomials of a table at one point. Each takes `group` base columns."""

    table: int
    point: int
    polynomials: int
    group: int


class Shape(NamedTuple):
    rows: int
    columns: int
    extra: int  # columns in the second round
    parts: int  # of the quotient

    def widths(self, scheme: Scheme) -> list[int]:
        """The base columns of each table: the trace, the second round if any, and the parts."""
        return [self.columns, *(scheme.extension * x for x in (self.extra, self.parts) if x)]

    def leaves(self, scheme: Scheme) -> int:
        """Of each table's tree."""
        return self.rows * scheme.blowup // scheme.rows_per_leaf

    def points(self, scheme: Scheme) -> list[tuple[int, int]]:
        """Each as (e, k), for z**e omega**k."""
        return list(dict.fromkeys([(1, 0), (1, 1), (scheme.parts_exponent(self.parts), 0)]))

    def claims(self, scheme: Scheme) -> tuple[Claims, ...]:
        rounds = [(self.columns, 1), *[(self.extra, scheme.extension)] * bool(self.extra)]
        on_rows = (Claims(k, point, *sizes) for point in (0, 1) for k, sizes in enumerate(rounds))
        group = 1 if scheme.opens_coordinates else scheme.extension
        point = self.points(scheme).index((scheme.parts_exponent(self.parts), 0))
        return *on_rows, Claims(len(rounds), point, self.parts * scheme.extension // group, group)
