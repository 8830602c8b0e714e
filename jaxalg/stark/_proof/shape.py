"""The sizes of a proof, and the order of the values that it claims outside the domain."""

from typing import NamedTuple

from jaxalg.stark._protocol.protocol import AnyProtocol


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

    def widths(self, protocol: AnyProtocol) -> list[int]:
        """The base columns of each table: the trace, the second round if any, and the parts."""
        return [self.columns, *(protocol.extension * x for x in (self.extra, self.parts) if x)]

    def leaves(self, protocol: AnyProtocol) -> int:
        """Of each table's tree."""
        return self.rows * protocol.blowup // protocol._rows_per_leaf

    def points(self, protocol: AnyProtocol) -> list[tuple[int, int]]:
        """Each as (e, k), for z**e omega**k."""
        return list(dict.fromkeys([(1, 0), (1, 1), (protocol._parts_exponent(self.parts), 0)]))

    def claims(self, protocol: AnyProtocol) -> tuple[Claims, ...]:
        rounds = [(self.columns, 1), *[(self.extra, protocol.extension)] * bool(self.extra)]
        on_rows = (Claims(k, point, *sizes) for point in (0, 1) for k, sizes in enumerate(rounds))
        group = 1 if protocol._opens_coordinates else protocol.extension
        point = self.points(protocol).index((protocol._parts_exponent(self.parts), 0))
        return *on_rows, Claims(len(rounds), point, self.parts * protocol.extension // group, group)
