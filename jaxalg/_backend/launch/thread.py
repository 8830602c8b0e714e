"""What a body asks of its thread, beyond JAX. On a GPU, each is a better instruction."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend.launch.arithmetic import Arithmetic
from jaxalg._backend.launch.scalars import Index, Ref, loop


class Thread:
    arithmetic = Arithmetic()

    def load(self, ref: Ref, index: Index, count: int) -> list[jax.Array]:
        """`count` neighbours along the last axis, from an index that is a multiple of `count`."""
        return self.gather(ref, index, range(count))

    def store(self, ref: Ref, index: Index, values: Sequence[jax.Array]) -> None:
        """The converse of `load`."""
        self.scatter(ref, index, range(len(values)), values)

    def gather(self, ref: Ref, index: Index, offsets: Sequence[int]) -> list[jax.Array]:
        """The entries at constant offsets from an index, along the last axis."""
        return [ref[(*index[:-1], index[-1] + k)] for k in offsets]

    def gather_ahead(self, ref: Ref, index: Index, offsets: Sequence[int]) -> list[jax.Array]:
        """`gather` from an input or an output, where other threads will soon want what is near."""
        return self.gather(ref, index, offsets)

    def scatter(
        self, ref: Ref, index: Index, offsets: Sequence[int], values: Sequence[jax.Array]
    ) -> None:
        """The converse of `gather`."""
        for k, value in zip(offsets, values, strict=True):
            ref[(*index[:-1], index[-1] + k)] = value

    def copy_later(self, source: Ref, first: Index, target: Ref, to: Index, count: int = 1) -> None:
        """Up to 16 bytes of an input go to scratch, as by `load` and `store`, in the background."""
        self.store(target, to, self.load(source, first, count))

    def await_copies(self) -> None:
        """Those of this thread."""

    def look_up(self, ref: Ref, places: Ref, first: jax.Array, count: int) -> list[jax.Array]:
        """The entries of `ref` at the places that `load` would give."""
        return [ref[place.astype(jnp.int32)] for place in self.load(places, (first,), count)]

    def xor_into(self, ref: Ref, index: Index, bits: jax.Array) -> None:
        """Toggle bits of a uint32 that other items may toggle too."""
        ref[index] ^= bits

    def add_to(self, ref: Ref, index: Index, change: jax.Array) -> None:
        """Add to a uint32 of an output that other items may add to too."""
        ref[index] += change

    def update(self, ref: Ref, index: Index, f: Callable[[jax.Array], jax.Array]) -> None:
        """Replace such a uint32 by f of it. A GPU tries until no other item came between."""
        ref[index] = f(ref[index])

    def add_into(self, ref: Ref, index: jax.Array, change: jax.Array) -> None:
        """Add an int32 to an int32 or an int16 that others of the team may add to too.

        An array of int16 must have an even length.
        """
        ref[index] += change.astype(ref.dtype)

    def lower_to(self, ref: Ref, index: int, bound: jax.Array) -> None:
        """Keep a uint64 that other items lower too at or under a bound."""
        ref[index] = jnp.minimum(ref[index], bound)

    def latest(self, ref: Ref, index: int) -> jax.Array:
        """Such a uint64, with what others have done to it by now."""
        return ref[index]

    def count_ones(self, word: jax.Array) -> jax.Array:
        """In a uint32."""
        return lax.population_count(word)

    def add_mod_4(self, ref: Ref, index: jax.Array, ones: jax.Array, twos: jax.Array) -> None:
        """Add to 32 shared numbers, whose ones are in a uint32 and their twos in the next."""

        def one_plane(turn: jax.Array, _: None) -> None:  # unrolled, XLA would copy the array
            ref[index + 1 - turn] ^= lax.select(turn == 0, twos ^ (ref[index] & ones), ones)

        loop(2, one_plane, None)
