"""Proofs as bytes. A reader finds the outline, then demands the very bytes of a writer."""

import collections
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

from jaxalg._types import Array
from jaxalg._values import Record
from jaxalg.stark._commit.pruning import PrunedOpening
from jaxalg.stark._field import FieldArray, PrimeField, from_planes
from jaxalg.stark._fri.prover import FriProof
from jaxalg.stark._proof.formats import Entries, Item, Reader, items_of, outline_in, varint
from jaxalg.stark._proof.outline import Outline
from jaxalg.stark._protocol.protocol import AnyProtocol, scheme_of
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._protocol.shape import Shape
from jaxalg.stark._types import AnyFieldArray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ProofData(Record):
    """`Proof` adds only methods to this."""

    commitments: tuple[Array, ...]
    values: AnyFieldArray
    openings: tuple[PrunedOpening, ...]
    fri: FriProof
    protocol: AnyProtocol
    _shape: Shape | tuple[Shape, ...] = dataclasses.field(metadata={"static": True})
    totals: AnyFieldArray = None


P = TypeVar("P", bound=ProofData)


def outline_of(proof: ProofData) -> Outline:
    return Outline(proof._shape, scheme_of(proof.protocol))


def _items(proof: ProofData) -> Iterator[tuple[Item, slice]]:
    """Each with the bytes of its array that it stands for. Arrays are told apart by identity."""
    ends = collections.Counter[int]()
    for item in items_of(proof, outline_of(proof)):
        if not isinstance(item, Entries):
            yield item, slice(0)
            continue
        first, size = (
            ends[id(item.array)] if item.first is None else item.first,
            _entry_size(item.array),
        )
        ends[id(item.array)] = first + item.count
        yield item, slice(first * size, (first + item.count) * size)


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
    proof, scheme = jax.tree.map(np.array, proof), scheme_of(proof.protocol)
    arrays, pieces = dict[int, bytes](), []

    def bytes_of(x: Any) -> bytes:
        data = (np.stack(x._planes, -1) if isinstance(x, FieldArray) else x).tobytes()
        return _scaled(data, scheme.form, scheme.base) if _holds_elements(x, scheme) else data

    for item, place in _items(proof):
        if isinstance(item, PrunedOpening):
            item = varint(int(item.count)) + bytes_of(item.siblings[: item.count])
        elif isinstance(item, Entries):
            if id(item.array) not in arrays:
                arrays[id(item.array)] = bytes_of(item.array)
            item = arrays[id(item.array)][place]
        pieces.append(item)
    return b"".join(pieces)


def read(data: bytes, scheme: Scheme, blank_proof: Callable[[Outline], P]) -> P:
    """Plonky3's bytes do not say whether they are of a batch, so this tries each."""
    errors = []
    for is_batch in (False, True) if scheme.has_tables else (False,):
        has_outline = False
        try:
            outline, has_outline = outline_in(data, scheme, is_batch), True
            return _read_like(data, blank_proof(outline))
        except ValueError as error:
            errors.append((has_outline, error))
    raise max(errors, key=lambda x: x[0])[1]


def _read_like(data: bytes, blank: P) -> P:
    blank, reader = jax.tree.map(np.ndarray.view, blank), Reader(data)
    scheme = scheme_of(blank.protocol)
    found: dict[int, dict[int, bytes]] = collections.defaultdict(dict)
    for item, place in _items(blank):
        if isinstance(item, PrunedOpening):
            count = reader.number("a count of siblings", 0, len(item.siblings))
            found[id(item)][0] = reader.take(count * _entry_size(item.siblings))
        elif isinstance(item, Entries):
            found[id(item.array)][place.start] = reader.take(place.stop - place.start)
        elif reader.take(len(item)) != item:
            raise ValueError(f"byte {reader.place - len(item)} must start {item.hex()}")
    if reader.place < len(data):
        raise ValueError(f"they go on after its end, at byte {reader.place}")

    def filled(x: Any) -> Any:
        own, base = b"".join(piece for _, piece in sorted(found[id(x)].items())), scheme.base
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
