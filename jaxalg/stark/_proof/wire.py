"""Proofs as bytes. A format is written down once, as a sequence of items, to write and to read.

Given the protocol and four sizes, all in a proof has a known length but the lists of siblings.
So a reader takes the sizes first, and then demands the very bytes that a writer puts for the rest.
"""

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jaxalg._types import Array
from jaxalg._values import Record
from jaxalg.stark._air.circuit import MAX_DEGREE
from jaxalg.stark._air.rules import MAX_COLUMNS
from jaxalg.stark._commit.pruning import PrunedOpening
from jaxalg.stark._field import FieldArray, PrimeField, from_planes
from jaxalg.stark._fri.prover import FriProof
from jaxalg.stark._proof.shape import Shape
from jaxalg.stark._protocol.protocol import AnyProtocol, Plonky3, scheme_of
from jaxalg.stark._protocol.scheme import MAX_LENGTH, Scheme
from jaxalg.stark._types import AnyFieldArray

MAGIC, VERSION = b"jaxalg-lambda-vm", 1
NONE, SOME = b"\0", b"\1"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ProofData(Record):
    """`Proof` adds only methods to this."""

    commitments: tuple[Array, ...]
    values: AnyFieldArray
    openings: tuple[PrunedOpening, ...]
    fri: FriProof
    protocol: AnyProtocol
    _shape: Shape = dataclasses.field(metadata={"static": True})


P = TypeVar("P", bound=ProofData)


class Next(NamedTuple):
    """The next so many digests or elements of an array."""

    array: Any
    entries: int


# Constant bytes, entries, or the siblings of an opening after their count.
Item = bytes | Next | PrunedOpening


def varint(n: int) -> bytes:
    """Seven bits to a byte, lowest first. The top bit says that more follow."""
    return bytes([n]) if n < 128 else bytes([128 | n & 127]) + varint(n >> 7)


def _all(array: Any) -> Next:
    return Next(array, array.size if isinstance(array, FieldArray) else len(array))


def _vector(array: Any, entries: int | None = None) -> Iterator[Item]:
    item = _all(array) if entries is None else Next(array, entries)
    yield from (varint(item.entries), item)


def _plonky3(proof: ProofData) -> Iterator[Item]:
    """Its `Proof`, as the crate postcard writes it."""
    (rows, columns, _, parts), fri = proof._shape, proof.fri
    degree, queries = proof.protocol.extension, proof.protocol.queries
    for cap in proof.commitments:
        yield from _vector(cap)
    yield NONE  # no randomization, which zero knowledge would add
    yield from _vector(proof.values, columns)
    yield SOME
    yield from _vector(proof.values, columns)
    yield NONE + NONE + varint(parts)  # no preprocessed columns
    for _ in range(parts):
        yield from _vector(proof.values, degree)
    yield NONE + varint(len(fri.commitments))
    for cap in fri.commitments:
        yield from _vector(cap)
    yield from _vector(fri.layer_witnesses)
    yield varint(len(proof.openings))
    for opening, widths in zip(proof.openings, ([columns], [degree] * parts), strict=True):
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
    yield from (_all(fri.witness), varint(rows.bit_length() - 1))


def _lambda_vm(proof: ProofData) -> Iterator[Item]:
    """Ours. docs/formats.md describes it."""
    (rows, *sizes), fri = proof._shape, proof.fri
    yield MAGIC + b"".join(map(varint, (VERSION, rows.bit_length() - 1, *sizes)))
    yield from map(
        _all, (*proof.commitments, proof.values, *fri.commitments, fri.final, fri.witness)
    )
    for opening in (*proof.openings, *fri.openings):
        yield from (_all(opening.values), opening)


def _items(proof: ProofData) -> Iterator[Item]:
    return (_plonky3 if isinstance(proof.protocol, Plonky3) else _lambda_vm)(proof)


def _entry_size(array: Any) -> int:
    return (
        sum(x.itemsize for x in array._planes) if isinstance(array, FieldArray) else array.shape[1]
    )


def _scaled(data: bytes, factor: int, base: PrimeField) -> bytes:
    """Little-endian elements, each times a factor. Only fields of 31 bits have one."""
    if ((words := np.frombuffer(data, base.dtype)) >= base.p).any():
        raise ValueError("they hold a number of p or more, which is no element")
    return (words.astype(np.uint64) * factor % base.p).astype(base.dtype).tobytes()


