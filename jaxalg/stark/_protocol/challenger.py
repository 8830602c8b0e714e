"""The Fiat-Shamir transcript of a protocol, with its grinding."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxalg._backend import eager
from jaxalg._checks import require_type, require_x64, static_int
from jaxalg._types import ArrayLike, Integer
from jaxalg._values import Record, restore_wide
from jaxalg.stark._field import (
    Field,
    FieldArray,
    Planes,
    as_bytes,
    as_field,
    as_shape,
    from_planes,
    planes_of,
    wrap_base,
)
from jaxalg.stark._field.bytes import words_in
from jaxalg.stark._field.fields import BASES
from jaxalg.stark._hash.sponge import Hash
from jaxalg.stark._poly.domain import power_of_two
from jaxalg.stark._protocol import grinding
from jaxalg.stark._protocol.duplex import Request, exchange
from jaxalg.stark._protocol.protocol import AnyProtocol, most_bits, scheme_of
from jaxalg.stark._protocol.scheme import Scheme
from jaxalg.stark._types import AnyFieldArray, FieldLike

MAX_DRAW = 2**24


class Challenger(Record):
    """The transcript of a protocol, for a prover of one's own. It starts empty.

    Each method gives a new challenger of the same shapes, so one can be carried through `scan`.

    Args:
        protocol: whose way of hashing and drawing it follows. With an extension of 4, it must
            state its `field`.

    Examples:
        >>> from jaxalg.stark import Goldilocks, Plonky3
        >>> challenger = Challenger(Plonky3()).observe(Goldilocks([1, 2, 3]))
        >>> challenger, z = challenger.draw()
        >>> z.shape, z.cubic
        ((), (1, 1))

    References:
        A. Fiat and A. Shamir, How to prove yourself, CRYPTO 1986.
    """

    __slots__ = ("_field", "_hash", "_state")
    __setstate__ = restore_wide

    _field: Field
    _hash: Hash
    _state: Any

    def __init__(self, protocol: AnyProtocol) -> None:
        require_x64("jaxalg.stark")
        scheme = scheme_of(protocol)
        self._hash, self._field = scheme.hash, scheme.challenges
        self._state = jax.device_put(np.zeros(self._hash.width + 2, self._field.base.dtype))

    def observe(self, data: ArrayLike) -> Self:
        """Add to the message.

        Args:
            data: a field array in row-major order, or bytes such as a cap, in multiples of an
                element's. Poseidon2 takes those as little-endian elements.

        Returns:
            The longer transcript.

        Raises:
            ValueError: for another field, or any other number of bytes.

        Examples:
            >>> from jaxalg.stark import Goldilocks, Plonky3
            >>> empty = Challenger(Plonky3())
            >>> empty.observe(Goldilocks([0, 0])) == empty.observe(bytes(16))
            True
        """
        hash, base, is_elements = self._hash, self._field.base, isinstance(data, FieldArray)
        if is_elements:
            arrays: Sequence[Any] = planes_of(as_field("data", data, base))
        else:
            arrays = [as_bytes("data", data)]
        count, spare = divmod(sum(x.size * x.dtype.itemsize for x in arrays), base.dtype.itemsize)
        if spare:
            raise ValueError(
                f"data must hold a multiple of {base.dtype.itemsize} bytes, not {arrays[0].size}"
            )
        if hash.is_algebraic and not is_elements and isinstance(arrays[0], np.ndarray):
            words_in(arrays[0].tobytes(), Field(base), "little")  # refuses what is no element

        def words(xp: ModuleType, *arrays: Any) -> Any:
            flat = xp.stack([x.ravel() for x in arrays], axis=-1).ravel().view(base.dtype)
            return xp.pad(flat, (0, eager.room_for(count) - count))

        return self._exchange(eager.computed(words, *arrays), Request(count, int(is_elements)))[0]

    def draw(self, shape: int | Sequence[int] = ()) -> tuple[Self, AnyFieldArray]:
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
        challenger, words = self._words((*as_shape(shape), self._field.degree), are_elements=True)
        planes = tuple(eager.indexed(words, (..., k)) for k in range(self._field.degree))
        return challenger, from_planes(planes, self._field)

    def draw_indices(self, n: int, shape: int | Sequence[int] = ()) -> tuple[Self, jax.Array]:
        """Integers for queries, each the low bits of a word.

        Args:
            n: a power of two, under p.
            shape: of the result.

        Returns:
            The next transcript, and int64 from 0 to n - 1.

        Raises:
            ValueError: if n is no power of two, or as `draw` does.

        Examples:
            >>> from jaxalg.stark import Goldilocks, Plonky3
            >>> _, queries = Challenger(Plonky3()).draw_indices(8, 3)
            >>> bool((queries < 8).all())
            True
        """
        base = self._field.base
        mask = base.dtype.type(power_of_two("n", static_int("n", n, None, base.p)) - 1)
        challenger, words = self._words(as_shape(shape), are_elements=False)
        return challenger, eager.computed(lambda xp, x: (x & mask).astype(xp.int64), words)

    def grind(self, bits: int) -> tuple[Self, AnyFieldArray]:
        """A proof of work, which takes about 2**bits hashes to find and one to check.

        Args:
            bits: up to 40, or 24 in a field of 31 bits. With 0 the witness is 0, and the
                transcript stays as it is.

        Returns:
            The transcript after the witness, and the least witness.

        Examples:
            >>> from jaxalg.stark import Goldilocks, Plonky3
            >>> start = Challenger(Plonky3())
            >>> _, witness = start.grind(8)
            >>> bool(start.check_witness(8, witness)[1])
            True
        """
        if not (bits := static_int("bits", bits, 0, most_bits(self._field.base))):
            return self, wrap_base(jnp.zeros_like(self._state[0]), self._field.base)
        witness = wrap_base(grinding.least_witness(*self._puzzle(bits), bits), self._field.base)
        return self._after(witness), witness

    def check_witness(self, bits: int, witness: FieldLike) -> tuple[Self, jax.Array]:
        """The verifier's side of `grind`.

        Args:
            bits: as there.
            witness: one base element.

        Returns:
            The transcript after it, and whether it works. With 0 bits, only 0 does.

        Raises:
            ValueError: for several witnesses.

        Examples:
            >>> from jaxalg.stark import Goldilocks, Plonky3
            >>> bool(Challenger(Plonky3()).check_witness(0, 1)[1])
            False
        """
        if (witness := BASES[self._field.base](witness)).shape:
            raise ValueError(f"witness must be one element, not of shape {witness.shape}")
        if not (bits := static_int("bits", bits, 0, most_bits(self._field.base))):
            return self, witness == 0
        works = grinding.works(*self._puzzle(bits), witness.to_jax(), bits)
        return self._after(witness), works

    def _exchange(
        self, message: Any, request: Request, room: int = eager.LEAST_ROOM
    ) -> tuple[Self, jax.Array]:
        require_x64("jaxalg.stark")
        if self._state.ndim != 1:
            raise ValueError("this is a batch of challengers: use it under vmap")
        state, words = exchange(self._hash, self._state, message, request, room)
        return self._with(state), words

    def _words(self, shape: tuple[int, ...], are_elements: bool) -> tuple[Self, jax.Array]:
        if (count := math.prod(shape)) > MAX_DRAW:
            raise ValueError(f"one draw gives at most 2**24 words, not shape {shape}")
        request = Request(given=count, gives_elements=int(are_elements))
        nothing = np.zeros(eager.LEAST_ROOM, self._state.dtype)
        challenger, words = self._exchange(nothing, request, eager.room_for(count))
        return challenger, eager.computed(lambda _, x: x[:count].reshape(shape), words)

    def _observe_and_draw(
        self, digests: jax.Array, count: Integer, words: int
    ) -> tuple[Self, Planes]:
        """In one step, for a traced number of the digests' words."""
        challenger, drawn = self._exchange(digests, Request(count, 0, words, 1), max(words, 1))
        return challenger, tuple(drawn[:words])

    def _puzzle(self, bits: int) -> tuple[Hash, jax.Array, jax.Array]:
        hash = self._hash
        if not grinding.is_tagged(hash):
            return hash, self._state[:-2], self._state[-2].astype(jnp.int32)
        _, words = self._with(self._state.at[-1].set(0))._words((hash.digest,), are_elements=False)
        return hash, grinding.tagged(hash, words, bits), jnp.int32(hash.digest)

    def _after(self, witness: FieldArray) -> Self:
        challenger = self.observe(witness)
        return challenger if grinding.is_tagged(self._hash) else challenger._words((), False)[0]

    def _with(self, state: jax.Array) -> Self:
        return self._rebuild((self._hash, self._field), [state])

    def _flatten(self) -> tuple[list[Any], Any]:
        return [self._state], (self._hash, self._field)

    @classmethod
    def _rebuild(cls, rules: Any, leaves: Sequence[Integer]) -> Self:
        challenger = object.__new__(cls)
        (challenger._hash, challenger._field), (challenger._state,) = rules, leaves
        return challenger

    def __repr__(self) -> str:
        return f"Challenger(of {self._field})"


jax.tree_util.register_pytree_node(Challenger, Challenger._flatten, Challenger._rebuild)


def scheme_for(challenger: Challenger, protocol: AnyProtocol) -> Scheme:
    """Over the field of a challenger, which must follow the protocol."""
    require_type("challenger", challenger, Challenger, "make one with Challenger(protocol)")
    scheme = scheme_of(protocol, challenger._field)
    if (challenger._hash, challenger._field) != (scheme.hash, scheme.challenges):
        raise ValueError("this challenger follows another protocol, hash or extension")
    return scheme
