"""The per-thread launcher: one scalar JAX body, run once for each item.

`Threads` runs the items one after another, on any device. Its subclass in `cuda` gives each item
a GPU thread. A body reads its inputs and writes its outputs through refs, with scalar indices.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

from jaxalg._backend.launch.batching import launch
from jaxalg._backend.launch.scalars import Body, Output, Ref, loop
from jaxalg._backend.launch.teams import Team
from jaxalg._backend.launch.thread import Thread
from jaxalg._backend.launch.tiles import Tiles
from jaxalg._backend.launch.warps import Warp
from jaxalg._backend.transforms import as_one_cpu_kernel, on_own_shard
from jaxalg._types import Tree

T = TypeVar("T")


class Threads(Thread):
    """Runs a body's items in one loop, which XLA compiles to native code on CPU."""

    lanes = Warp.lanes

    @property
    def resident(self) -> int:
        """How many items can run at once."""
        return 1

    @property
    def resident_warps(self) -> int:
        """How many warps can run at once."""
        return 1

    def for_each(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        """Call `body(i, *input_refs, *output_refs)` for each i < count, in no set order.

        An output given as an array starts with its contents; one given as a shape starts undefined.
        """
        return launch(self._run, count, body, inputs, outputs)

    def for_each_row(
        self, count: int, body: Body, inputs: Sequence[jax.Array], width: int, dtype: DTypeLike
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
        shared: Sequence[jax.ShapeDtypeStruct] = (),
    ) -> Sequence[jax.Array]:
        """Call `body(i, team, *input_refs, *output_refs, *shared_refs)` for each i < count.

        The team has `team_size(members)`. Its shared arrays start undefined.
        """

        @functools.wraps(body)
        def alone(i: jax.Array, *refs: Ref) -> None:
            body(i, Team(), *refs)

        def run(count: int, body: Body, inputs: Tree, outputs: Tree) -> Sequence[jax.Array]:
            return self._run(count, body, inputs, [*outputs, *shared])[: len(outputs)]

        return launch(run, count, alone, inputs, outputs)

    def team_size(self, members: int) -> int:
        return Team.lanes

    def for_each_in_tiles(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        """Call `body(tiles, *input_refs, *output_refs)` on `Tiles` that cover `count` rows."""

        @functools.wraps(body)
        def one_row(i: jax.Array, *refs: Ref) -> None:
            body(Tiles(self, i), *refs)

        return self.for_each(count, one_row, inputs, outputs)

    def for_each_on_warp(
        self, count: int, body: Body, inputs: Tree, outputs: Tree, scratch: Tree
    ) -> Any:
        """Call `body(i, warp, inputs, outputs, scratch)` for each i < count, on pytrees of refs.

        An item has a warp to itself, which takes another when it is done. `scratch` is the warp's
        own, and starts undefined.
        """
        _, structure = jax.tree.flatten((inputs, outputs, scratch))

        @functools.wraps(body)
        def on_trees(i: jax.Array, *refs: Any) -> None:
            body(i, refs[-1], *jax.tree.unflatten(structure, refs[:-1]))

        run = functools.partial(self._run_on_warps, jax.tree.leaves(scratch))
        results = launch(run, count, on_trees, jax.tree.leaves(inputs), jax.tree.leaves(outputs))
        return jax.tree.unflatten(jax.tree.structure(outputs), results)

    def _run_on_warps(
        self, scratch: Tree, count: int, body: Body, inputs: Tree, outputs: Tree
    ) -> Sequence[jax.Array]:
        results = self._run(count, lambda *refs: body(*refs, Warp()), inputs, [*outputs, *scratch])
        return results[: len(outputs)]

    def on_warps(
        self,
        count: int,
        body: Body,
        inputs: Sequence[jax.Array],
        outputs: Sequence[Output],
        per_block: int = 1,
    ) -> Sequence[jax.Array]:
        """Call `body(warp, *input_refs, *output_refs)` on `count` warps, which divide its loops.

        They come in blocks of `per_block` that can wait for each other. Here one warp does all.
        """

        @functools.wraps(body)
        def alone(_: jax.Array, *refs: Ref) -> None:
            body(Warp(), *refs)

        return self.for_each(1, alone, inputs, outputs)

    def on_pool(
        self,
        most: int,
        per_core: int,
        body: Body,
        inputs: Sequence[jax.Array],
        outputs: Sequence[Output],
    ) -> Sequence[jax.Array]:
        """`on_warps` for warps that draw their work, so that any number up to `most` will do.

        Each core runs `per_core`, a multiple of 4. The members of a batch divide them.
        """
        return self.on_warps(1, body, inputs, outputs)

    def on_drawing_warps(
        self, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        """`on_pool` for a body that is one call of `by_warps`, whose turns differ in their work."""
        return self.on_warps(1, body, inputs, outputs)

    def _run(
        self, count: int, body: Body, inputs: Sequence[jax.Array], outputs: Sequence[Output]
    ) -> Sequence[jax.Array]:
        # Ones rather than zeros, so that a body that forgets to write an entry fails its tests.
        held = [
            jnp.ones(x.shape, x.dtype) if isinstance(x, jax.ShapeDtypeStruct) else x
            for x in outputs
        ]

        from jax.experimental.pallas import run_state  # noqa: TID251, as only Pallas exports it

        def visit(refs: Sequence[Ref]) -> None:
            loop(count, lambda i, _: body(i, *refs), None)

        return as_one_cpu_kernel(run_state(visit), [*inputs, *held])[len(inputs) :]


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
