"""The formats of proofs. Each is written down once, as a sequence of items, to write and to read.

Given the protocol and the outline, all in a proof has a known length but the lists of siblings.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from jaxalg.stark._air.circuit import MAX_DEGREE
from jaxalg.stark._air.rules import MAX_COLUMNS
from jaxalg.stark._commit.pruning import PrunedOpening
from jaxalg.stark._field import FieldArray
from jaxalg.stark._proof.outline import MAX_TABLES, NEXT, Outline, Z
from jaxalg.stark._protocol.scheme import MAX_LENGTH, Scheme
from jaxalg.stark._protocol.shape import Round, Shape

MAGIC, VERSION = b"jaxalg-lambda-vm", 1
NONE, SOME = b"\0", b"\1"
MOST_EXTRA = 2 * MAX_COLUMNS


class Entries(NamedTuple):
    """So many digests or elements of an array. By default they follow the last that were taken."""

    array: Any
    count: int  # type: ignore[assignment]
    first: int | None = None


# Constant bytes, entries, or the siblings of an opening after their count.
Item = bytes | Entries | PrunedOpening


def varint(n: int) -> bytes:
    """Seven bits to a byte, lowest first. The top bit says that more follow."""
    return bytes([n]) if n < 128 else bytes([128 | n & 127]) + varint(n >> 7)


@dataclasses.dataclass
class Reader:
    data: bytes
    place: int = 0

    def take(self, size: int) -> bytes:
        if self.place + size > len(self.data):
            raise ValueError("they end too soon")
        self.place += size
        return self.data[self.place - size : self.place]

    def number(self, what: str, low: int, high: int) -> int:
        start, n = self.place, 0
        for k in range(len(varint(high))):
            (byte,) = self.take(1)
            n |= (byte & 127) << (7 * k)
            if byte < 128:
                break
        if not low <= n <= high or varint(n) != self.data[start : self.place]:
            raise ValueError(
                f"byte {start} must start the shortest form of {what}, from {low} to {high}"
            )
        return n

    def rows(self) -> int:
        return 1 << self.number("the bits of the rows", 1, MAX_LENGTH.bit_length() - 1)

    def vector(self, what: str, low: int, high: int, entry_size: int) -> int:
        """Passes it, and gives its length."""
        self.take(entry_size * (length := self.number(what, low, high)))
        return length

    def option(self, read: Callable[[], int]) -> int:
        return read() if self.number("an option", 0, 1) else 0


def _all(array: Any) -> Entries:
    return Entries(array, array.size if isinstance(array, FieldArray) else len(array))


def _vector(array: Any, count: int | None = None, first: int | None = None) -> Iterator[Item]:
    item = _all(array) if count is None else Entries(array, count, first)
    yield from (varint(item.count), item)


def items_of(proof: Any, outline: Outline) -> Iterator[Item]:
    return (_plonky3 if outline.scheme.has_tables else _lambda_vm)(proof, outline)


def _plonky3(proof: Any, outline: Outline) -> Iterator[Item]:
    """The `Proof` of `uni-stark` or the `BatchProof`, as the crate postcard writes them."""
    main, *extra, parts = proof.commitments
    yield from _vector(main)
    if outline.is_batch:
        yield from (SOME, *_vector(*extra)) if extra else [NONE]
    yield from _vector(parts)
    yield NONE  # no randomization, which zero knowledge would add
    count = [varint(len(outline.tables))] * outline.is_batch
    yield from count
    yield from _plonky3_values(proof.values, outline)
    yield from _plonky3_fri(proof, outline)
    yield from count
    for x in outline.tables * outline.is_batch:
        yield from (SOME, Entries(proof.totals, 1)) if x.extra else [NONE]
    yield from count
    yield from (varint(x.rows.bit_length() - 1) for x in outline.tables)


def _plonky3_values(values: Any, outline: Outline) -> Iterator[Item]:
    claims, degree = (
        {(x.span.table, x.round, x.point): x for x in outline.claims},
        outline.scheme.extension,
    )

    def vector(*key: Any) -> list[Item]:
        claim = claims.get(key)
        return list(_vector(values, claim.span.width, claim.first)) if claim else []

    for k, shape in enumerate(outline.tables):
        yield from vector(k, Round.MAIN, Z)
        for round, point in (Round.MAIN, NEXT), (Round.FIXED, Z), (Round.FIXED, NEXT):
            yield from (SOME, *own) if (own := vector(k, round, point)) else [NONE]
        yield varint(shape.parts)
        for part in range(shape.parts):
            yield from _vector(values, degree, claims[k, Round.PARTS, Z].first + part * degree)
        yield NONE
        for point in (Z, NEXT) * outline.is_batch:
            yield from vector(k, Round.EXTRA, point) or [varint(0)]


def _plonky3_fri(proof: Any, outline: Outline) -> Iterator[Item]:
    fri, degree, queries = proof.fri, outline.scheme.extension, outline.scheme.queries
    yield varint(len(fri.commitments))
    for cap in fri.commitments:
        yield from _vector(cap)
    yield from _vector(fri.layer_witnesses)
    yield varint(len(proof.openings))
    for (round, spans), opening in zip(outline.spans.items(), proof.openings, strict=True):
        widths = [x.width for x in spans.values()]
        widths = [degree] * (sum(widths) // degree) if round == Round.PARTS else widths
        yield varint(queries)
        for _ in range(queries):
            yield varint(len(widths))
            for width in widths:
                yield from _vector(opening.values, width)
        yield opening
    yield varint(len(fri.openings))
    for opening in fri.openings:
        others = opening.values.shape[1]
        yield bytes([others.bit_length()]) + varint(queries)  # the logarithm of the arity
        for _ in range(queries):
            yield from _vector(opening.values, others)
        yield opening
    yield from _vector(fri.final)
    yield _all(fri.witness)


def _lambda_vm(proof: Any, outline: Outline) -> Iterator[Item]:
    """Ours. docs/formats.md describes it."""
    (shape,), fri = outline.tables, proof.fri
    yield MAGIC + b"".join(map(varint, (VERSION, shape.rows.bit_length() - 1, *shape[1:4])))
    yield from map(
        _all, (*proof.commitments, proof.values, *fri.commitments, fri.final, fri.witness)
    )
    for opening in (*proof.openings, *fri.openings):
        yield from (_all(opening.values), opening)


def outline_in(data: bytes, scheme: Scheme, is_batch: bool) -> Outline:
    """The one that a proof with these bytes would have."""
    reader = Reader(data)
    if scheme.has_tables:
        shapes = _plonky3_shapes(reader, scheme, is_batch)
        return Outline(shapes if is_batch else shapes[0], scheme)
    if reader.take(len(MAGIC)) != MAGIC:
        raise ValueError(f"they do not start with {MAGIC!r}")
    reader.number("a version that this release reads", 1, VERSION)
    shape = Shape(
        reader.rows(),
        reader.number("the columns", 1, MAX_COLUMNS),
        reader.number("the extra columns", 0, MOST_EXTRA),
        reader.number("the parts", 1, MAX_DEGREE - 1),
    )
    return Outline(shape, scheme)


def _plonky3_shapes(reader: Reader, scheme: Scheme, is_batch: bool) -> tuple[Shape, ...]:
    degree = scheme.extension

    def cap() -> int:
        return reader.vector("the size of a cap", 1, scheme.cap, scheme.hash.digest_bytes)

    def values(least: int = 1, most: int = MAX_COLUMNS) -> int:
        return reader.vector("the columns", least, most, degree * scheme.base.dtype.itemsize)

    def table(rows: int) -> Shape:
        columns, (next_row, fixed, next_fixed) = values(), [reader.option(values) for _ in range(3)]
        for _ in range(parts := reader.number("the parts", 1, MAX_DEGREE - 1)):
            values()
        reader.take(len(NONE))
        extra = max([values(0, degree * MOST_EXTRA) for _ in (Z, NEXT) * is_batch], default=0)
        return Shape(rows, columns, extra // degree, parts, fixed, next_row > 0, next_fixed > 0)

    cap()
    if is_batch:
        reader.option(cap)
    cap()
    reader.take(len(NONE))
    count = (
        reader.number("the count of tables", 1, min(MAX_TABLES, len(reader.data)))
        if is_batch
        else 1
    )
    heights = Reader(reader.data, len(reader.data) - count)
    return tuple(table(heights.rows()) for _ in range(count))
