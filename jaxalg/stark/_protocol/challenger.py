"""The Fiat-Shamir transcript of a protocol, with its grinding."""

import math
from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxalg._backend import eager, jit, vary_like
from jaxalg._bits import low_ones, pad_to
from jaxalg._checks import require_type, require_x64, static_int
from jaxalg._values import Record, restore_wide
from jaxalg.stark._field import (
    Ext3,
    FieldArray,
    Goldilocks,
    as_bytes,
    as_shape,
    from_planes,
    planes_of,
    wrap_base,
)
from jaxalg.stark._field.arithmetic import Planes
from jaxalg.stark._hash.keccak import absorb, from_lanes, keccak256, to_lanes
from jaxalg.stark._hash.permutation import DIGEST, LANES, RATE, padded, swap_bytes
from jaxalg.stark._poly.domain import power_of_two
from jaxalg.stark._protocol.duplex import STATE, Request, exchange
from jaxalg.stark._protocol.protocol import (
    MAX_BITS,
    AnyProtocol,
    Plonky3,
    require_protocol,
)

MAX_DRAW = 2**24
BATCH_BITS = 17  # of the witnesses that are tried at once
GRINDING_TAG = bytes.fromhex("0123456789abcded")  # lambda_vm's


class Challenger(Record):
    """The transcript of a protocol, for a prover of one's own. It starts empty.

    Each method gives a new challenger of the same shapes, so one can be carried through `scan`.

    Args:
        protocol: whose way of hashing and drawing it follows.

    Examples:
        >>> challenger = Challenger(Plonky3()).observe(Goldilocks([1, 2, 3]))
        >>> challenger, z = challenger.draw()
        >>> z.shape, z.cubic
        ((), (1, 1))

    References:
        A. Fiat and A. Shamir, How to prove yourself, CRYPTO 1986.
    """

    __slots__ = ("_kind", "_state")
    __setstate__ = restore_wide

    _kind: type[AnyProtocol]
    _state: Any

    def __init__(self, protocol: AnyProtocol) -> None:
        require_x64("jaxalg.stark")
        require_protocol(protocol)
        self._kind, self._state = type(protocol), jax.device_put(np.zeros(STATE, np.uint64))

    def observe(self, data: Any) -> Self:
        """Add to the message.

        Args:
            data: a field array in row-major order, or bytes such as a cap, in multiples of 8.

        Returns:
            The longer transcript.

        Raises:
            ValueError: for any other number of bytes.

        Examples:
            >>> empty = Challenger(Plonky3())
            >>> empty.observe(Goldilocks([0, 0])) == empty.observe(bytes(16))
            True
        """
        if isinstance(data, FieldArray):
            arrays: Sequence[Any] = planes_of("data", data)
            count = data.size * len(arrays)
        else:
            arrays = [as_bytes("data", data)]
            count, spare = divmod(arrays[0].size, 8)
            if spare:
                raise ValueError(f"data must hold a multiple of 8 bytes, not {arrays[0].size}")
        swaps = isinstance(data, FieldArray) and self._kind._big_endian

        def lanes(xp: Any, *arrays: Any) -> Any:
            flat = xp.stack([x.ravel() for x in arrays], axis=-1).ravel().view(xp.uint64)
            return xp.pad(swap_bytes(flat) if swaps else flat, (0, eager.room_for(count) - count))

        return self._exchange(eager.computed(lanes, *arrays), Request(count, 0, 0))[0]

    def draw(self, shape: int | Sequence[int] = ()) -> tuple[Self, Ext3]:
        """Challenges in the protocol's extension.

        Args:
            shape: of at most 2**24 coordinates.

        Returns:
            The next transcript, and the elements.

        Raises:
            ValueError: for a larger shape.

        Examples:
            >>> from jaxalg.stark import LambdaVM
            >>> Challenger(LambdaVM()).draw(2)[1].shape
            (2,)
        """
        challenger, words = self._words((*as_shape(shape), 3), are_elements=True)
        planes = tuple(eager.indexed(words, (..., k)) for k in range(3))
        return challenger, from_planes(planes, self._kind._cubic)  # type: ignore[return-value]

    def draw_indices(self, n: int, shape: int | Sequence[int] = ()) -> tuple[Self, jax.Array]:
        """Integers for queries, each the low bits of a word.

        Args:
            n: a power of two.
            shape: of the result.

        Returns:
            The next transcript, and int64 from 0 to n - 1.

        Raises:
            ValueError: if n is no power of two, or as `draw` does.

        Examples:
            >>> _, queries = Challenger(Plonky3()).draw_indices(8, 3)
            >>> bool((queries < 8).all())
            True
        """
        mask = np.uint64(power_of_two("n", n) - 1)
        challenger, words = self._words(as_shape(shape), are_elements=False)
        return challenger, eager.computed(lambda xp, x: (x & mask).astype(xp.int64), words)

    def grind(self, bits: int) -> tuple[Self, Goldilocks]:
        """A proof of work, which takes about 2**bits hashes to find and one to check.

        Args:
            bits: up to 40. With 0 the witness is 0, and the transcript stays as it is.

        Returns:
            The transcript after the witness, and the least witness.

        Examples:
            >>> start = Challenger(Plonky3())
            >>> _, witness = start.grind(8)
            >>> bool(start.check_witness(8, witness)[1])
            True
        """
        if not (bits := static_int("bits", bits, 0, MAX_BITS)):
            return self, wrap_base(jnp.zeros_like(self._state[0]))
        witness = wrap_base(_least_witness(*self._puzzle(bits), bits, self._kind._big_endian))
        return self._after(witness), witness

    def check_witness(self, bits: int, witness: Any) -> tuple[Self, jax.Array]:
        """The verifier's side of `grind`.

        Args:
            bits: as there.
            witness: one base element.

        Returns:
            The transcript after it, and whether it works. With 0 bits, only 0 does.

        Raises:
            ValueError: for several witnesses.

        Examples:
            >>> bool(Challenger(Plonky3()).check_witness(0, 1)[1])
            False
        """
        if (witness := Goldilocks(witness)).shape:
            raise ValueError(f"witness must be one element, not of shape {witness.shape}")
        if not (bits := static_int("bits", bits, 0, MAX_BITS)):
            return self, witness == 0
        works = _works(*self._puzzle(bits), witness.to_jax(), bits, self._kind._big_endian)
        return self._after(witness), works

    def _exchange(
        self, lanes: Any, request: Request, room: int = eager.LEAST_ROOM
    ) -> tuple[Self, jax.Array]:
        require_x64("jaxalg.stark")
        if self._state.ndim != 1:
            raise ValueError("this is a batch of challengers: use it under vmap")
        state, words = exchange(self._state, lanes, request, room, self._kind._big_endian)
        return self._rebuild(self._kind, [state]), words

    def _words(self, shape: tuple[int, ...], are_elements: bool) -> tuple[Self, jax.Array]:
        if (count := math.prod(shape)) > MAX_DRAW:
            raise ValueError(f"one draw gives at most 2**24 words, not shape {shape}")
        request = Request(0, count, int(are_elements))
        challenger, words = self._exchange(
            np.zeros(eager.LEAST_ROOM, np.uint64), request, eager.room_for(count)
        )
        return challenger, eager.computed(lambda _, x: x[:count].reshape(shape), words)

    def _observe_and_draw(self, lanes: jax.Array, count: Any, words: int) -> tuple[Self, Planes]:
        """In one step, for a traced number of lanes."""
        challenger, drawn = self._exchange(lanes, Request(count, words, 1), max(words, 1))
        return challenger, tuple(drawn[:words])

    def _puzzle(self, bits: int) -> tuple[jax.Array, jax.Array]:
        """The sponge that takes a witness, and the place of its lane."""
        if self._kind is Plonky3:
            return self._state[:LANES], self._state[LANES].astype(jnp.int32)
        afresh = self._rebuild(self._kind, [self._state.at[-1].set(0)])
        return _tagged(afresh._words((DIGEST,), are_elements=False)[1], bits), jnp.int32(DIGEST)

    def _after(self, witness: Goldilocks) -> Self:
        challenger = self.observe(witness)
        return challenger._words((), are_elements=False)[0] if self._kind is Plonky3 else challenger

    def _flatten(self) -> tuple[list[Any], Any]:
        return [self._state], self._kind

    @classmethod
    def _rebuild(cls, kind: Any, leaves: Sequence[Any]) -> Self:
        challenger = object.__new__(cls)
        challenger._kind, (challenger._state,) = kind, leaves
        return challenger

    def __repr__(self) -> str:
        return f"Challenger({self._kind.__name__}(...))"


