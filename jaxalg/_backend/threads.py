"""The per-thread launcher: one scalar JAX body, run once for each item.

`Threads` runs the items one after another, on any device. Its subclass in `cuda` gives each item
a GPU thread. A body reads its inputs and writes its outputs through refs, with scalar indices.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxalg._backend import limbs
from jaxalg._backend.tiles import Tiles
from jaxalg._backend.transforms import as_one_cpu_kernel, on_own_shard
from jaxalg._backend.warps import Warp

T = TypeVar("T")
Ref: TypeAlias = Any  # Pallas hands out several types, with no public name in common
Index: TypeAlias = tuple[jax.Array | int, ...]
Body: TypeAlias = Callable[..., None]
Output: TypeAlias = jax.Array | jax.ShapeDtypeStruct

MAX_ITEMS = 2**31 - 2**10  # item numbers are int32, and the last block may run past the end


def divide(x: jax.Array, y: jax.Array | int) -> tuple[jax.Array, jax.Array]:
    """`divmod` for x >= 0 and y > 0, without the instructions that mend signs."""
    divisor = jnp.asarray(y, x.dtype)
    quotient = lax.div(x, divisor)
    return quotient, x - quotient * divisor


def literal(value: int, dtype: Any) -> jax.Array:
    """Kernels refuse uint64 literals of 2**63 or more, and a bitcast int64 would stay signed."""
    if value < 2**63:
        return jnp.asarray(value, dtype)
    return jnp.uint64(value >> 1) << 1 | value & 1


def loop(stop: jax.Array | int, body: Callable[[jax.Array, T], T], state: T) -> T:
    """`lax.fori_loop` from zero, with an int32 index whether or not 64-bit mode is on."""
    return lax.fori_loop(jnp.int32(0), jnp.int32(stop), body, state)


def launch(
    run: Callable[..., Sequence[jax.Array]],
    count: int,
    body: Body,
    inputs: Sequence[jax.Array],
    outputs: Sequence[Output],
    batch: tuple[int, ...] = (),
) -> Sequence[jax.Array]:
    """Call `run(count, body, inputs, outputs)`, once also under `vmap`, with more items.

    `batch` holds the sizes of the `vmap`s met so far. Each array has one leading axis for each,
    of length 1 where it is not mapped, so that shared inputs are never copied.
    """
    shapes = [
        x.shape if isinstance(x, jax.ShapeDtypeStruct) else x.shape[len(batch) :] for x in outputs
    ]
    specs = [x if isinstance(x, jax.ShapeDtypeStruct) else None for x in outputs]
    members = math.prod(batch)
    if members * count > MAX_ITEMS:
        raise ValueError(
            f"one call holds at most {MAX_ITEMS} items, not {members * count}: split the batch"
        )

    def with_specs(held: Sequence[Any]) -> list[Any]:
        return [spec if x is None else x for spec, x in zip(specs, held, strict=True)]

    def all_members(inputs: Sequence[jax.Array], held: Sequence[Any]) -> Sequence[jax.Array]:
        leading = [x.shape[: len(batch)] for x in inputs] + [batch] * len(outputs)

        @functools.wraps(body)
        def member_body(item: jax.Array, *refs: Ref) -> None:
            member, item = divide(item, count)
            views = [
                ref.at[_place(member, batch, own)] for ref, own in zip(refs, leading, strict=False)
            ]
            body(item, *views, *refs[len(views) :])

        flat_inputs = [lax.collapse(x, 0, len(batch)) for x in inputs]
        flat_outputs = [
            jax.ShapeDtypeStruct((members, *shape), spec.dtype)
            if spec is not None
            else jnp.broadcast_to(x, batch + shape).reshape(members, *shape)
            for spec, x, shape in zip(specs, held, shapes, strict=True)
        ]
        results = run(members * count, member_body, flat_inputs, flat_outputs)
        return [x.reshape(batch + shape) for x, shape in zip(results, shapes, strict=True)]

    def once(inputs: Sequence[jax.Array], held: Sequence[Any]) -> Sequence[jax.Array]:
        if members * count == 0:
            return [
                jnp.broadcast_to(jnp.zeros((), spec.dtype) if x is None else x, batch + shape)
                for x, spec, shape in zip(held, outputs, shapes, strict=True)
            ]
        if batch:
            return all_members(inputs, held)
        return run(count, body, inputs, with_specs(held))

    @custom_vmap
    def call(inputs: Sequence[jax.Array], held: Sequence[Any]) -> Sequence[jax.Array]:
        return list(on_own_shard(once, inputs, held))

    @call.def_vmap
    def _(size: int, batched: Any, *arrays: Any) -> tuple[Sequence[jax.Array], list[bool]]:
        inputs, held = jax.tree.map(
            lambda x, mapped: x if mapped else x[None], list(arrays), batched
        )
        results = launch(run, count, body, inputs, with_specs(held), (size, *batch))
        return results, [True] * len(results)

    return call(list(inputs), [None if isinstance(x, jax.ShapeDtypeStruct) else x for x in outputs])


def _place(member: jax.Array, batch: tuple[int, ...], own: tuple[int, ...]) -> jax.Array | int:
    """Where a member of `batch` lies in an array that is broadcast along some of its axes."""
    if own == batch:
        return member
    place: jax.Array | int = 0
    stride = 1
    for size, own_size in zip(reversed(batch), reversed(own), strict=True):
        member, index = divide(member, size)
        if own_size > 1:
            place, stride = place + index * stride, stride * size
    return place


class Threads:
    """Runs a body's items in one loop, which XLA compiles to native code on CPU."""

    @property
    def resident(self) -> int:
        """How many items can run at once."""
        return 1

    def for_each(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        """Call `body(i, *input_refs, *output_refs)` for each i < count, in no set order.

        An output given as an array starts with its contents; one given as a shape starts undefined.
        """
        return launch(self._run, count, body, inputs, outputs)

    def for_each_row(
        self, count: int, body: Body, inputs: Sequence[jax.Array], width: int, dtype: Any
    ) -> jax.Array:
        """Build a table of `count` rows, where `body(i, *input_refs, row_ref)` fills row i."""

        @functools.wraps(body)  # kernels take their names from their bodies
        def fill(i: jax.Array, *refs: Ref) -> None:
            body(i, *refs[:-1], refs[-1].at[i])

        return self.for_each(count, fill, inputs, [jax.ShapeDtypeStruct((count, width), dtype)])[0]

    def for_each_team(
        self,
        count: int,
        body: Body,
        inputs: Sequence[jax.Array],
        outputs: Sequence[Output],
        members: int,
        shared: jax.ShapeDtypeStruct,
    ) -> Sequence[jax.Array]:
        """Call `body(i, share, *input_refs, *output_refs, shared_ref)` on a team for each i.

        `share(n, f)` has the team's members call `f(j)` for each j < n, and wait for each other.
        """

        def share(n: int, f: Callable[[jax.Array], None]) -> None:
            loop(n, lambda j, _: f(j), None)

        def alone(i: jax.Array, *refs: Ref) -> None:
            body(i, share, *refs)

        return self.for_each(count, alone, inputs, [*outputs, shared])[:-1]

    def for_each_in_tiles(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        """Call `body(tiles, *input_refs, *output_refs)` on `Tiles` that cover `count` rows."""
        return self.for_each(count, lambda i, *refs: body(Tiles(self, i), *refs), inputs, outputs)

    def on_warps(
        self, most: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        """Call `body(warp, *input_refs, *output_refs)` on at most so many warps, in no blocks."""
        return self.for_each(1, lambda _, *refs: body(Warp(), *refs), inputs, outputs)

    def for_warps(
        self,
        body: Body,
        inputs: Sequence[jax.Array],
        outputs: Sequence[Output],
        large_blocks: bool = False,
    ) -> Sequence[jax.Array]:
        """Call `body(warp, *input_refs, *output_refs)` on enough warps to fill the device."""
        return self._run(1, lambda _, *refs: body(Warp(), *refs), inputs, outputs)

    def _run(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        # Ones rather than zeros, so that a body that forgets to write an entry fails its tests.
        held = [
            jnp.ones(x.shape, x.dtype) if isinstance(x, jax.ShapeDtypeStruct) else x
            for x in outputs
        ]

        from jax.experimental.pallas import run_state

        def visit(refs: Sequence[Ref]) -> None:
            loop(count, lambda i, _: body(i, *refs), None)

        return as_one_cpu_kernel(run_state(visit), [*inputs, *held])[len(inputs) :]

    def load(self, ref: Ref, index: Index, count: int) -> list[jax.Array]:
        """`count` neighbours along the last axis, from an index that is a multiple of `count`."""
        return self.gather(ref, index, range(count))

    def store(self, ref: Ref, index: Index, values: Sequence[jax.Array]) -> None:
        """The converse of `load`."""
        self.scatter(ref, index, range(len(values)), values)

    def gather(self, ref: Ref, index: Index, offsets: Sequence[int]) -> list[jax.Array]:
        """The entries at constant offsets from an index, along the last axis."""
        return [ref[(*index[:-1], index[-1] + k)] for k in offsets]

    def scatter(
        self, ref: Ref, index: Index, offsets: Sequence[int], values: Sequence[jax.Array]
    ) -> None:
        """The converse of `gather`."""
        for k, value in zip(offsets, values, strict=True):
            ref[(*index[:-1], index[-1] + k)] = value

    def in_limbs(self, formula: limbs.Formula, words: Sequence[jax.Array]) -> list[jax.Array]:
        """See `limbs.evaluate`."""
        return limbs.evaluate(formula, words)

    def xor_into(self, ref: Ref, index: Index, bits: jax.Array) -> None:
        """Toggle bits of a uint32 that other items may toggle too."""
        ref[index] ^= bits

    def dot(self, a: Sequence[jax.Array], b: Sequence[jax.Array], total: jax.Array) -> jax.Array:
        """Add float64 products to a total, in turn. Only some devices round the products."""
        return sum((x * y for x, y in zip(a, b, strict=True)), total)

    def log2(self, x: jax.Array) -> jax.Array:
        """A float32 estimate, which differs between devices."""
        return jnp.log2(x)

    def exp2(self, x: jax.Array) -> jax.Array:
        """A float32 estimate, which differs between devices."""
        return jnp.exp2(x)

    def add_wide_product(
        self, total: Sequence[jax.Array], a: jax.Array, b: jax.Array
    ) -> list[jax.Array]:
        """total + a * b, where `total` is three uint64 words, lowest first."""
        low, high = wide_product(a, b)
        first = total[0] + low
        high += (first < low).astype(jnp.uint64)  # at most 2**64 - 2 before the carry
        second = total[1] + high
        return [first, second, total[2] + (second < high).astype(jnp.uint64)]


def wide_product(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The low and high words of a product of uint64."""
    half = 2**32 - 1
    a0, a1, b0, b1 = a & half, a >> 32, b & half, b >> 32
    low = a0 * b0
    middle = a1 * b0 + (low >> 32)
    upper = a0 * b1 + (middle & half)
    return upper << 32 | low & half, a1 * b1 + (middle >> 32) + (upper >> 32)


SERIAL = Threads()


def compiled_whole(f: Callable[[jax.Array], T], x: jax.Array) -> T:
    """`f(x)` for a loop over small integer arrays, which a CPU then runs as one native function.

    Under `vmap` a CPU takes the members in turn, so that each stays in cache.
    """

    def on_cpu(x: jax.Array) -> T:
        shapes, structure = jax.tree.flatten(
            jax.eval_shape(f, jax.ShapeDtypeStruct(x.shape, x.dtype))
        )

        def body(_: jax.Array, x: Ref, *outputs: Ref) -> None:
            for ref, result in zip(outputs, jax.tree.leaves(f(x[...])), strict=True):
                ref[...] += result  # overwriting would leave an argument unused

        zeros = [jnp.zeros_like(x, shape.dtype, shape.shape) for shape in shapes]
        return jax.tree.unflatten(structure, SERIAL.for_each(1, body, [x], zeros))

    return lax.platform_dependent(x, cpu=on_cpu, default=functools.partial(on_own_shard, f))