def _holds_elements(x: Any, scheme: Scheme) -> bool:
    return isinstance(x, FieldArray) or scheme.hash.is_algebraic


def written(proof: ProofData) -> bytes:
    # Copies, since items are told apart by identity.
    proof, readers, pieces = jax.tree.map(np.array, proof), dict[int, _Reader](), []

    def bytes_of(x: Any) -> bytes:
        data = (np.stack(x._planes, -1) if isinstance(x, FieldArray) else x).tobytes()
        return _scaled(data, scheme.form, scheme.base) if _holds_elements(x, scheme) else data

    scheme = scheme_of(proof.protocol)
    for item in _items(proof):
        if isinstance(item, PrunedOpening):
            item = varint(int(item.count)) + bytes_of(item.siblings[: item.count])
        elif isinstance(item, Next):
            array = item.array
            if id(array) not in readers:
                readers[id(array)] = _Reader(bytes_of(array))
            item = readers[id(array)].take(item.entries * _entry_size(array))
        pieces.append(item)
    return b"".join(pieces)


@dataclasses.dataclass
class _Reader:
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


def shape_in(data: bytes, scheme: Scheme) -> Shape:
    reader, most_bits = _Reader(data), MAX_LENGTH.bit_length() - 1
    if not isinstance(scheme.protocol, Plonky3):
        if reader.take(len(MAGIC)) != MAGIC:
            raise ValueError(f"they do not start with {MAGIC!r}")
        reader.number("a version that this release reads", 1, VERSION)
        return Shape(
            1 << reader.number("the bits of the rows", 1, most_bits),
            reader.number("the columns", 1, MAX_COLUMNS),
            reader.number("the extra columns", 0, 2 * MAX_COLUMNS),
            reader.number("the parts", 1, MAX_DEGREE - 1),
        )
    for _ in "trace", "quotient":
        reader.take(scheme.hash.digest_bytes * reader.number("the size of a cap", 1, scheme.cap))
    reader.take(len(NONE))
    for following in SOME, NONE + NONE:
        columns = reader.number("the columns", 1, MAX_COLUMNS)
        reader.take(columns * scheme.extension * scheme.base.dtype.itemsize + len(following))
    parts = reader.number("the parts", 1, MAX_DEGREE - 1)
    return Shape(
        1 << _Reader(data, len(data) - 1).number("the bits of the rows", 1, most_bits),
        columns,
        0,
        parts,
    )


def read(data: bytes, blank: P) -> P:
    """A proof with the shapes of the blank one."""
    blank, reader = jax.tree.map(np.ndarray.view, blank), _Reader(data)
    scheme = scheme_of(blank.protocol)
    found: dict[int, list[bytes]] = collections.defaultdict(list)
    for item in _items(blank):
        if isinstance(item, PrunedOpening):
            count = reader.number("a count of siblings", 0, len(item.siblings))
            found[id(item)].append(reader.take(count * _entry_size(item.siblings)))
        elif isinstance(item, Next):
            found[id(item.array)].append(reader.take(item.entries * _entry_size(item.array)))
        elif reader.take(len(item)) != item:
            raise ValueError(f"byte {reader.place - len(item)} must start {item.hex()}")
    if reader.place < len(data):
        raise ValueError(f"they go on after its end, at byte {reader.place}")

    def filled(x: Any) -> Any:
        own, base = b"".join(found[id(x)]), scheme.base
        if _holds_elements(x, scheme):
            own = _scaled(own, pow(scheme.form, -1, base.p), base)
        if isinstance(x, PrunedOpening):
            siblings = np.frombuffer(own.ljust(x.siblings.size, b"\0"), np.uint8)
            count = np.array(len(own) // _entry_size(x.siblings), np.int32)
            return PrunedOpening(filled(x.values), siblings.reshape(x.siblings.shape), count)
        if not isinstance(x, FieldArray):
            return np.frombuffer(own, np.uint8).reshape(x.shape)
        if not own:  # the format leaves out what is always zero
            return x
        words: Any = np.frombuffer(own, base.dtype).reshape(*x.shape, -1)
        return from_planes(tuple(words[..., k] for k in range(len(x._planes))), x._field)

    return jax.tree.map(filled, blank, is_leaf=lambda x: isinstance(x, FieldArray | PrunedOpening))
