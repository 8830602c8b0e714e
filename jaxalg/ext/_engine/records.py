"""What the host tells the kernels, as records in lines of four int32.

Sizes are data, so that one compilation of each kernel serves a whole resolution. Records name
each other by their addresses, which count lines. A field holds one number in a kernel, and on the
host it may hold an array, which stands for many records.

A list is a header and then its entries. Each entry stands for some items of work, such as the
columns of a block, and its field `first` is the number of items before it.
"""

from typing import Any, NamedTuple

from jaxalg._bits import WORD, ceil_div

LINE = 4
LINE_BITS = LINE * WORD
RUNS = 0  # the number of the window that holds the first element of each run


class ListHeader(NamedTuple):
    entries: Any
    items: Any


class SpaceHeader(NamedTuple):
    """A space is the part of a free module in one degree and one window: a list of `Generator`."""

    generators: Any
    dimension: Any
    window: Any


class Generator(NamedTuple):
    """An entry of a space, whose items are the basis elements on this generator."""

    first: Any
    degree: Any  # of the operations on it
    value: Any  # where its image under a map is


class Value(NamedTuple):
    """A vector, whose nonzero runs follow."""

    runs: Any
    degree: Any  # of its highest operation


class Run(NamedTuple):
    """One word of a vector. See `runs`."""

    low: Any  # these two are the packed exponents of bit 0
    high: Any
    bits: Any
    generator: Any


class Block(NamedTuple):
    """A differential on signature zero, with a row for each target and a column for each source.

    One more row of its matrix marks the columns that have a pivot. At `pivots` stand each row's
    column and then each column's row, counted from one, or zero where there is none.
    """

    source: Any
    target: Any
    rows: Any
    columns: Any
    matrix: Any
    lines: Any  # in a row
    pivots: Any


class BlockEntry(NamedTuple):
    """An entry of a list of the rows, or the columns, of several blocks."""

    first: Any
    block: Any


class PanelRows(NamedTuple):
    """How many items of a list of rows belong to blocks that are tall enough to have a panel."""

    rows: Any


class Seed(NamedTuple):
    """A column without a pivot that a solution is to contain, or -1."""

    column: Any


class Level(NamedTuple):
    """The items of a list of tasks whose signatures are cleared together."""

    start: Any
    stop: Any


class System(NamedTuple):
    """Up to 32 equations in one bidegree, which share their products.

    Each has a vector x and what is left of dx. Word w of member m is at `x + w * members + m`, and
    its `Seed` is at `seeds + m`.
    """

    x: Any
    x_space: Any
    dx: Any
    dx_space: Any
    members: Any
    seeds: Any


class Task(NamedTuple):
    """An entry of a list of columns: those of the block for one signature of a system."""

    first: Any
    block: Any
    system: Any
    sides: Any  # where the right sides are gathered, as a row for each member
    low: Any  # these two are the packed signature
    high: Any


class Address(NamedTuple):
    """Where a `Value` is. A map is one of these for each generator."""

    value: Any


class PackedTwist(NamedTuple):
    """An entry of a list: the two words of each field of a `Twist`."""

    less_low: Any
    less_high: Any
    more_low: Any
    more_high: Any
    right_low: Any
    right_high: Any


class Image(NamedTuple):
    """An entry of a list of runs: those of a `Value`, whose image joins a member's dx."""

    first: Any
    value: Any
    map: Any
    twists: Any
    system: Any
    member: Any


class ReducePlan(NamedTuple):
    """The argument of `programs.reduce`. This and the next travel as arrays, not as records."""

    columns: Any  # these two are lists of `BlockEntry`
    rows: Any
    panels: Any
    panel_rows: Any  # where the `PanelRows` of each panel are


class CorrectPlan(NamedTuple):
    tasks: Any
    level_count: Any
    levels: Any  # where each `Level` is


def lines_of(kind: Any) -> int:
    return ceil_div(len(kind._fields), LINE)