jax.tree_util.register_pytree_node(Challenger, Challenger._flatten, Challenger._rebuild)


def require_challenger(challenger: Any, protocol: Any) -> None:
    require_protocol(protocol)
    require_type("challenger", challenger, Challenger, "make one with Challenger(protocol)")
    if challenger._kind is not type(protocol):
        raise ValueError(
            f"this challenger follows {challenger._kind.__name__}, unlike the protocol"
        )


@jit("bits")
def _tagged(words: jax.Array, bits: int) -> jax.Array:
    """lambda_vm's sponge holds the hash of a tag, the transcript's digest and the bits."""
    tag = np.frombuffer(GRINDING_TAG, np.uint8)
    message = jnp.concatenate([tag, from_lanes(words[::-1]), np.array([bits], np.uint8)])
    return pad_to(to_lanes(keccak256(message)), LANES)


@jit("bits", "big_endian")
def _works(
    sponge: jax.Array, place: jax.Array, witnesses: jax.Array, bits: int, big_endian: bool
) -> jax.Array:
    """Plonky3 asks that the digest end in zeros, and lambda_vm that it start with them."""
    lanes = witnesses.reshape(-1, 1)
    places, count = lax.iota(jnp.int32, 2 * RATE)[None], (place + 1) // RATE + 1
    blocks = jnp.where(places == place, swap_bytes(lanes) if big_endian else lanes, 0)
    blocks = padded(blocks, places, place + 1).reshape(-1, 2, RATE)
    digests = absorb(jnp.broadcast_to(sponge, (len(lanes), LANES)), blocks, count)
    if big_endian:
        return (swap_bytes(digests[:, 0]) >> (64 - bits) == 0).reshape(witnesses.shape)
    return (swap_bytes(digests[:, DIGEST - 1]) & low_ones(bits) == 0).reshape(witnesses.shape)


@jit("bits", "big_endian")
def _least_witness(sponge: jax.Array, place: jax.Array, bits: int, big_endian: bool) -> jax.Array:
    batch = 2 ** min(bits, BATCH_BITS)

    def try_batch(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        witnesses = state[0] + lax.iota(jnp.uint64, batch)
        works = _works(sponge, place, witnesses, bits, big_endian)
        return jnp.where(works, witnesses, state[0] + batch).min(), works.any()

    start = vary_like((jnp.uint64(0), jnp.bool_(False)), (sponge, place))
    return lax.while_loop(lambda state: ~state[1], try_batch, start)[0]
