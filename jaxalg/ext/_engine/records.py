"""What the host tells the kernels, as records in lines of four int32.

Sizes are data, so that one compilation of each kernel serves a whole resolution. Records name
each other by their addresses, which count lines. A field holds one number in a kernel, and on the
host it may hold an array, which stands for many records.

A list is a header and then its entries. Each entry stands for some items of work, such as the
columns of a block, and its field `first` is the number of items before it.
"""

from typing import Any, NamedTuple

from jaxalg._bits import WORD, ceil_div
from jaxalg._types import Integer

LINE = 4
LINE_BITS = LINE * WORD
MEMBER_BITS = 5  # at an odd prime, a word holds a coefficient for each member of a system
RUNS = 0  # the number of the window that holds the first element of each run


class ListHeader(NamedTuple):
    entries: Integer
    items: Integer


class SpaceHeader(NamedTuple):
    """A space is the part of a free module in one degree and one window: a list of `Generator`.

    At an odd prime these may be sorted by grade, and the `first` of each follows, by its number.
    """

    generators: Integer
    dimension: Integer
    window: Integer


class Generator(NamedTuple):
    """An entry of a space, whose items are the basis elements on this generator."""

    first: Integer
    degree: Integer  # of the operations on it
    value: Integer  # where its image under a map is
    number: Integer


class Value(NamedTuple):
    """A vector, whose nonzero runs follow, or at an odd prime its terms."""

    runs: Integer
    degree: Integer  # of its highest operation


class Run(NamedTuple):
    """One word of a vector. See `runs`."""

    low: Integer  # these two are the packed exponents of bit 0
    high: Integer
    bits: Integer
    generator: Integer


class OddTerm(NamedTuple):
    """A term of a vector at an odd prime. Those with the same Q_k are neighbours."""

    r: Integer
    factors: Integer  # a byte with a bit for each Q_k, and then the coefficient
    generator: Integer
    stop: Integer  # the number of the next term with other Q_k

    @property
    def qs(self) -> Any:
        return self.factors & 255

    @property
    def coefficient(self) -> Any:
        return self.factors >> 8


class RecordBlock(NamedTuple):
    """A differential on signature zero, with a row for each target and a column for each source.

    One more row of its matrix marks the columns that have a pivot. At `pivots` stand each row's
    column and then each column's row, counted from one, or zero where there is none.
    """

    source: Integer
    target: Integer
    rows: Integer
    columns: Integer
    matrix: Integer
    lines: Integer  # in a row
    pivots: Integer
    first_row: Integer  # these two say where its grade starts in the spaces
    first_column: Integer


class BlockEntry(NamedTuple):
    """An entry of a list of the rows, or the columns, of several blocks."""

    first: Integer
    block: Integer


class PanelRows(NamedTuple):
    """How many items of a list of rows belong to blocks that are tall enough to have a panel."""

    rows: Integer


class Seed(NamedTuple):
    """A column without a pivot that a solution is to contain, or -1."""

    column: Integer


class Level(NamedTuple):
    """The items of a list of tasks whose signatures are cleared together."""

    start: Integer
    stop: Integer


class System(NamedTuple):
    """Some equations in one bidegree, which share their products.

    Each has a vector x and what is left of dx. Word w of member m is at `x + w * members + m`, and
    its `Seed` is at `seeds + m`.
    """

    x: Integer
    x_space: Integer
    dx: Integer
    dx_space: Integer
    members: Integer
    seeds: Integer


class Task(NamedTuple):
    """An entry of a list of columns: those of the block for one signature of a system."""

    first: Integer
    block: Integer
    system: Integer
    sides: Integer  # where the right sides are gathered, as a row for each member
    low: Integer  # these two are the packed signature
    high: Integer


class Address(NamedTuple):
    """Where a `Value` is. A map is one of these for each generator."""

    value: Integer


class PackedTwist(NamedTuple):
    """An entry of a list: the two words of each field of a `Twist`."""

    less_low: Integer
    less_high: Integer
    more_low: Integer
    more_high: Integer
    right_low: Integer
    right_high: Integer


class Image(NamedTuple):
    """An entry of a list of runs: those of a `Value`, whose image joins a member's dx."""

    first: Integer
    value: Integer
    map: Integer
    twists: Integer
    system: Integer
    member: Integer


class ReducePlan(NamedTuple):
    """The argument of `programs.reduce`. This and the next travel as arrays, not as records."""

    columns: Integer  # these two are lists of `BlockEntry`
    rows: Integer
    panels: Integer
    panel_rows: Integer  # where the `PanelRows` of each panel are


class CorrectPlan(NamedTuple):
    tasks: Integer
    level_count: Integer
    levels: Integer  # where each `Level` is


def lines_of(kind: Any) -> int:
    return ceil_div(len(kind._fields), LINE)
