"""The jitted steps of a resolution. Each takes a plan: a few addresses and counts."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxalg._backend import Ref, Threads, Warp, loop
from jaxalg._backend.threads import Body
from jaxalg.ext._correct import ext_apply, ext_correct, ext_gather
from jaxalg.ext._records import Reader, Windows
from jaxalg.ext._reduce import ext_build, ext_panel, ext_update
from jaxalg.steenrod._matrices import Tables

Fixed = tuple[jax.Array, Tables, Windows]


def _launch(
    threads: Threads,
    body: Body,
    fixed: Fixed,
    scalars: Sequence[jax.Array],
    inputs: Sequence[jax.Array],
    outputs: Sequence[jax.Array],
    large_blocks: bool = False,
) -> Sequence[jax.Array]:
    """`body(warp, reader, *scalars, *input_refs, *output_refs)`."""
    leaves, structure = jax.tree.flatten(fixed)

    @functools.wraps(body)
    def kernel(warp: Warp, numbers: Ref, *refs: Ref) -> None:
        reader = Reader(threads, *jax.tree.unflatten(structure, refs[: len(leaves)]))
        body(warp, reader, *(numbers[k] for k in range(len(scalars))), *refs[len(leaves) :])

    return threads.for_warps(kernel, [jnp.stack(scalars), *leaves, *inputs], outputs, large_blocks)


@functools.partial(jax.jit, static_argnums=0, donate_argnames=("matrices", "pivots"))
def reduce(
    threads: Threads, fixed: Fixed, plan: jax.Array, matrices: jax.Array, pivots: jax.Array
) -> Sequence[jax.Array]:
    """Build and reduce blocks. Each line at `counts` says how many rows have blocks that go on."""
    columns, rows, panels, counts = plan

    def one_panel(panel: jax.Array, state: Sequence[jax.Array]) -> Sequence[jax.Array]:
        matrices, pivots = _launch(threads, ext_panel, fixed, [rows, panel], [], state, True)
        scalars = [rows, fixed[0][counts + panel, 0], panel]
        return *_launch(threads, ext_update, fixed, scalars, [pivots], [matrices]), pivots

    (matrices,) = _launch(threads, ext_build, fixed, [columns], [], [matrices])
    return loop(panels, one_panel, (matrices, pivots))


@functools.partial(jax.jit, static_argnums=0, donate_argnames=("matrices", "vectors"))
def correct(
    threads: Threads,
    fixed: Fixed,
    plan: jax.Array,
    pivots: jax.Array,
    matrices: jax.Array,
    vectors: jax.Array,
) -> Sequence[jax.Array]:
    """Solve equations, a level at a time. Each line at `bounds` gives one level's items."""
    tasks, levels, bounds = plan

    def one_level(level: jax.Array, state: Sequence[jax.Array]) -> Sequence[jax.Array]:
        matrices, vectors = state
        scalars = [tasks, *fixed[0][bounds + level, :2]]
        (matrices,) = _launch(threads, ext_gather, fixed, scalars, [pivots, vectors], [matrices])
        return matrices, *_launch(
            threads, ext_correct, fixed, scalars, [pivots, matrices], [vectors]
        )

    return loop(levels, one_level, (matrices, vectors))


@functools.partial(jax.jit, static_argnums=0, donate_argnames="vectors")
def apply(threads: Threads, fixed: Fixed, plan: jax.Array, vectors: jax.Array) -> jax.Array:
    """Start some dx as the images that a list names."""
    return _launch(threads, ext_apply, fixed, [*plan], [], [vectors])[0]
