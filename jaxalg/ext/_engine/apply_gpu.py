"""Kernels that apply maps to vectors, with a warp for each run of a vector."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxalg._backend import Ref, Warp, loop, when
from jaxalg._bits import pop_highest, unit
from jaxalg.ext._engine.correct_gpu import add_to_dx
from jaxalg.ext._engine.mod_4_gpu import Binomials, BitPlanes, act_mod_4
from jaxalg.ext._engine.reader import Reader, along_run, packed
from jaxalg.ext._engine.records import (
    RUNS,
    Address,
    Image,
    ListHeader,
    PackedTwist,
    Run,
    System,
    Value,
    lines_of,
)
from jaxalg.steenrod._core import GUARDS, Packed, subtract


def _each_term(
    warp: Warp,
    reader: Reader,
    images: jax.Array,
    body: Callable[[Image, System, Packed, jax.Array], None],
) -> None:
    """Call `body` with the exponents of each term, and the value that they are to multiply."""

    def one_run(item: jax.Array) -> None:
        image, _ = reader.find(Image, images, item)
        run = reader.read(Run, image.value + 1 + item - image.first)
        value = reader.read(Address, image.map + run.generator).value

        def one_term(bits: jax.Array) -> jax.Array:
            bit, others = pop_highest(bits)
            body(image, reader.read(System, image.system), along_run(packed(run), bit), value)
            return others

        bits = run.bits * (reader.read(Value, value).runs > 0).astype(jnp.int32)
        lax.while_loop(lambda bits: bits != 0, one_term, bits.astype(jnp.uint32))

    warp.by_warps(0, reader.read(ListHeader, images).items, one_run)


def ext_apply(warp: Warp, reader: Reader, images: jax.Array, vectors: Ref) -> None:
    def one_term(image: Image, system: System, r: Packed, value: jax.Array) -> None:
        def one_twist(k: jax.Array, _: None) -> None:
            twist = reader.read(PackedTwist, image.twists + 1 + k * lines_of(PackedTwist))
            less, more, right_less = (
                [x.astype(jnp.uint32) for x in twist[i : i + 2]] for i in (0, 2, 4)
            )
            rest = subtract(r, less)
            clash = (rest[0] & (more[0] | GUARDS[0])) | (rest[1] & (more[1] | GUARDS[1]))
            left, member = [rest[0] | more[0], rest[1] | more[1]], unit(image.member)
            when(
                clash == 0,
                lambda: add_to_dx(warp, reader, system, member, left, value, vectors, right_less),
            )

        loop(reader.read(ListHeader, image.twists).entries, one_twist, None)

    _each_term(warp, reader, images, one_term)


def ext_apply_mod_4(
    warp: Warp, reader: Reader, images: jax.Array, pascal: Ref, adem: Ref, vectors: Ref
) -> None:
    def one_term(_: Image, system: System, r: Packed, value: jax.Array) -> None:
        def add_run(generator: jax.Array, first: Packed, total: BitPlanes) -> None:
            word = reader.rank(system.dx_space, RUNS, generator, first)
            reader.threads.add_mod_4(vectors, system.dx + 2 * word, *total)

        act_mod_4(warp, reader, Binomials(pascal, adem), r, value, add_run)

    _each_term(warp, reader, images, one_term)
