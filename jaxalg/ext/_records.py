"""What the host tells the kernels, as lines of four int32, and how kernels read it.

Sizes are data, so that one compilation of each kernel serves a whole resolution. A list is a
`Header` and then its entries, each of which begins with the number of items before it.

A vector of a free module has a word for each run: the basis elements of one generator whose
exponents agree but for r1 and the five low bits of r2. Bit b of the word has r2 % 32 = b.
"""

from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Threads
from jaxalg._bits import WORD
from jaxalg.steenrod._basis import XI
from jaxalg.steenrod._matrices import Tables
from jaxalg.steenrod._packed import Packed, add, exponent, unrank

R = TypeVar("R", bound=tuple[Any, ...])

LINE = 4
LINE_BITS = LINE * WORD
RUNS = 0  # the number of the window that holds the first element of each run


class Header(NamedTuple):
    length: Any
    items: Any
    window: Any = 0  # of a space


class Generator(NamedTuple):
    """An entry of a space, which is the part of a free module in one degree and one window."""

    first: Any
    degree: Any  # of the operations on it
    value: Any  # where its image under a map is


class Value(NamedTuple):
    """A vector, whose nonzero runs follow."""

    runs: Any
    degree: Any  # of its highest operation


class Run(NamedTuple):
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


class Share(NamedTuple):
    """An entry of a list of the rows, or the columns, of several blocks."""

    first: Any
    block: Any


class System(NamedTuple):
    """Up to 32 equations in one bidegree, which share their products.

    Each has a vector x and what is left of dx. Word w of member m is at `x + w * members + m`. At
    `seeds + m` is a column without a pivot that its x is to contain, or -1.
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


class Image(NamedTuple):
    """An entry of a list of bits: those of a `Value`, whose image is to start a member's dx."""

    first: Any
    value: Any
    map: Any  # a space that has its values
    system: Any
    member: Any


def lines_of(kind: Any) -> int:
    return -(-len(kind._fields) // LINE)


class Windows(NamedTuple):
    """For each window: both tables of `counts`, the steps of its exponents, and the packed bits
    that lie below those steps."""

    bounded: jax.Array
    unbounded: jax.Array
    steps: jax.Array
    below: jax.Array


class Reader(NamedTuple):
    """The inputs of a kernel that never change while it runs."""

    threads: Threads
    records: Ref
    tables: Tables
    windows: Windows

    def read(self, kind: type[R], address: jax.Array) -> R:
        fields = [
            field
            for line in range(lines_of(kind))
            for field in self.threads.load(self.records, (address + line, 0), LINE)
        ]
        return kind(*fields[: len(kind._fields)])  # type: ignore[attr-defined]

    def find(self, kind: type[R], address: jax.Array, item: jax.Array) -> tuple[R, jax.Array]:
        """The entry of a list that holds an item, and its number."""

        def halve(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            low, high = state
            middle = low + high >> 1
            reached = self.records[address + 1 + middle * lines_of(kind), 0] <= item
            return lax.select(reached, middle, low), lax.select(reached, high, middle)

        start = jnp.int32(0), self.records[address, 0]
        k, _ = lax.while_loop(lambda s: s[1] - s[0] > 1, halve, start)
        return self.read(kind, address + 1 + k * lines_of(kind)), k

    def element(self, space: jax.Array, index: jax.Array) -> tuple[jax.Array, Packed, jax.Array]:
        """The generator and exponents of a basis element, and where the generator's image is."""
        generator, k = self.find(Generator, space, index)
        window = self.read(Header, space).window
        dimensions, steps = self.windows.bounded.at[window], self.windows.steps.at[window]
        r = unrank(dimensions, generator.degree, index - generator.first, steps)
        return k, r, generator.value

    def rank(self, space: jax.Array, window: Any, generator: jax.Array, r: Packed) -> jax.Array:
        """The converse of `element`."""
        own = self.read(Generator, space + 1 + generator)
        State = tuple[jax.Array, jax.Array, jax.Array]

        def count_before(state: State) -> State:
            k, degree, index = state
            higher = degree + exponent(r, k) * ((2 << k) - 1)
            counts = self.windows.unbounded
            return k + 1, higher, index + counts[window, k, higher] - counts[window, k, degree]

        start = jnp.int32(1), exponent(r, 0), own.first
        return lax.while_loop(
            lambda s: (s[1] < own.degree) & (s[0] < len(XI)), count_before, start
        )[2]

    def place(
        self, space: jax.Array, generator: jax.Array, r: Packed
    ) -> tuple[jax.Array, jax.Array]:
        """The word and the bit of a basis element in a vector."""
        bit = exponent(r, 1) & WORD - 1
        return self.rank(space, RUNS, generator, along_run(r, -bit)), bit


def along_run(r: Packed, bits: jax.Array) -> Packed:
    return add(add(r, 0, -3 * bits), 1, bits)


def packed(record: Run | Task) -> Packed:
    return [record.low.astype(jnp.uint32), record.high.astype(jnp.uint32)]


def unit(bit: jax.Array) -> jax.Array:
    """A word with bit `bit % 32`."""
    return jnp.uint32(1) << (bit & WORD - 1).astype(jnp.uint32)


def word_in_row(row: jax.Array, column: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Where a column lies in the row of a matrix that starts at a given line."""
    return row + (column >> 7), column >> 5 & LINE - 1
