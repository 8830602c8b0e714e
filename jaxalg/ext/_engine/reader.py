"""How kernels read records, and find their way in spaces and matrices."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import Ref, Threads
from jaxalg._bits import place_of, unit, word_of
from jaxalg.ext._engine.records import (
    LINE,
    RUNS,
    Generator,
    Run,
    SpaceHeader,
    System,
    Task,
    lines_of,
)
from jaxalg.steenrod._core import (
    MilnorTables,
    OddTables,
    OddWindow,
    Packed,
    Term,
    Window,
    add,
    counts,
    degrees_for,
    exponent,
    odd_window,
    pack_exponents,
    rank,
    rank_term,
    tables,
    tables_at,
    unrank,
    unrank_term,
)

R = TypeVar("R", bound=tuple[Any, ...])
Index = tuple[jax.Array, jax.Array]  # a line, and a word in it
OfMember = Callable[[jax.Array], jax.Array]


class Windows(NamedTuple):
    """Tables with a row for each window.

    Attributes:
        bounded, unbounded: its `counts`.
        steps: what each exponent is a multiple of.
        below: the packed bits under those steps, which are zero in all its elements.
    """

    bounded: jax.Array
    unbounded: jax.Array
    steps: jax.Array
    below: jax.Array


Lookups = tuple[MilnorTables, Windows] | tuple[OddTables, OddWindow]


def lookups_for(windows: Sequence[Window], highest_degree: int) -> Lookups:
    """The tables of a reader."""
    if (prime := windows[0].prime) > 2:
        degrees = degrees_for(highest_degree)
        stacked = map(np.stack, zip(*(odd_window(w, degrees) for w in windows), strict=True))
        return tables_at(prime, degrees), OddWindow._make(stacked)
    steps = np.array([window.steps for window in windows], np.int32)
    arrays = *np.stack([counts(w) for w in windows], axis=1), steps, pack_exponents(steps - 1)
    return tables(256 if highest_degree < 256 else 512), Windows._make(arrays)


@dataclasses.dataclass
class RecordReader:
    """The inputs of a kernel that never change while it runs."""

    threads: Threads
    records: Ref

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
            middle = (low + high) >> 1
            reached = self.records[address + 1 + middle * lines_of(kind), 0] <= item
            return lax.select(reached, middle, low), lax.select(reached, high, middle)

        start = jnp.int32(0), self.records[address, 0]
        k, _ = lax.while_loop(lambda s: s[1] - s[0] > 1, halve, start)
        return self.read(kind, address + 1 + k * lines_of(kind)), k


@dataclasses.dataclass
class Reader(RecordReader):
    """At 2."""

    tables: MilnorTables
    windows: Windows

    def element(self, space: jax.Array, index: jax.Array) -> tuple[jax.Array, Packed, jax.Array]:
        """The generator and exponents of a basis element, and where the generator's image is."""
        generator, k = self.find(Generator, space, index)
        window = self.read(SpaceHeader, space).window
        dimensions, steps = self.windows.bounded.at[window], self.windows.steps.at[window]
        r = unrank(dimensions, generator.degree, index - generator.first, steps)
        return k, r, generator.value

    def rank(self, space: jax.Array, window: Any, generator: jax.Array, r: Packed) -> jax.Array:
        """The converse of `element`."""
        own = self.read(Generator, space + 1 + generator)
        counts = self.windows.unbounded.at[window]
        return rank(counts, r, own.degree, range(1, self.tables.length), own.first)

    def place(
        self, space: jax.Array, generator: jax.Array, r: Packed
    ) -> tuple[jax.Array, jax.Array]:
        """The word and the bit of a basis element in a vector."""
        bit = place_of(exponent(r, 1))
        return self.rank(space, RUNS, generator, along_run(r, -bit)), bit

    def signed_element(
        self, task: Task, space: jax.Array, index: jax.Array
    ) -> tuple[jax.Array, Packed, jax.Array]:
        """The `element` of the task's signature that stands where this one does in signature 0."""
        generator, r, value = self.element(space, index)
        return generator, [x | q for x, q in zip(r, packed(task), strict=True)], value

    def in_dx(self, vectors: Ref, system: System, generator: jax.Array, r: Packed) -> OfMember:
        """The coefficient of a basis element in each dx."""
        word, bit = self.place(system.dx_space, generator, r)
        first = system.dx + word * system.members
        return lambda member: (vectors[first + member] & unit(bit)) != 0

    def in_row(self, row: jax.Array, column: jax.Array) -> tuple[Index, jax.Array]:
        """The word of a column in the row that starts at a given line, and its first bit there."""
        return word_in_row(row, column), place_of(column).astype(jnp.uint32)


@dataclasses.dataclass
class OddReader(RecordReader):
    """The methods that `Reader` has too mean the same here."""

    tables: OddTables
    windows: Ref  # an `OddWindow` whose tables have a row for each window

    def window(self, number: jax.Array | int) -> OddWindow:
        return OddWindow._make(ref.at[number] for ref in self.windows)

    def element(self, space: jax.Array, index: jax.Array) -> tuple[jax.Array, Term, jax.Array]:
        generator, _ = self.find(Generator, space, index)
        window = self.window(self.read(SpaceHeader, space).window)
        term = unrank_term(self.tables, window, generator.degree, index - generator.first)
        return generator.number, term, generator.value

    def index(self, space: jax.Array, generator: jax.Array, term: Term) -> jax.Array:
        """The place of a basis element in a vector."""
        first = self.read(Generator, space + 1 + generator).first
        return first + rank_term(self.tables, self.window(RUNS), term)

    def signed_element(
        self, task: Task, space: jax.Array, index: jax.Array
    ) -> tuple[jax.Array, Term, jax.Array]:
        generator, term, value = self.element(space, index)
        return generator, Term(term.qs | task.low, term.r + task.high), value

    def in_dx(self, vectors: Ref, system: System, generator: jax.Array, term: Term) -> OfMember:
        first = system.dx + self.index(system.dx_space, generator, term) * system.members
        return lambda member: self.residue(vectors[first + member])

    def in_row(self, row: jax.Array, column: jax.Array) -> tuple[Index, jax.Array]:
        word = row + (column >> 4), (column >> 2) & (LINE - 1)
        return word, (8 * (column & 3)).astype(jnp.uint32)

    def entry(self, matrices: Ref, row: jax.Array, column: jax.Array) -> jax.Array:
        word, shift = self.in_row(row, column)
        return (matrices[word] >> shift) & 255

    def residue(self, x: jax.Array) -> jax.Array:
        return lax.rem(x, self.tables.prime[0].astype(x.dtype))


def along_run(r: Packed, bits: jax.Array) -> Packed:
    """The element so many bits further: r2 rises, and r1 falls to keep the degree."""
    return add(add(r, 0, -3 * bits), 1, bits)


def packed(record: Run | Task) -> Packed:
    return [record.low.astype(jnp.uint32), record.high.astype(jnp.uint32)]


def word_in_row(row: jax.Array, column: jax.Array) -> Index:
    """Where a column lies in the row of a matrix that starts at a given line."""
    line = column >> 7  # of 128 bits
    return row + line, word_of(column) & (LINE - 1)
