"""The Fiat-Shamir transcript: a running Keccak-256, as an immutable value."""

import math
from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import eager, jit
from jaxalg._bits import pad_to
from jaxalg._checks import require_x64
from jaxalg._types import ArrayLike, Integer
from jaxalg._values import Record, restore_wide
from jaxalg.stark._field import (
    Ext3,
    FieldArray,
    Goldilocks,
    Planes,
    PrimeField,
    as_bytes,
    as_shape,
    from_planes,
    from_words,
    named_field,
)
from jaxalg.stark._field.planes import long_residue
from jaxalg.stark._hash.keccak import BLOCK, Keccak, keccak256, padding, to_lanes
from jaxalg.stark._hash.keccak_f import DIGEST, LANES, RATE
from jaxalg.stark._poly.domain import power_of_two
from jaxalg.stark._protocol.challenger import MAX_DRAW
from jaxalg.stark._protocol.duplex import Request, exchange
from jaxalg.stark._types import AnyFieldArray, FieldName

Shape = int | Sequence[int]


class Transcript(Record):
    """Turns all that a prover has said into challenges.

    Each method gives a new transcript of the same shapes, so one can be carried through `scan`.

    Args:
        seed: the first message, as for `append`.

    Examples:
        >>> transcript = Transcript(b"my protocol").append(Goldilocks([1, 2, 3]))
        >>> transcript, z = transcript.draw_ext3()
        >>> transcript, queries = transcript.draw_indices(1024, 3)
        >>> z.shape, queries.shape
        ((), (3,))

    References:
        A. Fiat and A. Shamir, How to prove yourself, CRYPTO 1986.
    """

    __slots__ = ("_count", "_pending", "_state")
    __setstate__ = restore_wide

    # The sponge, the unfinished block padded with zeros, and how many bytes that holds.
    _state: jax.Array
    _pending: jax.Array
    _count: jax.Array

    def __init__(self, seed: ArrayLike = b"") -> None:
        self._state, self._pending, self._count = _start(_message("seed", seed))

    def _flatten(self) -> tuple[tuple[jax.Array, jax.Array, jax.Array], None]:
        return (self._state, self._pending, self._count), None

    @classmethod
    def _rebuild(cls, _: None, leaves: Sequence[jax.Array]) -> Self:
        transcript = object.__new__(cls)
        transcript._state, transcript._pending, transcript._count = leaves
        return transcript

    def append(self, data: ArrayLike) -> Self:
        """Add to the message.

        Args:
            data: bytes, a uint8 array, or a field array for its `to_bytes`, in row-major order.

        Returns:
            The longer transcript.

        Raises:
            TypeError: for text, or for a device array that is not uint8.

        Examples:
            >>> _, digest = Transcript(b"a").append(b"b").squeeze()
            >>> digest.tolist() == Transcript(b"ab").squeeze()[1].tolist()
            True
        """
        return self._rebuild(None, _append(*self._leaves(), _message("data", data)))

    def squeeze(self) -> tuple[Self, jax.Array]:
        """End the message, and start the next with its digest.

        Returns:
            The next transcript, and that digest: the Keccak-256 with its 32 bytes reversed.

        Examples:
            >>> _, digest = Transcript().squeeze()
            >>> digest.tobytes()[::-1].hex()[:16]
            'c5d2460186f7233c'
        """
        digest = _digest(*self._leaves())
        return type(self)(digest), digest

    def draw(self, shape: Shape = (), field: FieldName = Goldilocks) -> tuple[Self, AnyFieldArray]:
        """Elements, from one squeeze. Those of an extension take their coordinates in turn.

        Coordinate i is the first 16 bytes of keccak256(squeeze + i), modulo p. Both that number and
        the 8 bytes of i are little-endian.

        Args:
            shape: of at most 2**24 coordinates.
            field: such as `KoalaBear`, or any array over the field.

        Returns:
            The next transcript, and the elements.

        Raises:
            ValueError: for a larger shape.

        Examples:
            >>> transcript, challenges = Transcript().draw(3)
            >>> challenges.shape
            (3,)
        """
        (transcript, seed), own = self.squeeze(), named_field("field", field)
        words = _expand(seed, _shape((*as_shape(shape), own.degree)), own.base)
        return transcript, from_planes(words, own)

    def draw_ext3(self, shape: Shape = (), cubic: Sequence[int] | None = None) -> tuple[Self, Ext3]:
        """Extension elements, each of three successive elements of one `draw`.

        Args:
            shape: of the result.
            cubic: as for `Ext3`.

        Returns:
            The next transcript, and the elements.

        Raises:
            ValueError: as `draw` and `Ext3` do.

        Examples:
            >>> _, z = Transcript().draw_ext3()
            >>> z.to_jax().tolist() == Transcript().draw(3)[1].to_jax().tolist()
            True
        """
        return self.draw(shape, Ext3([0, 0, 0], cubic))

    def draw_indices(self, n: int, shape: Shape = ()) -> tuple[Self, jax.Array]:
        """Integers for queries: the elements of one `draw`, modulo n.

        Args:
            n: a power of two.
            shape: of the result.

        Returns:
            The next transcript, and int64 from 0 to n - 1.

        Raises:
            ValueError: if n is no power of two, or as `draw` does.

        Examples:
            >>> _, queries = Transcript().draw_indices(1024, 3)
            >>> [0 <= query < 1024 for query in queries.tolist()]
            [True, True, True]
        """
        mask = power_of_two("n", n) - 1
        transcript, elements = self.draw(shape)
        return transcript, (elements.to_jax() & mask).astype(jnp.int64)

    def _leaves(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        require_x64("jaxalg.stark")
        if self._count.ndim:
            raise ValueError("this is a batch of transcripts: use it under vmap")
        return self._flatten()[0]

    def __repr__(self) -> str:
        return "Transcript(...)"


jax.tree_util.register_pytree_node(Transcript, Transcript._flatten, Transcript._rebuild)


def _message(name: str, data: ArrayLike) -> Any:
    return (data.to_bytes() if isinstance(data, FieldArray) else as_bytes(name, data)).ravel()


def _shape(shape: Shape) -> tuple[int, ...]:
    sizes = as_shape(shape)
    if math.prod(sizes) > MAX_DRAW:
        raise ValueError(f"one draw gives at most 2**24 base elements, not shape {sizes}")
    return sizes


@jit()
def _start(data: jax.Array) -> tuple[jax.Array, ...]:
    state = jnp.zeros_like(data, jnp.uint64, (LANES,))
    count = jnp.zeros_like(data, jnp.int32, ())
    if len(data) < BLOCK:  # nothing to hash yet, as after each squeeze
        return state, pad_to(data, BLOCK), count + len(data)
    return _append(state, jnp.zeros(BLOCK, jnp.uint8), count, data)


def _append(
    state: jax.Array, pending: jax.Array, count: jax.Array, data: jax.Array
) -> tuple[jax.Array, ...]:
    """In two programs, so that messages of many lengths share that of the sponge."""
    lanes, full, pending, count = _in_blocks(pending, count, data)
    return _absorbed(state, lanes, full), pending, count


@jit()
def _in_blocks(pending: jax.Array, count: jax.Array, data: jax.Array) -> tuple[jax.Array, ...]:
    """The lanes of all the bytes, how many blocks they fill, and the next block with its count."""
    room = eager.room_for(len(data) // BLOCK + 2, least=4)
    joined = lax.dynamic_update_slice_in_dim(pad_to(pending, room * BLOCK), data, count, 0)
    full, count = divmod(count + len(data), BLOCK)
    return to_lanes(joined), full, joined.reshape(room, BLOCK)[full], count


@jit()
def _absorbed(state: jax.Array, lanes: jax.Array, blocks: Integer) -> jax.Array:
    """By a `Challenger`'s sponge. Between blocks it has no word in its rate, and none to give."""
    request = Request(taken=blocks * RATE)
    return exchange(Keccak(), jnp.pad(state, (0, 2)), lanes, request, room=1)[0][:LANES]


@jit()
def _digest(state: jax.Array, pending: jax.Array, count: jax.Array) -> jax.Array:
    return from_words(_absorbed(state, to_lanes(pending | padding(count)), 1)[:DIGEST])[::-1]


@jit("shape", "base")
def _expand(seed: jax.Array, shape: tuple[int, ...], base: PrimeField) -> Planes:
    counters = from_words(jnp.arange(math.prod(shape), dtype=jnp.uint64)[:, None])
    seeds = jnp.broadcast_to(seed, (len(counters), len(seed)))
    words = to_lanes(keccak256(jnp.concatenate([seeds, counters], axis=1)))
    return jnp.unstack(long_residue(words[:, 0], words[:, 1], base).reshape(shape), axis=-1)
